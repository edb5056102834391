//! Launches that are held back, let through too soon, refused, or fatal.

use crate::fault::{chosen, is_switched_on, value};
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::Mutex;

/// The user events that hold launches back, each with its queue.
static GATES: Mutex<Vec<(usize, usize)>> = Mutex::new(Vec::new());

pub fn install(table: &mut cl_icd_dispatch) {
    table.clEnqueueNDRangeKernel = Some(launch);
    table.clFlush = Some(flush);
    table.clFinish = Some(finish);
    table.clWaitForEvents = Some(wait);
    table.clReleaseCommandQueue = Some(release_queue);
    if chosen("drop_callback") {
        table.clSetEventCallback = Some(drop_callback);
    }
}

/// Lets go of what is held back on one queue, or on all.
pub fn open_gates(queue: Option<cl_command_queue>) {
    let mut gates = GATES.lock().expect("no holder panics");
    for (_, gate) in
        gates.extract_if(.., |(own, _)| queue.is_none_or(|queue| queue as usize == *own))
    {
        // SAFETY: the list owns a reference to each user event.
        unsafe {
            next!(clSetUserEventStatus(gate as cl_event, CL_COMPLETE));
            next!(clReleaseEvent(gate as cl_event));
        }
    }
}

unsafe extern "C" fn launch(
    queue: cl_command_queue,
    kernel: cl_kernel,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    count: u32,
    list: *const cl_event,
    event: *mut cl_event,
) -> i32 {
    if chosen("crash") {
        // SAFETY: ending the process as a driver's stray access would is the purpose.
        unsafe {
            libc::signal(libc::SIGSEGV, libc::SIG_DFL);
            libc::raise(libc::SIGSEGV);
        }
    }
    while chosen("hang") {
        eprintln!("fault layer: the launch hangs");
        std::thread::park();
    }
    if let Some(folder) = value("stall").map(std::path::Path::new) {
        let _ = std::fs::write(folder.join(std::process::id().to_string()), "");
        while folder.exists() && !folder.join("go").exists() {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }
    // SAFETY: the test that names the library has made it.
    drop(value("load").map(|library| unsafe { libloading::Library::new(library) }));
    if is_switched_on("sick") {
        return CL_OUT_OF_RESOURCES;
    }
    // SAFETY: the arguments are the caller's, or room of the size that is named.
    unsafe {
        let ignored = list.is_null() || chosen("ignore_wait_list");
        let mut after = if ignored {
            Vec::new()
        } else {
            std::slice::from_raw_parts(list, count as usize).to_vec()
        };
        if chosen("hold_flush") || chosen("lazy") {
            let mut context: cl_context = null_mut();
            next!(clGetCommandQueueInfo(
                queue,
                CL_QUEUE_CONTEXT,
                size_of_val(&context),
                (&raw mut context).cast(),
                null_mut()
            ));
            let gate = next!(clCreateUserEvent(context, null_mut()));
            GATES.lock().expect("no holder panics").push((queue as usize, gate as usize));
            after.push(gate);
        }
        let (count, list) =
            (after.len() as u32, if after.is_empty() { null() } else { after.as_ptr() });
        let code = crate::svm::undoing_last_pointer(queue, || {
            next!(clEnqueueNDRangeKernel(
                queue, kernel, dimensions, offset, global, local, count, list, event
            ))
        });
        if chosen("ignore_wait_list") {
            // The launch ends too soon on every run, however busy the machine is.
            next!(clFinish(queue));
        }
        code
    }
}

unsafe extern "C" fn flush(queue: cl_command_queue) -> i32 {
    open_gates(Some(queue));
    // SAFETY: the argument is the caller's.
    unsafe { next!(clFlush(queue)) }
}

unsafe extern "C" fn finish(queue: cl_command_queue) -> i32 {
    open_gates(Some(queue));
    // SAFETY: the argument is the caller's.
    unsafe { next!(clFinish(queue)) }
}

unsafe extern "C" fn wait(count: u32, list: *const cl_event) -> i32 {
    open_gates(None);
    // SAFETY: the arguments are the caller's.
    unsafe { next!(clWaitForEvents(count, list)) }
}

unsafe extern "C" fn release_queue(queue: cl_command_queue) -> i32 {
    if !chosen("hold_flush") {
        open_gates(Some(queue));
    }
    // SAFETY: the argument is the caller's.
    unsafe { next!(clReleaseCommandQueue(queue)) }
}

extern "C" fn drop_callback(
    _: cl_event,
    _: i32,
    _: Option<unsafe extern "C" fn(cl_event, i32, *mut c_void)>,
    _: *mut c_void,
) -> i32 {
    CL_SUCCESS
}
