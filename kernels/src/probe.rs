//! Asks one driver which devices it has, and what they advertise.

use crate::check;
use crate::cl::{Device, platforms};
use farm_model::{DeviceInfo, DeviceType};
use opencl_sys::*;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::null;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Probe {
    /// The file that the driver's library name resolved to.
    pub library_path: Option<PathBuf>,
    pub devices: Vec<DeviceInfo>,
}

/// Describes the devices of `library`, a path or soname that must be the only ICD the loader sees.
pub fn probe(library: &str) -> Result<Probe, String> {
    // The loader goes first, so that the driver is loaded just as it is for a test.
    let platforms = platforms().map_err(|stop| stop.to_string())?;
    let library_path = locate(library)?;
    if platforms.is_empty() {
        return Err(format!(
            "{library} loads but offers no OpenCL platform: check that it is an ICD, and that its \
             hardware and environment are in place"
        ));
    }
    let mut devices = Vec::new();
    for (platform_index, platform) in (0..).zip(platforms) {
        let found = describe_all(platform.id(), platform_index);
        devices
            .extend(found.map_err(|stop| format!("{library}: {stop}"))?.into_iter().map(|d| d.1));
    }
    Ok(Probe { library_path, devices })
}

/// The start of the dynamic linker's `struct link_map`.
#[repr(C)]
struct LinkMap {
    base: usize,
    name: *const c_char,
}

/// The library stays loaded, since drivers do not survive being unloaded.
fn locate(library: &str) -> Result<Option<PathBuf>, String> {
    // SAFETY: running this library's code is the purpose of the process.
    let loaded = unsafe { libloading::os::unix::Library::new(library) };
    let handle = loaded.map_err(|cause| format!("{library} does not load: {cause}"))?.into_raw();
    // `libloading` does not say which file it has loaded.
    let mut map: *const LinkMap = null();
    // SAFETY: the handle is open, and this request stores one pointer.
    if unsafe { libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut map).cast()) } != 0 {
        return Ok(None);
    }
    // SAFETY: the map and its name live as long as the library is loaded.
    let path = unsafe { CStr::from_ptr((*map).name) };
    Ok(std::fs::canonicalize(OsStr::from_bytes(path.to_bytes())).ok())
}

pub(crate) fn describe_all(
    platform: cl_platform_id,
    platform_index: u32,
) -> check::Result<Vec<(Device, DeviceInfo)>> {
    (0..)
        .zip(Device::list(platform, CL_DEVICE_TYPE_ALL)?)
        .map(|(index, device)| Ok((device, describe(device, platform_index, index)?)))
        .collect()
}

fn describe(device: Device, platform_index: u32, index: u32) -> check::Result<DeviceInfo> {
    let text = |name| device.info(name).text().map(|text| text.trim().to_owned());
    let platform_text = |name| device.platform_info(name).text().map(|text| text.trim().to_owned());
    let claimed: u64 = device.info(CL_DEVICE_TYPE).value()?;
    let (type_bit, device_type) = [
        (CL_DEVICE_TYPE_CPU, DeviceType::Cpu),
        (CL_DEVICE_TYPE_GPU, DeviceType::Gpu),
        (CL_DEVICE_TYPE_ACCELERATOR, DeviceType::Accelerator),
    ]
    .into_iter()
    .find(|(bit, _)| claimed & bit != 0)
    .unwrap_or((CL_DEVICE_TYPE_CUSTOM, DeviceType::Custom));
    let peers = Device::list(device.platform, type_bit).unwrap_or_default();
    let extensions = text(CL_DEVICE_EXTENSIONS)?.split_whitespace().map(String::from).collect();
    let mut info = DeviceInfo {
        platform_index,
        index,
        index_in_type: peers.iter().position(|&peer| peer == device).map_or(index, |at| at as u32),
        device_type,
        name: text(CL_DEVICE_NAME)?,
        vendor: text(CL_DEVICE_VENDOR)?,
        version: text(CL_DEVICE_VERSION)?,
        c_version: text(CL_DEVICE_OPENCL_C_VERSION).unwrap_or_default(),
        driver_version: text(CL_DRIVER_VERSION)?,
        profile: text(CL_DEVICE_PROFILE)?,
        platform_name: platform_text(CL_PLATFORM_NAME)?,
        platform_version: platform_text(CL_PLATFORM_VERSION)?,
        platform_profile: platform_text(CL_PLATFORM_PROFILE)?,
        features: crate::feature::features(device, &extensions),
        extensions,
        limits: limits(device),
        ..DeviceInfo::default()
    };
    if info.extensions.contains("cl_khr_device_uuid") {
        info.uuid = uuid(device);
    }
    info.pci_address = crate::pci::address(device, &info.extensions);
    Ok(info)
}

/// A UUID of zeros identifies nothing.
fn uuid(device: Device) -> Option<String> {
    let bytes: [u8; 16] = device.info(CL_DEVICE_UUID_KHR).value().ok()?;
    let hex = format!("{:032x}", u128::from_be_bytes(bytes));
    (bytes != [0; 16])
        .then(|| [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
}

fn limits(device: Device) -> BTreeMap<String, u64> {
    macro_rules! named {
        ($($query:ident),* $(,)?) => { [$((stringify!($query), $query)),*] };
    }
    let queries = named![
        CL_DEVICE_ADDRESS_BITS,
        CL_DEVICE_GLOBAL_MEM_CACHE_SIZE,
        CL_DEVICE_GLOBAL_MEM_SIZE,
        CL_DEVICE_IMAGE2D_MAX_HEIGHT,
        CL_DEVICE_IMAGE2D_MAX_WIDTH,
        CL_DEVICE_IMAGE3D_MAX_DEPTH,
        CL_DEVICE_IMAGE3D_MAX_HEIGHT,
        CL_DEVICE_IMAGE3D_MAX_WIDTH,
        CL_DEVICE_LOCAL_MEM_SIZE,
        CL_DEVICE_MAX_CLOCK_FREQUENCY,
        CL_DEVICE_MAX_COMPUTE_UNITS,
        CL_DEVICE_MAX_CONSTANT_ARGS,
        CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE,
        CL_DEVICE_MAX_MEM_ALLOC_SIZE,
        CL_DEVICE_MAX_NUM_SUB_GROUPS,
        CL_DEVICE_MAX_PARAMETER_SIZE,
        CL_DEVICE_MAX_READ_IMAGE_ARGS,
        CL_DEVICE_MAX_SAMPLERS,
        CL_DEVICE_MAX_WORK_GROUP_SIZE,
        CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS,
        CL_DEVICE_MAX_WRITE_IMAGE_ARGS,
        CL_DEVICE_MEM_BASE_ADDR_ALIGN,
        CL_DEVICE_PRINTF_BUFFER_SIZE,
        CL_DEVICE_PROFILING_TIMER_RESOLUTION,
    ];
    let limit = |(name, query): (&str, u32)| {
        Some((name["CL_DEVICE_".len()..].to_lowercase(), device.info(query).number().ok()?))
    };
    queries.into_iter().filter_map(limit).collect()
}
