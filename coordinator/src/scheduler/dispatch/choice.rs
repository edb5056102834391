//! Which test a piece of hardware gets next.

use super::room::Room;
use crate::scheduler::cell::CellState;
use crate::scheduler::machines::HardwareId;
use crate::scheduler::queue::{Class, Rank};
use crate::scheduler::workload::Demand;
use crate::scheduler::{ColumnId, Scheduler};
use farm_model::{DeviceId, Load, Shortage};
use std::cmp::Reverse;
use std::time::Duration;

type Candidate<'a> = (ColumnId, &'a DeviceId, Rank);

pub struct Choice {
    pub column: ColumnId,
    pub device: DeviceId,
    pub rank: Rank,
    /// It fills the time until the hardware has room for a more urgent test, and must end by then.
    pub gap: Option<Duration>,
}

impl Scheduler {
    /// The most urgent test that would start at once or, with `may_wait`, soon.
    pub(super) fn choose(&self, id: &HardwareId, may_wait: bool) -> Option<Choice> {
        let heads = self.hardware[id].serves.iter().flat_map(|(column, device)| {
            self.columns[column].queue.heads(device).map(move |rank| (*column, device, rank))
        });
        let heads: Vec<_> = heads.collect();
        if heads.is_empty() {
            return None;
        }
        let room = self.room(id);
        let mut candidates: Vec<_> =
            heads.iter().copied().filter(|head| self.is_its_turn(id, head, &heads)).collect();
        self.sort_by_urgency(id, &room, &mut candidates);
        let mut awaits_a_core = None;
        for candidate @ (column, device, rank) in candidates.iter().copied() {
            if awaits_a_core.is_some_and(|run| run != column.run) {
                continue;
            }
            let load = self.load_of(&room, &candidate);
            match room.shortage(&load) {
                None => {}
                // Its series of retries may go on, and would have to empty the hardware again.
                Some(_) if room.is_retrying => return None,
                Some(Shortage::Room) => return self.fill_gap(id, &room, &candidates),
                Some(_) if may_wait && room.may_queue(&load) && !self.is_elastic(&candidate) => {}
                Some(_) => {
                    awaits_a_core =
                        awaits_a_core.or((load.waiting_for_device == 0).then_some(column.run));
                    continue;
                }
            }
            return Some(Choice { column, device: device.clone(), rank, gap: None });
        }
        None
    }

    /// Whether its cores are best settled as it starts, and it is long enough for that to matter.
    fn is_elastic(&self, (column, _, rank): &Candidate) -> bool {
        let (column, spec) = (&self.columns[column], &self.columns[column].test(rank.cell).spec);
        spec.most_cores() > spec.needs.cores()
            && column.costs.calibrate(rank.estimate()) > Duration::from_secs(1)
    }

    fn load_of(&self, room: &Room, (column, _, rank): &Candidate) -> Load {
        let column = &self.columns[column];
        let exclusive = matches!(column.cells[rank.cell as usize].state,
            CellState::Queued(purpose, ..) if column.is_exclusive(rank.cell, purpose));
        room.limits.load(&column.test(rank.cell).spec.needs, exclusive)
    }

    /// Retries and suspects empty the hardware, so they wait for their run's other tests, except
    /// where the run needs its verdicts early in order to stop.
    fn is_its_turn(
        &self,
        id: &HardwareId,
        (column, _, rank): &Candidate,
        heads: &[Candidate],
    ) -> bool {
        if rank.class < Class::Suspect {
            return true;
        }
        let run = column.run;
        let has_turns =
            heads.iter().any(|(c, _, rank)| c.run == run && rank.class < Class::Suspect);
        let is_at_work = self.hardware[id].leases.iter().any(|l| self.leases[l].column.run == run);
        let is_last = !has_turns && !is_at_work;
        match rank.class {
            Class::Retry => is_last || self.runs[&run].retries_first(),
            // Should the machine go down again, there must be one test to blame.
            _ => is_last && !self.holds_a_suspect(&id.agent),
        }
    }

    fn holds_a_suspect(&self, agent: &str) -> bool {
        self.leases_of(agent).iter().map(|id| &self.leases[id]).any(|lease| {
            lease.owed().any(|cell| self.columns[&lease.column].cells[cell as usize].is_suspect())
        })
    }

    /// By priority, then the run that has had least, then the most urgent test.
    fn sort_by_urgency(&self, id: &HardwareId, room: &Room, candidates: &mut [Candidate]) {
        let leases = || self.hardware[id].leases.iter().map(|lease| &self.leases[lease]);
        candidates.sort_by_cached_key(|(column, device, rank)| {
            let run = &self.runs[&column.run];
            let is_retry = rank.class == Class::Retry;
            // Empty hardware is a chance that may be long in coming again.
            let is_free = rank.class >= Class::Suspect && room.is_idle();
            let deferred = !(is_retry && run.retries_first());
            // Tests that wait for the device are mostly short. Left for last, they would run few at
            // a time while the cores stood idle.
            let takes_a_core = rank.demand != Demand::Device || !room.limits.has_spare_slots();
            let on_device = leases().filter(|lease| lease.device == **device).count();
            let of_run = (Reverse(run.spec.priority), !is_free, run.served, column.run);
            (of_run, deferred, rank.class, takes_a_core, *rank, on_device)
        });
    }

    /// While the hardware empties for the first candidate, a test that ends before it has.
    fn fill_gap(&self, id: &HardwareId, room: &Room, candidates: &[Candidate]) -> Option<Choice> {
        let leases = self.hardware[id].leases.iter().map(|lease| &self.leases[lease]);
        let gap =
            leases.filter(|lease| !lease.fills_gap).map(|lease| self.time_left(lease)).max()?;
        candidates.iter().find_map(|&(column, device, head)| {
            let (queue, costs) = (&self.columns[&column].queue, &self.columns[&column].costs);
            let fits = |rank: &Rank| {
                costs.calibrate(rank.estimate()) <= gap
                    && rank.class < Class::Suspect
                    && room.shortage(&self.load_of(room, &(column, device, *rank))).is_none()
            };
            let shorter = queue.longest_within(costs.uncalibrate(gap));
            let rank = [head].into_iter().chain(shorter).find(fits)?;
            Some(Choice { column, device: device.clone(), rank, gap: Some(gap) })
        })
    }
}
