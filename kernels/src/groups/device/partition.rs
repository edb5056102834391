//! Splitting a device into sub-devices.

use crate::groups::counter::Counter;
use crate::groups::prelude::*;

pub fn tests() -> Vec<Test> {
    tests![partition_equally.claims(&[feature::PARTITION_EQUALLY]),]
}

fn partition_equally(t: &Bench) -> Result {
    let units: u32 = t.device.info(CL_DEVICE_MAX_COMPUTE_UNITS).value()?;
    let most: u32 = t.device.info(CL_DEVICE_PARTITION_MAX_SUB_DEVICES).value()?;
    require!(units >= 2, "the device is too small to be partitioned");
    let count = units / (units / 2);
    require!(most >= count, "the device cannot be split into {count} sub-devices");
    let parts = t.device.partition(units / 2)?;
    equal("number of sub-devices", count as usize, parts.0.len())?;
    for part in &parts.0 {
        equal(
            "compute units of a sub-device",
            units / 2,
            part.info(CL_DEVICE_MAX_COMPUTE_UNITS).value()?,
        )?;
        equal(
            "parent of a sub-device",
            t.device.id as usize,
            part.info(CL_DEVICE_PARENT_DEVICE).value()?,
        )?;
    }
    let part = t.on(parts.0[1])?;
    Counter::new(&part)?.works(&part)
}
