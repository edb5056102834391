//! Follows one process's output, divides its time and its log among its tests, and says when a
//! test's time is up.

mod clues;
#[cfg(test)]
mod tests;

use super::log::LogWriter;
use crate::process::{LineBuffer, ProcessEnd, stall_in};
use clues::Clues;
use farm_model::{LeasedTest, Outcome, Reading};
use farm_suites::{Event, Exit, Reader};
use std::mem::take;
use std::time::{Duration, Instant};

/// What a process prints before its first test goes at the head of every test's log.
const PREAMBLE_BYTES: usize = 16 << 10;
/// Output that is already on its way may show that the test ended in time.
const BACKLOG_TIME: Duration = Duration::from_millis(200);

pub struct Finished {
    pub position: u32,
    pub reading: Reading,
    pub since: Instant,
    /// Tests that end together without having started, as at a skip of all, share the time since
    /// then. This one's share begins so much later.
    pub offset: Duration,
    pub duration: Duration,
    pub log: LogWriter,
    /// How long the agent stood still meanwhile, which is no part of `duration`.
    pub stalled: Duration,
    pub complaints: Complaints,
    /// For a process's last test, the crash or hang that came after its result.
    pub late_fault: Option<Reading>,
    /// For a process's last test, [`Reader::coverage`].
    pub coverage: u32,
}

impl Finished {
    /// Gives a crash or a hang its backtrace. The reading of that is no part of the test's time.
    pub fn take_backtrace(&mut self, end: &ProcessEnd) {
        if self.reading.outcome.is_violent() {
            self.duration = self.duration.saturating_sub(end.unwinding);
        }
        let readings = self.late_fault.iter_mut().chain([&mut self.reading]);
        if let Some(reading) = readings.into_iter().find(|reading| reading.outcome.is_violent()) {
            reading.backtrace = Some(end.backtrace().into());
        }
    }
}

/// The errors of a failed write that a test has printed.
#[derive(Clone, Copy, Default)]
pub struct Complaints {
    pub of_space: bool,
    pub of_quota: bool,
}

/// The tests of one process.
#[derive(Clone, Copy)]
pub struct Assignment<'a> {
    pub tests: &'a [LeasedTest],
    /// Positions in `tests`, by position in the process.
    pub batch: &'a [u32],
    pub open_log: &'a dyn Fn(u32) -> LogWriter,
}

pub struct Tracker<'a> {
    assignment: Assignment<'a>,
    /// None for a process that could not be started.
    reader: Option<Box<dyn Reader>>,
    output: Output,
    now: Instant,
    /// The start of the current test; for the first, of the process, whose start-up is its cost.
    pub since: Instant,
    /// From when its time limit counts.
    limit_start: Instant,
}

/// What the process has printed so far.
#[derive(Default)]
struct Output {
    lines: LineBuffer,
    preamble: Vec<u8>,
    /// The test that has started last. Its log is open until the next starts or the process ends.
    current: Option<u32>,
    log: Option<LogWriter>,
    stalled: Duration,
    complaints: Complaints,
    clues: Clues,
    /// Readings that are final, with how long each took.
    ended: Vec<(u32, Reading, Duration)>,
    finished: Vec<Finished>,
    late_fault: Option<Reading>,
}

impl<'a> Tracker<'a> {
    pub fn new(assignment: Assignment<'a>, reader: Option<Box<dyn Reader>>, now: Instant) -> Self {
        Self { assignment, reader, output: Output::default(), now, since: now, limit_start: now }
    }

    pub fn current(&self) -> Option<u32> {
        self.output.current
    }

    /// Until a test starts, the longest is in force.
    fn limit(&self) -> Duration {
        let Assignment { tests, batch, .. } = self.assignment;
        let in_force = batch.iter().filter(|p| self.current().is_none_or(|current| current == **p));
        in_force.map(|position| tests[*position as usize].time_limit).max().unwrap_or_default()
    }

    pub fn time_left(&self) -> Duration {
        self.limit().saturating_sub(self.now - self.limit_start)
    }

    /// The limit, if it has run out. A test that prints without pause is never quiet, but its time
    /// runs out all the same.
    pub fn exceeded_limit(&self, is_quiet: bool) -> Option<Duration> {
        let grace = if is_quiet { Duration::ZERO } else { BACKLOG_TIME };
        Some(self.limit()).filter(|limit| self.now - self.limit_start >= *limit + grace)
    }

    /// For time in which nobody read the process's output, so that it may have had to wait.
    pub fn extend_limit(&mut self, now: Instant) {
        self.limit_start += now - self.now;
        self.now = self.now.max(now);
    }

    fn advance(&mut self, now: Instant) {
        let stall = stall_in(now - self.now);
        self.limit_start += stall;
        self.output.stalled += stall;
        self.now = self.now.max(now);
    }

    /// Takes what has come since the last look, if anything. Returns the tests that another has
    /// followed. The last waits for the process's end, which may still show a fault.
    pub fn read(&mut self, bytes: &[u8], now: Instant) -> Vec<Finished> {
        self.advance(now);
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let line = self.output.lines.push(piece);
            let says = |words| line.as_ref().is_some_and(|line| line.contains(words));
            self.output.complaints.of_space |= says("No space left on device");
            self.output.complaints.of_quota |= says("Disk quota exceeded");
            let events =
                self.reader.as_mut().zip(line.as_ref()).map(|(reader, line)| reader.line(line));
            events.into_iter().flatten().for_each(|event| self.apply(event));
            line.iter().for_each(|line| self.output.clues.note(line));
            match &mut self.output.log {
                Some(log) => log.write(piece),
                None => self.output.preamble.extend(piece),
            }
            if self.output.preamble.len() > PREAMBLE_BYTES {
                self.output.log = Some(self.open_log(self.assignment.batch[0]));
                self.output.preamble.truncate(PREAMBLE_BYTES);
            }
        }
        take(&mut self.output.finished)
    }

    fn open_log(&self, position: u32) -> LogWriter {
        let mut log = (self.assignment.open_log)(position);
        log.write(&self.output.preamble);
        log
    }

    fn apply(&mut self, event: Event) {
        // Tests that come in one read keep their order, and none takes no time at all.
        self.now += Duration::from_micros(1);
        let batch = self.assignment.batch;
        match event {
            Event::Started(index) => {
                let position = batch.get(index).copied();
                let Some(position) = position.filter(|_| position != self.current()) else {
                    return;
                };
                if self.current().is_some() || !self.output.ended.is_empty() {
                    self.close_tests();
                }
                (self.output.current, self.limit_start) = (Some(position), self.now);
                // A preamble that outgrew its room is in the log of the batch's first test.
                let log = self.output.log.take().filter(|_| position == batch[0]);
                self.output.log = log.or_else(|| Some(self.open_log(position)));
            }
            Event::Ended(index, reading) => {
                let time = (self.now - self.since).saturating_sub(self.output.stalled);
                self.output.ended.extend(batch.get(index).map(|at| (*at, reading, time)));
            }
            Event::LateFault(reading) => self.output.late_fault = Some(reading),
        }
    }

    /// Gives the tests that have ended their logs and their time.
    fn close_tests(&mut self) {
        let (since, mut log) =
            (std::mem::replace(&mut self.since, self.now), self.output.log.take());
        let (ended, stalled) = (take(&mut self.output.ended), take(&mut self.output.stalled));
        let (complaints, clues) = (take(&mut self.output.complaints), take(&mut self.output.clues));
        self.output.late_fault.iter_mut().for_each(|fault| clues.add_to(fault));
        let (shares, logged) =
            (ended.len() as u32, self.current().unwrap_or(self.assignment.batch[0]));
        for (index, (position, mut reading, time)) in (0..).zip(ended) {
            clues.add_to(&mut reading);
            let log =
                log.take_if(|_| position == logged).unwrap_or_else(|| self.open_log(position));
            let duration = time / shares;
            let offset = duration * index;
            self.output.finished.push(Finished {
                position,
                reading,
                since,
                offset,
                duration,
                log,
                stalled,
                complaints,
                late_fault: None,
                coverage: 0,
            });
        }
    }

    /// `end` is an error if the lab failed the process, and none if the process was abandoned.
    pub fn finish(mut self, end: Result<Option<Exit>, String>, now: Instant) -> Vec<Finished> {
        self.advance(now);
        let coverage = self.reader.as_ref().map_or(0, |reader| reader.coverage());
        let unread = match (end, self.reader.take()) {
            (Ok(Some(exit)), Some(mut reader)) => {
                let last_line = Some(self.output.lines.take()).filter(|line| !line.is_empty());
                let mut events = last_line.map(|line| reader.line(&line)).unwrap_or_default();
                events.extend(reader.finish(exit));
                events.into_iter().for_each(|event| self.apply(event));
                if let (Some(log), false) = (&mut self.output.log, matches!(exit, Exit::Code(_))) {
                    log.note(&exit.describe());
                }
                Some("its process gave no result".into())
            }
            (end, _) => end.err(),
        };
        // A test that was alone gets a result whatever happens, or it would be tried for ever.
        if let (Some(cause), [_], []) = (unread, self.assignment.batch, &self.output.ended[..]) {
            self.apply(Event::Ended(0, Reading::new(Outcome::NotRun, cause)));
        }
        self.close_tests();
        if let Some(last) = self.output.finished.last_mut() {
            (last.late_fault, last.coverage) = (self.output.late_fault, coverage);
        }
        self.output.finished
    }
}
