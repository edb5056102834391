//! Devices that change places, or drop off their bus.

use crate::fault::{is_switched_on, value};
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;
use std::ptr::null_mut;

pub fn install(table: &mut cl_icd_dispatch) {
    if value("reverse_devices").or(value("hide_first_device")).is_some() {
        table.clGetDeviceIDs = Some(device_ids);
    }
}

/// In the driver's own order.
fn listed(platform: cl_platform_id, kind: cl_device_type) -> Vec<cl_device_id> {
    let (mut devices, mut count) = (vec![null_mut(); 64], 0);
    // SAFETY: there is room for as many as are named.
    unsafe { next!(clGetDeviceIDs(platform, kind, 64, devices.as_mut_ptr(), &mut count)) };
    devices.truncate(count as usize);
    devices
}

/// A made-up bus that stays with the device, wherever that is listed.
pub fn bus(device: cl_device_id) -> u8 {
    let mut platform: cl_platform_id = null_mut();
    let (size, room) = (size_of_val(&platform), (&raw mut platform).cast());
    // SAFETY: the room has the size that is named.
    unsafe { next!(clGetDeviceInfo(device, CL_DEVICE_PLATFORM, size, room, null_mut())) };
    0xc1 + listed(platform, CL_DEVICE_TYPE_ALL).iter().take_while(|other| **other != device).count()
        as u8
}

unsafe extern "C" fn device_ids(
    platform: cl_platform_id,
    kind: cl_device_type,
    room: u32,
    out: *mut cl_device_id,
    count: *mut u32,
) -> i32 {
    let hidden = usize::from(is_switched_on("hide_first_device"));
    let mut devices: Vec<_> = listed(platform, kind).into_iter().skip(hidden).collect();
    if is_switched_on("reverse_devices") {
        devices.reverse();
    }
    // SAFETY: each pointer is null or has room.
    unsafe {
        if !out.is_null() {
            out.copy_from(devices.as_ptr(), devices.len().min(room as usize));
        }
        if !count.is_null() {
            *count = devices.len() as u32;
        }
    }
    if devices.is_empty() { CL_DEVICE_NOT_FOUND } else { CL_SUCCESS }
}
