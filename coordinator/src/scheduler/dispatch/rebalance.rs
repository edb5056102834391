//! Takes back work that has not started, when it could start sooner elsewhere.

use crate::scheduler::machines::HardwareId;
use crate::scheduler::{ColumnId, LeaseRecord, Scheduler};
use farm_model::{LeaseId, RunId};
use std::collections::BTreeSet;
use std::time::Duration;

/// A batch is late when it has run for twice its estimate and this long on top.
const LATENESS: Duration = Duration::from_millis(500);

impl Scheduler {
    /// Once a column's queue is empty, recalls one lease for each slot that stands idle.
    pub(super) fn rebalance(&mut self, id: ColumnId) {
        let column = &self.columns[&id];
        if column.queue.has_work_for_any_device() || column.leases.is_empty() {
            return;
        }
        let online = column.members.values().filter(|m| self.is_online(&m.hardware.agent));
        let hardware: BTreeSet<_> = online.map(|member| &member.hardware).collect();
        let idle: u32 = hardware.iter().map(|hardware| self.free_slots(hardware)).sum();
        let leases = || column.leases.iter().map(|lease| &self.leases[lease]);
        let on_their_way = leases().filter(|l| l.recalled && l.started_at.is_none()).count();
        let is_stuck = |lease: &&LeaseRecord| match lease.started_at {
            None => self.waits_on_agent(lease),
            Some(start) => {
                let expected = column.spent.calibrate(lease.estimate) * 2 + LATENESS;
                self.now.since(start) > expected && lease.owed().count() > 1
            }
        };
        let stuck = leases().filter(|l| !l.recalled && l.is_movable()).filter(is_stuck);
        let wanted = (idle as usize).saturating_sub(on_their_way);
        let recalls: Vec<_> = stuck.map(|lease| lease.id).take(wanted).collect();
        recalls.into_iter().for_each(|lease| self.recall(lease));
    }

    /// Empties the agents' queues of older runs, so that a new run gets the next free slot.
    pub(in crate::scheduler) fn make_way_for(&mut self, run: RunId) {
        let priority = self.runs[&run].spec.priority;
        let serving = self.hardware.values().filter(|h| h.seats.iter().any(|(c, _)| c.run == run));
        let yields = |id: &LeaseId| {
            let lease = &self.leases[id];
            let outranks = self.runs[&lease.column.run].spec.priority > priority;
            !outranks && lease.started_at.is_none() && self.waits_on_agent(lease)
        };
        let recalls: Vec<_> = serving.flat_map(|h| &h.leases).copied().filter(yields).collect();
        recalls.into_iter().for_each(|lease| self.recall(lease));
    }

    fn width(&self, lease: &LeaseId, slots: u32) -> u32 {
        if self.leases[lease].exclusive { slots } else { 1 }
    }

    fn free_slots(&self, id: &HardwareId) -> u32 {
        let Some(hardware) = self.hardware.get(id) else { return 0 };
        let busy = hardware.leases.iter().map(|lease| self.width(lease, hardware.slots));
        hardware.slots.saturating_sub(busy.sum())
    }

    /// Whether earlier leases fill the slots, as opposed to its start being on the way.
    fn waits_on_agent(&self, lease: &LeaseRecord) -> bool {
        let hardware = &self.hardware[&lease.hardware_id()];
        let ahead = hardware.leases.range(..lease.id).map(|id| self.width(id, hardware.slots));
        ahead.sum::<u32>() >= hardware.slots
    }
}
