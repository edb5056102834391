//! A device's PCI address, by Khronos's query or else by its vendor's.

use crate::cl::Device;
use opencl_sys::*;
use std::collections::BTreeSet;
use std::path::Path;

const CL_DEVICE_PCI_DOMAIN_ID_NV: u32 = 0x400a;
const CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD: u32 = 1;

/// As sysfs has it: `0000:00:06.0`.
pub fn address(device: Device, extensions: &BTreeSet<String>) -> Option<String> {
    let offered = |extension| extensions.contains(extension).then_some(device);
    let khronos = |device: Device| device.info(CL_DEVICE_PCI_BUS_INFO_KHR).value().ok();
    let nvidia = |device: Device| {
        let part = |query| device.info(query).value().ok();
        let (domain, bus) = (part(CL_DEVICE_PCI_DOMAIN_ID_NV)?, part(CL_DEVICE_PCI_BUS_ID_NV)?);
        Some([domain, bus, part(CL_DEVICE_PCI_SLOT_ID_NV)?, 0])
    };
    let amd = |device: Device| {
        let [kind @ .., bus, slot, function]: [u8; 24] =
            device.info(CL_DEVICE_TOPOLOGY_AMD).value().ok()?;
        let is_pci = kind.starts_with(&CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD.to_ne_bytes());
        let [bus, slot, function] = [bus, slot, function].map(u32::from);
        let place = Some([0, bus, slot, function]).filter(|_| is_pci)?;
        Some([amd_domain(Path::new("/sys/bus/pci/devices"), place)?, bus, slot, function])
    };
    let found = offered("cl_khr_pci_bus_info").and_then(khronos);
    let found = found.or_else(|| offered("cl_amd_device_attribute_query").and_then(amd));
    found.or_else(|| offered("cl_nv_device_attribute_query").and_then(nvidia)).map(spell)
}

fn spell([domain, bus, slot, function]: [u32; 4]) -> String {
    format!("{domain:04x}:{bus:02x}:{slot:02x}.{function:x}")
}

/// AMD's query leaves out the domain. None if AMD has a device at this place in several, as in some
/// clouds: a wrong address would have the wrong card reset.
fn amd_domain(cards: &Path, place: [u32; 4]) -> Option<u32> {
    let in_domain = &spell(place)[4..];
    let domain = |card: std::fs::DirEntry| {
        let domain =
            u32::from_str_radix(card.file_name().to_str()?.strip_suffix(in_domain)?, 16).ok();
        domain
            .filter(|_| std::fs::read(card.path().join("vendor")).is_ok_and(|id| id == b"0x1002\n"))
    };
    match Vec::from_iter(
        std::fs::read_dir(cards).into_iter().flatten().flatten().filter_map(domain),
    )[..]
    {
        [] => Some(0),
        [only] => Some(only),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_domain_is_that_of_amds_only_card_at_the_place() {
        let cards = tempfile::tempdir().unwrap();
        let add = |address: &str, vendor: &str| {
            std::fs::create_dir(cards.path().join(address)).unwrap();
            std::fs::write(cards.path().join(address).join("vendor"), vendor).unwrap();
            amd_domain(cards.path(), [0, 0xc1, 0, 0])
        };
        assert_eq!(add("0003:c1:00.0", "0x8086\n"), Some(0));
        assert_eq!(add("000a:c1:00.0", "0x1002\n"), Some(10));
        assert_eq!(add("000b:c2:00.0", "0x1002\n"), Some(10));
        assert_eq!(add("000c:c1:00.0", "0x1002\n"), None);
    }
}
