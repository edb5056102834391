//! Which binary's short tests come next.
//!
//! One binary's tests tend to strain the same thing: the compiler, or a lock in the driver. Strictly
//! by length they would all run together, and leave the other idle.

use super::batch::BATCH_TIME;
use crate::scheduler::cell::CellState;
use crate::scheduler::column::OpenColumn;
use crate::scheduler::machines::HardwareId;
use crate::scheduler::queue::{Line, Rank};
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

    fn can_wait(&self, rank: Rank) -> bool {
        self.batch_line(rank).is_some()
            && self.spent.calibrate(rank.estimate()) < BATCH_TIME
            && rank.estimate() * PRESSING_PART < self.queue.work() / self.slots.max(1)
    }
}

impl Scheduler {
    /// The test to lease in place of the queue's first, so that binaries share the hardware's slots
    /// in proportion to their waiting work.
    pub(super) fn mixed(&self, id: ColumnId, on: &HardwareId, first: Rank) -> Rank {
        let (column, hardware) = (&self.columns[&id], &self.hardware[on]);
        if hardware.slots == 1 || !column.can_wait(first) {
            return first;
        }
        let command = |cell| column.test(cell).spec.command.as_str();
        let leases = hardware.leases.iter().map(|lease| &self.leases[lease]);
        let mut held = BTreeMap::<_, u32>::new();
        for test in leases.filter(|lease| lease.column == id).flat_map(|l| l.tests.first()) {
            *held.entry(command(test.cell)).or_default() += 1;
        }
        let claim = |rank: Rank| {
            let work = column.queue.work_in(column.batch_line(rank)?);
            Some((Reverse(work / (held.get(command(rank.cell)).unwrap_or(&0) + 1)), rank))
        };
        let choices = column.queue.for_any_device().take(CHOICES);
        choices.filter_map(claim).min().map_or(first, |(_, rank)| rank)
    }
}
