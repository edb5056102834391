//! The environment of a driver's processes.

use super::Declared;
use crate::process::Environment;
use std::path::Path;

/// How the names begin that steer loaders or `farm` itself. `FARM_URL` holds a token.
const WITHHELD: &str = "FARM_ OCL_ICD_ OPENCL_VENDOR_PATH OPENCL_LAYER OPENCL_DYLIB_PATH";

/// How the names begin that drivers read, so that a reproduction needs them.
const RECORDED: &str = "LD_LIBRARY_PATH LD_PRELOAD POCL_ RUSTICL_ CLOVER_ MESA_ GALLIUM_ LP_ NIR_ \
    OCLGRIND_ CUDA_VISIBLE CUDA_CACHE CUDA_DEVICE CL_CONFIG_ HSA_ ROCR_ GPU_ AMD_ NEO IGC_ \
    INTEL_DEBUG ZE_ CLVK_ VK_";

const SECRET_WORDS: &[&str] = &["TOKEN", "SECRET", "PASS", "KEY", "AUTH"];

/// All that the driver's processes get, and the part of it that is stored with attempts.
pub fn of(driver: &Declared, icd_folder: &Path) -> (Environment, Environment) {
    let starts_with_any =
        |name: &str, list: &str| list.split(' ').any(|start| name.starts_with(start));
    let inherited = std::env::vars_os();
    let mut whole: Environment = inherited
        .filter_map(|(n, v)| Some((n.into_string().ok()?, v.into_string().ok()?)))
        .collect();
    whole.retain(|name, _| !starts_with_any(name, WITHHELD) && !farm_suites::steers_a_suite(name));
    // PoCL runs the linker by name, and aborts without it.
    whole.entry("PATH".into()).or_insert("/usr/local/bin:/usr/bin:/bin".into());

    let mut recorded = whole.clone();
    recorded.retain(|name, _| {
        starts_with_any(name, RECORDED) && !SECRET_WORDS.iter().any(|word| name.contains(word))
    });
    recorded.extend(driver.env.clone());
    // The one setting that isolates a driver under both loaders; Khronos's needs the slash.
    recorded.remove("OCL_ICD_FILENAMES");
    recorded.insert("OCL_ICD_VENDORS".into(), format!("{}/", icd_folder.display()));
    whole.extend(recorded.clone());
    (whole, recorded)
}
