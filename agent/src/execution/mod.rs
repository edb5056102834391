//! Runs leases: a process for the tests of each, and another for those that a crash left untried.
//!
//! `progress` and `tracker` decide. The rest starts the processes and spools the results.

mod conditions;
mod kernel_log;
mod log;
mod pieces;
mod process;
mod progress;
mod reports;
mod tracker;
mod wrapper;

use crate::board::{Directive, Job};
use crate::health::Monitor;
use crate::leases::Leases;
use crate::machine::Machine;
use crate::offer::Offer;
use farm_model::{Record, Release, SuiteError};
use farm_suites::{Batch, Launch};
use kernel_log::KernelLog;
use progress::Progress;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, Weak};

/// Gives each slot in use a thread.
pub struct Executor {
    machine: Arc<Machine>,
    offer: Arc<Offer>,
    health: Arc<Monitor>,
    pub leases: Arc<Leases>,
}

impl Executor {
    pub fn new(machine: Arc<Machine>, offer: Arc<Offer>) -> Arc<Self> {
        Arc::new_cyclic(|executor: &Weak<Self>| {
            let executor = executor.clone();
            let start = move |job, slot| {
                let executor = executor.upgrade();
                std::thread::spawn(move || executor.map(|executor| executor.work(job, slot)));
            };
            let leases = Arc::new(Leases::new(machine.clone(), Box::new(start)));
            let health = Arc::new(Monitor::new(machine.clone(), offer.clone(), leases.clone()));
            Self { machine, offer, health, leases }
        })
    }

    fn work(&self, job: Arc<Job>, slot: u32) {
        let mut next = Some((job, slot));
        while let Some((job, slot)) = next {
            let path = self.machine.config.kernel_log.as_deref().unwrap_or(Path::new("/dev/kmsg"));
            let (kernel_log, progress) =
                (KernelLog::follow(path), Progress::new(job.lease.tests.len()));
            let execution = Execution { executor: self, job: &job, slot, progress, kernel_log };
            // A bug here must cost one lease, not leave its run open for ever.
            let last_records = catch_unwind(AssertUnwindSafe(|| execution.run()))
                .unwrap_or_else(|_| vec![Record::Released(job.lease.id, Release::AgentDied)]);
            next = self.leases.finish(job.lease.id, last_records);
        }
    }
}

/// One lease in its slot.
struct Execution<'a> {
    executor: &'a Executor,
    job: &'a Job,
    slot: u32,
    progress: Progress,
    kernel_log: KernelLog,
}

impl Execution<'_> {
    /// Returns the lease's last records, which are spooled as its slot is freed.
    fn run(mut self) -> Vec<Record> {
        let (id, spool, mut last_results) = (self.job.lease.id, &self.executor.machine.spool, None);
        if self.job.lease.check_first {
            self.executor.health.check_first(self.job);
        }
        while let Some(batch) = self.progress.next_batch(self.directive()) {
            let build = self.with_batch(&batch, |batch| self.job.suite.build_for(batch));
            let holds = self.is_leased(build) && !self.job.local.driver.seems_changed();
            if !holds || self.executor.machine.disk_fault().is_some() {
                self.stop();
                break;
            }
            spool.append(last_results.take());
            if self.progress.process == 0 {
                // Should a test take the machine down, this is how it will be known.
                spool.sync(spool.append([Record::Started(id)]));
            }
            last_results = Some(Record::Results(
                self.run_in_pieces().unwrap_or_else(|| self.run_process(&batch)),
            ));
        }
        last_results.into_iter().chain([Record::Released(id, self.progress.release())]).collect()
    }

    fn directive(&self) -> Directive {
        self.executor.leases.board().directive(self.job.lease.id)
    }

    /// Whether the suite's build is still the one that the lease is for.
    fn is_leased(&self, build: Result<String, SuiteError>) -> bool {
        build.is_ok_and(|build| build == self.job.lease.suite_build)
    }

    /// Ends the lease because something here has changed, and tells the coordinator of that.
    fn stop(&self) {
        self.executor.offer.refresh(false);
        self.executor.leases.withdraw(Directive::Stop, |other| other.id == self.job.lease.id);
    }

    fn with_batch<T>(&self, positions: &[u32], visit: impl FnOnce(&Batch) -> T) -> T {
        let lease = &self.job.lease;
        let cases: Vec<_> =
            positions.iter().map(|position| &*lease.tests[*position as usize].case).collect();
        visit(&Batch { command: &lease.command, cases: &cases, seed: lease.seed })
    }

    fn launch(&self, batch: &[u32]) -> Result<Launch, SuiteError> {
        self.with_batch(batch, |batch| self.launch_batch(batch))
    }

    fn launch_batch(&self, batch: &Batch) -> Result<Launch, SuiteError> {
        let (Job { lease, local, suite, .. }, supervisor) =
            (self.job, &self.executor.machine.supervisor);
        let launch = local.with_context(supervisor, suite, &lease.suite_build, |context| {
            suite.adapter.launch(batch, context)
        })?;
        Ok(Launch { command: suite.link(launch.command, &local.driver), ..launch })
    }
}
