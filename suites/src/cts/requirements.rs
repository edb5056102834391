//! What the tests of each binary need: isolation, resources and time.

use super::invocation::Invocation;
use super::options::IMAGE_BINARIES;
use super::pieces;
use crate::program::LONGEST_LIMIT;
use farm_model::{Isolation, Needs, TestSpec};
use std::time::Duration;

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
const WEEK: u64 = 7 * 24 * HOUR;

/// A test of this row with all but its names filled in. `case` is `None` for the whole row.
pub fn spec(row: &Invocation, case: Option<&str>) -> TestSpec {
    let (mut typical, mut limit) = seconds(row, case.unwrap_or_default());
    if row.is_weakened() && typical > 10.0 {
        typical = (typical / 100.0).max(2.0);
    }
    if case.is_none() {
        (typical, limit) = (typical * 50.0, (limit * 8).min(LONGEST_LIMIT.as_secs()));
    }
    let folder = row.path.rsplit('/').nth(1).filter(|folder| folder.starts_with("cl_"));
    TestSpec {
        command: row.to_string(),
        isolation: isolation(row, case),
        needs: needs(row, case),
        pieces: case.map_or(0, |case| pieces::count(row, case)),
        time_limit: Duration::from_secs(limit),
        typical_duration: Duration::from_secs_f64(typical),
        weakened: row.is_weakened(),
        claims: folder.map(String::from).into_iter().collect(),
        ..TestSpec::default()
    }
}

fn isolation(row: &Invocation, case: Option<&str>) -> Isolation {
    // A whole row needs whatever any of its tests does.
    let any = |wanted: fn(&str) -> bool| case.is_none_or(wanted);
    match row.binary() {
        // These fill the device's memory.
        "allocations" => Isolation::Hardware,
        "api" if any(|case| case == "min_max_mem_alloc_size") => Isolation::Hardware,
        // These compare clocks.
        "device_timer" => Isolation::Hardware,
        "profiling" if any(|case| case == "profiling_timebase") => Isolation::Hardware,
        // A thread pool takes its size when its process starts.
        _ if is_threaded(row, case) => Isolation::Process,
        // These share a random generator, so that a test's inputs depend on the tests before it.
        "printf" | "spirv_new" | "subgroups" => Isolation::Process,
        "buffers" if any(|case| case.starts_with("sub_buffers_")) => Isolation::Process,
        // Alone it can be refused a second platform, and the other tests still run.
        "computeinfo" if any(|case| case == "computeinfo") => Isolation::Process,
        _ if case.is_none() => Isolation::Process,
        _ => Isolation::None,
    }
}

fn is_threaded(row: &Invocation, case: Option<&str>) -> bool {
    let any = |wanted: fn(&str) -> bool| case.is_none_or(wanted);
    match row.binary() {
        "bruteforce" | "conversions" | "half" => true,
        "integer_ops" => any(|case| {
            ["_math", "_logic", "_shift", "_compare"].iter().any(|end| case.ends_with(end))
                || case == "vector_scalar"
        }),
        "c11_atomics" => any(|case| case.starts_with("svm_")),
        "vectors" => any(|case| case.starts_with("vec_align_")),
        _ => false,
    }
}

fn needs(row: &Invocation, case: Option<&str>) -> Needs {
    let (binary, threaded) = (row.binary(), is_threaded(row, case));
    // These compile many kernels, or compute their references on the host.
    const HOST_BOUND: &[&str] = &[
        "basic",
        "c11_atomics",
        "compiler",
        "contractions",
        "geometrics",
        "integer_ops",
        "relationals",
        "select",
        "subgroups",
        "vectors",
        "workgroups",
    ];
    let host_bound = threaded || HOST_BOUND.contains(&binary) || IMAGE_BINARIES.contains(&binary);
    // An image has up to 512 MiB, and a test has two, with their copies on the host.
    let (memory_mib, device_memory_mib) = match binary {
        _ if row.has("max_images") => (1536, 1024),
        "integer_ops" if threaded => (1280, 0),
        _ => (0, 0),
    };
    Needs { host_bound, threaded, cpu_percent: 0, memory_mib, device_memory_mib }
}

/// A rough duration of one test on a GPU, and a limit that leaves room for a slow device.
fn seconds(row: &Invocation, case: &str) -> (f64, u64) {
    let binary = row.binary();
    match binary {
        "api" if ["repeated_setup_cleanup", "kernel_attributes"].contains(&case) => {
            (20.0, HOUR / 2)
        }
        "api" if case.starts_with("min_max_") => (0.5, 15 * MINUTE),
        "api" | "computeinfo" | "device_timer" => (0.3, 5 * MINUTE),
        "events" | "mem_host_flags" | "multiples" | "device_partition" => (0.5, 15 * MINUTE),
        "bruteforce" => (600.0, WEEK),
        "conversions" => (30.0, 24 * HOUR),
        "half" => (60.0, 48 * HOUR),
        "select" => (2.0, 48 * HOUR),
        "integer_ops" | "thread_dimensions" if case.starts_with("quick_") => (5.0, 4 * HOUR),
        "integer_ops" if case.starts_with("integer_") => (4.0, 48 * HOUR),
        "integer_ops" | "thread_dimensions" => (60.0, 48 * HOUR),
        "cl_get_info" | "kernel_image_methods" => (5.0, 4 * HOUR),
        _ if IMAGE_BINARIES.contains(&binary) => {
            let has_depth = case.contains("3D") || case.contains("2Darray");
            (if has_depth { 120.0 } else { 15.0 }, 48 * HOUR)
        }
        "relationals" if case.starts_with("shuffle_") => (70.0, 12 * HOUR),
        "relationals" => (3.0, 12 * HOUR),
        "allocations" | "c11_atomics" | "subgroups" | "workgroups" | "spir" => (20.0, 12 * HOUR),
        "atomics"
        | "basic"
        | "commonfns"
        | "compiler"
        | "contractions"
        | "device_execution"
        | "geometrics"
        | "non_uniform_work_group"
        | "vectors"
        | "gl"
        | "gles"
        | "vulkan" => (3.0, 2 * HOUR),
        _ => (1.0, HOUR / 2),
    }
}
