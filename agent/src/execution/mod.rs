//! Runs one lease: a process for its tests, and another for those that a crash left untried.

mod log;
mod transcript;

use crate::board::{Job, Wish};
use crate::health::Symptom;
use crate::host::KernelLog;
use crate::lock;
use crate::process::{End, Ending, Running, Step};
use crate::shared::Core;
use farm_model::{AttemptId, AttemptReport, Health, Outcome, Process, Reading, Record, Release};
use farm_model::{Results, SuiteError, text};
use farm_suites::{Batch, Launch};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use transcript::{Finished, Transcript};

/// How soon a running lease notices that it is recalled or revoked.
const ATTENTION: Duration = Duration::from_millis(50);
const REASON_CHARACTERS: usize = 1000;

struct Execution<'a> {
    core: &'a Arc<Core>,
    job: &'a Job,
    slot: u32,
    /// The positions of the tests that have no result yet, and have not been given back.
    untried: Vec<u32>,
    /// The number of the current process.
    process: u32,
    kernel_log: KernelLog,
}

struct Watched {
    end: End,
    /// The limit at which it was killed.
    timed_out: Option<Duration>,
    /// It was killed because nothing more was wanted of it.
    abandoned: bool,
}

/// Returns the lease's last records, which the caller spools as it frees the slot.
pub fn run(core: &Arc<Core>, job: &Job, slot: u32) -> Vec<Record> {
    let id = job.lease.id;
    let kernel_log =
        KernelLog::follow(core.config.kernel_log.as_deref().unwrap_or(Path::new("/dev/kmsg")));
    let untried = (0..job.lease.tests.len() as u32).collect();
    let mut execution = Execution { core, job, slot, untried, process: 0, kernel_log };
    let (mut last_results, mut one_by_one) = (None, false);
    while !execution.untried.is_empty()
        && execution.wish() == Wish::Continue
        && execution.still_holds()
    {
        core.spool.append(last_results.take());
        if execution.process == 0 {
            // Should a test take the machine down, this is how it will be known.
            core.spool.sync(core.spool.append([Record::Started(id)]));
        }
        let before = execution.untried.len();
        let batch = execution.untried[..if one_by_one { 1 } else { before }].to_vec();
        last_results = Some(Record::Results(execution.run_process(&batch)));
        // One test that the binary refuses can keep all the others from starting.
        one_by_one |= execution.untried.len() == before;
        execution.process += 1;
    }
    let release = if execution.untried.is_empty() { Release::Finished } else { Release::Returned };
    last_results.into_iter().chain([Record::Released(id, release)]).collect()
}

impl Execution<'_> {
    fn wish(&self) -> Wish {
        lock(&self.core.board)
            .running
            .get(&self.job.lease.id)
            .map_or(Wish::Stop, |active| active.wish)
    }

    /// Whether driver and suite are still the ones that the lease is for, and results can be kept.
    /// If not, the coordinator is told and the lease stops.
    fn still_holds(&self) -> bool {
        let (core, lease) = (self.core, &self.job.lease);
        let build = self.job.suite.adapter.build().ok();
        let holds = build.as_ref() == Some(&lease.suite_build)
            && !self.job.local.driver.has_changed()
            && core.disk_fault().is_none();
        if !holds {
            core.refresh(false);
            core.withdraw(Wish::Stop, |other| other.id == lease.id);
        }
        holds
    }

    fn launch(&self, batch: &[u32]) -> Result<Launch, SuiteError> {
        let lease = &self.job.lease;
        let cases: Vec<_> =
            batch.iter().map(|position| &*lease.tests[*position as usize].case).collect();
        let batch = Batch { command: &lease.command, cases: &cases, seed: lease.seed };
        let Job { local, suite, .. } = self.job;
        let launch = self
            .core
            .at(local, suite, &lease.suite_build, |place| suite.adapter.launch(&batch, place))?;
        Ok(Launch { command: suite.link(launch.command, &local.driver), ..launch })
    }

    /// Spools results as they come, and returns those that belong with the process's end.
    fn run_process(&mut self, batch: &[u32]) -> Results {
        let (core, job) = (self.core, self.job);
        let mut results = Results { lease: job.lease.id, ..Results::default() };
        let start = Instant::now();
        let started = self.launch(batch).map_err(|error| error.to_string()).and_then(|launch| {
            let environment = &job.local.driver.environment;
            let process =
                core.supervisor.start(&launch.command, environment, job.lease.fresh_cache);
            Ok((process.map_err(|error| format!("cannot start a process: {error}"))?, launch))
        });
        let (process, Launch { mut command, reader }) = match started {
            Ok(started) => started,
            Err(cause) => {
                let finished = Transcript::unstarted(core, job, batch, cause);
                results.attempts = self.conclude(finished, false, false);
                return results;
            }
        };
        let mut transcript = Transcript::new(core, job, batch, reader);
        let Watched { end, timed_out, abandoned } =
            self.watch(process, &mut transcript, batch.len() > 1);
        if end.how.is_from_outside() {
            // A shutdown signals the agent too; let that be known before this is.
            std::thread::sleep(ATTENTION * 4);
        }
        let undying = end.how == Ending::Undying;
        let (finished, late_fault) =
            transcript.finish(end.how.exit(timed_out).map(|exit| (!abandoned).then_some(exit)));
        let last_start = finished.last().map_or(start, |test| test.since);
        results.attempts = self.conclude(finished, batch.len() > 1, undying);
        if undying && results.attempts.is_empty() {
            core.examine(job, self.symptom(0, Outcome::NotRun, start, true));
        }
        results.late_fault = late_fault.filter(|fault| {
            results.attempts.last().is_some_and(|last| {
                let symptom = self.symptom(last.position, fault.outcome, last_start, false);
                last.health == Health::Well && core.examine(job, symptom) != Health::Sick
            })
        });
        let suite_variables = std::mem::replace(
            &mut command.environment,
            job.local.driver.recorded_environment.clone(),
        );
        command.environment.extend(suite_variables);
        let (cpu_time, peak_memory_bytes) = (end.cpu_time, end.peak_memory_bytes);
        let wall_time = start.elapsed();
        results.process =
            Some(Process { number: self.process, command, wall_time, cpu_time, peak_memory_bytes });
        results
    }

    /// Reads the process to its end, and ends it when its time is up or its lease is withdrawn.
    fn watch(
        &mut self,
        mut process: Running,
        transcript: &mut Transcript,
        shared: bool,
    ) -> Watched {
        let (core, job) = (self.core, self.job);
        let (mut timed_out, mut abandoned, mut shortened) = (None, false, false);
        let end = loop {
            let (limit, left) = transcript.time_limit();
            let dying = abandoned || timed_out.is_some();
            match process.next(if dying { ATTENTION } else { left.min(ATTENTION) }) {
                Step::Output(bytes) => transcript.read(&bytes),
                Step::Quiet if left.is_zero() && !dying => timed_out = Some(limit),
                Step::Quiet => {}
                Step::Ended(end) => break end,
            }
            let finished = transcript.take_overtaken();
            if !finished.is_empty() && !abandoned {
                let paused = Instant::now();
                let attempts = self.conclude(finished, shared, false);
                core.spool.append([Record::Results(Results {
                    lease: job.lease.id,
                    attempts,
                    ..Results::default()
                })]);
                transcript.extend_limit(paused.elapsed());
            }
            let wish = self.wish();
            if let (Wish::Shorten, false, Some(current)) = (wish, shortened, transcript.current()) {
                let given_back =
                    self.untried.extract_if(.., |position| *position != current).collect();
                core.spool.append([Record::Shortened(job.lease.id, given_back)]);
                shortened = true;
            }
            // A test that prints without pause is never quiet, but its time runs out all the same.
            if !dying && transcript.is_far_overdue() {
                timed_out = Some(limit);
            }
            abandoned |= wish == Wish::Stop || self.untried.is_empty();
            if !dying && (abandoned || timed_out.is_some()) {
                process.kill();
            }
        };
        Watched { end, timed_out, abandoned }
    }

    fn symptom(&self, position: u32, outcome: Outcome, since: Instant, undying: bool) -> Symptom {
        let lease = &self.job.lease;
        // Retries come one at a time, and form a streak soon enough.
        let is_last = outcome.is_failure()
            && !lease.fresh_cache
            && (lease.whole_log || !lock(&self.core.board).has_waiting(&lease.device));
        Symptom {
            attempt: AttemptId { lease: lease.id, position },
            outcome,
            since,
            is_last,
            undying,
        }
    }

    /// Makes reports of finished tests, as far as they are this lease's and this driver's.
    fn conclude(
        &mut self,
        mut finished: Vec<Finished>,
        shared: bool,
        undying: bool,
    ) -> Vec<AttemptReport> {
        let failed = finished.iter().any(|test| test.reading.outcome != Outcome::Pass);
        let pushed = self.job.local.driver.pushed.iter().chain(&self.job.suite.pushed);
        pushed.filter(|_| failed).for_each(|copy| copy.inspect());
        // The whole check costs too much for every pass. A process keeps the program that it was
        // started from, but loads its driver a little later.
        let in_doubt = failed || self.job.local.driver.has_changed();
        let holds = !in_doubt || self.still_holds();
        let is_ours = |test: &Finished| holds && self.untried.contains(&test.position);
        finished.extract_if(.., |test| !is_ours(test)).for_each(|test| test.log.discard());
        let report = |mut test: Finished| {
            self.untried.retain(|position| *position != test.position);
            let symptom = self.symptom(test.position, test.reading.outcome, test.since, undying);
            let health = self.core.examine(self.job, symptom);
            if test.reading.outcome.is_failure() {
                self.kernel_log
                    .take()
                    .iter()
                    .for_each(|line| test.log.note(&format!("kernel: {line}")));
            }
            if health != Health::Well {
                let reason = test.reading.reason.get_or_insert_default();
                reason.push_str("; the device was found sick afterwards");
            }
            let solo = shared.then(|| self.launch(&[test.position]).map(|l| l.command.arguments));
            AttemptReport {
                position: test.position,
                reading: bounded(test.reading),
                started_at: test.started_at,
                duration: test.duration,
                slot: self.slot,
                process: self.process,
                solo_arguments: solo.map(Result::unwrap_or_default),
                beside: test.beside,
                log: test.log.finish(),
                health,
            }
        };
        finished.into_iter().map(report).collect()
    }
}

/// Keeps a reading within what one message can carry.
fn bounded(mut reading: Reading) -> Reading {
    let reasons = reading.subtests.iter_mut().map(|subtest| &mut subtest.reason);
    for reason in reasons.chain([&mut reading.reason]).flatten() {
        *reason = text::shorten(reason, REASON_CHARACTERS).into();
    }
    let size =
        |s: &farm_model::Subtest| s.name.len() + s.reason.as_ref().map_or(0, String::len) + 16;
    if reading.subtests.iter().map(size).sum::<usize>() > farm_proto::MAX_MESSAGE_BYTES / 2 {
        return Reading::new(Outcome::NotRun, "it reports more subtests than can be stored");
    }
    reading
}
