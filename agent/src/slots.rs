//! Decides how many processes each piece of hardware runs at once, and keeps track of what they hold.

use farm_model::{Capacity, Lease, Limits, Load, Shortage, USUAL_MEMORY_MIB};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// The hardware that all CPU drivers share.
pub const CPU: &str = "cpu";
/// Drivers serialise the making of contexts, so more tests that wait for a GPU only slow it down.
const GPU_DEVICE_SLOTS: u32 = 4;
/// With less free memory than this, a process starts only on idle hardware.
const LEAST_FREE_MEMORY: u64 = 256 << 20;

/// The numbers of each piece of hardware's slots, which are unique within the agent.
pub type SlotNumbers = BTreeMap<String, Range<u32>>;

/// What a machine has to divide among its hardware.
#[derive(Clone, Copy)]
pub struct Resources {
    pub cores: u32,
    pub memory: u64,
    /// The owner's cap on each piece of hardware's processes.
    pub jobs: Option<u32>,
}

impl Resources {
    /// Gives slots to those of `hardware` that have none in `numbers` yet.
    pub fn divide(&self, numbers: &mut SlotNumbers, hardware: BTreeSet<String>) {
        for name in hardware {
            // A test on a GPU leaves its core idle for part of the time.
            let by_cores = if name == CPU { self.cores } else { (self.cores * 3 / 2).max(2) };
            let by_memory = (self.memory >> 20) / u64::from(USUAL_MEMORY_MIB);
            let count = self.jobs.unwrap_or(by_memory.min(by_cores.into()).clamp(1, 1024) as u32);
            let first = numbers.values().map(|range| range.end).max().unwrap_or(0);
            numbers.entry(name).or_insert(first..first + count);
        }
    }

    /// How many of a piece of hardware's slots may hold tests that wait for the device.
    pub fn device_slots(&self, hardware: &str, slots: u32) -> u32 {
        let most = self.jobs.unwrap_or(self.cores.max(2)).min(GPU_DEVICE_SLOTS);
        if hardware == CPU { slots } else { slots.min(most) }
    }

    /// An owner who asks for more jobs than the machine has room for is taken at their word.
    pub fn capacity(&self, pieces_of_hardware: usize) -> Capacity {
        let asked = self.jobs.unwrap_or(0).saturating_mul(pieces_of_hardware as u32);
        let memory_mib = u64::from(asked) * u64::from(USUAL_MEMORY_MIB);
        Capacity { cores: self.cores.max(asked), memory_mib: memory_mib.max(self.memory >> 20) }
    }
}

struct Taken {
    load: Load,
    /// The cores that a threaded test is kept to.
    cores: Vec<usize>,
}

/// What the running leases hold.
#[derive(Default)]
pub struct Slots {
    /// By hardware and number.
    taken: BTreeMap<String, BTreeMap<u32, Taken>>,
    /// The numbers of the cores that the agent may use, in the order in which they are given out.
    cores: Vec<usize>,
}

impl Slots {
    pub fn new(cores: Vec<usize>) -> Self {
        Self { cores, ..Self::default() }
    }

    /// Takes the first of `numbers` that is free, if the hardware and the host have room.
    pub fn take(
        &mut self,
        hardware: &str,
        mut numbers: Range<u32>,
        limits: &Limits,
        lease: &Lease,
        free_memory: impl Fn() -> u64,
    ) -> Result<u32, Shortage> {
        let (mut own, mut host) = (Load::default(), Load::default());
        for (name, taken) in &self.taken {
            taken.values().for_each(|taken| host += taken.load);
            taken.values().filter(|_| name == hardware).for_each(|taken| own += taken.load);
        }
        let load = limits.load(&lease.needs, lease.exclusive);
        limits.shortage(&load, &own, &host).map_or(Ok(()), Err)?;
        if own.processes > 0 && free_memory() < LEAST_FREE_MEMORY {
            return Err(Shortage::Room);
        }
        let cores =
            if lease.needs.threaded { self.least_used(lease.needs.cores()) } else { vec![] };
        let taken = self.taken.entry(hardware.into()).or_default();
        let slot = numbers.find(|slot| !taken.contains_key(slot)).ok_or(Shortage::Slot)?;
        taken.insert(slot, Taken { load, cores });
        Ok(slot)
    }

    fn least_used(&self, count: u32) -> Vec<usize> {
        let taken = || self.taken.values().flat_map(BTreeMap::values);
        let mut cores = self.cores.clone();
        cores.sort_by_cached_key(|core| taken().filter(|taken| taken.cores.contains(core)).count());
        cores.truncate(count as usize);
        cores
    }

    /// The cores that a slot's process is kept to. None means all.
    pub fn cores(&self, hardware: &str, slot: u32) -> &[usize] {
        self.taken.get(hardware).and_then(|taken| taken.get(&slot)).map_or(&[], |t| &t.cores)
    }

    pub fn free(&mut self, hardware: &str, slot: u32) {
        self.taken.get_mut(hardware).and_then(|taken| taken.remove(&slot));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use farm_model::{Device, Needs};

    fn divide(
        cores: u32,
        gibibytes: u64,
        jobs: Option<u32>,
        rounds: &[&[&str]],
    ) -> Vec<Range<u32>> {
        let mut numbers = SlotNumbers::new();
        for names in rounds {
            let resources = Resources { cores, memory: gibibytes << 30, jobs };
            resources.divide(&mut numbers, names.iter().map(ToString::to_string).collect());
        }
        numbers.into_values().collect()
    }

    /// On a host with four cores.
    fn take(slots: &mut Slots, hardware: &str, numbers: Range<u32>, lease: &Lease) -> Option<u32> {
        let device = Device { slots: numbers.len() as u32, ..Device::default() };
        let limits = Limits::of(&device, Capacity { cores: 4, memory_mib: 0 });
        slots.take(hardware, numbers, &limits, lease, || u64::MAX).ok()
    }

    #[test]
    fn cores_and_memory_bound_the_slots_unless_the_owner_names_their_number() {
        let all: &[&[&str]] = &[&["cpu", "gpu0", "gpu1"]];
        assert_eq!(divide(16, 64, None, all), [0..16, 16..40, 40..64]);
        assert_eq!(divide(1, 64, None, all), [0..1, 1..3, 3..5]);
        assert_eq!(divide(16, 5, None, all), [0..10, 10..20, 20..30]);
        assert_eq!(divide(16, 0, None, all), [0..1, 1..2, 2..3]);
        assert_eq!(divide(2, 0, Some(7), all), [0..7, 7..14, 14..21]);
    }

    #[test]
    fn hardware_that_comes_later_leaves_the_others_their_numbers() {
        assert_eq!(divide(8, 64, None, &[&["gpu"], &["cpu", "gpu"]]), [12..20, 0..12]);
    }

    #[test]
    fn a_freed_slot_is_the_next_to_be_taken() {
        let mut slots = Slots::default();
        let take = |slots: &mut Slots| take(slots, "gpu", 4..6, &Lease::default());
        assert_eq!([(); 3].map(|()| take(&mut slots)), [Some(4), Some(5), None]);
        slots.free("gpu", 4);
        assert_eq!(take(&mut slots), Some(4));
    }

    #[test]
    fn an_exclusive_process_shares_its_hardware_with_none() {
        for pair in [[true, false], [false, true]] {
            let [first, second] = pair.map(|exclusive| Lease { exclusive, ..Lease::default() });
            let mut slots = Slots::default();
            assert_eq!(take(&mut slots, "gpu", 0..4, &first), Some(0));
            assert_eq!(take(&mut slots, "gpu", 0..4, &second), None);
            assert_eq!(take(&mut slots, "cpu", 4..8, &second), Some(4));
            slots.free("gpu", 0);
            assert_eq!(take(&mut slots, "gpu", 0..4, &second), Some(0));
        }
    }

    #[test]
    fn all_hardware_shares_the_hosts_cores_and_none_is_left_idle() {
        let (mut slots, lease) = (Slots::default(), Lease::default());
        let mut fill = |hardware, numbers: Range<u32>| {
            std::iter::from_fn(|| take(&mut slots, hardware, numbers.clone(), &lease)).count()
        };
        assert_eq!([fill("gpu0", 0..3), fill("gpu1", 3..6), fill("cpu", 6..9)], [3, 1, 1]);
    }

    #[test]
    fn threaded_tests_get_cores_of_their_own_as_far_as_those_go() {
        let mut slots = Slots::new(vec![4, 5, 6, 7]);
        for (threaded, cores) in [(true, 1), (false, 1), (true, 1), (true, 3)] {
            let needs = Needs { threaded, cpu_percent: cores * 100, ..Needs::default() };
            take(&mut slots, "gpu", 0..8, &Lease { needs, ..Lease::default() }).unwrap();
        }
        let cores = [0, 1, 2, 3].map(|slot| slots.cores("gpu", slot));
        assert_eq!(cores, [&[4][..], &[], &[5], &[6, 7, 4]]);
    }

    #[test]
    fn short_of_memory_only_idle_hardware_starts_a_process() {
        let limits = Limits::of(&Device { slots: 4, ..Device::default() }, Capacity::default());
        let (mut slots, lease) = (Slots::default(), Lease::default());
        let taken = [(); 2].map(|()| slots.take("gpu", 0..4, &limits, &lease, || 0));
        assert_eq!(taken, [Ok(0), Err(Shortage::Room)]);
    }
}
