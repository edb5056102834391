//! Holds a run to its time budget where the plan's estimates were too low, or tests have failed.
//!
//! No test is stopped, since one that takes too long may be the very regression.

use super::Scheduler;
use super::cell::CellState;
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
            let (share, owed) = (self.share_of_its_hardware(id), self.time_owed(id));
            let Some(run) = self.runs.get_mut(&id) else { continue };
            let since = std::mem::replace(&mut run.counted_at, self.now);
            run.spent += self.now.since(since).mul_f64(share);
            if run.spent.saturating_add(owed) >= budget {
                self.start_no_more(id);
            }
        }
    }

    /// Retries are never cut short, since they tell a flake from a regression. They come last, so
    /// their time is set aside.
    fn time_owed(&self, id: RunId) -> Duration {
        let columns = self.columns.range(columns_of(id));
        let owed: BTreeMap<_, _> = columns.map(|(id, column)| (id, column.time_owed())).collect();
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
        let mut leases = Vec::new();
        for (_, column) in self.columns.range_mut(columns_of(id)) {
            column.is_out_of_time = true;
            for cell in 0..column.cells.len() as u32 {
                if matches!(column.cell(cell).state, CellState::Queued(..)) {
                    column.advance(cell, &mut self.decisions);
                }
            }
            leases.extend(column.leases.iter().map(|lease| &self.leases[lease]));
        }
        let movable = leases.into_iter().filter(|lease| lease.is_movable());
        let movable: Vec<_> = movable.map(|lease| lease.id).collect();
        movable.into_iter().for_each(|lease| self.recall(lease));
    }
}
