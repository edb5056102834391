//! A device's limits, against the minimums of its profile.

use crate::groups::prelude::*;

pub fn tests() -> Vec<Test> {
    tests![
        work_limits,
        memory_limits,
        allocation_limit,
        argument_limits,
        alignment,
        image_limits.claims(&[feature::IMAGES]),
    ]
}

fn by_profile(t: &Bench, full: u64, embedded: u64) -> u64 {
    if t.is_embedded() { embedded } else { full }
}

fn at_least(t: &Bench, minimums: &[(&str, u32, u64)]) -> Result {
    for &(name, query, minimum) in minimums {
        let value = within(name, t.device.info(query).number())?;
        ensure!(value >= minimum, "{name} is {value}, below the minimum of {minimum}");
    }
    Ok(())
}

fn work_limits(t: &Bench) -> Result {
    at_least(
        t,
        &each![CL_DEVICE_MAX_COMPUTE_UNITS: 1, CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS: 3, CL_DEVICE_MAX_WORK_GROUP_SIZE: 1],
    )?;
    let sides: Vec<usize> = t.device.info(CL_DEVICE_MAX_WORK_ITEM_SIZES).list()?;
    let dimensions = t.device.info(CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS).number()?;
    equal("entries in CL_DEVICE_MAX_WORK_ITEM_SIZES", dimensions, sides.len() as u64)?;
    ensure!(!sides.contains(&0), "CL_DEVICE_MAX_WORK_ITEM_SIZES is {sides:?}");
    Ok(())
}

fn memory_limits(t: &Bench) -> Result {
    at_least(
        t,
        &each![
            CL_DEVICE_LOCAL_MEM_SIZE: by_profile(t, 32 << 10, 1 << 10),
            CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE: by_profile(t, 64 << 10, 1 << 10),
            CL_DEVICE_PRINTF_BUFFER_SIZE: by_profile(t, 1 << 20, 1 << 10),
        ],
    )
}

fn allocation_limit(t: &Bench) -> Result {
    let total = t.device.info(CL_DEVICE_GLOBAL_MEM_SIZE).number()?;
    let minimum = (total / 4).min(1 << 30).max(by_profile(t, 32 << 20, 1 << 20));
    at_least(t, &each![CL_DEVICE_MAX_MEM_ALLOC_SIZE: minimum])
}

fn argument_limits(t: &Bench) -> Result {
    at_least(
        t,
        &each![
            CL_DEVICE_MAX_PARAMETER_SIZE: by_profile(t, 1024, 256),
            CL_DEVICE_MAX_CONSTANT_ARGS: by_profile(t, 8, 4),
        ],
    )
}

/// The alignment, in bits, is that of the largest type: long16, or int16 without 64-bit integers.
fn alignment(t: &Bench) -> Result {
    at_least(t, &each![CL_DEVICE_MEM_BASE_ADDR_ALIGN: by_profile(t, 1024, 512)])?;
    let bits = t.address_bits()?;
    ensure!([32, 64].contains(&bits), "CL_DEVICE_ADDRESS_BITS is {bits}");
    Ok(())
}

fn image_limits(t: &Bench) -> Result {
    // 2.x asks for more than the versions before and after it.
    let (side, writable) = if t.version.0 == 2 { (16384, 64) } else { (8192, 8) };
    at_least(
        t,
        &each![
            CL_DEVICE_MAX_READ_IMAGE_ARGS: by_profile(t, 128, 8),
            CL_DEVICE_MAX_WRITE_IMAGE_ARGS: by_profile(t, writable, 1),
            CL_DEVICE_IMAGE2D_MAX_WIDTH: by_profile(t, side, 2048),
            CL_DEVICE_IMAGE2D_MAX_HEIGHT: by_profile(t, side, 2048),
            CL_DEVICE_IMAGE3D_MAX_WIDTH: by_profile(t, 2048, 0),
            CL_DEVICE_IMAGE3D_MAX_HEIGHT: by_profile(t, 2048, 0),
            CL_DEVICE_IMAGE3D_MAX_DEPTH: by_profile(t, 2048, 0),
            CL_DEVICE_IMAGE_MAX_BUFFER_SIZE: by_profile(t, 65536, 2048),
            CL_DEVICE_IMAGE_MAX_ARRAY_SIZE: by_profile(t, 2048, 256),
            CL_DEVICE_MAX_SAMPLERS: by_profile(t, 16, 8),
        ],
    )
}
