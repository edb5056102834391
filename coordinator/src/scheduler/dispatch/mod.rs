//! Hands out work: which hardware has room, and whose turn it is.

mod batch;
mod choice;
mod company;
mod cores;
mod forecast;
mod leasing;
mod order;
mod rebalance;
mod room;

pub use forecast::Forecast;

use super::cell::CellState;
use super::machines::HardwareId;
use super::queue::Class;
use super::{ColumnId, Scheduler};
use choice::Choice;
use farm_model::Purpose;
use std::collections::BTreeSet;
use std::time::Duration;

impl Scheduler {
    pub(super) fn dispatch(&mut self) {
        let (mut offered, mut forecast) = (Vec::new(), Forecast::default());
        // A retry that is over its allowance is settled here, which can end the wait of others.
        while self.offer_new_work(&mut offered) {
            let mut hungry = Vec::from_iter(std::mem::take(&mut self.to_fill));
            // A core that comes free goes to whichever of its host's hardware has least.
            hungry.sort_by_cached_key(|hardware| self.hardware[hardware].leases.len());
            // In rounds, and free slots before queues, so that the longest tests spread out.
            for may_wait in [false, true] {
                let mut hungry = hungry.clone();
                while !hungry.is_empty() {
                    hungry.retain(|hardware| self.lease_to(hardware, may_wait, &mut forecast));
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

    /// Returns whether it got anywhere.
    fn lease_to(&mut self, hardware: &HardwareId, may_wait: bool, forecast: &mut Forecast) -> bool {
        let Some(Choice { column: id, device, rank, gap }) = self.choose(hardware, may_wait) else {
            return false;
        };
        let Some(column) = self.columns.get_mut(&id) else { return false };
        let CellState::Queued(purpose, ..) = column.cell(rank.cell).state else { return false };
        if rank.class == Class::Retry && !column.may_retry(rank.cell) {
            let name = &column.summary.name;
            column.notes.insert(format!("{name}: retries were cut short to keep the run short"));
            column.settle(rank.cell, "no time was left for a retry", &mut self.decisions);
        } else if purpose == Purpose::Beside {
            self.retry_beside(id, &device, rank.cell, forecast);
        } else {
            let column = &self.columns[&id];
            let other = || self.short_test(id, hardware, rank).unwrap_or(column.in_place_of(rank));
            let rank = if gap.is_some() { rank } else { other() };
            // A more urgent run may want the slot again at any moment.
            let priority = column.spec.priority;
            let mut served = self.hardware[hardware].serves.iter();
            let must_yield = served.any(|(other, _)| self.columns[other].spec.priority > priority);
            let most = if must_yield { Duration::ZERO } else { gap.unwrap_or(Duration::MAX) };
            let room = || self.time_for_batch(id, hardware, rank.demand, forecast);
            let tests = self.columns[&id].take_batch(rank, purpose, most, room);
            self.issue(id, &device, tests, gap.is_some(), forecast);
        }
        true
    }
}
