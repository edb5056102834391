//! One test's part of the harness's output, from its `name...` line on.

use crate::Exit;
use crate::reason::{Clues, quote};
use farm_model::{Outcome, Reading};

pub const NO_RESULT: &str = "the harness printed no result; see the log";

pub struct Running {
    pub name: String,
    clues: Clues,
    /// Tests print such lines about their inner cases too. The harness's own comes last.
    result: Option<Reading>,
    /// The first line with `FAILED` in it, which is what the CTS's own runner looks for.
    alarm: Option<String>,
    /// Why `passed` would not mean that anything was tested.
    idle: Option<Reading>,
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

/// Whether a test that goes on to pass says here that it has skipped itself.
fn says_nothing_is_tested(line: &str, binary: &str) -> bool {
    match binary {
        "bruteforce" => {
            line.ends_with("skipping function.") || line.starts_with("Skipping function #")
        }
        "gl" => line.starts_with("Test not run because"),
        _ => false,
    }
}

impl Running {
    pub fn new(name: &str, binary: &str) -> Self {
        // It passes over the types that the device lacks without a word.
        let idle = (binary == "conversions").then(|| {
            Reading::new(Outcome::Skip, "nothing was converted: the device lacks one of the types")
        });
        Self { name: name.to_owned(), clues: Clues::default(), result: None, alarm: None, idle }
    }

    pub fn has_result(&self) -> bool {
        self.result.is_some()
    }

    pub fn line(&mut self, line: &str, binary: &str) {
        if self.alarm.is_none() && line.contains("FAILED") {
            self.alarm = Some(quote(line));
        }
        if let Some((outcome, before)) = result_line(line, &self.name) {
            self.clues.note(before);
            self.result = Some(match outcome {
                Outcome::Pass => Reading::pass(),
                Outcome::Skip if line.ends_with("not supported") => {
                    Reading::new(outcome, self.clues.last().unwrap_or_else(|| quote(line)))
                }
                Outcome::Skip => Reading::new(outcome, quote(line)),
                _ => Reading::new(outcome, self.clues.best().unwrap_or_else(|| quote(line))),
            });
            return;
        }
        self.clues.note(line);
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
        match binary {
            "conversions" if line.contains("Unable to parse function name") => {
                self.idle = Some(Reading::new(Outcome::NotRun, quote(line)));
            }
            "conversions" if line.contains("Testing...") => {
                self.idle.take_if(|idle| idle.outcome == Outcome::Skip);
            }
            _ if says_nothing_is_tested(line, binary) => {
                self.idle = Some(Reading::new(Outcome::Skip, quote(line)));
            }
            _ => {}
        }
    }

    /// The reading, now that the harness has moved on.
    pub fn end(self) -> Reading {
        let Some(result) = self.result else {
            return Reading::new(Outcome::NotRun, NO_RESULT);
        };
        match (result.outcome, self.idle, self.alarm) {
            (Outcome::Pass, Some(idle), _) => idle,
            (Outcome::Pass, None, Some(alarm)) => Reading::new(
                Outcome::Warn,
                format!("passed, but the CTS's own runner would reject this line: {alarm}"),
            ),
            _ => result,
        }
    }

    /// The reading, now that the process has ended before the harness moved on.
    pub fn cut_short(self, exit: Exit) -> Reading {
        match self.result {
            Some(result) if result.outcome == Outcome::Fail && exit.is_orderly() => result,
            Some(_) => exit.fault("after its result", self.clues.error()),
            None if exit.is_orderly() => exit.fault("before its result", self.clues.best()),
            None => exit.fault("", self.clues.error()),
        }
    }
}
