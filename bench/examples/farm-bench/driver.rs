//! Gives every runner the same conditions: one driver, and the same state of its compiler cache.

use crate::process::Process;
use anyhow::Result;
use std::fs;
use std::path::Path;
use std::process::Command;

const CACHES: [&str; 3] = ["CUDA_CACHE_PATH", "XDG_CACHE_HOME", "POCL_CACHE_DIR"];

#[derive(Clone, Copy, PartialEq)]
pub enum Cache {
    Cold,
    /// The user's own, as earlier runs have left it.
    Warm,
}

/// `folder` must be new, and gets the log. The variables are inherited: declared to `farm`, they
/// would change the driver's fingerprint from run to run.
pub fn start(command: &mut Command, library: &str, cache: Cache, folder: &Path) -> Result<Process> {
    let vendors = folder.join("vendors");
    fs::create_dir(&vendors)?;
    fs::write(vendors.join("driver.icd"), format!("{library}\n"))?;
    // Khronos's loader needs the slash.
    command.env("OCL_ICD_VENDORS", format!("{}/", vendors.display()));
    // `farm` withholds these from its tests.
    for name in ["OCL_ICD_FILENAMES", "OPENCL_LAYERS", "CL_WIMPY_MODE"] {
        command.env_remove(name);
    }
    for name in CACHES.into_iter().filter(|_| cache == Cache::Cold) {
        let cache = folder.join(name.to_lowercase());
        fs::create_dir(&cache)?;
        command.env(name, cache);
    }
    Process::start(command, &folder.join("log"))
}
