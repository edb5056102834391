//! Reads a row that runs whole: one reading, with a subtest for each test that it prints.

use super::harness::{Boundary, Harness, HarnessEnd, TestNames};
use super::invocation::Invocation;
use super::listing::is_name;
use super::test_output::{NO_RESULT, result_line};
use super::untested::Untested;
use crate::reason::{quote, with_detail};
use crate::subtests::Subtests;
use crate::{Event, Exit, Reader};
use farm_model::{DeviceInfo, Outcome, Reading};
use std::collections::HashSet;

pub struct RowReader {
    harness: Harness,
    subtests: Subtests,
    /// Set where tests do not run in turn, so that only their result lines can be followed.
    concurrent: Option<HashSet<String>>,
    has_started: bool,
    /// The first line with `FAILED` in it, which fails a row under the CTS's own runner.
    failed_line: Option<String>,
    /// A summary of `spir`, which prints no result lines of the harness's form.
    has_passed_suites: bool,
    /// For that summary, which counts skips as passes.
    untested: Untested,
}

impl RowReader {
    /// `listed` is empty if the binary's names are not known.
    pub fn new(row: &Invocation, listed: Vec<String>, device: &DeviceInfo) -> Self {
        let listed: HashSet<String> = match row.binary() {
            "conversions" => ["conversions".to_owned()].into(),
            _ => listed.into_iter().collect(),
        };
        let has_threads = row.value_of("--num-worker-threads").is_some_and(|count| count != "0");
        let (names, concurrent) = if has_threads || row.binary() == "spir" {
            (TestNames::Known(HashSet::new()), Some(listed))
        } else if listed.is_empty() {
            (TestNames::Any, None)
        } else {
            (TestNames::Known(listed), None)
        };
        Self {
            harness: Harness::new(row, names, device),
            subtests: Subtests::default(),
            concurrent,
            has_started: false,
            failed_line: None,
            has_passed_suites: false,
            untested: Untested::new(row, "", device),
        }
    }

    fn note_result(&mut self, line: &str) -> Option<()> {
        let listed = self.concurrent.as_ref()?;
        let name = line.split(' ').next()?;
        let (outcome, _) = result_line(line, name)?;
        if listed.contains(name) || (listed.is_empty() && is_name(name)) {
            self.subtests.add(name, outcome, (outcome != Outcome::Pass).then(|| quote(line)));
        }
        Some(())
    }

    /// The reading of a row that ran to its summary.
    fn sum_up(&self, exit: Exit) -> Reading {
        if let Some(reason) = self.subtests.failures() {
            return Reading::new(Outcome::Fail, reason);
        }
        if let Some(line) = &self.failed_line {
            return Reading::new(Outcome::Fail, line);
        }
        match self.subtests.worst() {
            Some(worst) if worst.outcome == Outcome::Pass => Reading::pass(),
            Some(worst) => {
                Reading::new(worst.outcome, with_detail(&worst.name, worst.reason.clone()))
            }
            None if self.has_passed_suites => self
                .untested
                .reason()
                .map_or_else(Reading::pass, |why| Reading::new(Outcome::Skip, why)),
            None => self.harness.nothing_ran(exit),
        }
    }
}

impl Reader for RowReader {
    fn line(&mut self, line: &str) -> Vec<Event> {
        if self.failed_line.is_none() && line.contains("FAILED") {
            self.failed_line = Some(quote(line));
        }
        self.has_passed_suites |= line.starts_with("PASSED ") && line.ends_with(" test suites.");
        self.untested.note(line.trim_end());
        self.note_result(line.trim_end());
        for boundary in self.harness.line(line) {
            if let Boundary::Ended(name, reading) = boundary {
                self.subtests.add(&name, reading.outcome, reading.reason);
            }
        }
        Event::once_started(&mut self.has_started)
    }

    fn finish(&mut self, exit: Exit) -> Vec<Event> {
        let reading = match self.harness.finish(exit) {
            HarnessEnd::Invalid(reading) => return vec![Event::Ended(0, reading)],
            HarnessEnd::Within(name, reading) => {
                self.subtests.add(&name, reading.outcome, reading.reason.clone());
                Reading::new(reading.outcome, with_detail(&name, reading.reason))
            }
            HarnessEnd::AllSkipped(name, reading) => {
                self.subtests.add(&name, reading.outcome, reading.reason);
                self.sum_up(exit)
            }
            HarnessEnd::Garbled(name, _) => {
                // A failure that the summary counts may be a later test's, so it is the row's.
                self.subtests.add(&name, Outcome::NotRun, Some(NO_RESULT.into()));
                self.sum_up(exit)
            }
            HarnessEnd::ForAll(reading, fault) => fault.unwrap_or(reading),
            HarnessEnd::NothingRan(reading) => match self.subtests.worst() {
                None => reading,
                Some(worst) if worst.outcome == Outcome::Skip && exit == Exit::Code(0) => {
                    self.sum_up(exit)
                }
                Some(_) => exit.fault("before the summary", self.subtests.failures()),
            },
            HarnessEnd::Complete(fault) => fault.unwrap_or_else(|| self.sum_up(exit)),
        };
        vec![Event::Ended(0, Reading { subtests: self.subtests.take(), ..reading })]
    }
}
