//! An OpenCL layer that makes a real driver misbehave in a chosen way, to prove that tests can fail.
//!
//! Load it with `OPENCL_LAYERS=`[`library()`], and name the faults in [`VARIABLE`], separated by
//! commas: `FAULT_LAYER=hold_flush` or `FAULT_LAYER=sick=/tmp/flag,reverse_time`. It needs the
//! ocl-icd loader, 2.3 or later. Every hook has the contract of the OpenCL function that it replaces.
//!
//! | fault | effect |
//! |---|---|
//! | `lazy` | Correct: launches wait for a flush, a wait, a read or the queue's release |
//! | `hold_flush` | The same, but the release does not flush |
//! | `drop_svm_pointer` | Undoes a kernel's write through the last declared SVM pointer |
//! | `reverse_time`, `freeze_time`, `jitter_time` | Profiling counters run backwards, stand still, or differ at each asking |
//! | `skip_barrier`, `racy_atomics`, `mute_printf` | Barriers, some of `atomic_inc`'s updates, or `printf` compile to nothing |
//! | `ulp=N` | `sqrt` of a float is N ULP too large |
//! | `corrupt` | A bit flips in the middle of each read |
//! | `wrong_error` | Errors of buffer creation, reads, and device, profiling and GL queries become `CL_OUT_OF_RESOURCES` |
//! | `low_limit`, `wrong_device` | Local memory is below the minimum; a queue names no device |
//! | `mute_status` | Asking for an event's status succeeds and stores nothing |
//! | `ignore_wait_list`, `drop_callback`, `drop_options` | A launch's wait list, an event's callback or a build's options are ignored |
//! | `advertise=EXTENSION` | Adds a name to the extensions, and nothing else |
//! | `crash`, `hang` | A launch raises `SIGSEGV`, or never returns |
//! | `only=FILE` | The other faults strike only while the file exists, in the percentage of processes that it holds |
//! | `sick=FILE` | Every launch fails while the file exists |
//! | `reverse_devices=FILE`, `hide_first_device=FILE` | While the file exists, the devices are listed backwards, or without the first |
//! | `amd_topology`, `nvidia_topology` | Correct: adds that vendor's queries for a PCI address, with a made-up one |
//! | `load=LIBRARY` | Correct: a launch loads the library and unloads it again, as a driver may its compiler |
//! | `stall=DIR` | If the folder exists, a launch leaves its process's number there and waits for `DIR/go` |
//! | `sub_groups` | Correct: adds the queries, two scans, broadcast and rotation, for sub-groups of one work-item |
//! | `sub_groups_partial` | With `sub_groups`: each has room for two work-items, so a rotation's result is undefined |
//! | `sub_group_wrong_count`, `sub_group_inclusive_scan` | With `sub_groups`: the host is told of one sub-group too many; an exclusive scan includes the work-item's own value |
//! | `gl_sharing` | Correct: adds the context queries of `cl_khr_gl_sharing` |
//! | `gl_on_other_device` | With `gl_sharing`: the OpenGL context runs on the platform's second device |
//! | `gl_drop_properties`, `gl_foreign_device`, `gl_wrong_size`, `gl_no_current_device`, `gl_no_function` | With `gl_sharing`: each breaks one of its answers |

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
