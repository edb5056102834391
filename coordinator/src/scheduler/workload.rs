//! Work by what it waits for, and how long a column's devices take to do it.

use farm_model::{Isolation, Limits, TestSpec};
use std::ops::{Add, Index, IndexMut};
use std::time::Duration;

/// What a test takes up most of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Demand {
    Device,
    Cores,
    /// All of it.
    Hardware,
}

impl Demand {
    pub fn of(test: &TestSpec) -> Self {
        match test.isolation {
            Isolation::Hardware => Self::Hardware,
            _ if test.needs.host_bound => Self::Cores,
            _ => Self::Device,
        }
    }
}

/// Tests' times on one core, summed by demand.
#[derive(Debug, Clone, Copy, Default)]
pub struct Workload([Duration; 3]);

impl Workload {
    pub fn map(self, change: impl Fn(Duration) -> Duration) -> Self {
        Self(self.0.map(change))
    }
}

impl Index<Demand> for Workload {
    type Output = Duration;

    fn index(&self, demand: Demand) -> &Duration {
        &self.0[demand as usize]
    }
}

impl IndexMut<Demand> for Workload {
    fn index_mut(&mut self, demand: Demand) -> &mut Duration {
        &mut self.0[demand as usize]
    }
}

impl Add for Workload {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|demand| self.0[demand].saturating_add(other.0[demand])))
    }
}

/// How much some devices can run at once.
#[derive(Debug, Clone, Copy, Default)]
pub struct Width {
    pub cores: u32,
    slots: u32,
    pub device_slots: u32,
    hardware: u32,
}

impl Width {
    /// Of one agent's pieces of hardware, which share its cores.
    pub fn of_agent(hardware: impl Iterator<Item = Limits>) -> Self {
        hardware.fold(Self::default(), |sum, limits| {
            let host = Some(limits.host.cores).filter(|cores| *cores > 0).unwrap_or(u32::MAX);
            Self {
                cores: host.min(sum.cores + limits.cores()),
                slots: sum.slots + limits.slots,
                device_slots: sum.device_slots + limits.device_slots,
                hardware: sum.hardware + 1,
            }
        })
    }

    /// With one agent's part exchanged.
    pub fn replace(self, old: Self, new: Self) -> Self {
        Self {
            cores: self.cores - old.cores + new.cores,
            slots: self.slots - old.slots + new.slots,
            device_slots: self.device_slots - old.device_slots + new.device_slots,
            hardware: self.hardware - old.hardware + new.hardware,
        }
    }

    /// For how long the work keeps busy what it demands, if it is shared out evenly.
    pub fn busy(self, work: Workload, demand: Demand) -> Duration {
        let waits_per_core = if self.device_slots < self.slots { 2 } else { 1 };
        match demand {
            Demand::Device => work[demand] / self.device_slots.max(1),
            Demand::Cores => {
                (work[demand] + work[Demand::Device] / waits_per_core) / self.cores.max(1)
            }
            Demand::Hardware => work[demand] / self.hardware.max(1),
        }
    }

    pub fn time(self, work: Workload) -> Duration {
        let busy = |demand| self.busy(work, demand);
        busy(Demand::Hardware) + busy(Demand::Cores).max(busy(Demand::Device))
    }
}
