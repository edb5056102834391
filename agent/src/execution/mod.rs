//! Runs one lease: a process for its tests, and another for those that a crash left untried.

mod log;
mod reports;
mod transcript;
mod watch;

use crate::board::{Job, Wish};

use crate::host::KernelLog;
use crate::lock;
use crate::process::{End, Ending, Running};
use crate::shared::Core;
use farm_model::{CommandLine, Health, Outcome, Process, Record, Release, Results, SuiteError};
use farm_suites::{Batch, Launch};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use transcript::Transcript;
use watch::Watched;

/// How soon a running lease notices that it is recalled or revoked.
const ATTENTION: Duration = Duration::from_millis(50);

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

/// Returns the lease's last records, which the caller spools as it frees the slot.
pub fn run(core: &Arc<Core>, job: &Job, slot: u32) -> Vec<Record> {
    let id = job.lease.id;
    let kernel_log =
        KernelLog::follow(core.config.kernel_log.as_deref().unwrap_or(Path::new("/dev/kmsg")));
    let untried = (0..job.lease.tests.len() as u32).collect();
    let mut execution = Execution { core, job, slot, untried, process: 0, kernel_log };
    let (mut last_results, mut one_by_one) = (None, false);
    while !execution.untried.is_empty() && execution.wish() == Wish::Continue {
        let before = execution.untried.len();
        let batch = execution.untried[..if one_by_one { 1 } else { before }].to_vec();
        let build = execution.with_batch(&batch, |batch| job.suite.adapter.build_for(batch));
        if !execution.still_holds(build) {
            break;
        }
        core.spool.append(last_results.take());
        if execution.process == 0 {
            // Should a test take the machine down, this is how it will be known.
            core.spool.sync(core.spool.append([Record::Started(id)]));
        }
        last_results = Some(Record::Results(execution.run_process(&batch)));
        // One test that the binary refuses can keep all the others from starting.
        one_by_one |= execution.untried.len() == before;
        execution.process += 1;
    }
    let release = if execution.untried.is_empty() { Release::Finished } else { Release::Returned };
    last_results.into_iter().chain([Record::Released(id, release)]).collect()
}

impl<'a> Execution<'a> {
    fn wish(&self) -> Wish {
        lock(&self.core.board)
            .running
            .get(&self.job.lease.id)
            .map_or(Wish::Stop, |active| active.wish)
    }

    /// Whether driver and suite are still the ones that the lease is for, and results can be kept.
    /// If not, the coordinator is told and the lease stops.
    fn still_holds(&self, build: Result<String, SuiteError>) -> bool {
        let (core, lease) = (self.core, &self.job.lease);
        let holds = build.is_ok_and(|build| build == lease.suite_build)
            && !self.job.local.driver.has_changed()
            && core.disk_fault().is_none();
        if !holds {
            core.refresh(false);
            core.withdraw(Wish::Stop, |other| other.id == lease.id);
        }
        holds
    }

    fn with_batch<T>(&self, positions: &[u32], visit: impl FnOnce(&Batch) -> T) -> T {
        let lease = &self.job.lease;
        let cases: Vec<_> =
            positions.iter().map(|position| &*lease.tests[*position as usize].case).collect();
        visit(&Batch { command: &lease.command, cases: &cases, seed: lease.seed })
    }

    fn launch(&self, batch: &[u32]) -> Result<Launch, SuiteError> {
        let Job { lease, local, suite } = self.job;
        let launch = self.core.at(local, suite, &lease.suite_build, |place| {
            self.with_batch(batch, |batch| suite.adapter.launch(batch, place))
        })?;
        Ok(Launch { command: suite.link(launch.command, &local.driver), ..launch })
    }

    fn start(&self, batch: &[u32]) -> Result<(Running<'a>, Launch), String> {
        let launch = self.launch(batch).map_err(|error| error.to_string())?;
        let Job { local, lease, .. } = self.job;
        let process = self.core.supervisor.start(
            &launch.command,
            &local.driver.environment,
            lease.fresh_cache,
        );
        Ok((process.map_err(|error| format!("cannot start a process: {error}"))?, launch))
    }

    /// Spools results as they come, and returns those that belong with the process's end.
    fn run_process(&mut self, batch: &[u32]) -> Results {
        let (core, job) = (self.core, self.job);
        let mut results = Results { lease: job.lease.id, ..Results::default() };
        let start = Instant::now();
        let (process, Launch { command, reader }) = match self.start(batch) {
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
        let (finished, late_fault) = transcript
            .finish(end.how.clone().exit(timed_out).map(|exit| (!abandoned).then_some(exit)));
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
        results.process = Some(self.describe(command, &end, start.elapsed()));
        results
    }

    /// The current process as it is stored, with only the part of its environment that may be.
    fn describe(&self, command: CommandLine, end: &End, wall_time: Duration) -> Process {
        let mut environment = self.job.local.driver.recorded_environment.clone();
        environment.extend(command.environment);
        Process {
            number: self.process,
            command: CommandLine { environment, ..command },
            wall_time,
            cpu_time: end.cpu_time,
            peak_memory_bytes: end.peak_memory_bytes,
        }
    }
}
