//! One test in one column: its attempts so far, and what they come to.

use super::queue::{Rank, Subqueue};
use super::{AttemptRecord, Part, PlannedTest, ResultRow};
use farm_model::{Cause, Diagnosis, Expectations, Health, LeaseId, Outcome, Purpose, Standing};
use farm_model::{TestSpec, TrackRecord, Verdict};
use std::collections::BTreeSet;
use std::time::Duration;
use thin_vec::ThinVec;

/// A large run has a million of these, nearly all with empty lists.
#[derive(Debug, Default)]
pub struct OpenCell {
    pub state: CellState,
    /// Dropped once settled, unless a failure among them could yet be voided.
    pub tries: ThinVec<AttemptRecord>,
    /// The leases of this test that were lost with their agent.
    pub strikes: ThinVec<LeaseId>,
    /// The outcome that a baseline line for the whole row excuses in this test.
    pub excused: Option<Outcome>,
}

#[derive(Debug, Default, PartialEq)]
pub enum CellState {
    /// Between states, or held back as a danger to machines.
    #[default]
    Idle,
    Queued(Purpose, Subqueue, Rank),
    Leased(LeaseId),
    /// With the verdicts of the test and its subtests.
    Settled(Box<[Verdict]>),
}

impl OpenCell {
    /// It was there when an agent died or a device fell sick, and may be why.
    pub fn is_suspect(&self) -> bool {
        !self.strikes.is_empty() || self.has_failed_on_sick_device()
    }

    pub fn has_failed_on_sick_device(&self) -> bool {
        let mut failures =
            self.tries.iter().filter(|tried| tried.attempt.reading.outcome.is_failure());
        failures
            .any(|tried| tried.health != Health::Well || tried.attempt.standing == Standing::Void)
    }

    pub fn was_cut_short(&self) -> bool {
        self.tries.iter().any(AttemptRecord::was_cut_short)
    }

    pub fn is_settled(&self) -> bool {
        matches!(self.state, CellState::Settled(_))
    }
}

/// A cell, read in the light of expectations.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub cell: &'a OpenCell,
    pub test: &'a PlannedTest,
    /// The tries are not the test's own, but how a process ended after it.
    pub is_exit: bool,
    pub expectations: &'a Expectations,
}

impl<'a> Evidence<'a> {
    pub fn valid(self) -> impl DoubleEndedIterator<Item = &'a AttemptRecord> + Clone {
        self.cell.tries.iter().filter(|tried| tried.attempt.standing == Standing::Valid)
    }

    pub fn counting(self) -> impl DoubleEndedIterator<Item = &'a AttemptRecord> + Clone {
        self.valid().filter(|tried| tried.attempt.counts())
    }

    /// Those for which the hardware was emptied.
    pub fn retries(self) -> impl Iterator<Item = &'a AttemptRecord> {
        self.valid().filter(|tried| tried.attempt.purpose.is_retry())
    }

    pub fn retry_time(self) -> Duration {
        self.retries().map(|tried| tried.attempt.duration).sum()
    }

    pub fn judge(self, part: &Part, outcome: Outcome) -> Verdict {
        let part = if self.is_exit { &Part::LateFault } else { part };
        if *part == Part::Test && self.cell.excused == Some(outcome) {
            return Verdict::ExpectedFail;
        }
        self.expectations.judge(&part.name(&self.test.spec.name, &self.test.spec.group), outcome)
    }

    fn verdicts(self, tried: &'a AttemptRecord) -> impl Iterator<Item = Verdict> {
        let reading = &tried.attempt.reading;
        let subtests = reading.subtests.iter();
        let subtests = subtests.map(move |s| self.judge(&Part::Subtest(s.name.clone()), s.outcome));
        std::iter::once(self.judge(&Part::Test, reading.outcome)).chain(subtests)
    }

    /// Whether the test or any of its subtests was not as expected.
    pub fn is_unexpected(self, tried: &'a AttemptRecord) -> bool {
        self.verdicts(tried).any(Verdict::is_unexpected)
    }

    pub fn unexpected_failure(self, tried: &'a AttemptRecord) -> Option<Verdict> {
        self.verdicts(tried).find(|verdict| verdict.is_failure())
    }

    /// The only evidence is a failure that other tests could have caused, by sharing its process or
    /// by leaving it too little room.
    pub fn is_unconfirmed(self) -> bool {
        self.counting().all(|tried| tried.attempt.solo_arguments.is_some() || tried.lacked_room())
            && self.counting().any(|tried| {
                tried.attempt.reading.outcome.is_failure() && self.is_unexpected(tried)
            })
    }

    /// Counts the tries by condition. `unexpected` gives none for a try that says nothing.
    fn diagnose(self, unexpected: impl Fn(&'a AttemptRecord) -> Option<bool>) -> Diagnosis {
        let (mut diagnosis, mut in_other_company) = (Diagnosis::default(), 0);
        for tried in self.valid() {
            let Some(unexpected) = unexpected(tried) else { continue };
            let attempt = &tried.attempt;
            let in_company = attempt.crowded || attempt.solo_arguments.is_some();
            let count = match attempt.purpose {
                Purpose::Twin => &mut diagnosis.twin,
                // Rid of its batch, it passed: that speaks against the batch, not for flakiness.
                Purpose::Confirm if !unexpected => &mut diagnosis.alone,
                Purpose::Again if !unexpected && in_company => {
                    in_other_company += 1;
                    continue;
                }
                Purpose::Beside => &mut diagnosis.beside,
                _ if in_company => &mut diagnosis.beside,
                _ => &mut diagnosis.alone,
            };
            count.tries += 1;
            count.unexpected += u32::from(unexpected);
        }
        // If it is sound alone, to be sound beside other tests than before is no sign of flakiness.
        if diagnosis.alone.tries == 0 || !diagnosis.alone.never() {
            diagnosis.beside.tries += in_other_company;
        }
        diagnosis
    }

    /// The tries so far, as a whole test's: any of its subtests can make a try unexpected.
    pub fn diagnosis(self) -> Diagnosis {
        self.diagnose(|tried| Some(self.is_unexpected(tried)))
    }

    /// Nothing speaks for it, on any device. A test with subtests may fail in another each time.
    pub fn has_only_failed(self) -> bool {
        let mut readings = self.valid().map(|tried| &tried.attempt.reading);
        readings.all(|reading| reading.outcome.is_failure() && reading.subtests.is_empty())
    }

    /// It goes on failing as it did in every try last time.
    pub fn is_old_failure(self) -> bool {
        self.test.track_record == TrackRecord::FailedConsistently && self.has_only_failed()
    }

    pub fn track_record(self) -> TrackRecord {
        let failed = self.counting().any(|tried| tried.attempt.reading.outcome.is_failure());
        match () {
            _ if !failed => TrackRecord::Sound,
            // A time budget spares it the retries that would show that again.
            _ if self.is_old_failure() && self.retries().next().is_none() => self.test.track_record,
            _ if self.has_only_failed() && self.diagnosis().cause() == Cause::Consistent => {
                TrackRecord::FailedConsistently
            }
            _ => TrackRecord::Failed,
        }
    }

    /// The results of the test and its subtests; none if no attempt counts.
    pub fn results(self) -> Vec<ResultRow> {
        let subtests = self.counting().flat_map(|tried| &tried.attempt.reading.subtests);
        let subtests: BTreeSet<_> = subtests.map(|s| Part::Subtest(s.name.clone())).collect();
        std::iter::once(Part::Test).chain(subtests).filter_map(|part| self.result(part)).collect()
    }

    fn result(self, part: Part) -> Option<ResultRow> {
        let verdict_of = |tried| part.of(tried).map(|(outcome, _)| self.judge(&part, outcome));
        let unexpected = |tried| verdict_of(tried).map(Verdict::is_unexpected);
        let last = self.counting().rfind(|tried| part.of(tried).is_some())?;
        let (outcome, reason) = part.of(last)?;
        let mut row = ResultRow::new(self.test.id, part.clone(), outcome, reason.clone());
        row.verdict = verdict_of(last)?;
        if let Some(odd) = self.counting().rfind(|tried| unexpected(tried) == Some(true)) {
            row.diagnosis = Some(self.diagnose(unexpected));
            // Going from one kind of failure to another is no flake: the test never worked.
            let verdicts = || self.counting().filter_map(verdict_of);
            let worked =
                self.counting().filter_map(|tried| part.of(tried)).any(|(o, _)| !o.is_failure());
            if verdicts().any(|v| !v.is_unexpected())
                || (worked && verdicts().any(Verdict::is_failure))
            {
                row.verdict = Verdict::Flake;
                row.reason = row.reason.or_else(|| part.of(odd)?.1.clone());
            }
        } else if self.counting().any(|tried| verdict_of(tried) == Some(Verdict::KnownFlake)) {
            row.verdict = Verdict::KnownFlake;
        }
        if !row.verdict.is_fine() {
            (row.signature, row.note) = (self.signature(&part), self.note(&part));
        }
        if part == Part::Test {
            row.duration = last.attempt.duration;
            row.measurements = last.attempt.reading.measurements.clone();
        }
        Some(row)
    }

    /// Of its last failure.
    fn signature(self, part: &Part) -> Option<String> {
        let has_failed =
            |tried: &&_| part.of(tried).is_some_and(|(outcome, _)| outcome.is_failure());
        let reading = part.reading(self.counting().rfind(has_failed)?)?;
        let TestSpec { name, group, .. } = &*self.test.spec;
        Some(farm_results::signature(&reading, if self.is_exit { group } else { name }, group))
    }

    fn note(self, part: &Part) -> Option<String> {
        let TestSpec { name, group, .. } = &*self.test.spec;
        let has_rows_line = self.is_exit || self.cell.excused.is_some();
        let name = if has_rows_line { group.clone() } else { part.name(name, group) };
        self.expectations.note(&name).cloned()
    }
}
