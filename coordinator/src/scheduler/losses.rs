//! The end of a lease, and what becomes of its tests when their agent is lost.
//!
//! A test that was running when its agent died may be the cause. It gets a strike, and from then
//! on runs last and alone, so that a second loss has one suspect and a third does not happen.

use super::cell::CellState;
use super::lease::LeasedCell;
use super::machines::{HardwareId, Presence};
use super::{LeaseState, Scheduler, Write};
use farm_model::{AttemptReport, Health, LeaseId, Order, Outcome, Reading, Release};

/// Agents that come back each time are not carried off by a test, but the run has to end.
const MOST_STRIKES: usize = 4;

impl Scheduler {
    /// Squares the leases with what a connecting agent says that it holds.
    pub(super) fn reconcile(&mut self, agent: &str, held: &[LeaseId], new_spool: bool) {
        // A database from a backup has forgotten leases whose results are still to come. Were
        // their ids used again, those results would be taken for other tests'.
        let plausible = held.iter().filter(|id| id.0 < 1 << 53);
        self.last_lease = plausible.copied().fold(self.last_lease, LeaseId::max);
        let mut known = self.leases_of(agent);
        let of_agent = self.leases.values().filter(|lease| lease.device.agent() == agent);
        let ended = of_agent.filter(|lease| lease.state != LeaseState::Open);
        known.extend(ended.filter(|l| new_spool || l.state == LeaseState::Lost).map(|l| l.id));
        for id in known {
            if new_spool {
                self.disown(id);
            } else if !held.contains(&id) {
                self.end_lease(id, LeaseState::Closed);
            } else if let Some(lease) = self.leases.get_mut(&id) {
                // A recall may have been lost with the stream.
                lease.recalled = false;
            }
        }
        for id in held {
            let is_open = |id| self.leases[id].state == LeaseState::Open;
            if self.run_of_lease(agent, *id).is_none() || !is_open(id) {
                self.decisions.orders.push((agent.into(), Order::Revoke(*id)));
            }
        }
    }

    /// A machine that boots from the network returns with no memory of what it was running.
    fn disown(&mut self, id: LeaseId) {
        let lease = self.leases.entry(id).or_default();
        let state = match lease.state {
            LeaseState::Open if lease.started_at.is_none() => LeaseState::Closed,
            LeaseState::Open | LeaseState::Lost => LeaseState::AgentDied,
            state => state,
        };
        lease.disowned = true;
        self.end_lease(id, state);
    }

    /// Where no twin could take over, a lease stays: its agent may still be at work on it.
    pub(super) fn move_leases_of_gone_agents(&mut self) {
        let is_gone = |id: &HardwareId| {
            self.agents.get(&id.agent).is_none_or(|agent| agent.presence == Presence::Gone)
        };
        let mut lost = Vec::new();
        for (_, hardware) in self.hardware.iter().filter(|(id, _)| is_gone(id)) {
            for (place, id) in hardware.leases.iter().enumerate() {
                let lease = &self.leases[id];
                // Word of its start may have gone down with the machine.
                let running =
                    lease.started_at.is_some() || place < hardware.limits.slots.max(1) as usize;
                if !self.columns[&lease.column].members.is_empty() {
                    lost.push((*id, if running { LeaseState::Lost } else { LeaseState::Closed }));
                }
            }
        }
        lost.into_iter().for_each(|(id, state)| self.end_lease(id, state));
    }

    pub(super) fn release(&mut self, id: LeaseId, release: Release) {
        // A later start of the agent may speak of the lease again, knowing less.
        if matches!(self.leases[&id].state, LeaseState::AgentDied | LeaseState::MachineDied) {
            return;
        }
        let state = match release {
            Release::Finished | Release::Returned => LeaseState::Closed,
            Release::AgentDied => LeaseState::AgentDied,
            Release::MachineDied => LeaseState::MachineDied,
        };
        if state == LeaseState::MachineDied {
            self.blame_for_the_machine(id);
        }
        self.end_lease(id, state);
    }

    /// Once can be a power cut, or a neighbour's doing. Twice, once of them alone, is the test.
    fn blame_for_the_machine(&mut self, id: LeaseId) {
        let lease = &self.leases[&id];
        let cells = &self.columns[&lease.column].cells;
        let did_it_before = |test: &LeasedCell| {
            let mut others = cells[test.cell as usize].strikes.iter().filter(|other| **other != id);
            others.any(|other| {
                let other = &self.leases[other];
                other.state == LeaseState::MachineDied && (other.exclusive || lease.exclusive)
            })
        };
        let culprits = (0..).zip(&lease.tests).filter(|(_, t)| t.is_pending() && did_it_before(t));
        let culprits: Vec<_> = culprits.map(|(position, _)| position).collect();
        let agent = lease.device.agent();
        let reason = format!("the machine went down twice while it ran, last on {agent}");
        let started_at = lease.started_at.unwrap_or(self.now);
        for position in culprits {
            let reading = Reading::new(Outcome::Crash, &reason);
            let health = Health::Sickened;
            let report =
                AttemptReport { position, reading, started_at, health, ..Default::default() };
            self.take_attempt(id, report, Default::default());
        }
    }

    pub(super) fn end_lease(&mut self, id: LeaseId, state: LeaseState) {
        self.note_lost_attempt(id, state);
        let Some(lease) = self.leases.get_mut(&id) else { return };
        let Some(column) = self.columns.get_mut(&lease.column) else { return };
        lease.state = state;
        let hardware = lease.hardware_id();
        let held = self.hardware.entry(hardware.clone()).or_default();
        if held.leases.remove(&id) {
            // The leases that have waited for this one get their whole time.
            held.silence = Default::default();
        }
        self.to_fill.extend(held.neighbours.iter().cloned().chain([hardware]));
        column.leases.remove(&id);
        // A lease with nothing pending is known by that to have ended.
        if lease.tests.iter().any(|test| test.is_pending()) {
            self.decisions.writes.push(Write::Lease(lease.clone()));
        }
        let owed: Vec<_> = lease.owed().collect();
        for cell in &owed {
            let strikes = &mut column.cell(*cell).strikes;
            strikes.retain(|strike| *strike != id);
            strikes.extend(state.is_strike().then_some(id));
        }
        self.take_back(id, &owed);
    }

    /// Finds a new place for tests that a lease will not run.
    pub(super) fn take_back(&mut self, id: LeaseId, cells: &[u32]) {
        let column = self.leases[&id].column;
        if self.leases[&id].is_share() && !cells.is_empty() {
            return self.join_shares(id);
        }
        for cell in cells {
            let state = &self.columns[&column].cells[*cell as usize].state;
            if !matches!(state, CellState::Leased(other) if *other != id) {
                self.place(column, *cell);
            }
        }
    }

    pub(super) fn place(&mut self, column: super::ColumnId, cell: u32) {
        let Some(column) = self.columns.get_mut(&column) else { return };
        if column.cell(cell).is_settled() {
            return;
        }
        let strikes = &column.cell(cell).strikes;
        let count = |state| strikes.iter().filter(|id| self.leases[id].state == state).count();
        let (unexplained, machines) = (count(LeaseState::Lost), count(LeaseState::MachineDied));
        if strikes.len() >= MOST_STRIKES {
            let why = format!("its agent died each of the {MOST_STRIKES} times that it ran");
            column.settle(cell, &why, &mut self.decisions);
        } else if unexplained > 0 && unexplained + machines >= 2 {
            column.set_state(cell, CellState::Idle);
            column.parked.insert(cell, self.now);
        } else {
            column.advance(cell, &mut self.decisions);
        }
    }

    pub(super) fn recall(&mut self, id: LeaseId) {
        let lease = &self.leases[&id];
        let agent = lease.device.agent().to_owned();
        if !lease.recalled && self.is_online(&agent) {
            self.leases.entry(id).or_default().recalled = true;
            self.decisions.orders.push((agent, Order::Recall(id)));
        }
    }

    pub(super) fn revoke(&mut self, id: LeaseId) {
        let agent = self.leases[&id].device.agent();
        if self.is_online(agent) {
            self.decisions.orders.push((agent.into(), Order::Revoke(id)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_database_from_a_backup_does_not_reuse_the_ids_that_an_agent_holds() {
        let mut scheduler = Scheduler { last_lease: LeaseId(3), ..Scheduler::default() };
        scheduler.reconcile("box", &[LeaseId(2), LeaseId(40), LeaseId(i64::MAX)], false);
        assert_eq!(scheduler.last_lease(), LeaseId(40));
    }
}
