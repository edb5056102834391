//! Reads a process that was given its tests by name.

use super::transcript::{Ending, Names, Step, Transcript};
use crate::{Event, Exit, Reader};
use farm_model::{DeviceInfo, Reading};
use std::collections::HashMap;

pub struct BatchReader {
    transcript: Transcript,
    /// The tests without a reading, by the name that the harness prints.
    open: HashMap<String, usize>,
    is_alone: bool,
}

impl BatchReader {
    pub fn new(binary: &str, cases: &[&str], device: &DeviceInfo) -> Self {
        let printed = |case: &&str| if binary == "conversions" { binary } else { case }.to_owned();
        let open: HashMap<_, _> = cases.iter().map(printed).zip(0..).collect();
        let names = Names::Known(open.keys().cloned().collect());
        Self {
            transcript: Transcript::new(binary, names, device),
            open,
            is_alone: cases.len() == 1,
        }
    }

    fn end(&mut self, name: &str, reading: Reading) -> Option<Event> {
        Some(Event::Ended(self.open.remove(name)?, reading))
    }

    fn end_all(&mut self, reading: &Reading) -> Vec<Event> {
        let mut positions: Vec<_> = self.open.drain().map(|(_, position)| position).collect();
        positions.sort_unstable();
        positions.into_iter().map(|position| Event::Ended(position, reading.clone())).collect()
    }
}

impl Reader for BatchReader {
    fn line(&mut self, line: &str) -> Vec<Event> {
        let mut events = Vec::new();
        for step in self.transcript.line(line) {
            events.extend(match step {
                Step::Started(name) => self.open.get(&name).copied().map(Event::Started),
                Step::Ended(name, reading) => {
                    let failure = self.transcript.unclaimed_failure().filter(|_| self.is_alone);
                    self.end(&name, failure.unwrap_or(reading))
                }
            });
        }
        if let Some(reading) = self.transcript.void().cloned() {
            events.extend(self.end_all(&reading));
        }
        events
    }

    fn finish(&mut self, exit: Exit) -> Vec<Event> {
        // Where a batch leaves it open who is to blame, its tests get no reading and run again.
        match self.transcript.finish(exit) {
            Ending::Void(reading) => self.end_all(&reading),
            Ending::Garbled(..) if !self.is_alone => Vec::new(),
            Ending::Within(name, reading) | Ending::Garbled(name, reading) => {
                self.end(&name, reading).into_iter().collect()
            }
            Ending::Wholesale(reading, fault) => {
                self.end_all(&reading).into_iter().chain(fault.map(Event::LateFault)).collect()
            }
            Ending::NothingRan(reading) if self.is_alone => self.end_all(&reading),
            Ending::NothingRan(_) => Vec::new(),
            Ending::Complete(_) if self.is_alone && !self.open.is_empty() => {
                self.end_all(&self.transcript.nothing_ran(exit))
            }
            Ending::Complete(fault) => {
                let failure = self.transcript.unclaimed_failure().filter(|_| !self.is_alone);
                fault.or(failure).map(Event::LateFault).into_iter().collect()
            }
        }
    }
}
