//! Hands out work: which hardware has room, and whose turn it is.

mod batch;
mod company;
mod forecast;
mod leasing;
mod order;
mod rebalance;

use super::cell::CellState;
use super::machines::HardwareId;
use super::queue::{Class, Rank};
use super::{ColumnId, Scheduler};
use farm_model::{DeviceId, Purpose};
use forecast::Forecast;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Duration;

/// An agent holds about this much waiting work for each slot, to bridge a trip to the coordinator.
const QUEUED_WORK: Duration = Duration::from_millis(500);
const MOST_QUEUED_PER_SLOT: u32 = 16;

/// How much a piece of hardware has been given.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Load {
    Idle,
    /// A lease would start at once.
    FreeSlot,
    /// A lease would wait on the agent.
    ShortQueue,
    Full,
}

impl Scheduler {
    pub(super) fn dispatch(&mut self) {
        let (mut offered, mut forecast) = (Vec::new(), Forecast::default());
        // A retry that is over its allowance is settled here, which can end the wait of others.
        while self.offer_new_work(&mut offered) {
            let hungry: Vec<_> = std::mem::take(&mut self.to_fill).into_iter().collect();
            // In rounds, and free slots before queues, so that the longest tests spread out.
            for most in [Load::FreeSlot, Load::ShortQueue] {
                let mut hungry = hungry.clone();
                while !hungry.is_empty() {
                    hungry.retain(|hardware| self.lease_to(hardware, most, &mut forecast));
                }
            }
            let serves = hungry.iter().flat_map(|hardware| &self.hardware[hardware].serves);
            offered.extend(serves.map(|(column, _)| *column));
        }
        BTreeSet::from_iter(offered).into_iter().for_each(|column| self.rebalance(column));
    }

    /// Marks the hardware of columns with new work. Returns whether any hardware is marked.
    fn offer_new_work(&mut self, offered: &mut Vec<ColumnId>) -> bool {
        for column in self.columns.values_mut().filter(|column| column.has_new_work) {
            column.has_new_work = false;
            offered.push(column.id);
            self.to_fill.extend(column.members.values().map(|member| member.hardware.clone()));
        }
        self.to_fill.retain(|hardware| self.hardware.contains_key(hardware));
        !self.to_fill.is_empty()
    }

    fn load(&self, id: &HardwareId) -> Load {
        let hardware = &self.hardware[id];
        let (mut busy, mut queued, mut queued_work) = (0, 0, Duration::ZERO);
        for lease in hardware.leases.iter().map(|id| &self.leases[id]) {
            if busy >= hardware.slots {
                queued += 1;
                queued_work += self.columns[&lease.column].costs.calibrate(lease.estimate);
            }
            busy += if lease.exclusive { hardware.slots } else { 1 };
        }
        let room = queued_work < QUEUED_WORK * hardware.slots
            && queued < MOST_QUEUED_PER_SLOT * hardware.slots;
        match busy {
            0 => Load::Idle,
            _ if busy < hardware.slots => Load::FreeSlot,
            _ if room => Load::ShortQueue,
            _ => Load::Full,
        }
    }

    /// Returns whether it got anywhere.
    fn lease_to(&mut self, hardware: &HardwareId, most: Load, forecast: &mut Forecast) -> bool {
        let load = self.load(hardware);
        if load > most {
            return false;
        }
        let Some((id, device, rank)) = self.next_for(hardware, load) else { return false };
        let Some(column) = self.columns.get_mut(&id) else { return false };
        let CellState::Queued(purpose, ..) = column.cell(rank.cell).state else { return false };
        if rank.class == Class::Retry && !column.may_retry(rank.cell) {
            let name = &column.summary.name;
            column.notes.insert(format!("{name}: retries were cut short to keep the run short"));
            column.settle(rank.cell, "no time was left for a retry", &mut self.decisions);
        } else if purpose == Purpose::Beside {
            self.retry_beside(id, &device, rank.cell);
        } else {
            let cell = column.in_place_of(rank).cell;
            let room = || self.room(id, hardware, forecast);
            let tests = self.columns[&id].take_batch(cell, purpose, room);
            self.issue(id, &device, tests);
        }
        true
    }

    fn holds_a_suspect(&self, agent: &str) -> bool {
        self.leases_of(agent).iter().map(|id| &self.leases[id]).any(|lease| {
            lease.owed().any(|cell| self.columns[&lease.column].cells[cell as usize].is_suspect())
        })
    }

    /// By priority, then the run that has had least, then the most urgent test.
    fn next_for(&self, id: &HardwareId, load: Load) -> Option<(ColumnId, DeviceId, Rank)> {
        let hardware = &self.hardware[id];
        let leases = || hardware.leases.iter().map(|lease| &self.leases[lease]);
        let candidates = hardware.serves.iter().flat_map(|(column, device)| {
            let heads = self.columns[column].queue.heads(device).into_iter().flatten();
            heads.map(move |rank| (*column, device, rank))
        });
        let candidates: Vec<_> = candidates.collect();
        let has_turns =
            |run| candidates.iter().any(|(c, _, rank)| c.run == run && rank.class < Class::Suspect);
        let may_start = |(column, _, rank): &&(ColumnId, &DeviceId, Rank)| {
            let run = column.run;
            // These empty the hardware, so they wait for the run's other tests, except where the
            // run needs its verdicts early in order to stop.
            let eager = self.runs[&run].spec.max_fails.is_some() && rank.class == Class::Retry;
            let others_only = leases().all(|lease| lease.column.run != run);
            let its_turn = eager || (!has_turns(run) && others_only && load < Load::Full);
            match rank.class {
                Class::Retry => its_turn,
                // Should the machine go down again, there must be one test to blame.
                Class::Suspect => its_turn && !self.holds_a_suspect(&id.agent),
                _ => true,
            }
        };
        let urgency = |(column, device, rank): &&(ColumnId, &DeviceId, Rank)| {
            let run = &self.runs[&column.run];
            let deferred = rank.class != Class::Retry || run.spec.max_fails.is_none();
            let on_device = leases().filter(|lease| lease.device == **device).count();
            (Reverse(run.spec.priority), run.served, column.run, deferred, *rank, on_device)
        };
        let (column, device, rank) = candidates.iter().filter(may_start).min_by_key(urgency)?;
        Some((*column, (*device).clone(), *rank))
    }
}
