//! A device with the driver that it was found under, and the hardware that it shares with others.

use super::Suite;
use crate::drivers::Driver;
use crate::machine::Machine;
use crate::process::Supervisor;
use crate::slots::{CPU, Capacity};
use crate::{host, internal};
use farm_model::{CommandLine, Device, DeviceInfo, DeviceType, SuiteError};
use farm_suites::{Context, Exit};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

const CANARY_LIMIT: Duration = Duration::from_secs(30);

pub struct LocalDevice {
    pub device: Device,
    pub driver: Arc<Driver>,
    /// Those of its hardware.
    pub slots: Range<u32>,
    /// The canary has passed with this very driver, so its failure would say something. A driver
    /// that cannot yet run any kernel must get its failures, not a quarantine.
    pub has_canary: bool,
}

impl LocalDevice {
    pub fn new(device: Device, driver: Arc<Driver>) -> Self {
        Self { device, driver, slots: 0..0, has_canary: false }
    }

    /// A second try with an empty cache keeps a damaged cache from condemning the device.
    pub fn canary(&self, supervisor: &Supervisor) -> Result<(), String> {
        let command =
            internal::device_command(&supervisor.own_program, "canary", &self.device.info, 0);
        let run = |new| supervisor.capture(&command, &self.driver.environment, new, CANARY_LIMIT);
        let first = run(false)?;
        match internal::read_answer(&first) {
            Err(_) if !matches!(first.exit, Exit::TimedOut(_)) => {
                internal::read_answer(&run(true)?)
            }
            answer => answer,
        }
    }

    /// Finds out whether the driver can have health checks.
    pub fn try_canary(&mut self, supervisor: &Supervisor) {
        let id = &self.device.id;
        let warn = |cause: &String| {
            tracing::warn!(
                "{id} gets no health checks: its driver fails the canary kernel ({cause})"
            )
        };
        self.has_canary = self.canary(supervisor).inspect_err(warn).is_ok();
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
        let owner = format!("{} {} {build}", device.target, device.driver_fingerprint);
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
    let (cores, memory, jobs) = (host::cores(), host::available_memory(), machine.config.jobs);
    Capacity { cores, memory, jobs }.divide(&mut numbers, new.iter().map(hardware).collect());
    for local in new {
        local.slots = numbers[&local.device.hardware].clone();
        local.device.slots = local.slots.len() as u32;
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
