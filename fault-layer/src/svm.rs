//! Drops what a kernel does through the last SVM pointer that was declared.

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicPtr, Ordering};

static LAST: AtomicPtr<c_void> = AtomicPtr::new(null_mut());

pub fn install(table: &mut cl_icd_dispatch) {
    if crate::fault::chosen("drop_svm_pointer") {
        table.clSetKernelExecInfo = Some(declare);
    }
}

unsafe extern "C" fn declare(
    kernel: cl_kernel,
    name: u32,
    size: usize,
    value: *const c_void,
) -> i32 {
    // SAFETY: the arguments are the caller's, and for this name they are a list of pointers.
    unsafe {
        if name == CL_KERNEL_EXEC_INFO_SVM_PTRS {
            let last = (size / size_of::<usize>()).checked_sub(1);
            LAST.store(
                last.map_or(null_mut(), |n| *value.cast::<*mut c_void>().add(n)),
                Ordering::Relaxed,
            );
        }
        next!(clSetKernelExecInfo(kernel, name, size, value))
    }
}

/// Launches, then puts back the word that the pointer points to. Acts once for each declaration.
pub unsafe fn undoing_last_pointer(queue: cl_command_queue, launch: impl FnOnce() -> i32) -> i32 {
    let pointer = LAST.swap(null_mut(), Ordering::Relaxed);
    if pointer.is_null() {
        return launch();
    }
    let mut word = 0u32;
    let saved: *mut c_void = (&raw mut word).cast();
    // SAFETY: the copies block, and both ends have a word.
    let copy = |to, from: *mut c_void| unsafe {
        next!(clEnqueueSVMMemcpy(queue, CL_BLOCKING, to, from, 4, 0, null(), null_mut()))
    };
    copy(saved, pointer);
    let code = launch();
    copy(pointer, saved);
    code
}
