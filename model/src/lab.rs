//! The lab: agents, and the devices and suites that they offer.

use crate::{DeviceId, DeviceInfo, HeldBuild, Host, Timestamp};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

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
}

impl Inventory {
    /// The devices of the drivers that are installed there.
    pub fn installed(&self) -> impl Iterator<Item = &Device> {
        self.devices.iter().filter(|device| device.build.is_none())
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
    pub info: DeviceInfo,
    /// Why the device takes no work, if so.
    pub out_of_service: Option<String>,
    /// The digest of its driver's build, if that was pushed.
    pub build: Option<String>,
    /// For a pushed driver, the same device under the same driver as it is installed.
    pub stands_for: Option<DeviceId>,
}

/// An agent as the coordinator last knew it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct AgentStatus {
    pub inventory: Inventory,
    pub online: bool,
    pub last_seen: Timestamp,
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
