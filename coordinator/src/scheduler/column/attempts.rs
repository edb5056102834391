//! What a new attempt changes in its column.

use super::OpenColumn;
use crate::scheduler::{AttemptRecord, Decisions, Part, ResultRow, Write};
use farm_model::{Alert, Outcome, Purpose, Standing};

impl OpenColumn {
    /// Adds an attempt to its test's evidence.
    pub fn remember(&mut self, cell: u32, tried: AttemptRecord) {
        let spec = self.test(cell).spec.clone();
        let outcome = tried.attempt.reading.outcome;
        if tried.attempt.counts()
            && self.expectations.row_may_excuse(&spec.name, &spec.group, outcome)
            && self.excusing_rows.insert(spec.group.clone())
        {
            self.cell(cell).excused = Some(outcome);
            self.notes.insert(format!(
                "{}: the baseline's line for the whole row {} excuses the {outcome} of {}; \
                 farm baseline rewrites it by test",
                self.summary.name, spec.group, spec.name
            ));
        }
        self.account(cell, &tried);
        let tries = &mut self.cell(cell).tries;
        tries.reserve_exact(1);
        tries.push(tried);
    }

    pub fn account(&mut self, cell: u32, tried: &AttemptRecord) {
        let attempt = &tried.attempt;
        if attempt.purpose == Purpose::Scheduled {
            let is_evidence = attempt.counts() || tried.was_cut_short();
            let unexpected = is_evidence && self.evidence(cell).is_unexpected(tried);
            self.costs.turns += 1;
            self.costs.unexpected_turns += u32::from(unexpected);
            // A hang says nothing of how long the other tests take.
            if attempt.reading.outcome != Outcome::Timeout {
                self.costs.turn_time += attempt.duration;
                self.costs.turn_estimate += self.test(cell).estimate;
            }
        } else if attempt.purpose != Purpose::Confirm {
            self.costs.retries += u32::from(attempt.purpose.is_retry());
            self.costs.retry_time += attempt.duration;
        }
    }

    /// A group has one result for its faults at exit: the first, or the first that is unexpected.
    pub fn take_late_fault(&mut self, cell: u32, tried: &AttemptRecord, out: &mut Decisions) {
        // Even if another try has given the test its verdict, no other has seen this process end.
        let is_sound = tried.attempt.standing != Standing::Void && tried.attempt.purpose.decides();
        let Some(fault) = tried.late_fault.as_ref().filter(|_| is_sound) else { return };
        let (test, group) = (self.test(cell).id, self.test(cell).spec.group.clone());
        let mut row = ResultRow::new(test, Part::LateFault, fault.outcome, fault.reason.clone());
        row.verdict = self.evidence(cell).judge(&row.part, fault.outcome);
        let key = (self.test(cell).suite.clone(), group.clone());
        if let Some(&(earlier_test, earlier)) = self.late_faults.get(&key) {
            if earlier.is_failure() || !row.verdict.is_failure() {
                return;
            }
            self.summary.tally.remove(earlier);
            out.writes.push(Write::WithdrawLateFault(self.id, earlier_test));
        }
        self.late_faults.insert(key, (test, row.verdict));
        self.summary.tally.add(row.verdict);
        if row.verdict.is_failure() {
            let (column, reason) = (self.summary.name.clone(), row.reason.clone());
            out.alerts
                .push((self.id.run, Alert { column, test: group, verdict: row.verdict, reason }));
        }
        out.writes.push(Write::Result(self.id, row));
    }
}
