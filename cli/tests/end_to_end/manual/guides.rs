//! Each guide, with what it takes its reader to have at hand.

use super::driver::FAULTY;
use super::reader::Reader;
use crate::lab::OCLGRIND;

const BUILD: &str = "OpenCL-CTS/build/test_conformance";

/// What those of the CTS's tests that the guides pick do on Debian 12's drivers.
const API: &str = "get_context_info
    get_context_info_mult_devices: fail Context must contain exact number of devices if driver pocl; \
        skip if driver rusticl
    create_context_from_type
    create_context_from_type_device_type_all
    create_context_from_type_device_type_default: fail clCreateContextFromType failed! \
        (CL_DEVICE_NOT_FOUND from /OpenCL-CTS/test_conformance/api/test_create_context_from_type.cpp:201) \
        if driver rusticl";

impl Reader {
    /// A checkout of the CTS. The guides' output comes from a real one, which `FARM_CTS` may name.
    /// Otherwise the stand-in plays what that did.
    fn has_cts(&mut self) {
        if let Some(real) = std::env::var_os("FARM_CTS") {
            return self.prepares(&format!("cp -rL {} OpenCL-CTS", real.display()));
        }
        self.lab.binary("api", API);
        let list = "OpenCL-CTS/test_conformance/opencl_conformance_tests_quick.csv";
        self.lab.write(list, "API,api/test_api\n");
        self.prepares(&format!("mkdir OpenCL-CTS/build; cp -rL cts {BUILD}; rm -r cts"));
    }

    fn has_lab(&mut self) {
        self.types("farm coordinator");
        self.prepares("export FARM_URL=~/.local/state/farm/admin.url");
        let url = "--url ~/.local/state/farm/agent.url";
        self.types(&format!("farm agent {url} --name box1 {OCLGRIND} --allow-pushed"));
    }
}

#[test]
fn the_readme() {
    let mut reader = Reader::new();
    reader.has_cts();
    reader.follows("README.md");
}

#[test]
fn a_first_run() {
    let mut reader = Reader::new();
    reader.has_cts();
    reader.follows("docs/guides/first-run.md");
}

#[test]
fn a_lab() {
    let mut reader = Reader::new();
    reader.has_cts();
    reader.follows("docs/guides/lab.md");
}

#[test]
fn a_nightly_sweep() {
    let mut reader = Reader::new();
    reader.has_lab();
    reader.has_driver();
    reader.commits(&["Check the size of a region", FAULTY, "Name the worker threads"]);
    reader.follows("docs/guides/nightly.md");
}

#[test]
fn gating_a_merge_request() {
    let mut reader = Reader::new();
    reader.has_lab();
    reader.has_driver();
    reader.prepares("git switch -qc layouts");
    reader.commits(&[FAULTY]);
    reader.follows("docs/guides/merge-request.md");
}

#[test]
fn from_a_crash_to_its_commit() {
    let mut reader = Reader::new();
    reader.has_lab();
    reader.has_driver();
    reader.commits(&["Check the size of a region", "Name the worker threads", FAULTY]);
    reader.commits(&["Free events earlier", "Log unknown options"]);
    reader.follows("docs/guides/crash-to-commit.md");
}

#[test]
fn from_other_runners() {
    let mut reader = Reader::new();
    reader.has_cts();
    reader.follows("docs/guides/from-other-runners.md");
}

#[test]
fn your_own_suite() {
    Reader::new().follows("docs/guides/own-suite.md");
}

#[test]
fn a_khronos_submission() {
    let mut reader = Reader::new();
    reader.has_cts();
    reader.follows("docs/guides/submission.md");
}
