//! What the agent remembers of its devices across restarts.

use farm_model::{DeviceInfo, model_target, target_with_chip};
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

    /// The numbers of a driver's devices. They go by UUID, else PCI address, else target, else
    /// position. A device that comes to have a better mark keeps the number of its worse one.
    pub fn number(&mut self, driver: &str, devices: &[DeviceInfo]) -> Vec<u32> {
        let known = self.numbers.entry(driver.into()).or_default();
        let marks = |device: &DeviceInfo| {
            let model = model_target("", &device.name);
            let target = target_with_chip(&model, "", &device.name).unwrap_or(model);
            let position = format!("{}.{}", device.platform_index, device.index);
            [device.uuid.clone(), device.pci_address.clone(), Some(target), Some(position)]
        };
        let all: Vec<_> = devices.iter().map(marks).collect();
        let number = |own: &[Option<String>; 4]| {
            // Some drivers give all their devices one UUID, and partitions share an address.
            let is_unique =
                |kind: &usize| all.iter().filter(|other| other[*kind] == own[*kind]).count() == 1;
            let unique: Vec<_> =
                (0..4).filter(is_unique).filter_map(|kind| own[kind].as_ref()).collect();
            let found =
                unique.iter().find_map(|mark| known.iter().position(|known| known == *mark));
            let number = found.unwrap_or(known.len());
            known.resize(known.len().max(number + 1), String::new());
            // A driver's only device stays the same one when an upgrade renames it.
            let is_plain = all.len() == 1 && own[..2] == [None, None];
            let best = if is_plain { unique.last() } else { unique.first() };
            known[number] = best.map_or_else(String::new, ToString::to_string);
            number as u32
        };
        all.iter().map(number).collect()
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

    fn named(names: &[&str]) -> Vec<DeviceInfo> {
        let device = |(index, name): (u32, &&str)| DeviceInfo {
            index,
            name: name.to_string(),
            ..DeviceInfo::default()
        };
        (0..).zip(names).map(device).collect()
    }

    #[test]
    fn devices_that_have_only_names_keep_their_numbers_in_any_order() {
        let mut identities = Identities::default();
        assert_eq!(identities.number("x", &named(&["basic-zen-CPU", "pthread-zen-CPU"])), [0, 1]);
        assert_eq!(
            identities.number("x", &named(&["cpu-zen4-CPU", "cpu-minimal-zen4-CPU"])),
            [1, 0]
        );
        assert_eq!(identities.number("x", &named(&["cpu-zen4-CPU"])), [1]);
        assert_eq!(identities.number("x", &named(&["renamed"])), [1]);
    }

    #[test]
    fn cards_that_come_to_have_addresses_keep_the_numbers_of_their_positions() {
        let (mut identities, mut cards) = (Identities::default(), named(&["gfx90a"; 2]));
        assert_eq!(identities.number("amd", &cards), [0, 1]);
        (cards[0].pci_address, cards[1].pci_address) = (Some("c1".into()), Some("c2".into()));
        assert_eq!(identities.number("amd", &cards), [0, 1]);
        (cards[0].index, cards[1].index) = (1, 0);
        assert_eq!(identities.number("amd", &cards), [0, 1]);
    }

    #[test]
    fn a_uuid_that_two_devices_share_identifies_neither() {
        assert_eq!(Identities::default().number("x", &cards(&["same", "same"])), [0, 1]);
    }
}
