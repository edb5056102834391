//! One test's part of the harness's output, from its `name...` line on.

use super::untested::Untested;
use crate::Exit;
use crate::reason::{ReasonLines, quote};
use farm_model::{Outcome, Reading};

pub const NO_RESULT: &str = "the harness printed no result; see the log";

pub struct TestOutput {
    pub name: String,
    reasons: ReasonLines,
    /// Tests print such lines about their inner cases too. The harness's own comes last.
    result: Option<Reading>,
    /// The first line with `FAILED` in it, which is what the CTS's own runner looks for.
    failed_line: Option<String>,
    untested: Untested,
    /// `conversions` has not understood its case, and goes on to pass.
    refusal: Option<String>,
}

/// The outcome in what the harness prints after a test's name, and the text before that name.
pub fn result_line<'a>(line: &'a str, name: &str) -> Option<(Outcome, &'a str)> {
    const ENDINGS: &[(&str, Outcome)] = &[
        (" passed", Outcome::Pass),
        (" FAILED", Outcome::Fail),
        (" test not supported", Outcome::Skip),
        (" test currently not implemented", Outcome::Skip),
        (" tests is not supported in offline compiler execution path!", Outcome::Skip),
    ];
    let (start, outcome) = ENDINGS
        .iter()
        .find_map(|(ending, outcome)| Some((line.strip_suffix(ending)?, *outcome)))
        .or_else(|| Some((line.split_once(" skipped (requires at least ")?.0, Outcome::Skip)))?;
    Some((outcome, start.strip_suffix(name)?))
}

impl TestOutput {
    pub fn new(name: &str, untested: Untested) -> Self {
        let (reasons, result, failed_line, refusal) = Default::default();
        Self { name: name.to_owned(), reasons, result, failed_line, untested, refusal }
    }

    /// Whether the harness has printed that it skips the test.
    pub fn is_skipped(&self) -> bool {
        self.result.as_ref().is_some_and(|result| result.outcome == Outcome::Skip)
    }

    pub fn has_result(&self) -> bool {
        self.result.is_some()
    }

    pub fn line(&mut self, line: &str) {
        if self.failed_line.is_none() && line.contains("FAILED") {
            self.failed_line = Some(quote(line));
        }
        if let Some((outcome, before)) = result_line(line, &self.name) {
            self.reasons.note(before);
            self.untested.note(before);
            self.result = Some(match outcome {
                Outcome::Pass => Reading::pass(),
                Outcome::Skip if line.ends_with("not supported") => {
                    Reading::new(outcome, self.reasons.last().unwrap_or_else(|| quote(line)))
                }
                Outcome::Skip => Reading::new(outcome, quote(line)),
                _ => Reading::new(outcome, self.reasons.best().unwrap_or_else(|| quote(line))),
            });
            return;
        }
        self.reasons.note(line);
        self.untested.note(line);
        let fails = match &self.result {
            Some(result) => result.outcome != Outcome::Fail && line.contains("clFinish failed"),
            None => ["context", "command queue"].iter().any(|object| {
                line.split_once("Unable to create testing ")
                    .is_some_and(|s| s.1.starts_with(object))
            }),
        };
        if fails {
            self.result = Some(Reading::new(Outcome::Fail, quote(line)));
        }
        if line.contains("Unable to parse function name") {
            self.refusal = Some(quote(line));
        }
    }

    /// The reading, now that the harness has moved on.
    pub fn end(self) -> Reading {
        let Some(result) = self.result else {
            return Reading::new(Outcome::NotRun, NO_RESULT);
        };
        match (self.refusal, self.failed_line, self.untested.reason()) {
            _ if result.outcome != Outcome::Pass => result,
            (Some(line), ..) => Reading::new(Outcome::NotRun, line),
            (_, Some(line), _) => Reading::new(
                Outcome::Warn,
                format!("passed, but the CTS's own runner would reject this line: {line}"),
            ),
            (.., Some(reason)) => Reading::new(Outcome::Skip, reason),
            _ => result,
        }
    }

    /// The reading, now that the process has ended before the harness moved on.
    pub fn cut_short(self, exit: Exit) -> Reading {
        match self.result {
            Some(result) if result.outcome == Outcome::Fail && exit.is_orderly() => result,
            Some(_) => exit.fault("after its result", self.reasons.error()),
            None if exit.is_orderly() => exit.fault("before its result", self.reasons.best()),
            None => exit.fault("", self.reasons.error()),
        }
    }
}
