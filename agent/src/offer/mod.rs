//! What the agent offers at one time: its suites with their builds, and its probed devices.

mod hardware;
mod suites;
mod survey;

pub use hardware::shared_hardware;
pub use suites::{Suite, Suites, open_suites};
pub use survey::Survey;

use crate::drivers::Driver;
use farm_model::{Device, DeviceId};
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Default)]
pub struct Offer {
    pub drivers: Vec<Arc<Driver>>,
    pub devices: Vec<Arc<LocalDevice>>,
    /// By suite name. A suite that cannot be read at present is left out.
    pub builds: BTreeMap<String, String>,
}

pub struct LocalDevice {
    pub device: Device,
    pub driver: Arc<Driver>,
    /// The first of its hardware's slot numbers, which are unique within the agent.
    pub first_slot: u32,
    /// The canary has passed with this very driver, so its failure would say something. A driver
    /// that cannot yet run any kernel must get its failures, not a quarantine.
    pub has_canary: bool,
}

impl Offer {
    pub fn device(&self, id: &DeviceId) -> Option<&Arc<LocalDevice>> {
        self.devices.iter().find(|local| local.device.id == *id)
    }
}
