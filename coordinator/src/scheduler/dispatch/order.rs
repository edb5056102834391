//! Where the queue's order gives way, to make a run shorter.

use crate::scheduler::column::OpenColumn;
use crate::scheduler::machines::HardwareId;
use crate::scheduler::queue::{Class, Rank};
use crate::scheduler::workload::Demand;
use crate::scheduler::{ColumnId, Scheduler};
use std::time::Duration;

/// About what a GPU's driver takes to make a test's context. It makes one at a time.
const CONTEXT_TIME: Duration = Duration::from_millis(200);
/// One core in this many may go to short tests while there are long ones.
const CORES_PER_SHORT_TEST: u32 = 3;

impl Scheduler {
    /// A short test to lease in place of this long one. Were the short ones all left for last, they
    /// would queue for their contexts while the cores stood idle.
    pub(super) fn short_test(&self, id: ColumnId, on: &HardwareId, first: Rank) -> Option<Rank> {
        let (column, hardware) = (&self.columns[&id], &self.hardware[on]);
        let (queue, costs, cores) = (&column.queue, &column.costs, hardware.limits.cores());
        // Tests of this length on every core just keep the driver busy.
        let short = costs.uncalibrate(CONTEXT_TIME * cores);
        let is_long = (first.class, first.demand) == (Class::Ordinary, Demand::Cores)
            && first.estimate() > short;
        // Where they are few, they serve better to fill the gaps at the end.
        let contexts_matter = || short * queue.tests * 4 > queue.work()[Demand::Cores];
        if !is_long || !hardware.limits.has_spare_slots() || !contexts_matter() {
            return None;
        }
        let leases = hardware.leases.iter().map(|lease| &self.leases[lease]);
        let busy =
            leases.filter(|lease| lease.estimate <= short * lease.tests.len() as u32).count();
        let has_room = (busy as u32) < cores / CORES_PER_SHORT_TEST;
        queue.longest_within(short).find(|rank| has_room && rank.demand == Demand::Cores)
    }
}

impl OpenColumn {
    /// The test to lease when this one is first in the queue. Both are for the same purpose.
    pub(super) fn in_place_of(&self, first: Rank) -> Rank {
        match first.class {
            Class::Early => {
                self.critical_test().filter(|test| test.demand == first.demand).unwrap_or(first)
            }
            _ => first,
        }
    }

    /// A test so long that the run ends when it does, unless an exclusive one must go before it.
    fn critical_test(&self) -> Option<Rank> {
        let longest = self.queue.first_from(Class::Exclusive)?;
        let is_critical = self.costs.calibrate(longest.estimate()) >= self.length();
        (longest.class == Class::Ordinary && is_critical).then_some(longest)
    }
}
