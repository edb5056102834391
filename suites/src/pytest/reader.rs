//! Reads the marks that the plugin prints among pytest's output.

use crate::reason::{ReasonLines, quote};
use crate::{Event, Exit, Reader};
use farm_model::{Outcome, Reading};
use serde::Deserialize;
use std::collections::HashMap;

const MARK: &str = "@@farm-pytest ";

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Message {
    Started(String),
    Ended(String, Ending),
}

#[derive(Deserialize)]
struct Ending {
    outcome: Outcome,
    reason: Option<String>,
}

#[derive(Default)]
pub struct PytestReader {
    is_alone: bool,
    unstarted: HashMap<String, usize>,
    running: Option<(String, usize)>,
    has_started_any: bool,
    has_failed_test: bool,
    /// Of the output since the last mark.
    reasons: ReasonLines,
    /// The innermost Python call, as `faulthandler` prints it in a crash.
    place: Option<String>,
    is_dying: bool,
}

impl PytestReader {
    pub fn new(names: &[&str]) -> Self {
        let unstarted = names.iter().map(|name| name.to_string()).zip(0..).collect();
        Self { is_alone: names.len() == 1, unstarted, ..Self::default() }
    }

    fn message(&mut self, message: Message) -> Option<Event> {
        self.reasons = ReasonLines::default();
        match message {
            // A test that never ended is left for another process.
            Message::Started(name) => {
                self.running = self.unstarted.remove_entry(&name);
                self.has_started_any |= self.running.is_some();
                self.running.as_ref().map(|(_, position)| Event::Started(*position))
            }
            Message::Ended(name, Ending { outcome, reason }) => {
                let (_, position) = self.running.take_if(|(running, _)| *running == name)?;
                self.has_failed_test |= outcome == Outcome::Fail;
                let reason = reason.as_deref().map(quote);
                Some(Event::Ended(position, Reading { outcome, reason, ..Reading::pass() }))
            }
        }
    }
}

impl Reader for PytestReader {
    fn line(&mut self, line: &str) -> Vec<Event> {
        let message = line.strip_prefix(MARK).and_then(|json| serde_json::from_str(json).ok());
        if let Some(message) = message {
            return self.message(message).into_iter().collect();
        }
        self.is_dying |= line.contains("Fatal Python error: ");
        if !self.is_dying {
            self.reasons.note(line);
        } else if let Some(call) = line.strip_prefix("  File \"") {
            // The folder differs between agents.
            let call = call.rsplit('/').next().unwrap_or(call).replacen('"', "", 1);
            self.place.get_or_insert_with(|| quote(&call));
        }
        Vec::new()
    }

    fn finish(&mut self, exit: Exit) -> Vec<Event> {
        let detail = self.reasons.error().or(self.place.take());
        let event = match self.running.take() {
            Some((_, position)) => {
                Some(Event::Ended(position, exit.fault("before its result", detail)))
            }
            None if self.has_started_any => {
                let is_due =
                    exit == Exit::Code(0) || (exit == Exit::Code(1) && self.has_failed_test);
                (!is_due).then(|| Event::LateFault(exit.fault("after the last result", detail)))
            }
            None => self.is_alone.then(|| Event::Ended(0, exit.without_start("pytest", detail))),
        };
        event.into_iter().collect()
    }
}
