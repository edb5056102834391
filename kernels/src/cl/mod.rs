//! OpenCL objects that keep the driver's exact error codes.
//!
//! They sit on the function table beneath opencl3, because opencl3's own objects panic when a
//! release fails and invent or hide some errors, and a test must see what the driver said.

/// Calls an entry point for its raw return value.
macro_rules! invoke {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::cl::table().and_then(|table| {
            table.$function($($argument),*).ok_or($crate::cl::missing(stringify!($function)))
        })
    };
}

/// Calls an entry point that returns a status.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        invoke!($function($($argument),*))
            .and_then(|code| $crate::cl::status(stringify!($function), code))
    };
}

/// Calls an entry point that returns an object, adding its last argument, the status.
macro_rules! create {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut code = $crate::cl::UNWRITTEN;
        invoke!($function($($argument,)* &mut code))
            .and_then(|object| $crate::cl::created(stringify!($function), object, code))
    }};
}

/// Enqueues a command after the given events, adding the last three arguments.
macro_rules! enqueue {
    ($function:ident($($argument:expr),* $(,)?)) => {
        enqueue!($function($($argument),*), &[])
    };
    ($function:ident($($argument:expr),* $(,)?), $after:expr) => {{
        let after = $crate::cl::WaitList::new($after);
        let mut event = std::ptr::null_mut();
        call!($function($($argument,)* after.count(), after.pointer(), &mut event))
            .and_then(|()| $crate::cl::created(stringify!($function), event, 0))
            .map($crate::cl::Event::own)
    }};
}

/// Makes a `Query` of a `clGet…Info` call that lacks its last three arguments.
macro_rules! query {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::cl::Query::new(move |size, value, size_out| {
            call!($function($($argument,)* size, value, size_out))
        })
    };
}

mod callback;
mod device;
mod event;
mod image;
mod memory;
mod object;
mod program;
mod query;
mod queue;
mod svm;

pub use callback::Calls;
pub use device::{Device, Version, platforms};
pub use event::{Gate, PATIENCE, WaitList, eventually};
pub use image::{Format, Shape};
pub use object::{Context, Event, Kernel, Memory, Program, Queue, Sampler};
pub use program::{Argument, Local};
pub use query::Query;
pub use queue::Range;
pub use svm::Svm;

use crate::check::{Result, Stop};
use opencl_sys::*;
use std::ffi::c_void;
use std::ptr::{null, null_mut};

/// No error code has this value, so it shows a status that the driver never stored.
pub const UNWRITTEN: i32 = 0x7777;

/// Room for the driver to store into. Not zeros, which are a right answer too often: `CL_COMPLETE`,
/// `CL_BUILD_SUCCESS`, NULL.
fn unwritten<T: bytemuck::Pod>(count: usize) -> Vec<T> {
    let mut room = vec![T::zeroed(); count];
    bytemuck::cast_slice_mut::<T, u8>(&mut room).fill(0xc7);
    room
}

pub fn table() -> Result<&'static cl3::OpenClRuntime> {
    cl3::load_library().as_ref().map_err(|error| {
        Stop::NotRun(format!(
            "no OpenCL ICD loader ({error}): install one, such as Debian's ocl-icd-libopencl1"
        ))
    })
}

pub fn missing(function: &str) -> Stop {
    Stop::NotRun(format!("the OpenCL ICD loader lacks {function}: install a newer one"))
}

pub fn status(call: &'static str, code: i32) -> Result {
    if code == CL_SUCCESS { Ok(()) } else { Err(Stop::Refused { call, code }) }
}

pub fn created(call: &'static str, object: *mut c_void, code: i32) -> Result<*mut c_void> {
    ensure!(code != UNWRITTEN, "{call} did not store an error code");
    status(call, code)?;
    ensure!(!object.is_null(), "{call} succeeded but returned NULL");
    Ok(object)
}
