//! An OpenCL layer that makes a real driver misbehave in a chosen way, to prove that tests can fail.
//!
//! Load it with `OPENCL_LAYERS=`[`library()`], and name the faults in [`VARIABLE`], separated by
//! commas: `FAULT_LAYER=hold_flush` or `FAULT_LAYER=sick=/tmp/flag,reverse_time`. `docs/builtin.md`
//! lists them. Every hook has the contract of the OpenCL function that it replaces.

/// Calls the driver, or the layer beneath this one.
macro_rules! next {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::target().$function.expect("the loader has this function")($($argument),*)
    };
}

mod answers;
mod devices;
mod fault;
mod gl;
mod launch;
mod source;
mod sub_group;
mod svm;
mod transfer;

pub use fault::VARIABLE;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::cl_layer::{CL_LAYER_API_VERSION, CL_LAYER_API_VERSION_100};
use opencl_sys::{CL_INVALID_VALUE, CL_SUCCESS};
use std::ffi::c_void;
use std::path::PathBuf;
use std::sync::OnceLock;

/// The layer's file, for a test of a crate that has this one as a dev-dependency.
pub fn library() -> PathBuf {
    let test = std::env::current_exe().expect("a test knows its own path");
    let library = test.with_file_name("libfault_layer.so");
    // The loader would ignore a wrong path, and the driver would behave.
    assert!(
        library.exists(),
        "{} is missing: add fault-layer to [dev-dependencies]",
        library.display()
    );
    library
}

struct Dispatch(cl_icd_dispatch);

// SAFETY: a table is only read, and holds only addresses of functions.
unsafe impl Send for Dispatch {}
// SAFETY: as above.
unsafe impl Sync for Dispatch {}

static TARGET: OnceLock<Dispatch> = OnceLock::new();

fn target() -> &'static cl_icd_dispatch {
    &TARGET.get().expect("the loader has called clInitLayer").0
}

/// # Safety
/// As `cl_loader_layers` specifies.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetLayerInfo(
    name: u32,
    size: usize,
    value: *mut c_void,
    size_out: *mut usize,
) -> i32 {
    if name != CL_LAYER_API_VERSION {
        return CL_INVALID_VALUE;
    }
    // SAFETY: the pointers are the caller's.
    unsafe { answers::answer(&[CL_LAYER_API_VERSION_100], size, value, size_out) }
}

/// # Safety
/// As `cl_loader_layers` specifies.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clInitLayer(
    entries: u32,
    beneath: *const cl_icd_dispatch,
    entries_out: *mut u32,
    table_out: *mut *const cl_icd_dispatch,
) -> i32 {
    fault::check_names();
    let entries = (entries as usize).min(size_of::<cl_icd_dispatch>() / size_of::<usize>());
    // SAFETY: an entry of zeros is an absent function, and the loader's table has `entries` entries.
    let mut table = unsafe {
        let mut table: cl_icd_dispatch = std::mem::zeroed();
        std::ptr::copy_nonoverlapping(beneath.cast::<usize>(), (&raw mut table).cast(), entries);
        table
    };
    TARGET.get_or_init(|| Dispatch(table));
    for install in [
        answers::install,
        devices::install,
        gl::install,
        launch::install,
        source::install,
        sub_group::install,
        svm::install,
        transfer::install,
    ] {
        install(&mut table);
    }
    // SAFETY: the loader passes room for both.
    unsafe {
        *entries_out = entries as u32;
        *table_out = Box::leak(Box::new(table));
    }
    CL_SUCCESS
}
