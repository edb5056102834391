//! What the tests of each binary need: isolation and time.

use super::invocation::Invocation;
use super::options::IMAGE_BINARIES;
use farm_model::{Isolation, TestSpec};
use std::time::Duration;

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
const WEEK: u64 = 7 * 24 * HOUR;

/// A test of this row with all but its names filled in. `case` is `None` for the whole row.
pub fn spec(row: &Invocation, case: Option<&str>) -> TestSpec {
    let (mut typical, mut limit) = seconds(row.binary(), case.unwrap_or_default());
    if row.is_weakened() && typical > 10.0 {
        typical /= 20.0;
    }
    if case.is_none() {
        (typical, limit) = (typical * 50.0, (limit * 8).min(4 * WEEK));
    }
    let folder = row.path.rsplit('/').nth(1).filter(|folder| folder.starts_with("cl_"));
    TestSpec {
        command: row.to_string(),
        isolation: isolation(row, case),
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
        _ if row.has("max_images") => Isolation::Hardware,
        "api" if any(|case| case == "min_max_mem_alloc_size") => Isolation::Hardware,
        // These compare clocks.
        "device_timer" => Isolation::Hardware,
        "profiling" if any(|case| case == "profiling_timebase") => Isolation::Hardware,
        // These start a thread on every core.
        "bruteforce" | "conversions" | "half" => Isolation::Hardware,
        "integer_ops" if any(is_threaded_integer_test) => Isolation::Hardware,
        "vectors" if any(|case| case.starts_with("vec_align_")) => Isolation::Hardware,
        // These share a random generator, so that a test's inputs depend on the tests before it.
        "printf" | "spirv_new" | "subgroups" => Isolation::Process,
        "buffers" if any(|case| case.starts_with("sub_buffers_")) => Isolation::Process,
        // Alone it can be refused a second platform, and the other tests still run.
        "computeinfo" if any(|case| case == "computeinfo") => Isolation::Process,
        _ if case.is_none() => Isolation::Process,
        _ => Isolation::None,
    }
}

fn is_threaded_integer_test(case: &str) -> bool {
    ["_math", "_logic", "_shift", "_compare"].iter().any(|end| case.ends_with(end))
}

/// A rough duration of one test on a GPU, and a limit that leaves room for a slow device.
fn seconds(binary: &str, case: &str) -> (f64, u64) {
    match binary {
        "api" if ["repeated_setup_cleanup", "kernel_attributes"].contains(&case) => {
            (20.0, HOUR / 2)
        }
        "api" if case.starts_with("min_max_") => (0.5, 15 * MINUTE),
        "api" | "computeinfo" | "device_timer" => (0.3, 5 * MINUTE),
        "events" | "mem_host_flags" | "multiples" | "device_partition" => (0.5, 15 * MINUTE),
        "bruteforce" => (600.0, WEEK),
        "conversions" => (30.0, 24 * HOUR),
        "half" | "select" => (60.0, 48 * HOUR),
        "integer_ops" | "thread_dimensions" if case.starts_with("quick_") => (5.0, 4 * HOUR),
        "integer_ops" | "thread_dimensions" => (60.0, 48 * HOUR),
        "cl_get_info" | "kernel_image_methods" => (5.0, 4 * HOUR),
        _ if IMAGE_BINARIES.contains(&binary) => (60.0, 48 * HOUR),
        "allocations" | "c11_atomics" | "relationals" | "subgroups" | "workgroups" | "spir" => {
            (20.0, 12 * HOUR)
        }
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
