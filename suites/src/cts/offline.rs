//! Offline compilation: the programs that it needs, and where its cache goes.

use super::invocation::{CACHE_PATH, COMPILER, Invocation, VALIDATOR, is_plain};
use crate::Context;
use crate::program::find;
use farm_model::SuiteError;
use std::path::Path;

/// Checks for the programs of a row that compiles offline, and moves its cache out of the suite.
/// `folder` is where the binary runs.
pub fn prepare(row: &mut Invocation, folder: &Path, context: &Context) -> Result<(), SuiteError> {
    let mode = row.value_of("--compilation-mode").unwrap_or("online");
    let cache_mode = row.value_of("--compilation-cache-mode").unwrap_or_default();
    let only_dumps = cache_mode == "dump-cl-files";
    let only_reads = cache_mode == "force-read";
    if mode == "online" && !only_dumps {
        return Ok(());
    }
    // Without them each test prints FAILED, through no fault of the driver's.
    if !only_reads && !only_dumps {
        require(row.value_of(COMPILER).unwrap_or("cl_offline_compiler"), folder, context)?;
    }
    if mode == "spir-v" && !only_dumps && !row.has("--disable-spirv-validation") {
        require(row.value_of(VALIDATOR).unwrap_or("spirv-val"), folder, context)?;
    }
    if only_reads || row.value_of(CACHE_PATH).is_some_and(|path| path != ".") {
        return Ok(());
    }

    // The cache's file names omit the device, so targets cannot share the binary's folder.
    let cache = context.cache.join(row.file_name()).display().to_string();
    if !cache.chars().all(is_plain) {
        return Err(SuiteError::Lab(format!(
            "the CTS would hand its cache folder {cache:?} to a shell unquoted; give the agent a \
             --state whose path has no blanks or special characters"
        )));
    }
    std::fs::create_dir_all(&cache).map_err(|error| {
        SuiteError::Lab(format!("cannot create {cache}: {error}; check the agent's state folder"))
    })?;
    match row.arguments.iter().rposition(|word| word == CACHE_PATH) {
        Some(position) => row.arguments[position + 1] = cache,
        None => drop(row.arguments.splice(..0, [CACHE_PATH.to_owned(), cache])),
    }
    Ok(())
}

fn require(program: &str, folder: &Path, context: &Context) -> Result<(), SuiteError> {
    if find(program, folder, context.environment.get("PATH")).is_some() {
        return Ok(());
    }
    Err(SuiteError::Lab(format!(
        "offline compilation needs {program}, which the CTS does not ship and this agent lacks; \
         install it on the agent's PATH"
    )))
}
