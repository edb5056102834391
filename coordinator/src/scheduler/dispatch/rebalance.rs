//! Takes back work that has not started, when it could start sooner elsewhere.

use crate::scheduler::machines::HardwareId;
use crate::scheduler::{ColumnId, LeaseRecord, Scheduler};
use farm_model::{LeaseId, RunId};
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Duration;

/// Cutting a batch short costs a process, so its last test must start sooner by this part of the
/// run, within these bounds.
const WORTHWHILE_PART: u32 = 40;
const LEAST_GAIN: Duration = Duration::from_millis(200);
const SURE_GAIN: Duration = Duration::from_secs(2);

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
        let has_unstarted =
            |lease: &&LeaseRecord| lease.owed().count() > usize::from(lease.started_at.is_some());
        let on_their_way = leases().filter(|lease| lease.recalled).filter(has_unstarted).count();
        let wanted = (idle as usize).saturating_sub(on_their_way);
        if wanted == 0 {
            return;
        }
        let worthwhile = (column.length() / WORTHWHILE_PART).clamp(LEAST_GAIN, SURE_GAIN);
        let gain = |lease: &LeaseRecord| match lease.started_at {
            None => self.waits_on_agent(lease).then_some(Duration::MAX),
            Some(_) => Some(self.time_to_last_test(lease)).filter(|gain| *gain > worthwhile),
        };
        let movable = leases().filter(|lease| !lease.recalled && lease.is_movable());
        let mut recalls: Vec<_> =
            movable.filter_map(|lease| Some((Reverse(gain(lease)?), lease.id))).collect();
        recalls.sort();
        recalls.into_iter().take(wanted).for_each(|(_, lease)| self.recall(lease));
    }

    fn time_to_last_test(&self, lease: &LeaseRecord) -> Duration {
        let add = |(earlier, last), next| (earlier + last, next);
        self.times_left(lease).fold((Duration::ZERO, Duration::ZERO), add).0
    }

    /// Empties the agents' queues of older runs, so that a new run gets the next free slot.
    pub(in crate::scheduler) fn make_way_for(&mut self, run: RunId) {
        let priority = self.runs[&run].spec.priority;
        let serving = self.hardware.values().filter(|h| h.serves.iter().any(|(c, _)| c.run == run));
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
