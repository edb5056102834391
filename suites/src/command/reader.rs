//! Judges one command by the rules of its table.

use super::file::Entry;
use super::measurements::{self, Gauge};
use super::tap::Tap;
use super::values::Pattern;
use crate::reason::{ReasonLines, quote, unstarted, with_detail};
use crate::{Event, Exit, Reader};
use farm_model::{Outcome, Reading};
use std::sync::Arc;

pub struct CommandReader {
    entry: Arc<Entry>,
    has_started: bool,
    reasons: ReasonLines,
    /// The first line that each pattern has matched.
    pass_line: Option<String>,
    skip_line: Option<String>,
    fail_line: Option<String>,
    tap: Option<Tap>,
    gauges: Vec<Gauge>,
}

impl CommandReader {
    pub fn new(entry: Arc<Entry>) -> Self {
        let (has_started, reasons, pass_line, skip_line, fail_line) = Default::default();
        let tap = entry.tap.then(Tap::default);
        let gauges = entry.measure.iter().map(Gauge::new).collect();
        Self { entry, has_started, reasons, pass_line, skip_line, fail_line, tap, gauges }
    }

    /// Any sign of a failure outranks a skip.
    fn judge(&self, exit: Exit) -> Reading {
        let Exit::Code(status) = exit else { return exit.fault("", self.reasons.error()) };
        let fail = |reason: String| Reading::new(Outcome::Fail, reason);
        let skips = self.entry.skip_status.contains(&status);
        let is_foreseen = skips || self.entry.pass_status.contains(&status);
        let last = self.reasons.last();
        let tap = self.tap.as_ref().map(Tap::reading);
        let tap_failure = tap.clone().filter(|reading| reading.outcome == Outcome::Fail);
        if tap_failure.is_none()
            && !is_foreseen
            && let Some(reading) = unstarted(exit, &self.reasons)
        {
            return reading;
        }
        if let Some(failure) = self.fail_line.clone().map(fail).or(tap_failure) {
            return failure;
        }
        if !is_foreseen {
            return fail(with_detail(&exit.describe(), self.reasons.best()));
        }
        if let Some(line) = &self.skip_line {
            return Reading::new(Outcome::Skip, line);
        }
        if skips {
            return Reading::new(Outcome::Skip, with_detail(&exit.describe(), last));
        }
        if let Some(fault) = self.tap.as_ref().and_then(Tap::fault) {
            return fail(fault);
        }
        if let Some(skip) = tap.filter(|reading| reading.outcome == Outcome::Skip) {
            return skip;
        }
        match self.entry.pass_pattern.as_ref().filter(|_| self.pass_line.is_none()) {
            Some(Pattern(wanted)) => {
                let reason = format!("no line matches {}", quote(wanted.as_str()));
                fail(with_detail(&reason, self.reasons.error()))
            }
            None => Reading::pass(),
        }
    }
}

impl Reader for CommandReader {
    fn line(&mut self, line: &str) -> Vec<Event> {
        let Entry { pass_pattern, skip_pattern, fail_pattern, .. } = &*self.entry;
        for (pattern, first) in [
            (pass_pattern, &mut self.pass_line),
            (skip_pattern, &mut self.skip_line),
            (fail_pattern, &mut self.fail_line),
        ] {
            if first.is_none() && pattern.as_ref().is_some_and(|pattern| pattern.0.is_match(line)) {
                *first = Some(quote(line));
            }
        }
        self.reasons.note(line);
        self.tap.iter_mut().for_each(|tap| tap.line(line));
        self.gauges.iter_mut().for_each(|gauge| gauge.line(line));
        Event::once_started(&mut self.has_started)
    }

    fn finish(&mut self, exit: Exit) -> Vec<Event> {
        let mut reading = self.judge(exit);
        if reading.outcome == Outcome::Pass {
            match measurements::collect(std::mem::take(&mut self.gauges)) {
                Ok(measurements) => reading.measurements = measurements,
                Err(cause) => reading = Reading::new(Outcome::Fail, quote(&cause)),
            }
        }
        if let Some(tap) = self.tap.as_mut().filter(|_| reading.outcome != Outcome::NotRun) {
            reading.subtests = tap.take_subtests();
        }
        vec![Event::Ended(0, reading)]
    }
}
