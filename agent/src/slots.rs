//! Decides how many processes each piece of hardware runs at once, and keeps track of them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// The hardware that all CPU drivers share.
pub const CPU: &str = "cpu";
/// Drivers serialise the making of contexts, so more processes than this make a GPU slower.
const GPU_SLOTS: u32 = 4;
/// What a test process with its compiler commonly peaks at.
const MEMORY_PER_SLOT: u64 = 512 << 20;
/// With less free memory than this, a process starts only on idle hardware.
const LEAST_FREE_MEMORY: u64 = 256 << 20;

/// The numbers of each piece of hardware's slots, which are unique within the agent.
pub type SlotNumbers = BTreeMap<String, Range<u32>>;

/// What a machine has to divide among its hardware.
pub struct Capacity {
    pub cores: u32,
    pub memory: u64,
    /// The owner's choice, which outranks the others.
    pub jobs: Option<u32>,
}

impl Capacity {
    /// Gives slots to those of `hardware` that have none in `numbers` yet.
    pub fn divide(&self, numbers: &mut SlotNumbers, mut hardware: BTreeSet<String>) {
        hardware.extend(numbers.keys().cloned());
        let gpus = hardware.iter().filter(|name| *name != CPU).count() as u32;
        for name in &hardware {
            // Compiling, the larger part of most tests, takes a core whatever the device.
            let by_cores =
                if name == CPU { self.cores } else { (self.cores / gpus).clamp(2, GPU_SLOTS) };
            let by_memory = self.memory / MEMORY_PER_SLOT / hardware.len() as u64;
            let count = self.jobs.unwrap_or(by_memory.min(by_cores.into()).clamp(1, 1024) as u32);
            let first = numbers.values().map(|range| range.end).max().unwrap_or(0);
            numbers.entry(name.clone()).or_insert(first..first + count);
        }
    }
}

/// By hardware, the slots in use, and whether each has the hardware to itself.
#[derive(Default)]
pub struct Slots(BTreeMap<String, BTreeMap<u32, bool>>);

impl Slots {
    /// Takes the first of `numbers` that is free, if the hardware has room.
    pub fn take(
        &mut self,
        hardware: &str,
        mut numbers: Range<u32>,
        exclusive: bool,
        free_memory: impl Fn() -> u64,
    ) -> Option<u32> {
        let taken = self.0.entry(hardware.into()).or_default();
        let slot = numbers.find(|slot| !taken.contains_key(slot))?;
        let can_share = !exclusive && taken.values().all(|exclusive| !exclusive);
        let has_room = taken.is_empty() || (can_share && free_memory() >= LEAST_FREE_MEMORY);
        has_room.then(|| taken.insert(slot, exclusive)).map(|_| slot)
    }

    pub fn free(&mut self, hardware: &str, slot: u32) {
        self.0.get_mut(hardware).and_then(|taken| taken.remove(&slot));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn divide(
        cores: u32,
        gibibytes: u64,
        jobs: Option<u32>,
        rounds: &[&[&str]],
    ) -> Vec<Range<u32>> {
        let mut numbers = SlotNumbers::new();
        for names in rounds {
            let capacity = Capacity { cores, memory: gibibytes << 30, jobs };
            capacity.divide(&mut numbers, names.iter().map(ToString::to_string).collect());
        }
        numbers.into_values().collect()
    }

    #[test]
    fn cores_and_memory_bound_the_slots_unless_the_owner_names_their_number() {
        let all: &[&[&str]] = &[&["cpu", "gpu0", "gpu1"]];
        assert_eq!(divide(16, 64, None, all), [0..16, 16..20, 20..24]);
        assert_eq!(divide(2, 64, None, all), [0..2, 2..4, 4..6]);
        assert_eq!(divide(16, 5, None, all), [0..3, 3..6, 6..9]);
        assert_eq!(divide(16, 0, None, all), [0..1, 1..2, 2..3]);
        assert_eq!(divide(2, 0, Some(7), all), [0..7, 7..14, 14..21]);
    }

    #[test]
    fn hardware_that_comes_later_leaves_the_others_their_numbers() {
        assert_eq!(divide(8, 64, None, &[&["gpu"], &["cpu", "gpu"]]), [4..12, 0..4]);
    }

    #[test]
    fn a_freed_slot_is_the_next_to_be_taken() {
        let mut slots = Slots::default();
        let take = |slots: &mut Slots| slots.take("gpu", 4..6, false, || u64::MAX);
        assert_eq!([(); 3].map(|()| take(&mut slots)), [Some(4), Some(5), None]);
        slots.free("gpu", 4);
        assert_eq!(take(&mut slots), Some(4));
    }

    #[test]
    fn an_exclusive_process_shares_its_hardware_with_none() {
        for (first, second) in [(true, false), (false, true)] {
            let mut slots = Slots::default();
            assert_eq!(slots.take("gpu", 0..4, first, || u64::MAX), Some(0));
            assert_eq!(slots.take("gpu", 0..4, second, || u64::MAX), None);
            assert_eq!(slots.take("cpu", 4..8, second, || u64::MAX), Some(4));
            slots.free("gpu", 0);
            assert_eq!(slots.take("gpu", 0..4, second, || u64::MAX), Some(0));
        }
    }

    #[test]
    fn short_of_memory_only_idle_hardware_starts_a_process() {
        let mut slots = Slots::default();
        assert_eq!([(); 2].map(|()| slots.take("gpu", 0..4, false, || 0)), [Some(0), None]);
    }
}
