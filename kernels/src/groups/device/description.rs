//! A device's versions, profile and type, and the forms of its answers.

use super::unpack;
use crate::groups::prelude::*;

pub fn tests() -> Vec<Test> {
    tests![
        version_strings,
        numeric_versions.since(3, 0),
        profile,
        single_type,
        found_by_type,
        platform_link,
        answer_sizes,
    ]
}

fn version_strings(t: &Bench) -> Result {
    let platform = Device::version_in(&t.info.platform_version, "OpenCL ")?;
    ensure!(platform >= t.version, "a device of {:?} is on a platform of {platform:?}", t.version);
    if t.has(feature::COMPILER) {
        let language = Device::version_in(&t.info.c_version, "OpenCL C ")?;
        let least = if t.version.0 == 2 { (2, 0) } else { (1, 2) };
        ensure!(language >= least, "OpenCL C {language:?} is too old for OpenCL {:?}", t.version);
    }
    Ok(())
}

fn numeric_versions(t: &Bench) -> Result {
    let device = unpack(t.device.info(CL_DEVICE_NUMERIC_VERSION).value()?);
    equal("CL_DEVICE_NUMERIC_VERSION", t.version, device)?;
    let platform = unpack(t.device.platform_info(CL_PLATFORM_NUMERIC_VERSION).value()?);
    equal(
        "CL_PLATFORM_NUMERIC_VERSION",
        Device::version_in(&t.info.platform_version, "OpenCL ")?,
        platform,
    )
}

fn profile(t: &Bench) -> Result {
    for profile in [&t.info.profile, &t.info.platform_profile] {
        ensure!(
            ["FULL_PROFILE", "EMBEDDED_PROFILE"].contains(&&**profile),
            "{profile:?} is no profile"
        );
    }
    Ok(())
}

/// Before 3.0 a device could be a combination of types.
fn single_type(t: &Bench) -> Result {
    let kinds = t.device.info(CL_DEVICE_TYPE).value::<u64>()? & !CL_DEVICE_TYPE_DEFAULT;
    let allowed = kinds.count_ones() == 1 || kinds != 0 && t.version < (3, 0);
    ensure!(allowed, "CL_DEVICE_TYPE names {} types: {kinds:#x}", kinds.count_ones());
    Ok(())
}

fn found_by_type(t: &Bench) -> Result {
    let claimed: u64 = t.device.info(CL_DEVICE_TYPE).value()?;
    for kind in [CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ACCELERATOR] {
        let listed = Device::list(t.device.platform, kind)?.contains(&t.device);
        equal(format!("listed among devices of type {kind:#x}"), claimed & kind != 0, listed)?;
    }
    Ok(())
}

fn platform_link(t: &Bench) -> Result {
    reports!(t.device, CL_DEVICE_PLATFORM, t.device.platform as usize)?;
    reports!(t.device, CL_DEVICE_PARENT_DEVICE, 0usize)
}

fn answer_sizes(t: &Bench) -> Result {
    let sizes = each![
        CL_DEVICE_TYPE: 8,
        CL_DEVICE_VENDOR_ID: 4,
        CL_DEVICE_MAX_COMPUTE_UNITS: 4,
        CL_DEVICE_MAX_WORK_GROUP_SIZE: size_of::<usize>(),
        CL_DEVICE_MAX_PARAMETER_SIZE: size_of::<usize>(),
        CL_DEVICE_GLOBAL_MEM_SIZE: 8,
        CL_DEVICE_LOCAL_MEM_SIZE: 8,
        CL_DEVICE_IMAGE_SUPPORT: 4,
        CL_DEVICE_SINGLE_FP_CONFIG: 8,
    ];
    for (name, query, size) in sizes {
        equal(format!("size of {name}"), size, t.device.info(query).size()?)?;
    }
    let name = t.device.info(CL_DEVICE_NAME).list::<u8>()?;
    ensure!(name.contains(&0), "CL_DEVICE_NAME has no terminator within its size");
    Ok(())
}
