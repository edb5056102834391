//! Makes one try of the shares of a test's pieces that twins have run.
//!
//! Each share's attempt is partial. Once all are in, the worst one stands for the test, a pass only
//! if together they have covered it. If that cannot be, none counts, and one device runs the test.

use super::cell::CellState;
use super::{LeaseState, Scheduler};
use farm_model::{AttemptId, LeaseId, Standing};

impl Scheduler {
    /// After one of the shares has reported, or has ended without a report.
    pub(super) fn join_shares(&mut self, id: LeaseId) {
        let lease = &self.leases[&id];
        let (Some(cut), Some(column)) = (lease.cut, self.columns.get_mut(&lease.column)) else {
            return;
        };
        let (cell, first) = (lease.tests[0].cell, id.0 - i64::from(cut.share));
        let ids = first..first + i64::from(cut.shares);
        let shares = || self.leases.range(LeaseId(ids.start)..LeaseId(ids.end)).map(|(_, l)| l);
        let at_work = shares().filter(|l| l.state == LeaseState::Open && l.owed().next().is_some());
        let at_work: Vec<_> = at_work.map(|lease| lease.id).collect();
        let tries = column.cells[cell as usize].tries.iter().map(|tried| &tried.attempt);
        let tries = tries.filter(|attempt| ids.contains(&attempt.id.lease.0));
        let parts = tries.filter(|attempt| attempt.standing == Standing::Partial);
        let worst = parts.clone().max_by_key(|a| (a.reading.outcome.severity(), a.duration));
        let worst = worst.map(|attempt| (attempt.id, attempt.reading.outcome));
        let parts: Vec<AttemptId> = parts.map(|attempt| attempt.id).collect();

        let out = &mut self.decisions;
        if parts.len() + at_work.len() == cut.shares as usize {
            if let Some(next) = at_work.first() {
                return column.set_state(cell, CellState::Leased(*next));
            }
            let covered = shares().fold(0_u32, |sum, share| sum.wrapping_add(share.covered));
            let is_shown = covered == cut.coverage;
            if let Some((worst, outcome)) = worst.filter(|worst| worst.1.is_failure() || is_shown) {
                column.set_standing(cell, worst, Standing::Valid, out);
                column.excuse_by_row(cell, outcome);
                return column.advance(cell, out);
            }
        }
        parts.into_iter().for_each(|id| column.set_standing(cell, id, Standing::Superseded, out));
        let state = &column.cells[cell as usize].state;
        let is_elsewhere = matches!(state, CellState::Leased(other) if !ids.contains(&other.0));
        let column = column.id;
        at_work.into_iter().for_each(|share| self.revoke(share));
        if !is_elsewhere {
            self.place(column, cell);
        }
    }
}
