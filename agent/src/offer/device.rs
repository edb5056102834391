//! A device with the driver that it was found under, and the hardware that it shares with others.

use super::Suite;
use crate::config::Wrapper;
use crate::drivers::Driver;
use crate::machine::Machine;
use crate::process::Supervisor;
use crate::slots::CPU;
use farm_model::{CommandLine, Device, DeviceInfo, DeviceType, SuiteError, model_target};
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
    /// What its tests run under.
    pub wrapper: Option<Wrapper>,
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
            wrapper: None,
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

/// The same hardware under another driver of the same platform. Another platform's
/// expectations would excuse the wrong failures.
pub fn original_of<'a>(
    info: &DeviceInfo,
    others: impl Iterator<Item = &'a Device>,
) -> Option<&'a Device> {
    let model = |info: &DeviceInfo| model_target("", &info.name);
    let is_it =
        |old: &DeviceInfo| match (&old.pci_address, &info.pci_address, &old.uuid, &info.uuid) {
            _ if old.platform_name != info.platform_name || old.device_type != info.device_type => {
                false
            }
            _ if info.device_type == DeviceType::Cpu => true,
            (Some(old), Some(new), ..) => old == new,
            (.., Some(old), Some(new)) if old == new => true,
            _ => model(old) == model(info) && old.index_in_type == info.index_in_type,
        };
    let unlikeness = |old: &&Device| {
        let old = &old.info;
        (
            old.uuid != info.uuid,
            model(old) != model(info),
            old.name != info.name,
            old.index != info.index,
        )
    };
    others.filter(|old| is_it(&old.info)).min_by_key(unlikeness)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gpu(platform: &str, index: u32, pci_address: Option<&str>) -> DeviceInfo {
        DeviceInfo {
            device_type: DeviceType::Gpu,
            platform_name: platform.into(),
            name: "Card".into(),
            index,
            index_in_type: index,
            pci_address: pci_address.map(Into::into),
            ..DeviceInfo::default()
        }
    }

    #[test]
    fn a_pushed_device_stands_for_the_same_card_under_the_same_platform() {
        let infos = [
            gpu("a", 0, Some("01")),
            gpu("b", 0, Some("01")),
            gpu("b", 1, Some("02")),
            gpu("c", 0, None),
            gpu("c", 1, None),
        ];
        let installed = infos.map(|info| Device { info, ..Device::default() });
        let place = |info| {
            let original = original_of(&info, installed.iter())?;
            installed.iter().position(|device| device == original)
        };
        assert_eq!(place(gpu("b", 0, Some("02"))), Some(2));
        assert_eq!(place(gpu("b", 1, Some("01"))), Some(1));
        assert_eq!(place(gpu("c", 1, None)), Some(4));
        assert_eq!(place(gpu("a", 0, Some("02"))), None);
        assert_eq!(place(gpu("d", 0, Some("01"))), None);
    }
}
