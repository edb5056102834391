//! When a column's work will end. By that its last batches are cut to end together, its long tests
//! get more cores, and its watchers get their estimate.

use crate::scheduler::machines::HardwareId;
use crate::scheduler::workload::{Demand, Workload};
use crate::scheduler::{ColumnId, LeaseRecord, Scheduler};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::time::Duration;

/// Each column's work that is left. Leasing does not change it, so one dispatch finds it once.
#[derive(Default)]
pub struct Forecast(BTreeMap<ColumnId, Remaining>);

#[derive(Clone, Copy)]
struct Remaining {
    work: Workload,
    /// Of a lease or a waiting test.
    longest: Duration,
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
            let shares = lease.cut.map_or(1, |cut| cut.shares.max(1));
            (estimate / shares)
                .div_f64(lease.needs.speed())
                .abs_diff(elapsed.take().unwrap_or_default())
        })
    }

    pub(super) fn time_left(&self, lease: &LeaseRecord) -> Duration {
        self.times_left(lease).sum()
    }

    fn remaining(&self, id: ColumnId, forecast: &mut Forecast) -> Remaining {
        *forecast.0.entry(id).or_insert_with(|| {
            let column = &self.columns[&id];
            let mut work = column.queue.work().map(|work| column.costs.calibrate(work));
            let cores = column.members.values().next().map_or(1, |member| member.limits.cores());
            let waiting = column.queue.longest_within(Duration::MAX).map(|rank| {
                let most_cores = column.test(rank.cell).spec.most_cores().min(cores);
                column.costs.calibrate(rank.estimate()) / most_cores
            });
            let mut longest = waiting.max().unwrap_or_default();
            for lease in column.leases.iter().map(|lease| &self.leases[lease]) {
                let left = self.time_left(lease);
                work[lease.demand()] +=
                    if lease.exclusive { left } else { left.mul_f64(lease.needs.speed()) };
                longest = longest.max(left);
            }
            Remaining { work, longest }
        })
    }

    /// If the column's waiting and leased work were shared out evenly, and it had its devices to itself.
    pub(super) fn even_time(&self, id: ColumnId, forecast: &mut Forecast) -> Duration {
        self.columns[&id].width.time(self.remaining(id, forecast).work)
    }

    /// Until the column ends, with the work of others that takes from its devices and their hosts.
    pub(in crate::scheduler) fn time_to_end(
        &self,
        id: ColumnId,
        forecast: &mut Forecast,
    ) -> Duration {
        let (column, own_time) = (&self.columns[&id], self.even_time(id, forecast));
        let Remaining { mut work, longest } = self.remaining(id, forecast);
        let own: BTreeSet<_> = column.members.values().map(|member| &member.hardware).collect();
        let known = own.iter().filter_map(|hardware| self.hardware.get(*hardware));
        let near: BTreeSet<_> =
            known.flat_map(|h| &h.neighbours).chain(own.iter().copied()).collect();
        for hardware in near {
            let served = self.hardware.get(hardware).into_iter().flat_map(|known| &known.serves);
            for other in
                served.map(|(other, _)| &self.columns[other]).filter(|other| other.id != id)
            {
                // Equals take turns, so a longer one is in the way only while this one lasts.
                let share = match other.spec.priority.cmp(&column.spec.priority) {
                    std::cmp::Ordering::Less => 0.0,
                    std::cmp::Ordering::Equal => {
                        own_time.div_duration_f64(self.even_time(other.id, forecast)).min(1.0)
                    }
                    std::cmp::Ordering::Greater => 1.0,
                };
                let part = share / other.members.len().max(1) as f64;
                let theirs = self.remaining(other.id, forecast).work.map(|work| work.mul_f64(part));
                if own.contains(hardware) {
                    work = work + theirs;
                } else {
                    work[Demand::Cores] += theirs[Demand::Cores] + theirs[Demand::Device] / 2;
                }
            }
        }
        column.width.time(work).max(longest)
    }

    /// From the start of this hardware's next lease of this demand to the end of such work in the column.
    pub(super) fn time_for_batch(
        &self,
        id: ColumnId,
        on: &HardwareId,
        demand: Demand,
        forecast: &mut Forecast,
    ) -> Duration {
        let hardware = &self.hardware[on];
        let is_apart = demand == Demand::Device && hardware.limits.has_spare_slots();
        let count = if is_apart { hardware.limits.device_slots } else { hardware.limits.cores() };
        let mut slots = BinaryHeap::from(vec![Reverse(Duration::ZERO); count as usize]);
        for lease in hardware.leases.iter().map(|lease| &self.leases[lease]) {
            let is_in_the_way =
                lease.column == id && (!is_apart || lease.demand() != Demand::Cores);
            if let Some(mut first_free) = slots.peek_mut().filter(|_| is_in_the_way) {
                first_free.0 += self.time_left(lease);
            }
        }
        let start = slots.peek().map_or(Duration::ZERO, |first_free| first_free.0);
        self.even_time(id, forecast).saturating_sub(start)
    }
}
