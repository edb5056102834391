//! Turns finished tests into reports, once the driver, the device and the lab are known to be sound.

use super::Execution;
use super::conditions::{Conditions, LabFault};
use super::tracker::Finished;
use super::wrapper::keep_files;
use crate::health::Symptom;
use farm_model::{AttemptId, AttemptReport, Health, Measurement, Outcome, Reading, Results, text};
use std::path::Path;
use std::time::Instant;

const REASON_CHARACTERS: usize = 1000;

/// What is known of the process that tests have finished in.
#[derive(Default)]
pub struct ProcessFacts<'a> {
    /// None if it could not be started.
    pub conditions: Option<Conditions<'a>>,
    /// It has several tests.
    pub shared: bool,
    pub unkillable: bool,
    /// It stands for several, which each ran a piece of one test.
    pub is_cut: bool,
    /// The folder of its wrapper's files.
    pub files: Option<&'a Path>,
}

impl Execution<'_> {
    pub(super) fn examine(
        &self,
        position: u32,
        outcome: Outcome,
        since: Instant,
        unkillable: bool,
    ) -> Option<Health> {
        let lease = &self.job.lease;
        // Retries come one at a time, and form a streak soon enough.
        let is_last = outcome.is_failure()
            && !lease.fresh_cache
            && (lease.whole_log || !self.executor.leases.board().has_waiting(&lease.device));
        let (attempt, ran) = (AttemptId { lease: lease.id, position }, since..Instant::now());
        let symptom = Symptom { attempt, outcome, ran, is_last, unkillable };
        self.executor.health.examine(self.job, symptom)
    }

    /// Makes reports of finished tests, as far as they are this lease's and this driver's. The
    /// lease's next test, if any, began at `next`.
    pub(super) fn conclude(
        &mut self,
        finished: Vec<Finished>,
        next: Instant,
        process: &ProcessFacts,
    ) -> Results {
        let mut results = Results { lease: self.job.lease.id, ..Results::default() };
        let beside = self.executor.leases.board().next_test(self.job, next);
        let failed = finished.iter().any(|test| test.reading.outcome != Outcome::Pass);
        let pushed = self.job.local.driver.pushed.iter().chain(&self.job.suite.pushed);
        pushed.filter(|_| failed).for_each(|copy| copy.inspect());
        // The whole check costs too much for every pass. A process keeps the program that it was
        // started from, but loads its driver a little later.
        if self.job.local.driver.has_changed()
            || (failed && !self.is_leased(self.job.suite.build()))
        {
            self.stop();
            return results;
        }
        for mut test in finished {
            let Some(health) = self.judge(&mut test, process) else { continue };
            self.progress.take_result(test.position);
            let solo =
                process.shared.then(|| self.launch(&[test.position]).map(|l| l.command.arguments));
            let cores = self.job.lease.cores(process.is_cut);
            test.reading.measurements.extend(cores.map(Measurement::cores));
            let backtraces =
                test.late_fault.iter().chain([&test.reading]).flat_map(|r| &r.backtrace);
            backtraces.flat_map(|one| one.lines()).for_each(|line| test.log.note(&line));
            if let Some(folder) = process.files.filter(|_| !process.shared) {
                let id = AttemptId { lease: self.job.lease.id, position: test.position };
                let path = self.executor.machine.spool.log_path(id.of_files());
                test.reading.files = keep_files(folder, &path, &mut test.log);
            }
            results.late_fault = test.late_fault;
            results.attempts.push(AttemptReport {
                position: test.position,
                reading: bounded(test.reading),
                started_at: farm_state::time_of(test.since + test.offset),
                duration: test.duration,
                slot: self.slot,
                process: self.progress.process,
                solo_arguments: solo.map(Result::unwrap_or_default),
                beside: beside.clone(),
                log: test.log.finish(),
                health,
            });
        }
        results
    }

    /// Takes from a test the blame for what the lab has done. None if it is to have no result.
    fn judge(&mut self, test: &mut Finished, process: &ProcessFacts) -> Option<Health> {
        let Finished { position, since, reading: Reading { outcome, .. }, .. } = *test;
        if !self.progress.awaits(position) {
            return None;
        }
        let late = test.late_fault.as_ref().map(|fault| fault.outcome);
        let went_wrong = outcome.is_failure() || outcome == Outcome::NotRun || late.is_some();
        let conditions = process.conditions.as_ref().filter(|_| went_wrong && !process.unkillable);
        let machine = &self.executor.machine;
        let unwritable =
            || machine.spool.fault().map(|_| LabFault::DiskFull(machine.folder.path().into()));
        match conditions.and_then(|conditions| conditions.fault(test).or_else(unwritable)) {
            Some(LabFault::Disturbance) if self.progress.excuse(position) => return None,
            Some(LabFault::DiskFull(folder)) => {
                // Before the result, so that the test waits for room if the disk is still full.
                self.executor.offer.publish();
                let reason = format!("the disk of {} had no room for it", folder.display());
                (test.reading, test.late_fault) = (Reading::new(Outcome::NotRun, reason), None);
                return Some(Health::Well);
            }
            _ => {}
        }
        // A test that fails and then hangs or crashes is as likely to have harmed the device as one
        // that does so before its result.
        let worst =
            late.filter(|late| outcome.is_failure() && late.is_violent()).unwrap_or(outcome);
        let health = self.examine(position, worst, since, process.unkillable);
        let late_health = match late {
            Some(late) if health == Some(Health::Well) && !outcome.is_failure() => {
                self.examine(position, late, since, false)
            }
            _ => health.map(|health| if health == Health::Well { health } else { Health::Sick }),
        };
        let Some((health, late_health)) = health.zip(late_health) else {
            self.stop();
            return None;
        };
        test.late_fault.take_if(|_| late_health == Health::Sick);
        if went_wrong {
            self.kernel_log
                .take()
                .iter()
                .for_each(|line| test.log.note(&format!("kernel: {line}")));
        }
        if health != Health::Well {
            test.reading
                .reason
                .get_or_insert_default()
                .push_str("; the device was found sick afterwards");
        }
        Some(health)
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
