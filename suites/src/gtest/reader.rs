//! Reads the output of a GoogleTest binary's default printer.

use crate::reason::{ReasonLines, quote};
use crate::{Event, Exit, Reader};
use farm_model::{Outcome, Reading};
use std::collections::HashMap;

#[derive(Default)]
pub struct GtestReader {
    is_alone: bool,
    /// By full name.
    unstarted: HashMap<String, usize>,
    /// Readings that were known before the process started.
    settled: Vec<Event>,
    running: Option<(String, usize)>,
    /// Of the running test, or else of the set-up and tear-down around tests.
    messages: Messages,
    /// A failure in a fixture's set-up, after which the tests of that fixture "skip".
    broken_fixture: Option<String>,
    /// A failure in the environment's set-up, after which all tests "skip".
    broken_environment: Option<String>,
    /// The first failure outside any test that no test has been given.
    stray_failure: Option<String>,
    has_started_any: bool,
    has_failed_test: bool,
    /// A fixture is being set up, so a crash is not the last test's doing.
    is_setting_up: bool,
}

#[derive(Default)]
struct Messages {
    reasons: ReasonLines,
    failure: Option<String>,
    skip: Option<String>,
    /// How many more lines belong to the last `file:line: Failure` or `Skipped`.
    lines_wanted: u8,
}

impl Messages {
    fn note(&mut self, line: &str) {
        let line = line.trim();
        let place = |end: &str| line.strip_suffix(end).and_then(|place| place.rsplit('/').next());
        if let Some(place) = place(": Failure") {
            self.lines_wanted = if self.failure.is_none() { 5 } else { 0 };
            self.failure.get_or_insert_with(|| quote(&format!("{place}:")));
        } else if place(": Skipped").is_some() && self.failure.is_none() {
            (self.skip, self.lines_wanted) = (Some(String::new()), 1);
        } else if self.lines_wanted > 0
            && let Some(message) = self.failure.as_mut().or(self.skip.as_mut())
        {
            self.lines_wanted = if line.is_empty() { 0 } else { self.lines_wanted - 1 };
            *message = quote(&format!("{message} {line}"));
        }
        self.reasons.note(line);
    }

    fn skip_reading(self) -> Reading {
        let reason = self.skip.filter(|message| !message.is_empty());
        Reading::new(Outcome::Skip, reason.unwrap_or_else(|| "the test skipped itself".into()))
    }
}

/// What follows a tag. What a test printed may precede the tag on its line.
fn after<'a>(line: &'a str, tag: &str) -> Option<&'a str> {
    Some(line.rsplit_once(tag)?.1.trim())
}

/// Whether the line gives this test this result. Its parameter or its time may follow the name.
fn reports(line: &str, tag: &str, name: &str) -> bool {
    let rest = after(line, tag).and_then(|text| text.strip_prefix(name));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', ',']))
}

impl GtestReader {
    pub fn new(count: usize) -> Self {
        Self { is_alone: count == 1, ..Self::default() }
    }

    pub fn expect(&mut self, position: usize, full_name: &str) {
        self.unstarted.insert(full_name.to_owned(), position);
    }

    pub fn settle(&mut self, position: usize, reading: Reading) {
        self.settled.push(Event::Ended(position, reading));
    }

    fn line_in_test(&mut self, line: &str) -> Option<Event> {
        const RESULTS: [(&str, Outcome); 3] = [
            ("[       OK ]", Outcome::Pass),
            ("[  FAILED  ]", Outcome::Fail),
            ("[  SKIPPED ]", Outcome::Skip),
        ];
        let (name, position) = self.running.as_ref()?;
        let position = *position;
        let Some((_, outcome)) = RESULTS.iter().find(|(tag, _)| reports(line, tag, name)) else {
            self.messages.note(line);
            return None;
        };
        self.running = None;
        let messages = std::mem::take(&mut self.messages);
        let broken_set_up = self.broken_environment.as_ref().or(self.broken_fixture.as_ref());
        let reading = match (outcome, broken_set_up) {
            (Outcome::Pass, _) => Reading::pass(),
            (Outcome::Skip, None) => messages.skip_reading(),
            (Outcome::Skip, Some(failure)) => set_up_failure(failure),
            _ => Reading::new(
                Outcome::Fail,
                messages.failure.or(messages.reasons.best()).unwrap_or(quote(line)),
            ),
        };
        if reading.outcome == Outcome::Fail {
            self.has_failed_test = true;
            self.stray_failure.take_if(|failure| Some(&*failure) == broken_set_up);
        }
        Some(Event::Ended(position, reading))
    }

    fn line_between_tests(&mut self, line: &str) -> Option<Event> {
        let started =
            after(line, "[ RUN      ]").and_then(|name| self.unstarted.remove_entry(name));
        let is_banner = line.contains("[----------]") || line.contains("[==========]");
        if started.is_none() && !is_banner {
            self.messages.note(line);
            return None;
        }
        self.messages.lines_wanted = 0;
        if let Some(failure) = self.messages.failure.take() {
            self.stray_failure.get_or_insert_with(|| failure.clone());
            if self.has_started_any || self.is_setting_up {
                self.broken_fixture = Some(failure);
            } else {
                self.broken_environment = Some(failure);
            }
        }
        if line.ends_with(" ms total)") && self.has_started_any {
            self.broken_fixture = None;
        }
        let Some((name, position)) = started else {
            self.is_setting_up = line.contains(" from ") && !line.ends_with(" ms total)");
            return None;
        };
        (self.has_started_any, self.is_setting_up) = (true, false);
        self.messages = Messages::default();
        self.running = Some((name, position));
        Some(Event::Started(position))
    }

    /// The reading of the tests of a process that started none, unless one of them may be to blame.
    fn reading_without_start(&mut self, exit: Exit) -> Option<Reading> {
        let messages = std::mem::take(&mut self.messages);
        match self.stray_failure.as_ref().or(messages.failure.as_ref()) {
            Some(failure) if exit.is_orderly() => self.is_alone.then(|| set_up_failure(failure)),
            None if exit.is_orderly() && messages.skip.is_some() => Some(messages.skip_reading()),
            _ => self.is_alone.then(|| exit.without_start("the binary", messages.reasons.error())),
        }
    }

    fn late_fault(&mut self, exit: Exit) -> Option<Reading> {
        if self.is_setting_up && !self.unstarted.is_empty() {
            return None;
        }
        let is_due = exit == Exit::Code(0) || (exit == Exit::Code(1) && self.has_failed_test);
        match self.stray_failure.take() {
            Some(failure) if exit.is_orderly() => {
                Some(Reading::new(Outcome::Fail, format!("a failure outside the tests: {failure}")))
            }
            _ => (!is_due).then(|| exit.fault("after the last result", None)),
        }
    }
}

fn set_up_failure(failure: &str) -> Reading {
    Reading::new(Outcome::Fail, format!("its set-up failed: {failure}"))
}

impl Reader for GtestReader {
    fn line(&mut self, line: &str) -> Vec<Event> {
        let event = match self.running {
            Some(_) => self.line_in_test(line),
            None => self.line_between_tests(line),
        };
        event.into_iter().collect()
    }

    fn finish(&mut self, exit: Exit) -> Vec<Event> {
        let mut events = std::mem::take(&mut self.settled);
        if let Some((_, position)) = self.running.take() {
            let detail = self.messages.failure.take().or(self.messages.reasons.error());
            events.push(Event::Ended(position, exit.fault("before its result", detail)));
        } else if self.has_started_any {
            events.extend(self.late_fault(exit).map(Event::LateFault));
        } else if let Some(reading) = self.reading_without_start(exit) {
            let positions = self.unstarted.drain().map(|(_, position)| position);
            events.extend(positions.map(|position| Event::Ended(position, reading.clone())));
        }
        events
    }
}
