//! Where the queue's order gives way, to make a run shorter.

use super::batch::BATCH_TIME;
use crate::scheduler::cell::CellState;
use crate::scheduler::column::OpenColumn;
use crate::scheduler::machines::{Hardware, HardwareId};
use crate::scheduler::queue::{Class, Line, Rank};
use crate::scheduler::{ColumnId, Scheduler};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// How far down the queue to look for other binaries.
const CHOICES: usize = 16;
/// A test is not passed over once it is this part of the time that is left.
const PRESSING_PART: u32 = 4;

impl OpenColumn {
    fn batch_line(&self, rank: Rank) -> Option<&Line> {
        match &self.cells[rank.cell as usize].state {
            CellState::Queued(_, line @ Line::Batch(_), _) => Some(line),
            _ => None,
        }
    }

    /// A test so long that the run ends when it does, unless an exclusive one must go before it.
    fn critical_test(&self) -> Option<Rank> {
        let longest = self.queue.first_from(Class::Exclusive)?;
        let is_critical = self.spent.calibrate(longest.estimate()) >= self.length();
        (longest.class == Class::Ordinary && is_critical).then_some(longest)
    }

    fn can_wait(&self, rank: Rank) -> bool {
        self.batch_line(rank).is_some()
            && self.spent.calibrate(rank.estimate()) < BATCH_TIME
            && rank.estimate() * PRESSING_PART < self.queue.work() / self.slots.max(1)
    }
}

impl Scheduler {
    /// The test to lease when this one is first in the queue. Both are for the same purpose.
    pub(super) fn in_place_of(&self, first: Rank, id: ColumnId, on: &HardwareId) -> Rank {
        let (column, hardware) = (&self.columns[&id], &self.hardware[on]);
        let other = match first.class {
            Class::Early => column.critical_test(),
            _ if hardware.slots > 1 && column.can_wait(first) => self.best_mix(column, hardware),
            _ => None,
        };
        other.unwrap_or(first)
    }

    /// Shares slots between binaries in proportion to their waiting work. One binary's tests tend to
    /// strain the same thing, the compiler or a lock in the driver, and would leave the other idle.
    fn best_mix(&self, column: &OpenColumn, hardware: &Hardware) -> Option<Rank> {
        let command = |cell| column.test(cell).spec.command.as_str();
        let leases = hardware.leases.iter().map(|lease| &self.leases[lease]);
        let mut held = BTreeMap::<_, u32>::new();
        for test in leases.filter(|lease| lease.column == column.id).flat_map(|l| l.tests.first()) {
            *held.entry(command(test.cell)).or_default() += 1;
        }
        let claim = |rank: Rank| {
            let work = column.queue.work_in(column.batch_line(rank)?);
            Some((Reverse(work / (held.get(command(rank.cell)).unwrap_or(&0) + 1)), rank))
        };
        let choices = column.queue.for_any_device().take(CHOICES);
        choices.filter_map(claim).min().map(|(_, rank)| rank)
    }
}
