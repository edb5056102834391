//! Follows one process's output, and divides its time and its log among its tests.

use super::log::LogWriter;
use crate::board::Job;
use crate::lock;
use crate::process::Lines;
use crate::shared::Core;
use farm_model::{AttemptId, LeaseId, Outcome, Reading, Timestamp};
use farm_suites::{Event, Exit, Reader};
use std::time::{Duration, Instant};

/// What a process prints before its first test goes at the head of every test's log.
const PREAMBLE_BYTES: usize = 16 << 10;
/// Output that is already on its way may show that the test ended in time.
const BACKLOG_TIME: Duration = Duration::from_millis(200);

pub struct Finished {
    pub position: u32,
    pub reading: Reading,
    pub started_at: Timestamp,
    pub since: Instant,
    pub duration: Duration,
    pub beside: Vec<LeaseId>,
    pub log: LogWriter,
}

pub struct Transcript<'a> {
    core: &'a Core,
    job: &'a Job,
    /// Positions in the lease, by position in the process.
    batch: &'a [u32],
    reader: Option<Box<dyn Reader>>,
    lines: Lines,
    preamble: Vec<u8>,
    /// The test that has started last. Its log is open until the next starts or the process ends.
    current: Option<u32>,
    log: Option<LogWriter>,
    /// The start of the current test; for the first, of the process, whose start-up is its cost.
    since: Instant,
    deadline: Instant,
    /// Readings that are final, with when each came.
    ended: Vec<(u32, Reading, Instant)>,
    overtaken: Vec<Finished>,
    late_fault: Option<Reading>,
}

impl<'a> Transcript<'a> {
    pub fn new(core: &'a Core, job: &'a Job, batch: &'a [u32], reader: Box<dyn Reader>) -> Self {
        Self { reader: Some(reader), ..Self::empty(core, job, batch) }
    }

    /// The results of a process that could not be started.
    pub fn unstarted(
        core: &'a Core,
        job: &'a Job,
        batch: &'a [u32],
        cause: String,
    ) -> Vec<Finished> {
        Self::empty(core, job, batch).finish(Err(cause)).0
    }

    fn empty(core: &'a Core, job: &'a Job, batch: &'a [u32]) -> Self {
        let (lines, preamble, current, log, ended, overtaken, late_fault) = Default::default();
        let (since, deadline, reader) = (Instant::now(), Instant::now(), None);
        let mut transcript = Self {
            core,
            job,
            batch,
            reader,
            lines,
            preamble,
            current,
            log,
            since,
            deadline,
            ended,
            overtaken,
            late_fault,
        };
        transcript.restart_clock();
        transcript
    }

    pub fn current(&self) -> Option<u32> {
        self.current
    }

    /// The limit in force, and what is left of it. Until a test starts, it is the longest.
    pub fn time_limit(&self) -> (Duration, Duration) {
        let applies = |position: &&u32| self.current.is_none_or(|current| current == **position);
        let limits =
            self.batch.iter().filter(applies).map(|p| self.job.lease.tests[*p as usize].time_limit);
        (limits.max().unwrap_or_default(), self.deadline.saturating_duration_since(Instant::now()))
    }

    pub fn is_far_overdue(&self) -> bool {
        self.deadline.elapsed() > BACKLOG_TIME
    }

    /// For time in which nobody read the process's output, so that it may have had to wait.
    pub fn extend_limit(&mut self, by: Duration) {
        self.deadline += by;
    }

    /// Returns the neighbours since the clock was last restarted.
    fn restart_clock(&mut self) -> Vec<LeaseId> {
        self.since = Instant::now();
        self.set_deadline();
        lock(&self.core.board).next_test(self.job.lease.id, self.since)
    }

    fn set_deadline(&mut self) {
        let a_year = Duration::from_secs(365 * 24 * 3600);
        self.deadline = Instant::now() + self.time_limit().0.min(a_year);
    }

    pub fn read(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let line = self.lines.push(piece);
            let events = self.reader.as_mut().zip(line).map(|(reader, line)| reader.line(&line));
            events.into_iter().flatten().for_each(|event| self.apply(event));
            match &mut self.log {
                Some(log) => log.write(piece),
                None => {
                    self.preamble.extend(piece);
                    if self.preamble.len() > PREAMBLE_BYTES {
                        self.log = Some(self.open_log(self.batch[0]));
                        self.preamble.truncate(PREAMBLE_BYTES);
                    }
                }
            }
        }
    }

    fn open_log(&self, position: u32) -> LogWriter {
        let lease = &self.job.lease;
        let path = self.core.spool.log_path(AttemptId { lease: lease.id, position });
        let mut log = LogWriter::new(path, lease.whole_log);
        log.write(&self.preamble);
        log
    }

    fn apply(&mut self, event: Event) {
        match event {
            Event::Started(index) => {
                let Some(position) = self.batch.get(index).copied() else { return };
                if self.current == Some(position) {
                    return;
                }
                let is_first = self.current.is_none() && self.ended.is_empty();
                if !is_first {
                    self.close_tests();
                }
                self.current = Some(position);
                self.set_deadline();
                // A preamble that outgrew its room is in the log of the batch's first test.
                if position != self.batch[0] {
                    self.log.take().into_iter().for_each(LogWriter::discard);
                }
                self.log = self.log.take().or_else(|| Some(self.open_log(position)));
            }
            Event::Ended(index, reading) => {
                self.ended.extend(
                    self.batch.get(index).map(|position| (*position, reading, Instant::now())),
                );
            }
            Event::LateFault(reading) => self.late_fault = Some(reading),
        }
    }

    /// Hands over the tests that have ended, with their logs.
    fn close_tests(&mut self) {
        let (since, mut log) = (self.since, self.log.take());
        let started_at =
            farm_model::Timestamp(farm_state::now().0 - farm_model::micros(since.elapsed()));
        let beside = self.restart_clock();
        // Tests that end together without having started, as at a skip of all, share the time.
        let share = self.ended.len().max(1) as u32;
        for (index, (position, reading, at)) in (0..).zip(std::mem::take(&mut self.ended)) {
            let own = log.take_if(|_| self.current.unwrap_or(self.batch[0]) == position);
            let log = own.unwrap_or_else(|| self.open_log(position));
            let (duration, beside) = ((at - since) / share, beside.clone());
            let started_at = started_at + duration * index;
            self.overtaken.push(Finished {
                position,
                reading,
                started_at,
                since,
                duration,
                beside,
                log,
            });
        }
        log.into_iter().for_each(LogWriter::discard);
    }

    /// The tests that another has followed. The last waits for the process's end, which may
    /// still show a fault.
    pub fn take_overtaken(&mut self) -> Vec<Finished> {
        std::mem::take(&mut self.overtaken)
    }

    /// `end` is an error if the lab failed the process, and none if the process was abandoned.
    pub fn finish(mut self, end: Result<Option<Exit>, String>) -> (Vec<Finished>, Option<Reading>) {
        let unread = match (end, self.reader.take()) {
            (Ok(Some(exit)), Some(mut reader)) => {
                let last_line = Some(self.lines.take()).filter(|line| !line.is_empty());
                let mut events = last_line.map(|line| reader.line(&line)).unwrap_or_default();
                events.extend(reader.finish(exit));
                events.into_iter().for_each(|event| self.apply(event));
                if let (Some(log), Exit::Signal(_) | Exit::TimedOut(_)) = (&mut self.log, exit) {
                    log.note(&exit.describe());
                }
                Some("its process gave no result".into())
            }
            (end, _) => end.err(),
        };
        // A test that was alone gets a result whatever happens, or it would be tried for ever.
        if let (Some(cause), [position], true) = (unread, self.batch, self.ended.is_empty()) {
            self.ended.push((*position, Reading::new(Outcome::NotRun, cause), Instant::now()));
        }
        self.close_tests();
        (self.overtaken, self.late_fault)
    }
}
