//! Follows the harness through one process: its header, its tests in turn, and its summary.

use super::invocation::Invocation;
use super::listing::is_name;
use super::test_output::{TestOutput, result_line};
use super::untested::Untested;
use crate::Exit;
use crate::reason::{ReasonLines, quote, with_detail, wrong_device};
use farm_model::{DeviceInfo, Outcome, Reading};
use regex::regex;
use std::collections::HashSet;

pub enum Boundary {
    Started(String),
    Ended(String, Reading),
}

/// The tests that may start.
#[derive(Default)]
pub enum TestNames {
    /// Each of these, once.
    Known(HashSet<String>),
    #[default]
    Any,
}

/// What is left to say when the process has ended.
pub enum HarnessEnd {
    /// No result counts.
    Invalid(Reading),
    /// The process ended within this test.
    Within(String, Reading),
    /// The process ran to its summary, but this test's result line is lost, and with it the start of
    /// every later test.
    Garbled(String, Reading),
    /// The process ended well after this test, which skipped like all before it.
    AllSkipped(String, Reading),
    /// The binary gave one result for all its tests, and then perhaps a fault.
    ForAll(Reading, Option<Reading>),
    /// The harness printed its summary, and then perhaps there was a fault.
    Complete(Option<Reading>),
    NothingRan(Reading),
}

#[derive(Default)]
pub struct Harness {
    row: Invocation,
    device: DeviceInfo,
    names: TestNames,
    running: Option<TestOutput>,
    /// Of the lines outside tests.
    reasons: ReasonLines,
    invalid: Option<Reading>,
    for_all: Option<Reading>,
    has_header: bool,
    has_usage: bool,
    has_summary: bool,
    /// A summary that counts failures.
    failing_summary: Option<String>,
    has_failed_test: bool,
    /// A test has ended in some other way than a skip by the harness.
    has_unskipped_test: bool,
    late_failure: Option<String>,
}

const SKIPS_EVERYTHING: &[&str] = &[
    "Test not run because",
    "cl_khr_spir is not supported on this device",
    "Spir extension version 1.2 is not supported",
    "Vulkan tests can only run on a GPU",
];

impl Harness {
    pub fn new(row: &Invocation, names: TestNames, device: &DeviceInfo) -> Self {
        Self { row: row.clone(), device: device.clone(), names, ..Self::default() }
    }

    /// Set as soon as it is clear that no result will count.
    pub fn invalid(&self) -> Option<&Reading> {
        self.invalid.as_ref()
    }

    /// A summary that counts a failure although no test has reported one.
    pub fn unclaimed_failure(&self) -> Option<Reading> {
        let summary = self.failing_summary.as_ref().filter(|_| !self.has_failed_test)?;
        Some(Reading::new(Outcome::Fail, format!("no test failed, yet the summary is: {summary}")))
    }

    pub fn line(&mut self, line: &str) -> Vec<Boundary> {
        let summary =
            regex!(r"^(PASSED|FAILED|SKIPPED) ([0-9]+ of [0-9]+ )?(sub-)?test(s| suites)?\.$");
        let line = line.trim_end();
        let mut boundaries = Vec::new();
        if self.invalid.is_some() {
            return boundaries;
        }
        let may_move_on = self.running.as_ref().is_none_or(TestOutput::has_result);
        if summary.is_match(line) {
            if line.starts_with("FAILED") {
                self.failing_summary = Some(line.to_owned());
            }
            if !line.contains("sub-") {
                self.has_summary = true;
                if may_move_on {
                    boundaries.extend(self.end_test());
                }
            }
        } else if may_move_on && let Some(name) = self.take_start(line) {
            if !self.has_header {
                let reason =
                    "the binary did not say which device it used; check that it is the CTS's";
                self.invalid = Some(Reading::new(Outcome::NotRun, reason));
                return boundaries;
            }
            boundaries.extend(self.end_test());
            self.has_summary = false;
            self.running =
                Some(TestOutput::new(&name, Untested::new(&self.row, &name, &self.device)));
            boundaries.push(Boundary::Started(name));
        } else if let Some(running) = &mut self.running {
            // A summary before the result was one of the test's own lines.
            if result_line(line, &running.name).is_some() {
                self.has_summary = false;
            }
            running.line(line);
        } else {
            self.line_outside_tests(line);
        }
        boundaries
    }

    fn take_start(&mut self, line: &str) -> Option<String> {
        let text = line.strip_suffix("...")?;
        match &mut self.names {
            TestNames::Any => (self.has_header && is_name(text)).then(|| text.to_owned()),
            // Only the text before the first test can lack its line ending.
            TestNames::Known(names) if self.running.is_some() => names.take(text),
            TestNames::Known(names) => {
                let name =
                    names.iter().filter(|name| text.ends_with(*name)).max_by_key(|n| n.len());
                let name = name.filter(|name| !is_name(text) || text == *name)?.clone();
                names.take(&name)
            }
        }
    }

    fn end_test(&mut self) -> Option<Boundary> {
        let running = self.running.take()?;
        self.has_unskipped_test |= !running.is_skipped();
        let (name, reading) = (running.name.clone(), running.end());
        self.has_failed_test |= reading.outcome == Outcome::Fail;
        self.reasons = ReasonLines::default();
        Some(Boundary::Ended(name, reading))
    }

    fn line_outside_tests(&mut self, line: &str) {
        if let Some((_, header)) = line.split_once("Compute Device Name = ") {
            let name = header.split(", Compute Device Vendor = ").next().unwrap_or(header).trim();
            self.has_header = true;
            if name != self.device.name.trim() {
                self.invalid = Some(wrong_device(name, self.device.name.trim()));
            }
        } else if line.starts_with("Requesting any device") {
            // The index now counts devices of every type, and an equal card has the same header.
            let index = line.rsplit(' ').next().unwrap_or_default();
            if index.parse().is_ok_and(|index: u32| index != self.device.index) {
                let name = |index: &str| format!("device {index} of the platform");
                self.invalid =
                    Some(wrong_device(&name(index), &name(&self.device.index.to_string())));
            }
        } else if line.starts_with("sizeof( void*)") {
            self.reasons = ReasonLines::default();
        } else if line.ends_with("Test skipped while initialization") {
            let reason = with_detail("the whole binary skips this device", self.reasons.last());
            self.for_all = Some(Reading::new(Outcome::Skip, reason));
        } else if line.ends_with("Test failed while initialization") {
            let reason = with_detail("the binary failed to initialize", self.reasons.best());
            self.for_all = Some(Reading::new(Outcome::Fail, reason));
        } else if SKIPS_EVERYTHING.iter().any(|start| line.starts_with(start)) && !self.has_summary
        {
            self.for_all = Some(Reading::new(Outcome::Skip, quote(line)));
        } else if self.has_summary && line.contains("clFinish failed") {
            self.late_failure = Some(quote(line));
        } else if !line.starts_with("Saving results to") {
            self.has_usage |= line.starts_with("Usage:") || line.contains("<-- unknown flag");
            self.reasons.note(line);
        }
    }

    pub fn finish(&mut self, exit: Exit) -> HarnessEnd {
        if let Some(reading) = self.invalid.take() {
            return HarnessEnd::Invalid(reading);
        }
        if let Some(running) = self.running.take() {
            let name = running.name.clone();
            // Newer builds print no summary if every test has skipped.
            if exit == Exit::Code(0) && running.is_skipped() && !self.has_unskipped_test {
                return HarnessEnd::AllSkipped(name, running.end());
            }
            // Standard error can land in the middle of a result line.
            return if self.has_summary && exit.is_orderly() {
                HarnessEnd::Garbled(name, self.unclaimed_failure().unwrap_or_else(|| running.end()))
            } else {
                HarnessEnd::Within(name, running.cut_short(exit))
            };
        }
        let fault = exit.fault("after the last result", self.reasons.error());
        if let Some(reading) = self.for_all.take() {
            return HarnessEnd::ForAll(reading, (!exit.is_orderly()).then_some(fault));
        }
        if !self.has_summary || !self.has_header {
            return HarnessEnd::NothingRan(self.nothing_ran(exit));
        }
        let has_failed = self.has_failed_test || self.failing_summary.is_some();
        let is_due = exit == Exit::Code(0) || (has_failed && exit.is_orderly());
        let late_failure = self.late_failure.take().map(|line| Reading::new(Outcome::Fail, line));
        HarnessEnd::Complete(if is_due { late_failure } else { Some(fault) })
    }

    pub fn nothing_ran(&self, exit: Exit) -> Reading {
        if !exit.is_orderly() {
            return exit.fault("before any test started", self.reasons.error());
        }
        let reason = if self.has_usage {
            "the binary printed its usage and ran no test; check the row's arguments".into()
        } else {
            with_detail(
                &format!("the binary {} and ran no test", exit.describe()),
                self.reasons.best(),
            )
        };
        Reading::new(Outcome::NotRun, reason)
    }
}
