//! When a column's work will end, by which its last batches are cut to end together.

use crate::scheduler::machines::HardwareId;
use crate::scheduler::{ColumnId, LeaseRecord, Scheduler};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::time::Duration;

/// Each column's work for each slot. Leasing does not change it, so one dispatch finds it once.
#[derive(Default)]
pub struct Forecast(BTreeMap<ColumnId, Duration>);

pub struct Remaining {
    /// If the column's waiting and leased work were shared out evenly.
    pub per_slot: Duration,
    pub longest_lease: Duration,
}

impl Scheduler {
    /// For each test that a lease has yet to report, in order.
    pub(super) fn times_left<'a>(
        &'a self,
        lease: &'a LeaseRecord,
    ) -> impl Iterator<Item = Duration> + 'a {
        let column = &self.columns[&lease.column];
        let mut elapsed = lease.current_test_since().map(|since| self.now.since(since));
        lease.tests.iter().filter(|test| test.is_pending()).map(move |test| {
            let estimate = column.costs.calibrate(column.test(test.cell).estimate);
            // A test that is overdue is taken to need as much again.
            estimate.abs_diff(elapsed.take().unwrap_or_default())
        })
    }

    fn time_left(&self, lease: &LeaseRecord) -> Duration {
        self.times_left(lease).sum()
    }

    pub(in crate::scheduler) fn remaining(&self, id: ColumnId) -> Remaining {
        let column = &self.columns[&id];
        let (mut work, mut longest_lease) =
            (column.costs.calibrate(column.queue.work()), Duration::ZERO);
        for left in column.leases.iter().map(|lease| self.time_left(&self.leases[lease])) {
            (work, longest_lease) = (work + left, longest_lease.max(left));
        }
        Remaining { per_slot: work / column.slots.max(1), longest_lease }
    }

    /// From the start of this hardware's next lease to the column's end.
    pub(super) fn room(&self, id: ColumnId, on: &HardwareId, forecast: &mut Forecast) -> Duration {
        let hardware = &self.hardware[on];
        let mut slots = BinaryHeap::from(vec![Reverse(Duration::ZERO); hardware.slots as usize]);
        for lease in hardware.leases.iter().map(|lease| &self.leases[lease]) {
            if let Some(mut first_free) = slots.peek_mut().filter(|_| lease.column == id) {
                first_free.0 += self.time_left(lease);
            }
        }
        let start = slots.peek().map_or(Duration::ZERO, |first_free| first_free.0);
        forecast.0.entry(id).or_insert_with(|| self.remaining(id).per_slot).saturating_sub(start)
    }
}
