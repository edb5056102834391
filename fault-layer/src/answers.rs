//! Wrong answers: to queries about the device and about time, and in place of error codes.

use crate::fault::{chosen, value};
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, Ordering};

pub fn install(table: &mut cl_icd_dispatch) {
    table.clGetDeviceInfo = Some(device_info);
    table.clGetCommandQueueInfo = Some(queue_info);
    table.clGetEventInfo = Some(event_info);
    table.clGetEventProfilingInfo = Some(profiling_info);
    table.clCreateBuffer = Some(create_buffer);
}

/// Answers a `clGet…Info` call, given its last three arguments.
pub unsafe fn answer<T>(content: &[T], size: usize, out: *mut c_void, size_out: *mut usize) -> i32 {
    let needed = size_of_val(content);
    if !out.is_null() && size < needed {
        return CL_INVALID_VALUE;
    }
    // SAFETY: each pointer is null or has room.
    unsafe {
        if !out.is_null() {
            std::ptr::copy_nonoverlapping(content.as_ptr().cast::<u8>(), out.cast(), needed);
        }
        if !size_out.is_null() {
            *size_out = needed;
        }
    }
    CL_SUCCESS
}

/// Under `wrong_error`, every error becomes the same one.
pub fn garble(code: i32) -> i32 {
    if code != CL_SUCCESS && chosen("wrong_error") { CL_OUT_OF_RESOURCES } else { code }
}

unsafe extern "C" fn device_info(
    device: cl_device_id,
    name: u32,
    size: usize,
    out: *mut c_void,
    size_out: *mut usize,
) -> i32 {
    let added = [
        value("advertise"),
        chosen("amd_topology").then_some("cl_amd_device_attribute_query"),
        chosen("nvidia_topology").then_some("cl_nv_device_attribute_query"),
        chosen("gl_sharing").then_some("cl_khr_gl_sharing"),
        chosen("sub_groups").then_some("cl_khr_subgroups cl_khr_subgroup_rotate"),
    ];
    let added = added.into_iter().flatten().collect::<Vec<_>>().join(" ");
    // SAFETY: the arguments are the caller's, or room of the size that is named.
    unsafe {
        match name {
            CL_DEVICE_LOCAL_MEM_SIZE if chosen("low_limit") => {
                answer(&[512u64], size, out, size_out)
            }
            CL_DEVICE_TOPOLOGY_AMD if chosen("amd_topology") => {
                let place = [crate::devices::bus(device), 2, 1];
                answer(&[&1_u32.to_ne_bytes()[..], &[0; 17], &place].concat(), size, out, size_out)
            }
            // The bus, the slot and the domain.
            0x4008..=0x400a if chosen("nvidia_topology") => {
                let place = [crate::devices::bus(device).into(), 6, 3_u32];
                answer(&[place[name as usize - 0x4008]], size, out, size_out)
            }
            CL_DEVICE_EXTENSIONS if !added.is_empty() => {
                let mut text = vec![0u8; 1 << 16];
                next!(clGetDeviceInfo(
                    device,
                    name,
                    text.len(),
                    text.as_mut_ptr().cast(),
                    null_mut()
                ));
                text.retain(|&byte| byte != 0);
                text.extend(format!(" {added}\0").bytes());
                answer(&text, size, out, size_out)
            }
            _ => garble(next!(clGetDeviceInfo(device, name, size, out, size_out))),
        }
    }
}

unsafe extern "C" fn queue_info(
    queue: cl_command_queue,
    name: u32,
    size: usize,
    out: *mut c_void,
    size_out: *mut usize,
) -> i32 {
    // SAFETY: the arguments are the caller's.
    unsafe {
        if name == CL_QUEUE_DEVICE && chosen("wrong_device") {
            return answer(&[0usize], size, out, size_out);
        }
        next!(clGetCommandQueueInfo(queue, name, size, out, size_out))
    }
}

unsafe extern "C" fn event_info(
    event: cl_event,
    name: u32,
    size: usize,
    out: *mut c_void,
    size_out: *mut usize,
) -> i32 {
    let muted = name == CL_EVENT_COMMAND_EXECUTION_STATUS && chosen("mute_status");
    // SAFETY: the arguments are the caller's, and `out` may be null.
    unsafe {
        next!(clGetEventInfo(event, name, size, if muted { null_mut() } else { out }, size_out))
    }
}

unsafe extern "C" fn profiling_info(
    event: cl_event,
    name: u32,
    size: usize,
    out: *mut c_void,
    size_out: *mut usize,
) -> i32 {
    static ASKED: AtomicU64 = AtomicU64::new(0);
    // SAFETY: the arguments are the caller's, and after a success `out` is null or holds a counter.
    let (code, time) = unsafe {
        let code = next!(clGetEventProfilingInfo(event, name, size, out, size_out));
        (code, (code == CL_SUCCESS).then(|| out.cast::<u64>().as_mut()).flatten())
    };
    match time {
        Some(time) if chosen("reverse_time") => *time = u64::MAX - *time,
        Some(time) if chosen("freeze_time") => *time = 1,
        Some(time) if chosen("jitter_time") => {
            *time += ASKED.fetch_add(1, Ordering::Relaxed).pow(2)
        }
        _ => {}
    }
    garble(code)
}

unsafe extern "C" fn create_buffer(
    context: cl_context,
    flags: u64,
    size: usize,
    host: *mut c_void,
    code: *mut i32,
) -> cl_mem {
    // SAFETY: the arguments are the caller's.
    unsafe {
        let buffer = next!(clCreateBuffer(context, flags, size, host, code));
        if let Some(code) = code.as_mut() {
            *code = garble(*code);
        }
        buffer
    }
}
