//! What a new attempt changes in its column.

use super::OpenColumn;
use crate::scheduler::cell::CellState;
use crate::scheduler::workload::Demand;
use crate::scheduler::{AttemptRecord, Decisions, Write};
use farm_model::{AttemptId, Outcome, Purpose, Standing};

impl OpenColumn {
    /// Adds an attempt to its test's evidence.
    pub fn remember(&mut self, cell: u32, tried: AttemptRecord) {
        if self.is_exit(cell) {
            self.account(cell, &tried);
            return self.cell(cell).tries.extend(tried.exit());
        }
        if tried.attempt.counts() {
            self.excuse_by_row(cell, tried.attempt.reading.outcome);
        }
        self.account(cell, &tried);
        let tries = &mut self.cell(cell).tries;
        tries.reserve_exact(1);
        tries.push(tried);
    }

    /// A baseline's line for a whole row excuses the first of its tests to have that outcome.
    pub fn excuse_by_row(&mut self, cell: u32, outcome: Outcome) {
        let spec = self.test(cell).spec.clone();
        if self.expectations.row_may_excuse(&spec.name, &spec.group, outcome)
            && self.excusing_rows.insert(spec.group.clone())
        {
            self.cell(cell).excused = Some(outcome);
            self.notes.insert(format!(
                "{}: the baseline's line for the whole row {} excuses the {outcome} of {}; \
                 farm baseline rewrites it by test",
                self.summary.name, spec.group, spec.name
            ));
        }
    }

    /// Strikes an attempt from a cell's evidence, and withdraws a verdict that rested on it.
    pub fn void(&mut self, cell: u32, id: AttemptId, out: &mut Decisions) {
        let mut tries = self.cell(cell).tries.iter().map(|tried| &tried.attempt);
        if !tries.any(|a| a.id == id && matches!(a.standing, Standing::Valid | Standing::Partial)) {
            return;
        }
        self.set_standing(cell, id, Standing::Void, out);
        let test = self.test(cell).id;
        if self.is_exit(cell) {
            return self.reopen_exits(cell, out);
        }
        if self.cell(cell).is_settled() {
            out.writes.push(Write::Reopen(self.id, test));
            self.set_state(cell, CellState::Idle);
        }
        self.failing.remove(&cell);
        if !matches!(self.cell(cell).state, CellState::Leased(_)) {
            self.advance(cell, out);
        }
    }

    pub fn set_standing(
        &mut self,
        cell: u32,
        id: AttemptId,
        standing: Standing,
        out: &mut Decisions,
    ) {
        out.writes.push(Write::Standing(self.id, self.test(cell).id, id, standing));
        let tries = self.cell(cell).tries.iter_mut().filter(|tried| tried.attempt.id == id);
        tries.for_each(|tried| tried.attempt.standing = standing);
    }

    pub fn account(&mut self, cell: u32, tried: &AttemptRecord) {
        let attempt = &tried.attempt;
        self.costs.last_end = self.costs.last_end.max(attempt.started_at + attempt.duration);
        if attempt.purpose == Purpose::Scheduled && !self.is_exit(cell) {
            let is_evidence = attempt.counts() || tried.was_cut_short();
            let unexpected = is_evidence && self.evidence(cell).is_unexpected(tried);
            self.costs.turns += 1;
            self.costs.unexpected_turns += u32::from(unexpected);
            self.costs.longest_turn = self.costs.longest_turn.max(Some((attempt.duration, cell)));
            let demand = Demand::of(&self.test(cell).spec);
            self.costs.turn_work[demand] +=
                if demand == Demand::Cores { attempt.work() } else { attempt.duration };
            // A hang, or a share of a test, says nothing of how long the other tests take.
            if attempt.reading.outcome != Outcome::Timeout && attempt.standing != Standing::Partial
            {
                self.costs.turn_time += attempt.work();
                self.costs.turn_estimate += self.test(cell).estimate;
            }
        } else if !matches!(attempt.purpose, Purpose::Confirm | Purpose::Again) {
            self.costs.retries += u32::from(attempt.purpose.is_retry());
            self.costs.retry_time += attempt.duration;
        }
    }
}
