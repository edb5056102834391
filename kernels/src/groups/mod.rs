//! The tests, one module for each group, with its kernels in a `.cl` file beside it.

mod atomic;
mod buffer;
mod context;
mod conversion;
mod counter;
mod device;
mod error;
mod event;
mod flush;
mod gl;
mod image;
mod integer;
mod kernel;
mod language;
mod math;
mod named_barrier;
mod printf;
mod profiling;
mod program;
mod spirv;
mod sub_group;
mod svm;
mod work_group;
mod work_item;

pub use counter::canary;

use crate::catalogue::Test;

/// What every group uses. OpenCL's own names, `CL_…` and `cl_…`, come from `opencl_sys`.
mod prelude {
    pub use crate::bench::{Bench, SENTINEL};
    pub(crate) use crate::catalogue::Test;
    pub use crate::check::{
        Result, Stop, advisory, elements, equal, refused, refused_preferably, refused_with_any,
        within,
    };
    pub use crate::cl::{
        Argument, Calls, Context, Device, Event, Format, Gate, Kernel, Local, Memory, PATIENCE,
        Program, Query, Queue, Range, Sampler, Shape, Svm, UNWRITTEN, Version, WaitList, created,
        eventually, status,
    };
    pub(crate) use crate::feature;
    pub use crate::source::Source;
    pub use opencl_sys::*;
    pub use std::ptr::{null, null_mut};
    pub use std::time::Duration;
}

pub fn all() -> Vec<(&'static str, Vec<Test>)> {
    vec![
        ("flush", flush::tests()),
        ("svm", svm::tests()),
        ("profiling", profiling::tests()),
        ("named_barrier", named_barrier::tests()),
        ("gl", gl::tests()),
        ("device", device::tests()),
        ("context", context::tests()),
        ("error", error::tests()),
        ("buffer", buffer::tests()),
        ("image", image::tests()),
        ("event", event::tests()),
        ("program", program::tests()),
        ("kernel", kernel::tests()),
        ("spirv", spirv::tests()),
        ("work_item", work_item::tests()),
        ("work_group", work_group::tests()),
        ("sub_group", sub_group::tests()),
        ("atomic", atomic::tests()),
        ("language", language::tests()),
        ("integer", integer::tests()),
        ("conversion", conversion::tests()),
        ("math", math::tests()),
        ("printf", printf::tests()),
    ]
}
