//! Reads a process that was given its tests by name.

use super::harness::{Boundary, Harness, HarnessEnd, TestNames};
use super::invocation::Invocation;
use crate::{Event, Exit, Reader};
use farm_model::{DeviceInfo, Reading};
use std::collections::HashMap;

pub struct BatchReader {
    harness: Harness,
    /// The tests without a reading, by the name that the harness prints.
    open: HashMap<String, usize>,
    is_alone: bool,
    coverage: u32,
}

impl BatchReader {
    pub fn new(row: &Invocation, cases: &[&str], device: &DeviceInfo) -> Self {
        let binary = row.binary();
        let printed = |case: &&str| if binary == "conversions" { binary } else { case }.to_owned();
        let open: HashMap<_, _> = cases.iter().map(printed).zip(0..).collect();
        let names = TestNames::Known(open.keys().cloned().collect());
        Self {
            harness: Harness::new(row, names, device),
            open,
            is_alone: cases.len() == 1,
            coverage: 0,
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
        self.coverage = self.coverage.wrapping_add(super::pieces::coverage_of(line));
        for boundary in self.harness.line(line) {
            events.extend(match boundary {
                Boundary::Started(name) => self.open.get(&name).copied().map(Event::Started),
                Boundary::Ended(name, reading) => {
                    let failure = self.harness.unclaimed_failure().filter(|_| self.is_alone);
                    self.end(&name, failure.unwrap_or(reading))
                }
            });
        }
        if let Some(reading) = self.harness.invalid().cloned() {
            events.extend(self.end_all(&reading));
        }
        events
    }

    fn coverage(&self) -> u32 {
        self.coverage
    }

    fn finish(&mut self, exit: Exit) -> Vec<Event> {
        // Where a batch leaves it open who is to blame, its tests get no reading and run again.
        match self.harness.finish(exit) {
            HarnessEnd::Invalid(reading) => self.end_all(&reading),
            HarnessEnd::Garbled(..) if !self.is_alone => Vec::new(),
            HarnessEnd::Within(name, reading)
            | HarnessEnd::AllSkipped(name, reading)
            | HarnessEnd::Garbled(name, reading) => self.end(&name, reading).into_iter().collect(),
            HarnessEnd::ForAll(reading, fault) => {
                self.end_all(&reading).into_iter().chain(fault.map(Event::LateFault)).collect()
            }
            HarnessEnd::NothingRan(reading) if self.is_alone => self.end_all(&reading),
            HarnessEnd::NothingRan(_) => Vec::new(),
            HarnessEnd::Complete(_) if self.is_alone && !self.open.is_empty() => {
                self.end_all(&self.harness.nothing_ran(exit))
            }
            HarnessEnd::Complete(fault) => {
                let failure = self.harness.unclaimed_failure().filter(|_| !self.is_alone);
                fault.or(failure).map(Event::LateFault).into_iter().collect()
            }
        }
    }
}
