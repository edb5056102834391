//! Runs one of a lease's processes from its start to its end.

use super::Execution;
use super::conditions::Conditions;
use super::log::LogWriter;
use super::reports::ProcessFacts;
use super::tracker::{Assignment, Tracker};
use super::wrapper::{take_status, wrap};
use crate::board::Job;
use crate::process::{POLL_INTERVAL, ProcessEnd, ProcessEvent, Supervised, Termination};
use farm_model::{AttemptId, CommandLine, Outcome, Process, Record, Results};
use farm_suites::{Exit, Launch};
use std::io;
use std::time::Instant;
use tempfile::TempDir;

impl<'a> Execution<'a> {
    /// Spools results as they come, and returns those that belong with the process's end.
    pub(super) fn run_process(&mut self, batch: &[u32]) -> Results {
        let (executor, job @ Job { lease, local, .. }) = (self.executor, self.job);
        let open_log = |position| {
            let path = executor.machine.spool.log_path(AttemptId { lease: lease.id, position });
            LogWriter::new(path, lease.whole_log).shown_in(&job.live_log, position)
        };
        let assignment = Assignment { tests: &lease.tests, batch, open_log: &open_log };
        let (start, started, since) = (Instant::now(), self.start(batch), Instant::now());
        executor.leases.board().next_test(job, since);
        let (mut process, Launch { command, reader }, files) = match started {
            Ok(started) => started,
            Err(cause) => {
                let finished = Tracker::new(assignment, None, since).finish(Err(cause), since);
                return self.conclude(finished, since, &ProcessFacts::default());
            }
        };
        let mut tracker = Tracker::new(assignment, Some(reader), since);
        let conditions =
            Conditions::new(process.temporary_folder(), &command, &local.driver.environment);
        let mut facts = ProcessFacts {
            conditions: Some(conditions),
            shared: batch.len() > 1,
            files: files.as_ref().map(TempDir::path),
            ..ProcessFacts::default()
        };
        let (end, exit) = self.watch(&mut process, &mut tracker, &mut facts);
        let was_stopped = !matches!(exit, Ok(Some(_)));
        let mut finished = tracker.finish(exit, Instant::now());
        finished.iter_mut().for_each(|test| test.take_backtrace(&end));
        if local.wrapper.is_some() && matches!(end.how, Termination::Code(_)) {
            finished.iter_mut().for_each(take_status);
        }
        let had_fault = finished.iter().any(|test| test.late_fault.is_some());
        if end.how.is_from_outside() {
            // A shutdown signals the agent too; let that be known before this is.
            std::thread::sleep(POLL_INTERVAL * 4);
        }
        if let (Some(conditions), Termination::Lost(_)) = (&mut facts.conditions, &end.how) {
            conditions.warden_was_lost = true;
        }
        facts.unkillable = end.how == Termination::Unkillable;
        let covered = match &finished[..] {
            [test] if batch.len() == 1 && test.reading.outcome == Outcome::Pass => test.coverage,
            _ => 0,
        };
        let mut results = self.conclude(finished, Instant::now(), &facts);
        results.coverage = (covered != 0).then_some(covered);
        if facts.unkillable && results.attempts.is_empty() {
            self.examine(0, Outcome::NotRun, start, true);
        }
        results.exit_unseen = was_stopped || (had_fault && results.late_fault.is_none());
        drop(process);
        if executor.offer.lacks_disk() {
            // It may have been the process's own folder that filled it.
            executor.offer.publish();
        }
        results.process = Some(self.process_record(command, start, &end));
        results
    }

    pub(super) fn process_record(
        &self,
        command: CommandLine,
        start: Instant,
        end: &ProcessEnd,
    ) -> Process {
        // Only this part of the environment may be stored.
        let mut environment = self.job.local.driver.recorded_environment.clone();
        environment.extend(command.environment);
        Process {
            number: self.progress.process,
            command: CommandLine { environment, ..command },
            wall_time: start.elapsed(),
            cpu_time: end.cpu_time,
            peak_memory_bytes: end.peak_memory_bytes,
        }
    }

    /// Under a wrapper, it also returns the folder for that one's files.
    fn start(&self, batch: &[u32]) -> Result<(Supervised<'a>, Launch, Option<TempDir>), String> {
        let cannot_start = |error| format!("cannot start a process: {error}");
        let (mut launch, mut files) =
            (self.launch(batch).map_err(|error| error.to_string())?, None);
        if let Some(wrapper) = &self.job.local.wrapper {
            let folder =
                self.executor.machine.supervisor.temporary_folder().map_err(cannot_start)?;
            launch.command = wrap(wrapper, launch.command, files.insert(folder).path());
        }
        Ok((self.start_process(&launch.command).map_err(cannot_start)?, launch, files))
    }

    pub(super) fn start_process(&self, command: &CommandLine) -> io::Result<Supervised<'a>> {
        let (executor, Job { local, lease, .. }) = (self.executor, self.job);
        let cores = executor.leases.board().cores(self.job, self.slot);
        // A wrapper may be a debugger itself, and its own stack would say nothing of the test.
        let unwinder = match local.wrapper {
            Some(_) => Err("it ran under a wrapper".into()),
            None => executor.machine.unwinder.clone(),
        };
        executor.machine.supervisor.start(
            command,
            &local.driver.environment,
            lease.fresh_cache,
            cores,
            unwinder,
        )
    }

    /// Reads the process to its end, and kills it when its time is up or nothing more is wanted of
    /// it. Also returns the end as [`Tracker::finish`] takes it.
    fn watch(
        &mut self,
        process: &mut Supervised,
        tracker: &mut Tracker,
        facts: &mut ProcessFacts,
    ) -> (ProcessEnd, Result<Option<Exit>, String>) {
        let spool = &self.executor.machine.spool;
        let (mut timed_out, mut abandoned) = (None, false);
        let end = loop {
            let dying = abandoned || timed_out.is_some();
            let left = if dying { POLL_INTERVAL } else { tracker.time_left() };
            let output = match process.next(left.min(POLL_INTERVAL)) {
                ProcessEvent::Output(bytes) => bytes,
                ProcessEvent::Quiet => Vec::new(),
                ProcessEvent::Ended(end) => break end,
            };
            let now = Instant::now();
            facts.conditions.iter_mut().for_each(|conditions| conditions.watch(now));
            let finished = tracker.read(&output, now);
            if !finished.is_empty() && !abandoned {
                let results = self.conclude(finished, tracker.since, facts);
                spool.append([Record::Results(results)]);
                tracker.extend_limit(Instant::now());
            }
            let directive = self.directive();
            if let Some(given_back) = self.progress.shorten(directive, tracker.current()) {
                spool.append([Record::Shortened(self.job.lease.id, given_back)]);
            }
            abandoned |= !self.progress.wants_more(directive);
            if !dying {
                timed_out = tracker.exceeded_limit(left.is_zero() && output.is_empty());
            }
            if abandoned {
                process.kill();
            } else if timed_out.is_some() {
                process.kill_as_hung();
            }
        };
        let exit = end.exit(timed_out).map(|exit| (!abandoned).then_some(exit));
        (end, exit)
    }
}
