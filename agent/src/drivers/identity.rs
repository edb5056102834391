//! What the agent remembers of its devices across restarts.

use farm_model::DeviceInfo;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io;
use std::path::Path;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Identities {
    /// For each driver, what has identified each device ever seen. A device's number is its place.
    numbers: BTreeMap<String, Vec<String>>,
    /// By `driver/number`, the fingerprint under which the canary has passed.
    pub proven: BTreeMap<String, String>,
}

impl Identities {
    pub fn load(path: &Path) -> io::Result<Self> {
        match std::fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            bytes => serde_json::from_slice(&bytes?).map_err(|error| {
                io::Error::other(format!("{} is damaged ({error}); remove it", path.display()))
            }),
        }
    }

    pub fn save(&self, path: &Path) -> io::Result<()> {
        farm_state::write_private(path, &serde_json::to_vec_pretty(self)?)
    }

    /// The numbers of a driver's devices. They go by UUID, else PCI address, else position.
    pub fn number(&mut self, driver: &str, devices: &[DeviceInfo]) -> Vec<u32> {
        let known = self.numbers.entry(driver.into()).or_default();
        let number = |device: &DeviceInfo| {
            // Some drivers give all their devices one UUID, and partitions share an address.
            let unique = |of: fn(&DeviceInfo) -> &Option<String>| {
                of(device)
                    .clone()
                    .filter(|_| devices.iter().filter(|d| of(d) == of(device)).count() == 1)
            };
            let key = unique(|device| &device.uuid).or(unique(|device| &device.pci_address));
            let key = key.unwrap_or(format!("{}.{}", device.platform_index, device.index));
            known.iter().position(|known| *known == key).unwrap_or_else(|| {
                known.push(key);
                known.len() - 1
            }) as u32
        };
        devices.iter().map(number).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cards(uuids: &[&str]) -> Vec<DeviceInfo> {
        let card = |(index, uuid): (u32, &&str)| DeviceInfo {
            index,
            uuid: Some(uuid.to_string()),
            ..DeviceInfo::default()
        };
        (0..).zip(uuids).map(card).collect()
    }

    #[test]
    fn cards_keep_their_numbers_when_a_reboot_reorders_or_loses_them() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("devices.json");
        let mut before = Identities::load(&file).unwrap();
        assert_eq!(before.number("nvidia", &cards(&["a", "b"])), [0, 1]);
        before.save(&file).unwrap();
        let mut after = Identities::load(&file).unwrap();
        assert_eq!(after.number("nvidia", &cards(&["b", "a"])), [1, 0]);
        assert_eq!(after.number("nvidia", &cards(&["c", "b"])), [2, 1]);
    }

    #[test]
    fn a_uuid_that_two_devices_share_identifies_neither() {
        assert_eq!(Identities::default().number("x", &cards(&["same", "same"])), [0, 1]);
    }
}
