//! What tests need of a machine, and whether one more fits beside those that run.
//!
//! The coordinator chooses leases by these rules, and the agent starts them by the same.

use crate::Device;
use serde::{Deserialize, Serialize};

/// One core's worth of [`Needs::cpu_percent`].
pub const CORE: u32 = 100;
/// What a test process with its compiler commonly peaks at.
pub const USUAL_MEMORY_MIB: u32 = 512;

/// What a test holds while it runs. The default is a quick test, which mostly waits for its context.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Needs {
    /// The host's cores set its pace, and not the device.
    pub host_bound: bool,
    /// It starts a thread for each core that it may use.
    pub threaded: bool,
    /// Of one core. Zero if unknown, here and below.
    pub cpu_percent: u32,
    pub memory_mib: u32,
    pub device_memory_mib: u32,
}

impl Needs {
    /// How many cores it keeps busy, and at least one.
    pub fn cores(&self) -> u32 {
        (self.cpu_percent / CORE).max(1)
    }

    /// How many times as fast as on one core it goes.
    pub fn speed(&self) -> f64 {
        f64::from(self.cpu_percent.max(CORE)) / f64::from(CORE)
    }

    pub fn memory_mib(&self) -> u32 {
        if self.memory_mib == 0 { USUAL_MEMORY_MIB } else { self.memory_mib }
    }
}

/// What all of an agent's hardware shares. Zero is no limit, as from an agent of the first release.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Capacity {
    pub cores: u32,
    pub memory_mib: u64,
}

/// How much one piece of hardware can run at once.
#[derive(Debug, Clone, Copy, Default)]
pub struct Limits {
    pub slots: u32,
    /// Of the slots, how many may hold tests that wait for the device.
    pub device_slots: u32,
    device_memory_mib: u64,
    pub host: Capacity,
}

impl Limits {
    pub fn of(device: &Device, host: Capacity) -> Self {
        let slots = device.slots.max(1);
        let device_slots = Some(device.device_slots).filter(|n| *n > 0).unwrap_or(slots).min(slots);
        // The driver and the display have some of it.
        let memory = device.info.limits.get("global_mem_size").map(|bytes| (bytes >> 20) * 3 / 4);
        Self { slots, device_slots, device_memory_mib: memory.unwrap_or(0), host }
    }

    /// How many tests that are bound by one core each can run at full speed.
    pub fn cores(&self) -> u32 {
        if self.host.cores == 0 { self.slots } else { self.slots.min(self.host.cores) }
    }

    /// Whether tests that wait for the device leave slots for others. On a CPU they do not: the
    /// device is the host's cores.
    pub fn has_spare_slots(&self) -> bool {
        self.device_slots < self.slots
    }

    /// Whether there is memory for this on idle hardware.
    pub fn holds(&self, needs: &Needs) -> bool {
        !self.lacks_memory(&self.load(needs, false), &Load::default(), &Load::default())
    }

    fn lacks_memory(&self, more: &Load, hardware: &Load, host: &Load) -> bool {
        let on_device = hardware.device_memory_mib + more.device_memory_mib;
        exceeds(host.memory_mib + more.memory_mib, self.host.memory_mib)
            || (more.device_memory_mib > 0 && exceeds(on_device, self.device_memory_mib))
    }

    /// What a test holds here.
    pub fn load(&self, needs: &Needs, exclusive: bool) -> Load {
        let waits = !needs.host_bound && self.has_spare_slots();
        let cpu_percent = match needs.cpu_percent {
            _ if waits => CORE / 2,
            0 => CORE,
            known => known,
        };
        Load {
            processes: 1,
            waiting_for_device: waits.into(),
            exclusive,
            cpu_percent: cpu_percent.into(),
            memory_mib: needs.memory_mib().into(),
            device_memory_mib: needs.device_memory_mib.into(),
        }
    }

    /// Why `more` cannot start beside what runs on its hardware and, with that, on its whole host.
    ///
    /// Idle hardware takes anything. Any free part of a core will do, since the kernel shares the
    /// cores out, and to wait for several would leave them idle.
    pub fn shortage(&self, more: &Load, hardware: &Load, host: &Load) -> Option<Shortage> {
        let cores = u64::from(self.host.cores) * u64::from(CORE);
        // Otherwise the others would take its core whenever the device was between two tests.
        let cores = if more.waiting_for_device > 0 { cores * 5 / 4 } else { cores };
        let waiting = hardware.waiting_for_device + more.waiting_for_device;
        match () {
            _ if hardware.processes == 0 => None,
            _ if hardware.exclusive => Some(Shortage::Slot),
            _ if more.exclusive => Some(Shortage::Room),
            _ if hardware.processes >= self.slots => Some(Shortage::Slot),
            _ if waiting > self.device_slots || exceeds(host.cpu_percent + 1, cores) => {
                Some(Shortage::Share)
            }
            _ if self.lacks_memory(more, hardware, host) => Some(Shortage::Room),
            _ => None,
        }
    }
}

fn exceeds(used: u64, limit: u64) -> bool {
    limit > 0 && used > limit
}

/// What some tests hold together.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Load {
    pub processes: u32,
    pub waiting_for_device: u32,
    pub exclusive: bool,
    pub cpu_percent: u64,
    memory_mib: u64,
    device_memory_mib: u64,
}

impl std::ops::AddAssign for Load {
    fn add_assign(&mut self, other: Self) {
        self.processes += other.processes;
        self.waiting_for_device += other.waiting_for_device;
        self.exclusive |= other.exclusive;
        self.cpu_percent += other.cpu_percent;
        self.memory_mib += other.memory_mib;
        self.device_memory_mib += other.device_memory_mib;
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shortage {
    /// Nothing at all can start until a test has ended.
    Slot,
    /// Its kind has all its share: of the device, or of the cores. The other kind may yet start.
    Share,
    /// It needs more memory than is left, or the hardware to itself. A smaller one could start.
    Room,
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOST_BOUND: Needs = Needs {
        host_bound: true,
        threaded: false,
        cpu_percent: 0,
        memory_mib: 0,
        device_memory_mib: 0,
    };

    fn gpu(mebibytes: u64) -> Limits {
        let mut device = Device { slots: 24, device_slots: 4, ..Device::default() };
        device.info.limits.insert("global_mem_size".into(), mebibytes << 20);
        Limits::of(&device, Capacity { cores: 16, memory_mib: 64 << 10 })
    }

    /// How many such tests start beside `running`, and what stops the next.
    fn fill(limits: Limits, needs: Needs, running: &mut Load) -> (u32, Shortage) {
        let (more, before) = (limits.load(&needs, false), running.processes);
        loop {
            match limits.shortage(&more, running, running) {
                Some(shortage) => return (running.processes - before, shortage),
                None => *running += more,
            }
        }
    }

    #[test]
    fn few_tests_wait_for_a_gpu_and_the_others_fill_the_cores() {
        let mut running = Load::default();
        assert_eq!(fill(gpu(8192), Needs::default(), &mut running), (4, Shortage::Share));
        assert_eq!(fill(gpu(8192), HOST_BOUND, &mut running), (14, Shortage::Share));
    }

    #[test]
    fn memory_of_either_kind_bounds_them_but_idle_hardware_takes_one() {
        let images = Needs { device_memory_mib: 1024, ..HOST_BOUND };
        for (mebibytes, count) in [(512, 1), (2048, 1), (8192, 6)] {
            assert_eq!(fill(gpu(mebibytes), images, &mut Load::default()), (count, Shortage::Room));
        }
        let large = Needs { memory_mib: 20 << 10, ..HOST_BOUND };
        assert_eq!(fill(gpu(8192), large, &mut Load::default()), (3, Shortage::Room));
    }

    #[test]
    fn an_agent_of_the_first_release_has_only_its_slots() {
        let limits = Limits::of(&Device { slots: 4, ..Device::default() }, Capacity::default());
        for needs in [Needs::default(), Needs { cpu_percent: 1600, ..HOST_BOUND }] {
            assert_eq!(fill(limits, needs, &mut Load::default()), (4, Shortage::Slot));
        }
    }
}
