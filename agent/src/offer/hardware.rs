//! Which devices share hardware, and how many processes each piece of it runs at once.

use super::{LocalDevice, Survey};
use crate::host;
use farm_model::{Device, DeviceInfo, DeviceType};
use std::collections::BTreeSet;

/// Drivers serialise the making of contexts, so more processes than this make a GPU slower.
const GPU_SLOTS: u32 = 4;
/// What a test process with its compiler commonly peaks at.
const MEMORY_PER_SLOT: u64 = 512 << 20;

impl Survey<'_> {
    pub(super) fn share_slots(&self, devices: &mut [LocalDevice]) {
        let hardware: BTreeSet<_> =
            devices.iter().map(|local| local.device.hardware.clone()).collect();
        let mut first_slot = 0;
        for name in &hardware {
            let slots = self.slots_for(name, &hardware);
            for local in devices.iter_mut().filter(|local| local.device.hardware == *name) {
                (local.device.slots, local.first_slot) = (slots, first_slot);
            }
            first_slot += slots;
        }
    }

    /// How many processes one of this machine's pieces of hardware runs at once.
    pub fn slots_for(&self, hardware: &str, all: &BTreeSet<String>) -> u32 {
        let gpus = all.iter().filter(|name| *name != "cpu").count() as u32;
        let by_memory = host::available_memory() / MEMORY_PER_SLOT / all.len() as u64;
        // Compiling, the larger part of most tests, takes a core whatever the device.
        let best = if hardware == "cpu" {
            host::cores()
        } else {
            (host::cores() / gpus).clamp(2, GPU_SLOTS)
        };
        self.config.jobs.unwrap_or(u64::from(best).min(by_memory).clamp(1, 1024) as u32)
    }
}

/// The name of a device's hardware, where that can be told from other devices' or its address.
/// `driver` is as device ids have it.
pub fn shared_hardware<'a>(
    driver: &str,
    info: &DeviceInfo,
    mut others: impl Iterator<Item = &'a Device>,
) -> Option<String> {
    let same = |a: &Option<String>, b: &Option<String>| a.is_some() && a == b;
    let shared = others.find(|other| {
        // Some drivers give all their devices one UUID.
        let is_sibling = other.id.0.split('/').nth(1) == Some(driver);
        (!is_sibling && same(&other.info.uuid, &info.uuid))
            || same(&other.info.pci_address, &info.pci_address)
    });
    match shared {
        _ if info.device_type == DeviceType::Cpu => Some("cpu".into()),
        Some(other) => Some(other.hardware.clone()),
        None => info.pci_address.clone(),
    }
}
