//! The kernel modules behind a device, and their versions.

use crate::host;
use farm_model::{DeviceInfo, DeviceType};
use std::collections::BTreeMap;
use std::path::Path;

/// A module that states no version is part of the kernel, whose own version is recorded.
pub fn of(sys: &Path, device: &DeviceInfo) -> BTreeMap<String, String> {
    let cards = match &device.pci_address {
        _ if device.device_type == DeviceType::Cpu => Vec::new(),
        Some(address) => vec![sys.join("bus/pci/devices").join(address)],
        // A system on a chip has one GPU, which is on no such bus.
        None => {
            let nodes = ["class/drm", "class/accel"].map(|class| host::entries(&sys.join(class)));
            let nodes = nodes.into_iter().flatten().flatten().chain([sys.join("class/misc/mali0")]);
            nodes.map(|node| node.join("device")).collect()
        }
    };
    let version = |module: &Path| {
        // The second is a digest of its source, which tells a patched module from the original.
        let parts =
            ["version", "srcversion"].map(|file| std::fs::read_to_string(module.join(file)));
        let parts: Vec<_> = parts.iter().flatten().map(|part| part.trim()).collect();
        let name = module.file_name()?.to_string_lossy().into();
        (!parts.is_empty()).then(|| (name, parts.join(" ")))
    };
    let modules = cards.iter().flat_map(|card| card.join("driver/module").canonicalize());
    modules.filter_map(|module| version(&module)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    #[test]
    fn a_device_has_the_module_of_its_card_or_else_of_the_chips_gpu() {
        let sys = tempfile::tempdir().unwrap();
        let add = |card: &str, module: &str, files: &[(&str, &str)]| {
            let (driver, module) = (sys.path().join(card).join("driver"), sys.path().join(module));
            [&driver, &module].iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
            files.iter().for_each(|(file, text)| fs::write(module.join(file), text).unwrap());
            std::os::unix::fs::symlink(module, driver.join("module")).unwrap();
        };
        add(
            "bus/pci/devices/a",
            "module/nvidia",
            &[("version", "580.1\n"), ("srcversion", "AB\n")],
        );
        add("bus/pci/devices/b", "module/i915", &[]);
        add("class/drm/renderD128/device", "module/panfrost", &[("srcversion", "CD\n")]);
        let modules = |device_type, address: Option<&str>| {
            let device = DeviceInfo {
                device_type,
                pci_address: address.map(Into::into),
                ..DeviceInfo::default()
            };
            Vec::from_iter(
                of(sys.path(), &device).iter().map(|(name, version)| format!("{name}={version}")),
            )
        };
        assert_eq!(modules(DeviceType::Gpu, Some("a")), ["nvidia=580.1 AB"]);
        assert_eq!(modules(DeviceType::Gpu, None), ["panfrost=CD"]);
        assert!(
            modules(DeviceType::Gpu, Some("b")).is_empty()
                && modules(DeviceType::Cpu, None).is_empty()
        );
    }
}
