//! Turns finished tests into reports, once the driver and the device are known to be sound.

use super::Execution;
use super::transcript::Finished;
use crate::health::Symptom;
use crate::lock;
use farm_model::{AttemptId, AttemptReport, Health, Outcome, Reading, text};
use std::time::Instant;

const REASON_CHARACTERS: usize = 1000;

impl Execution<'_> {
    pub(super) fn symptom(
        &self,
        position: u32,
        outcome: Outcome,
        since: Instant,
        undying: bool,
    ) -> Symptom {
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
    pub(super) fn conclude(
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
        let holds = !in_doubt || self.still_holds(self.job.suite.adapter.build());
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
