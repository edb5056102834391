//! A column's waiting tests, in the order in which they should start.

use super::workload::{Demand, Workload};
use farm_model::DeviceId;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// Earlier classes go first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    /// With the retries that need no empty hardware.
    Confirm,
    /// Needs the hardware to itself for a moment, which is free while the slots are still empty.
    BrieflyExclusive,
    /// Short, and failed last time: what a developer wants to hear of first.
    Early,
    /// Together and near the start, so that the slots drain for them only once.
    Exclusive,
    Ordinary,
    /// May have killed an agent or sickened a device. Last, in case it does so again.
    Suspect,
    Retry,
}

/// A test's place in a queue. Longer tests go first, so that none is left to run at the end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub class: Class,
    /// Cheap retries go first, so that a hang cannot spend the others' allowance.
    retry_cost: u32,
    estimate: Reverse<u32>,
    pub cell: u32,
    pub demand: Demand,
}

impl Rank {
    /// Times are kept in milliseconds, since a large run holds a million of these.
    pub fn new(
        class: Class,
        retry_cost: Duration,
        estimate: Duration,
        cell: u32,
        demand: Demand,
    ) -> Self {
        let milliseconds = |time: Duration| time.as_millis().try_into().unwrap_or(u32::MAX);
        Self {
            class,
            retry_cost: milliseconds(retry_cost),
            estimate: Reverse(milliseconds(estimate)),
            cell,
            demand,
        }
    }

    pub fn estimate(self) -> Duration {
        Duration::from_millis(self.estimate.0.into())
    }
}

/// Which devices may take a test, and with what else.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subqueue {
    /// Any device, in one process with others of the same number.
    Batch(u32),
    Single,
    Device(Box<DeviceId>),
}

#[derive(Default)]
pub struct Queue {
    /// The single tests, and the first of each batch subqueue. Those that wait for the device
    /// stand apart, since either kind may fit where the other does not.
    for_any_device: [BTreeSet<Rank>; 2],
    subqueues: BTreeMap<Subqueue, BTreeSet<Rank>>,
    /// The sum of all estimates.
    work: Workload,
    pub tests: u32,
}

impl Queue {
    pub fn insert(&mut self, subqueue: &Subqueue, rank: Rank) {
        self.change(subqueue, rank.demand, |ranks| _ = ranks.insert(rank));
        self.work[rank.demand] += rank.estimate();
        self.tests += 1;
    }

    pub fn remove(&mut self, subqueue: &Subqueue, rank: Rank) {
        self.change(subqueue, rank.demand, |ranks| _ = ranks.remove(&rank));
        self.work[rank.demand] -= rank.estimate();
        self.tests -= 1;
    }

    fn change(
        &mut self,
        subqueue: &Subqueue,
        demand: Demand,
        change: impl FnOnce(&mut BTreeSet<Rank>),
    ) {
        let for_any_device = &mut self.for_any_device[usize::from(demand != Demand::Device)];
        if *subqueue == Subqueue::Single {
            return change(for_any_device);
        }
        let ranks = self.subqueues.entry(subqueue.clone()).or_default();
        let head = ranks.first().copied();
        change(ranks);
        if matches!(subqueue, Subqueue::Batch(_)) && head.as_ref() != ranks.first() {
            head.inspect(|head| _ = for_any_device.remove(head));
            for_any_device.extend(ranks.first());
        }
    }

    pub fn subqueue(&self, subqueue: &Subqueue) -> impl Iterator<Item = Rank> + use<'_> {
        self.subqueues.get(subqueue).into_iter().flatten().copied()
    }

    /// The first test for any device that is of this class or a later one.
    pub fn first_from(&self, class: Class) -> Option<Rank> {
        self.firsts_from(class, Duration::MAX).min()
    }

    /// Of each kind, the longest ordinary test for any device that takes no longer than this.
    pub fn longest_within(&self, time: Duration) -> impl Iterator<Item = Rank> + use<'_> {
        self.firsts_from(Class::Ordinary, time).filter(|rank| rank.class == Class::Ordinary)
    }

    fn firsts_from(&self, class: Class, time: Duration) -> impl Iterator<Item = Rank> + use<'_> {
        let start = Rank::new(class, Duration::ZERO, time, 0, Demand::Device);
        self.for_any_device.iter().filter_map(move |ranks| ranks.range(start..).next().copied())
    }

    /// The next tests that any device may take, and the next that only this one may.
    pub fn heads(&self, device: &DeviceId) -> impl Iterator<Item = Rank> + use<'_> {
        let own = self.subqueue(&Subqueue::Device(device.clone().into())).next();
        self.for_any_device.iter().filter_map(|ranks| ranks.first().copied()).chain(own)
    }

    /// Whether there is a test for any device that has this demand.
    pub fn has_work_for_any_device(&self, demand: Demand) -> bool {
        !self.for_any_device[usize::from(demand != Demand::Device)].is_empty()
    }

    pub fn work(&self) -> Workload {
        self.work
    }
}
