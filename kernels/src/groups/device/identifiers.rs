//! The identifiers of a device's hardware.

use crate::groups::prelude::*;

pub fn tests() -> Vec<Test> {
    tests![uuid.claims(&["cl_khr_device_uuid"]), pci_address.claims(&["cl_khr_pci_bus_info"]),]
}

/// Checks that an identifier has 16 bytes and is the same when asked again.
fn identifier(t: &Bench, name: &str, query: u32) -> Result {
    let first = within(name, t.device.info(query).list::<u8>())?;
    equal(format!("size of {name}"), 16, first.len())?;
    equal(format!("{name} when asked again"), first, t.device.info(query).list()?)
}

fn uuid(t: &Bench) -> Result {
    identifier(t, "CL_DEVICE_UUID_KHR", CL_DEVICE_UUID_KHR)?;
    identifier(t, "CL_DRIVER_UUID_KHR", CL_DRIVER_UUID_KHR)
}

fn pci_address(t: &Bench) -> Result {
    identifier(t, "CL_DEVICE_PCI_BUS_INFO_KHR", CL_DEVICE_PCI_BUS_INFO_KHR)
}
