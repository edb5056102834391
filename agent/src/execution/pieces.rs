//! Runs a long test as several processes side by side, and makes one attempt of them.
//!
//! A piece that selects nothing passes. So the pieces' pass counts only if together they have
//! printed just what the whole test once did. Otherwise the test runs whole. Where twins share the
//! pieces, the coordinator decides that.

use super::Execution;
use super::conditions::Conditions;
use super::log::{KEPT_BYTES, LogWriter};
use super::reports::ProcessFacts;
use super::tracker::{Assignment, Finished, Tracker};
use crate::board::Directive;
use crate::process::{ProcessEnd, ProcessEvent, Supervised, Termination};
use farm_model::{AttemptId, CommandLine, Cut, Outcome, Results};
use farm_suites::{Batch, Launch};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// Between looks at pieces that are all quiet.
const PAUSE: Duration = Duration::from_millis(10);

struct Running<'a> {
    process: Supervised<'a>,
    tracker: Tracker<'a>,
    command: CommandLine,
    /// The end of what it has printed.
    output: VecDeque<u8>,
    timed_out: Option<Duration>,
}

struct Ended<'a> {
    /// Keeps its temporary folder.
    process: Supervised<'a>,
    test: Finished,
    command: CommandLine,
    output: VecDeque<u8>,
    end: ProcessEnd,
}

impl Ended<'_> {
    /// A piece has no exit of its own to report, so a fault there is the test's.
    fn outcome(&self) -> Outcome {
        self.test.late_fault.as_ref().unwrap_or(&self.test.reading).outcome
    }
}

impl<'e> Execution<'e> {
    /// None if the lease's test is to run whole.
    pub(super) fn run_in_pieces(&mut self) -> Option<Results> {
        let (executor, job) = (self.executor, self.job);
        let is_first_try = job.lease.tests.len() == 1 && self.progress.process == 0;
        let cut = job.lease.cut.filter(|_| is_first_try)?;
        let Cut { at_once, shares, share, .. } = cut;
        let device = &job.local.device.info;
        let all = self.with_batch(&[0], |batch| job.suite.adapter.pieces(batch, device));
        let commands =
            all.into_iter().skip(share as usize).step_by(shares.max(1) as usize).collect();
        let (start, whole) = (Instant::now(), self.launch(&[0]).ok()?.command);
        executor.leases.board().next_test(job, start);
        let folder = executor.machine.supervisor.temporary_folder().ok()?;
        let mut conditions = Conditions::new(folder.path(), &whole, &job.local.driver.environment);
        // Their own logs are thrown away, and one is written from what they have printed.
        let scratch = |_| LogWriter::new(folder.path().join("log"), false);
        let assignment = Assignment { tests: &job.lease.tests, batch: &[0], open_log: &scratch };
        let pieces =
            self.run_pieces(commands, at_once.max(1) as usize, assignment, &mut conditions);
        if self.directive() == Directive::Stop {
            return Some(Results { lease: job.lease.id, ..Results::default() });
        }
        let mut pieces = pieces?;

        let covered = pieces.iter().fold(0_u32, |sum, p| sum.wrapping_add(p.test.coverage));
        let worst = (0..pieces.len()).max_by_key(|piece| pieces[*piece].outcome().severity())?;
        let has_failed = pieces[worst].outcome().is_failure();
        let is_unkillable = pieces.iter().any(|piece| piece.end.how == Termination::Unkillable);
        let is_shown = cut.is_shared()
            || (covered == cut.coverage && pieces[worst].outcome() != Outcome::NotRun);
        if !has_failed && !is_shown && !is_unkillable {
            return None;
        }
        let path = executor.machine.spool.log_path(AttemptId { lease: job.lease.id, position: 0 });
        let (mut log, count) = (LogWriter::new(path, false), pieces.len());
        for (number, piece) in pieces.iter_mut().enumerate().filter(|p| !has_failed || p.0 == worst)
        {
            let arguments = piece.command.arguments.join(" ");
            log.note(&format!("piece {} of {count}: {arguments}", number + 1));
            log.write(piece.output.make_contiguous());
        }
        let cpu_time = pieces.iter().map(|piece| piece.end.cpu_time).sum();
        let peak_memory_bytes = pieces.iter().map(|piece| piece.end.peak_memory_bytes).max()?;
        let Ended { mut test, command, end, process: _process, .. } = pieces.swap_remove(worst);
        let reading = test.late_fault.take().unwrap_or(test.reading);
        let test = Finished { reading, since: start, duration: start.elapsed(), log, ..test };
        let facts = ProcessFacts {
            conditions: Some(conditions),
            shared: false,
            unkillable: is_unkillable,
            is_cut: true,
            files: None,
        };
        let mut results = self.conclude(vec![test], Instant::now(), &facts);
        let command = if has_failed { command } else { whole.clone() };
        let end = ProcessEnd { cpu_time, peak_memory_bytes, ..end };
        results.process = Some(self.process_record(command, start, &end));
        results.coverage = cut.is_shared().then_some(covered);
        Some(results)
    }

    /// None if one cannot start, or the lease is stopped.
    fn run_pieces<'a>(
        &self,
        commands: Vec<String>,
        at_once: usize,
        assignment: Assignment<'a>,
        conditions: &mut Conditions,
    ) -> Option<Vec<Ended<'a>>>
    where
        'e: 'a,
    {
        let (lease, start) = (&self.job.lease, Instant::now());
        let (mut waiting, mut running, mut ended) = (commands.iter(), Vec::new(), Vec::new());
        loop {
            // The whole test would have ended at a crash, or at its limit.
            let goes_on = start.elapsed() < lease.tests[0].time_limit
                && !ended.iter().any(|piece: &Ended| piece.outcome().is_violent());
            let free = if goes_on { at_once - running.len() } else { 0 };
            for command in waiting.by_ref().take(free) {
                let batch = Batch { command, cases: &[&lease.tests[0].case], seed: lease.seed };
                let Launch { command, reader } = self.launch_batch(&batch).ok()?;
                let process = self.start_process(&command).ok()?;
                let tracker = Tracker::new(assignment, Some(reader), Instant::now());
                let (output, timed_out) = Default::default();
                running.push(Running { process, tracker, command, output, timed_out });
            }
            if running.is_empty() || self.directive() == Directive::Stop {
                return running.is_empty().then_some(ended);
            }
            let mut is_quiet = true;
            for index in (0..running.len()).rev() {
                match running[index].process.next(Duration::ZERO) {
                    ProcessEvent::Quiet => running[index].read(&[]),
                    ProcessEvent::Output(bytes) => {
                        running[index].read(&bytes);
                        is_quiet = false;
                    }
                    ProcessEvent::Ended(end) => ended.push(running.remove(index).finish(end)?),
                }
            }
            conditions.watch(Instant::now());
            if is_quiet {
                std::thread::sleep(PAUSE);
            }
        }
    }
}

impl<'a> Running<'a> {
    fn read(&mut self, bytes: &[u8]) {
        self.output.extend(bytes);
        self.output.drain(..self.output.len().saturating_sub(KEPT_BYTES));
        // A process with one test has no result before its end.
        self.tracker.read(bytes, Instant::now());
        self.timed_out = self.timed_out.or(self.tracker.exceeded_limit(bytes.is_empty()));
        if self.timed_out.is_some() {
            self.process.kill_as_hung();
        }
    }

    fn finish(self, end: ProcessEnd) -> Option<Ended<'a>> {
        let Self { process, tracker, command, output, timed_out } = self;
        let mut test = tracker.finish(end.exit(timed_out).map(Some), Instant::now()).pop()?;
        test.take_backtrace(&end);
        Some(Ended { process, test, command, output, end })
    }
}
