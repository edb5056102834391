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

    /// Strikes an attempt from a cell's evidence, and withdraws a verdict that rested on it.
    pub fn void(&mut self, cell: u32, id: AttemptId, out: &mut Decisions) {
        let mut tries = self.cell(cell).tries.iter_mut().map(|tried| &mut tried.attempt);
        let Some(attempt) = tries.find(|a| a.id == id && a.standing == Standing::Valid) else {
            return;
        };
        attempt.standing = Standing::Void;
        let test = self.test(cell).id;
        out.writes.push(Write::Standing(self.id, test, id, Standing::Void));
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
            // A hang says nothing of how long the other tests take.
            if attempt.reading.outcome != Outcome::Timeout {
                self.costs.turn_time += attempt.work();
                self.costs.turn_estimate += self.test(cell).estimate;
            }
        } else if !matches!(attempt.purpose, Purpose::Confirm | Purpose::Again) {
            self.costs.retries += u32::from(attempt.purpose.is_retry());
            self.costs.retry_time += attempt.duration;
        }
    }
}
