//! Rebuilds the scheduler from what it had stored.

use super::cell::CellState;
use super::column::OpenColumn;
use super::machines::{KnownAgent, Presence};
use super::runs::columns_of;
use super::{AttemptRecord, LeaseRecord, LeaseState, PlannedColumn, Scheduler, Verdicts};
use farm_model::{DeviceHold, Inventory, LeaseId, PowerCycle, Purpose, Run, RunSpec, Timestamp};
use std::sync::Arc;
use std::time::Duration;

#[derive(Default, Clone)]
pub struct Saved {
    pub last_lease: LeaseId,
    /// With the time when each was last seen.
    pub agents: Vec<(Inventory, Timestamp)>,
    pub holds: Vec<DeviceHold>,
    /// By agent name, oldest first.
    pub power_cycles: Vec<(String, PowerCycle)>,
    pub open_runs: Vec<SavedRun>,
}

#[derive(Default, Clone)]
pub struct SavedRun {
    pub run: Run,
    pub spec: Arc<RunSpec>,
    pub plans: Vec<Arc<PlannedColumn>>,
    pub leases: Vec<LeaseRecord>,
    /// In the order of their ids.
    pub attempts: Vec<AttemptRecord>,
    /// For each column.
    pub verdicts: Vec<Verdicts>,
}

impl Scheduler {
    /// Every lease is renewed: its agent has the whole lease time to come back.
    pub fn restore(now: Timestamp, lease_time: Duration, saved: Saved) -> Self {
        let Saved { last_lease, agents, holds, power_cycles, open_runs } = saved;
        let mut scheduler = Self { now, lease_time, last_lease, holds, ..Self::default() };
        for (inventory, last_seen) in agents {
            let agent = KnownAgent { inventory, presence: Presence::Away(now), last_seen };
            scheduler.agents.insert(agent.inventory.agent.clone(), agent);
        }
        for (agent, cycle) in power_cycles {
            scheduler.remember_power_cycle(agent, cycle);
        }
        open_runs.into_iter().for_each(|run| scheduler.restore_run(run));
        scheduler
    }

    fn restore_run(&mut self, saved: SavedRun) {
        let id = saved.run.id;
        self.admit(saved.run, saved.spec, saved.plans);
        self.assign_all_devices();
        let lease_ids: Vec<_> = saved.leases.iter().map(|lease| lease.id).collect();
        self.leases.extend(saved.leases.into_iter().map(|lease| (lease.id, lease)));
        saved.attempts.into_iter().for_each(|tried| self.restore_attempt(tried));
        let mut cells = Vec::new();
        for ((id, column), verdicts) in self.columns.range_mut(columns_of(id)).zip(saved.verdicts) {
            column.restore_verdicts(verdicts);
            cells.extend((0..column.cells.len() as u32).map(|cell| (*id, cell)));
        }
        lease_ids.into_iter().for_each(|lease| self.restore_lease(lease));
        for (column, cell) in cells {
            if self.columns[&column].cells[cell as usize].state == CellState::Idle {
                self.place(column, cell);
            }
        }
    }

    fn restore_attempt(&mut self, tried: AttemptRecord) {
        let attempt = &tried.attempt;
        let Some(lease) = self.leases.get_mut(&attempt.id.lease) else { return };
        let Some(column) = self.columns.get_mut(&lease.column) else { return };
        column.find_replayed_exit(lease);
        let Some(leased) = lease.tests.get_mut(attempt.id.position as usize) else { return };
        leased.ran = Some((attempt.started_at, attempt.started_at + attempt.duration));
        leased.process = attempt.process;
        if tried.replay_time.is_none() {
            column.add_exit(leased, &tried);
        }
        if attempt.purpose == Purpose::Company {
            column.account(leased.cell, &tried);
        } else {
            column.remember(leased.cell, tried);
        }
    }

    fn restore_lease(&mut self, id: LeaseId) {
        let Some(lease) = self.leases.get_mut(&id) else { return };
        let Some(column) = self.columns.get_mut(&lease.column) else { return };
        column.find_replayed_exit(lease);
        // The column itself is stored less often than its leases.
        column.summary.devices.insert(lease.device.clone());
        if !lease.tests.iter().any(|test| test.is_pending()) {
            lease.state = LeaseState::Closed;
        }
        for cell in lease.owed() {
            match lease.state {
                state if state.is_strike() => column.cell(cell).strikes.push(id),
                LeaseState::Open if !column.cell(cell).is_settled() => {
                    column.set_state(cell, CellState::Leased(id));
                }
                _ => {}
            }
        }
        if lease.state == LeaseState::Open {
            self.hardware.entry(lease.hardware_id()).or_default().leases.insert(id);
            column.leases.insert(id);
        }
    }
}

impl OpenColumn {
    /// Exits get their cells in another order than before.
    fn find_replayed_exit(&self, lease: &mut LeaseRecord) {
        let exit = lease.replays.and_then(|origin| self.exit_after(origin));
        if let Some((last, exit)) = lease.tests.last_mut().zip(exit) {
            last.cell = exit;
        }
    }

    pub(super) fn restore_verdicts(&mut self, stored: Verdicts) {
        let mut verdicts = super::by_test(stored);
        for cell in 0..self.plan.tests.len() as u32 {
            let test = self.test(cell).id;
            for verdict in verdicts.remove(&(test, true)).unwrap_or_default() {
                self.set_stored_exit(cell, Some((test, verdict)));
            }
            if let Some(verdicts) = verdicts.remove(&(test, false)) {
                self.set_state(cell, CellState::Settled(verdicts.into()));
            }
        }
    }
}
