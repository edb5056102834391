//! Holds a run to its time budget where the plan's estimates were too low, or tests have failed.
//!
//! No test is stopped, since one that takes too long may be the very regression.

use super::Scheduler;
use super::cell::CellState;
use super::column::OpenColumn;
use super::machines::Hardware;
use super::runs::columns_of;
use farm_model::RunId;
use std::collections::BTreeMap;
use std::time::Duration;

impl Scheduler {
    pub(super) fn spend_budgets(&mut self) {
        let budgeted = self.runs.iter().filter_map(|(id, run)| Some((*id, run.spec.budget?)));
        for (id, budget) in budgeted.collect::<Vec<_>>() {
            if self.columns.range(columns_of(id)).all(|(_, column)| column.is_out_of_time) {
                continue;
            }
            let share = self.share_of_its_hardware(id);
            let at_end = self.time_owed(id, OpenColumn::time_owed_at_end);
            let retries = self.time_owed(id, OpenColumn::time_owed_for_retries);
            let Some(run) = self.runs.get_mut(&id) else { continue };
            let since = std::mem::replace(&mut run.counted_at, self.now);
            run.spent += self.now.since(since).mul_f64(share);
            let left = budget.saturating_sub(run.spent).saturating_sub(at_end);
            // Retries are never cut short, since they tell a flake from a regression. Most end long
            // before they might, so they go first, and the tests get what they leave.
            let was_short = std::mem::replace(&mut run.is_short_of_time, left <= retries);
            if left.is_zero() {
                self.start_no_more(id);
            } else if run.is_short_of_time && !was_short {
                self.recall_unstarted(id);
            }
        }
    }

    /// On the hardware that owes most.
    fn time_owed(&self, id: RunId, of: fn(&OpenColumn) -> Duration) -> Duration {
        let columns = self.columns.range(columns_of(id));
        let owed: BTreeMap<_, _> = columns.map(|(id, column)| (id, of(column))).collect();
        let of_hardware = |hardware: &Hardware| {
            hardware.serves.iter().filter_map(|(column, _)| owed.get(column)).sum::<Duration>()
        };
        self.hardware.values().map(of_hardware).max().unwrap_or_default()
    }

    /// Time in which others have the lab is not the run's to spend.
    fn share_of_its_hardware(&self, id: RunId) -> f64 {
        let serving = self.hardware.values().filter(|h| h.serves.iter().any(|(c, _)| c.run == id));
        let leases = serving.flat_map(|hardware| &hardware.leases).map(|lease| &self.leases[lease]);
        let running = leases.filter(|lease| lease.started_at.is_some());
        let own = running.clone().filter(|lease| lease.column.run == id).count();
        own as f64 / running.count().max(1) as f64
    }

    fn start_no_more(&mut self, id: RunId) {
        for (_, column) in self.columns.range_mut(columns_of(id)) {
            column.is_out_of_time = true;
            for cell in 0..column.cells.len() as u32 {
                if matches!(column.cell(cell).state, CellState::Queued(..)) {
                    column.advance(cell, &mut self.decisions);
                }
            }
        }
        self.recall_unstarted(id);
    }

    fn recall_unstarted(&mut self, id: RunId) {
        let leases = self.columns.range(columns_of(id)).flat_map(|(_, column)| &column.leases);
        let movable = leases.map(|lease| &self.leases[lease]).filter(|lease| lease.is_movable());
        let movable: Vec<_> = movable.map(|lease| lease.id).collect();
        movable.into_iter().for_each(|lease| self.recall(lease));
    }
}
