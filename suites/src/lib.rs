//! One adapter for each kind of suite: it lists tests, builds their commands and reads their output.

mod adapter;
mod cache;
mod command;
mod ctest;
mod cts;
mod digest;
mod gtest;
mod hiding;
mod listings;
mod piglit;
mod program;
mod pytest;
mod reason;
mod settled;
mod subtests;

pub use adapter::{Adapter, Batch, Captured, Context, Event, Exit, Launch, Reader, SuiteConfig};
pub use cts::{LoggedRow, RunnerLog};
use farm_model::{CtsRow, ListRequest, SuiteError, TestList};
pub use hiding::leads_elsewhere;
pub use program::{LIBRARY_PATH, file_name};

type Open = fn(SuiteConfig) -> Result<Box<dyn Adapter>, SuiteError>;

macro_rules! kinds {
    ($($name:literal => $open:path,)*) => {
        /// The kinds of suite that [`open`] knows.
        pub const KINDS: &[&str] = &[$($name),*];
        const OPENERS: &[Open] = &[$($open),*];
    };
}

kinds! {
    "cts" => cts::open,
    "piglit" => piglit::open,
    "gtest" => gtest::open,
    "ctest" => ctest::open,
    "pytest" => pytest::open,
    "command" => command::open,
}

/// The adapter for a suite, once its path has been seen to hold one of that kind.
pub fn open(kind: &str, config: SuiteConfig) -> Result<Box<dyn Adapter>, SuiteError> {
    match KINDS.iter().position(|known| *known == kind) {
        Some(position) => OPENERS[position](config),
        None => Err(SuiteError::BadInput(format!(
            "{kind:?} is no kind of suite; use one of {}",
            KINDS.join(", ")
        ))),
    }
}

/// Whether an inherited variable changes what a suite runs, where, or how it reports.
pub fn steers_a_suite(variable_name: &str) -> bool {
    const PREFIXES: &[&str] = &["CL_DEVICE_", "GTEST_", "PIGLIT_", "PYTEST_", "UR_CTS_"];
    const NAMES: &[&str] = &[
        // The Khronos CTS
        "BAZEL_TEST",
        "CL_ALIGN_RIGHT",
        "CL_CONFORMANCE_RESULTS_FILENAME",
        "CL_MAX_SSE",
        "CL_PLATFORM_INDEX",
        "CL_TEST_SINGLE_THREADED",
        "CL_WIMPY_MODE",
        "OPENCL_1_0_DEVICE",
        "OPENCL_1_1_DEVICE",
        "TEST_UNDECLARED_OUTPUTS_DIR",
        // LLVM Offload's unit tests
        "OFFLOAD_UNITTEST_PLATFORM",
        // PyOpenCL's choice of a device
        "PYOPENCL_CTX",
        "PYOPENCL_TEST",
        // GoogleTest's side of Bazel's protocol
        "TESTBRIDGE_TEST_ONLY",
        "TESTBRIDGE_TEST_RUNNER_FAIL_FAST",
        "TEST_PREMATURE_EXIT_FILE",
        "TEST_SHARD_INDEX",
        "TEST_SHARD_STATUS_FILE",
        "TEST_TMPDIR",
        "TEST_TOTAL_SHARDS",
        "TEST_WARNINGS_OUTPUT_FILE",
        "XML_OUTPUT_FILE",
    ];
    NAMES.contains(&variable_name) || PREFIXES.iter().any(|start| variable_name.starts_with(start))
}

/// A list's rows, for every type of device. An error names its file, line and cause.
pub fn cts_rows(list: &TestList) -> Result<Vec<CtsRow>, SuiteError> {
    Ok(cts::rows(list)?.iter().map(|row| row.facts()).collect())
}

/// For the kinds of suite that have no lists.
fn refuse_list(kind: &str, request: &ListRequest) -> Result<(), SuiteError> {
    if request.list.is_none() && !request.conformance {
        return Ok(());
    }
    Err(SuiteError::BadInput(format!(
        "--list and --conformance are for the Khronos CTS, not for {kind}; pick tests with --test"
    )))
}
