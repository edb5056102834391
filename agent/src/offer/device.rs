//! A device with the driver that it was found under, and the hardware that it shares with others.

use super::Suite;
use crate::drivers::Driver;
use crate::machine::Machine;
use crate::process::Supervisor;
use crate::slots::CPU;
use farm_model::{CommandLine, Device, DeviceInfo, DeviceType, SuiteError};
use farm_suites::Context;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

pub struct LocalDevice {
    /// As the agent reports it.
    pub device: Device,
    /// Its whole fingerprint.
    pub fingerprint: String,
    pub driver: Arc<Driver>,
    /// Those of its hardware.
    pub slots: Range<u32>,
    /// The canary has passed with this very driver, so its failure would say something. A driver
    /// that cannot yet run any kernel must get its failures, not a quarantine.
    pub has_canary: bool,
    /// When it passed the canary, if it ran one as it was found.
    pub well_at: Option<Instant>,
}

impl LocalDevice {
    pub fn new(device: Device, driver: Arc<Driver>) -> Self {
        let mut infos = driver.devices.iter().flatten();
        let canary =
            infos.position(|info| *info == device.info).and_then(|at| driver.canaries.get(at));
        let (has_canary, well_at) =
            (canary.is_none_or(Result::is_ok), canary.cloned().and_then(Result::ok));
        Self {
            fingerprint: device.whole_fingerprint(),
            device,
            driver,
            slots: 0..0,
            has_canary,
            well_at,
        }
    }

    pub fn warn_if_unchecked(&self) {
        let id = &self.device.id;
        let fault = self.driver.canaries.iter().find_map(|canary| canary.as_ref().err());
        if let Some(cause) = fault.filter(|_| !self.has_canary) {
            tracing::warn!(
                "{id} gets no health checks: its driver fails the canary kernel ({cause})"
            );
        }
    }

    /// Lends the adapter of a suite's build what it needs to know of this device.
    pub fn with_context<T>(
        &self,
        supervisor: &Supervisor,
        suite: &Suite,
        build: &str,
        visit: impl FnOnce(&Context) -> T,
    ) -> T {
        let Self { device, driver, .. } = self;
        let capture = |command: &CommandLine, limit| {
            let command = suite.link(command.clone(), driver);
            supervisor.capture(&command, &driver.environment, false, limit).map_err(SuiteError::Lab)
        };
        let owner = format!("{} {} {build}", device.info.name, self.fingerprint);
        visit(&Context {
            device: &device.info,
            siblings: driver.devices.as_deref().unwrap_or_default(),
            cache: &suite.cache.join(&blake3::hash(owner.as_bytes()).to_hex()[..16]),
            environment: &driver.environment,
            capture: &capture,
        })
    }
}

/// Gives new devices the slots of their hardware, which `others` may have already.
pub fn give_slots(machine: &Machine, new: &mut [LocalDevice], others: &[Arc<LocalDevice>]) {
    let hardware = |local: &LocalDevice| local.device.hardware.clone();
    let mut numbers = others.iter().map(|other| (hardware(other), other.slots.clone())).collect();
    machine.resources.divide(&mut numbers, new.iter().map(hardware).collect());
    for local in new {
        local.slots = numbers[&local.device.hardware].clone();
        let device = &mut local.device;
        device.slots = local.slots.len() as u32;
        device.device_slots = machine.resources.device_slots(&device.hardware, device.slots);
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
        _ if info.device_type == DeviceType::Cpu => Some(CPU.into()),
        Some(other) => Some(other.hardware.clone()),
        None => info.pci_address.clone(),
    }
}
