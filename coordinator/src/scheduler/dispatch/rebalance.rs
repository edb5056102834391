//! Takes back work that has not started, when it could start sooner elsewhere.

use crate::scheduler::workload::Demand;
use crate::scheduler::{ColumnId, LeaseRecord, Scheduler};
use farm_model::{Needs, RunId};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

/// Cutting a batch short costs a process, so its last test must start sooner by this part of the
/// run, within these bounds.
const WORTHWHILE_PART: u32 = 40;
const LEAST_GAIN: Duration = Duration::from_millis(200);
const SURE_GAIN: Duration = Duration::from_secs(2);

impl Scheduler {
    pub(super) fn rebalance(&mut self, id: ColumnId) {
        let (column, both) = (&self.columns[&id], [Demand::Device, Demand::Cores]);
        let are_apart = column.members.values().next().is_some_and(|m| m.limits.has_spare_slots());
        match are_apart {
            true => both.iter().for_each(|demand| self.share_out(id, &[*demand])),
            false => self.share_out(id, &both),
        }
    }

    /// Once a column has no waiting test of these demands, recalls one such lease for each that
    /// could start on an idle slot.
    fn share_out(&mut self, id: ColumnId, demands: &[Demand]) {
        let column = &self.columns[&id];
        let has_work = demands.iter().any(|demand| column.queue.has_work_for_any_device(*demand));
        if has_work || column.leases.is_empty() {
            return;
        }
        let online = column.members.values().filter(|m| self.is_online(&m.hardware.agent));
        let rooms: BTreeMap<_, _> = online.map(|m| (&m.hardware, self.room(&m.hardware))).collect();
        let needs = Needs { host_bound: demands == [Demand::Cores], ..Needs::default() };
        let idle: u32 = rooms.values().map(|room| room.free_slots(&needs)).sum();
        let is_meant = |lease: &&LeaseRecord| demands.contains(&lease.demand().min(Demand::Cores));
        let leases = || column.leases.iter().map(|lease| &self.leases[lease]).filter(is_meant);
        let has_unstarted =
            |lease: &&LeaseRecord| lease.owed().count() > usize::from(lease.started_at.is_some());
        let on_their_way = leases().filter(|lease| lease.recalled).filter(has_unstarted).count();
        let wanted = (idle as usize).saturating_sub(on_their_way);
        if wanted == 0 {
            return;
        }
        let worthwhile = (column.length() / WORTHWHILE_PART).clamp(LEAST_GAIN, SURE_GAIN);
        let gain = |lease: &LeaseRecord| match lease.started_at {
            None => {
                let room = rooms.get(&lease.hardware_id())?;
                room.waiting.contains(&lease.id).then_some(Duration::MAX)
            }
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

    /// Empties the agents' queues of older runs, so that a new run gets the next free slot. The
    /// batches of less urgent runs also end after their current test.
    pub(in crate::scheduler) fn make_way_for(&mut self, run: RunId) {
        let (priority, mut recalls) = (self.runs[&run].spec.priority, Vec::new());
        for (id, hardware) in &self.hardware {
            if hardware.leases.is_empty() || hardware.serves.iter().all(|(c, _)| c.run != run) {
                continue;
            }
            let waiting = self.room(id).waiting;
            recalls.extend(hardware.leases.iter().filter(|id| {
                let lease = &self.leases[*id];
                let other = self.runs[&lease.column.run].spec.priority;
                let is_batch = lease.is_movable() && lease.owed().nth(1).is_some();
                (other <= priority && waiting.contains(id)) || (other < priority && is_batch)
            }));
        }
        recalls.into_iter().for_each(|lease| self.recall(lease));
    }
}
