//! Corrupts one element in the middle of each blocking read.

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;
use std::ffi::c_void;

pub fn install(table: &mut cl_icd_dispatch) {
    table.clEnqueueReadBuffer = Some(read_buffer);
    table.clEnqueueReadImage = Some(read_image);
}

/// `host` must have `size` bytes.
unsafe fn corrupt(code: i32, blocking: u32, host: *mut c_void, size: usize) -> i32 {
    if code == CL_SUCCESS && blocking == CL_BLOCKING && size > 0 && crate::fault::chosen("corrupt")
    {
        // SAFETY: the offset is below `size`. It is that of an element, never of padding.
        unsafe { *host.cast::<u8>().add(size / 16 * 8) ^= 0x40 };
    }
    crate::answers::garble(code)
}

unsafe extern "C" fn read_buffer(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocking: u32,
    offset: usize,
    size: usize,
    host: *mut c_void,
    count: u32,
    list: *const cl_event,
    event: *mut cl_event,
) -> i32 {
    crate::launch::open_gates(Some(queue));
    // SAFETY: the arguments are the caller's.
    unsafe {
        let code = next!(clEnqueueReadBuffer(
            queue, buffer, blocking, offset, size, host, count, list, event
        ));
        corrupt(code, blocking, host, size)
    }
}

unsafe extern "C" fn read_image(
    queue: cl_command_queue,
    image: cl_mem,
    blocking: u32,
    origin: *const usize,
    region: *const usize,
    row_pitch: usize,
    slice_pitch: usize,
    host: *mut c_void,
    count: u32,
    list: *const cl_event,
    event: *mut cl_event,
) -> i32 {
    crate::launch::open_gates(Some(queue));
    // SAFETY: the arguments are the caller's, and the first row has a byte or more for each pixel.
    unsafe {
        let code = next!(clEnqueueReadImage(
            queue,
            image,
            blocking,
            origin,
            region,
            row_pitch,
            slice_pitch,
            host,
            count,
            list,
            event
        ));
        corrupt(code, blocking, host, region.as_ref().copied().unwrap_or(0))
    }
}
