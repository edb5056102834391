//! The lab: agents, and the devices and suites that they offer.

use crate::{DeviceId, DeviceInfo, HeldBuild, Host, Timestamp, VARIANT_MARK, target_with_chip};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Why the devices of an agent that takes its leave are out of service.
pub const AGENT_IS_STOPPING: &str = "its agent is stopping";

/// All that an agent offers.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inventory {
    pub agent: String,
    pub farm_version: String,
    pub host: Host,
    pub labels: BTreeMap<String, String>,
    /// The build of each suite, by the suite's name.
    pub suites: BTreeMap<String, String>,
    pub devices: Vec<Device>,
    /// Why a driver gives no device, by the driver's name.
    pub driver_faults: BTreeMap<String, String>,
    /// Its owner consents to running pushed builds.
    pub allows_pushed: bool,
    /// The pushed builds that runs need of it, and those that have lately failed there.
    pub builds: Vec<HeldBuild>,
    /// It leaves once it has no work, and is not expected back.
    pub borrowed: bool,
    pub capacity: crate::Capacity,
    /// Patterns for the variables that its owner lets a variant set.
    pub allow_env: Vec<String>,
    /// By id, the variants that it has tried on all its drivers, with what went wrong.
    pub variants: BTreeMap<String, String>,
    /// By name, how many times longer tests may take under each of its wrappers.
    pub wrappers: BTreeMap<String, u32>,
}

impl Inventory {
    /// Completes what an agent has reported. An agent names targets and fingerprints as every
    /// coordinator understands them, and the rest follows from each device's `info`.
    pub fn completed(mut self) -> Self {
        for device in &mut self.devices {
            device.driver_fingerprint = device.whole_fingerprint();
            let (plain, variant) = device
                .target
                .split_at(device.target.find(VARIANT_MARK).unwrap_or(device.target.len()));
            if let Some(target) = target_with_chip(plain, &device.driver, &device.info.name) {
                let (target, is_plain) = (target + variant, variant.is_empty());
                let former = std::mem::replace(&mut device.target, target);
                device.former_target = is_plain.then_some(former);
            }
        }
        self
    }

    /// The devices of the drivers that are installed there.
    pub fn installed(&self) -> impl Iterator<Item = &Device> {
        self.devices.iter().filter(|device| device.is_installed())
    }

    /// The installed device that a pushed driver's stands for.
    pub fn original_of(&self, device: &Device) -> Option<&Device> {
        let id = device.stands_for.as_ref()?;
        self.devices.iter().find(|other| other.id == *id)
    }
}

/// One OpenCL device under one driver on one agent.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Device {
    pub id: DeviceId,
    pub driver: String,
    pub driver_fingerprint: String,
    pub target: String,
    /// Devices of one agent with the same value share their slots.
    pub hardware: String,
    /// How many processes the hardware runs at once.
    pub slots: u32,
    /// How many of those may be tests that wait for the device. Zero if all may.
    pub device_slots: u32,
    pub info: DeviceInfo,
    /// Why the device takes no work, if so.
    pub out_of_service: Option<String>,
    /// The digest of its driver's build, if that was pushed.
    pub build: Option<String>,
    /// For a pushed driver or a variant, the same device under the same driver as it is installed.
    pub stands_for: Option<DeviceId>,
    /// Its target's name without the chip, if that is another. The first release used it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub former_target: Option<String>,
    /// The id of the variant that its driver runs in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
    /// When it left service. Only the coordinator sets this and the next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub out_since: Option<Timestamp>,
    /// The drains and reservations that keep it out of service.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub holds: Vec<crate::DeviceHold>,
}

impl Device {
    pub fn is_installed(&self) -> bool {
        self.build.is_none() && self.variant.is_none()
    }

    /// Its target, and then that target's former name.
    pub fn target_names(&self) -> impl Iterator<Item = &String> {
        [&self.target].into_iter().chain(&self.former_target)
    }

    /// Covers the driver's libraries and modules too. It ends in the fingerprint that does not.
    pub fn whole_fingerprint(&self) -> String {
        let (own, DeviceInfo { libraries, modules, .. }) = (&self.driver_fingerprint, &self.info);
        if libraries.is_empty() || own.contains('+') {
            return own.clone();
        }
        // The same library may have another name on a twin.
        let mut parts: Vec<_> =
            libraries.values().chain(modules.values()).chain([own]).cloned().collect();
        parts.sort();
        format!("{}+{own}", &blake3::hash(parts.join("\n").as_bytes()).to_hex()[..32])
    }
}

/// Whether two fingerprints are of one driver. One of the first release covers less, and so goes
/// with any that ends in it.
pub fn same_driver(a: &str, b: &str) -> bool {
    let extends = |whole: &str, part| whole.split_once('+').is_some_and(|(_, end)| end == part);
    a == b || extends(a, b) || extends(b, a)
}

/// An agent as the coordinator last knew it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct AgentStatus {
    pub inventory: Inventory,
    pub online: bool,
    pub last_seen: Timestamp,
    /// The latest, oldest first.
    pub power_cycles: Vec<crate::PowerCycle>,
}

impl AgentStatus {
    /// Whether it took its leave, which an agent says through its devices.
    pub fn was_stopped(&self) -> bool {
        let says_so = |device: &Device| device.out_of_service.as_deref() == Some(AGENT_IS_STOPPING);
        !self.online && self.inventory.devices.iter().any(says_so)
    }

    /// The latest power cycle, unless the agent has been back since.
    pub fn unanswered_power_cycle(&self) -> Option<&crate::PowerCycle> {
        self.power_cycles.last().filter(|cycle| !self.online && cycle.last_seen == self.last_seen)
    }
}

words! {
    /// What a token allows.
    #[derive(Default)]
    Role {
        #[default]
        Viewer,
        Submitter,
        /// A submitter who may also push and remove builds.
        Pusher,
        Agent,
        Admin,
    }
}

impl Role {
    /// Whether this role may make a call that is meant for `needed`.
    pub fn covers(self, needed: Self) -> bool {
        use Role::*;
        self == needed
            || matches!(
                (self, needed),
                (Admin, _) | (Pusher, Submitter) | (Pusher | Submitter, Viewer)
            )
    }
}

/// A token, less its secret.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Token {
    pub name: String,
    pub role: Role,
    pub created_at: Timestamp,
}

/// Checks a name that becomes part of device ids and folder names.
pub fn check_name(what: &str, name: &str) -> Result<(), String> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric());
    if starts_well && name.len() <= 100 && name.chars().all(plain) {
        return Ok(());
    }
    Err(format!(
        "{name:?} cannot be the name of {what}: use up to 100 letters, digits, '.', '_' and '-', \
         starting with a letter or digit"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn completed(libraries: &[(&str, &str)], module: &str) -> Device {
        let info = DeviceInfo {
            name: "basic-haswell-EPYC".into(),
            libraries: libraries
                .iter()
                .map(|(name, digest)| (name.to_string(), digest.to_string()))
                .collect(),
            modules: [("gpu".into(), module.into())].into(),
            ..DeviceInfo::default()
        };
        let (driver, target, driver_fingerprint) =
            ("pocl".into(), "pocl/epyc".into(), "icd".into());
        let devices =
            vec![Device { driver, target, driver_fingerprint, info, ..Device::default() }];
        let mut inventory = Inventory { devices, ..Inventory::default() }.completed();
        assert_eq!(inventory.clone().completed(), inventory);
        inventory.devices.remove(0)
    }

    #[test]
    fn a_device_keeps_its_former_target() {
        assert_eq!(
            Vec::from_iter(completed(&[], "").target_names()),
            ["pocl/epyc-basic", "pocl/epyc"]
        );
    }

    #[test]
    fn a_fingerprint_covers_libraries_and_modules_and_goes_with_the_one_that_did_not() {
        let fingerprint = |libraries, module| completed(libraries, module).driver_fingerprint;
        let first = fingerprint(&[("llvm", "1")], "580");
        assert!(same_driver(&first, &fingerprint(&[("renamed", "1")], "580")));
        assert!(!same_driver(&first, &fingerprint(&[("llvm", "2")], "580")));
        assert!(!same_driver(&first, &fingerprint(&[("llvm", "1")], "590")));
        assert_eq!(fingerprint(&[], "580"), "icd");
        assert!(
            same_driver(&first, "icd") && same_driver("icd", &first) && !same_driver(&first, "cd")
        );
    }
}
