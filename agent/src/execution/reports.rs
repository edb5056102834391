//! Turns finished tests into reports, once the driver and the device are known to be sound.

use super::Execution;
use super::tracker::Finished;
use crate::health::Symptom;
use farm_model::{AttemptId, AttemptReport, Health, Outcome, Reading, text};
use std::time::Instant;

const REASON_CHARACTERS: usize = 1000;

impl Execution<'_> {
    pub(super) fn examine(
        &self,
        position: u32,
        outcome: Outcome,
        since: Instant,
        unkillable: bool,
    ) -> Health {
        let lease = &self.job.lease;
        // Retries come one at a time, and form a streak soon enough.
        let is_last = outcome.is_failure()
            && !lease.fresh_cache
            && (lease.whole_log || !self.executor.leases.board().has_waiting(&lease.device));
        let (attempt, ran) = (AttemptId { lease: lease.id, position }, since..Instant::now());
        self.executor
            .health
            .examine(self.job, Symptom { attempt, outcome, ran, is_last, unkillable })
    }

    /// Makes reports of finished tests, as far as they are this lease's and this driver's. The
    /// lease's next test, if any, began at `next`.
    pub(super) fn conclude(
        &mut self,
        mut finished: Vec<Finished>,
        next: Instant,
        shared: bool,
        unkillable: bool,
    ) -> Vec<AttemptReport> {
        let beside = self.executor.leases.board().next_test(self.job, next);
        let failed = finished.iter().any(|test| test.reading.outcome != Outcome::Pass);
        let pushed = self.job.local.driver.pushed.iter().chain(&self.job.suite.pushed);
        pushed.filter(|_| failed).for_each(|copy| copy.inspect());
        // The whole check costs too much for every pass. A process keeps the program that it was
        // started from, but loads its driver a little later.
        let in_doubt = failed || self.job.local.driver.has_changed();
        let holds = !in_doubt || self.still_holds(self.job.suite.adapter.build());
        finished.retain(|test| holds && self.progress.take_result(test.position));
        let report = |mut test: Finished| {
            let health = self.examine(test.position, test.reading.outcome, test.since, unkillable);
            if test.reading.outcome.is_failure() {
                for line in self.kernel_log.take() {
                    test.log.note(&format!("kernel: {line}"));
                }
            }
            if health != Health::Well {
                let reason = test.reading.reason.get_or_insert_default();
                reason.push_str("; the device was found sick afterwards");
            }
            let solo = shared.then(|| self.launch(&[test.position]).map(|l| l.command.arguments));
            AttemptReport {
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
