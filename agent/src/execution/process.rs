//! Runs one of a lease's processes from its start to its end.

use super::Execution;
use super::log::LogWriter;
use super::tracker::{Assignment, Tracker};
use crate::board::Job;
use crate::process::{ProcessEnd, ProcessEvent, Supervised, Termination};
use farm_model::{AttemptId, CommandLine, Health, Outcome, Process, Record, Results};
use farm_suites::{Exit, Launch};
use std::time::{Duration, Instant};

/// How soon a running lease notices that it is recalled or revoked.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

impl<'a> Execution<'a> {
    /// Spools results as they come, and returns those that belong with the process's end.
    pub(super) fn run_process(&mut self, batch: &[u32]) -> Results {
        let (executor, job @ Job { lease, local, .. }) = (self.executor, self.job);
        let open_log = |position| {
            let path = executor.machine.spool.log_path(AttemptId { lease: lease.id, position });
            LogWriter::new(path, lease.whole_log)
        };
        let assignment = Assignment { tests: &lease.tests, batch, open_log: &open_log };
        let mut results = Results { lease: lease.id, ..Results::default() };
        let (start, started, since) = (Instant::now(), self.start(batch), Instant::now());
        executor.leases.board().next_test(job, since);
        let (process, Launch { command, reader }) = match started {
            Ok(started) => started,
            Err(cause) => {
                let (finished, _) = Tracker::new(assignment, None, since).finish(Err(cause), since);
                results.attempts = self.conclude(finished, since, false, false);
                return results;
            }
        };
        let mut tracker = Tracker::new(assignment, Some(reader), since);
        let (end, exit) = self.watch(process, &mut tracker, batch.len() > 1);
        if end.how.is_from_outside() {
            // A shutdown signals the agent too; let that be known before this is.
            std::thread::sleep(POLL_INTERVAL * 4);
        }
        let unkillable = end.how == Termination::Unkillable;
        let was_stopped = !matches!(exit, Ok(Some(_)));
        let (finished, late_fault) = tracker.finish(exit, Instant::now());
        let last_start = finished.last().map_or(start, |test| test.since);
        results.attempts = self.conclude(finished, Instant::now(), batch.len() > 1, unkillable);
        if unkillable && results.attempts.is_empty() {
            self.examine(0, Outcome::NotRun, start, true);
        }
        let had_fault = late_fault.is_some();
        results.late_fault = late_fault.filter(|fault| {
            results.attempts.last().is_some_and(|last| {
                last.health == Health::Well
                    && self.examine(last.position, fault.outcome, last_start, false) != Health::Sick
            })
        });
        results.exit_unseen = was_stopped || (had_fault && results.late_fault.is_none());
        // Only this part of the environment may be stored.
        let mut environment = local.driver.recorded_environment.clone();
        environment.extend(command.environment);
        results.process = Some(Process {
            number: self.progress.process,
            command: CommandLine { environment, ..command },
            wall_time: start.elapsed(),
            cpu_time: end.cpu_time,
            peak_memory_bytes: end.peak_memory_bytes,
        });
        results
    }

    fn start(&self, batch: &[u32]) -> Result<(Supervised<'a>, Launch), String> {
        let launch = self.launch(batch).map_err(|error| error.to_string())?;
        let (Job { local, lease, .. }, supervisor) = (self.job, &self.executor.machine.supervisor);
        let process =
            supervisor.start(&launch.command, &local.driver.environment, lease.fresh_cache);
        Ok((process.map_err(|error| format!("cannot start a process: {error}"))?, launch))
    }

    /// Reads the process to its end, and kills it when its time is up or nothing more is wanted of
    /// it. Also returns the end as [`Tracker::finish`] takes it.
    fn watch(
        &mut self,
        mut process: Supervised,
        tracker: &mut Tracker,
        shared: bool,
    ) -> (ProcessEnd, Result<Option<Exit>, String>) {
        let (spool, lease) = (&self.executor.machine.spool, self.job.lease.id);
        let (mut timed_out, mut abandoned) = (None, false);
        let end = loop {
            let (dying, before) = (abandoned || timed_out.is_some(), Instant::now());
            let left = if dying { POLL_INTERVAL } else { tracker.time_left(before) };
            let (finished, is_quiet) = match process.next(left.min(POLL_INTERVAL)) {
                ProcessEvent::Output(bytes) => (tracker.read(&bytes, Instant::now()), false),
                ProcessEvent::Quiet => (Vec::new(), true),
                ProcessEvent::Ended(end) => break end,
            };
            if !finished.is_empty() && !abandoned {
                let paused = Instant::now();
                let attempts = self.conclude(finished, tracker.since, shared, false);
                spool.append([Record::Results(Results { lease, attempts, ..Results::default() })]);
                tracker.extend_limit(paused.elapsed());
            }
            let directive = self.directive();
            if let Some(given_back) = self.progress.shorten(directive, tracker.current()) {
                spool.append([Record::Shortened(lease, given_back)]);
            }
            abandoned |= !self.progress.wants_more(directive);
            if !dying {
                timed_out = tracker.exceeded_limit(before, is_quiet);
                if abandoned || timed_out.is_some() {
                    process.kill();
                }
            }
        };
        let exit = end.how.clone().exit(timed_out).map(|exit| (!abandoned).then_some(exit));
        (end, exit)
    }
}
