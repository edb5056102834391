//! Removes the reports that `--out` holds from an earlier run, before anything can refuse or kill
//! this one. CI would otherwise publish them as this run's.

use crate::exit::{Failure, Result};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The commands whose `--out` is a folder of reports. `run` is also that of `sweep run`.
const EXPORTERS: [&str; 4] = ["run", "submit", "watch", "export"];

/// Goes by the bare words, because a command line that does not parse is refused too.
pub fn remove(words: &[OsString]) -> Result<()> {
    let has = |wanted: &str| words.iter().any(|word| word == wanted);
    if !EXPORTERS.into_iter().any(has) || has("--dry-run") {
        return Ok(());
    }
    let apart = words.windows(2).filter(|pair| pair[0] == "--out").map(|pair| &*pair[1]);
    let joined = words.iter().filter_map(|word| word.as_bytes().strip_prefix(b"--out="));
    let mut folders = apart.chain(joined.map(OsStr::from_bytes)).filter(|name| !name.is_empty());
    folders.try_for_each(|name| farm_report::clear_export(Path::new(name))).map_err(Failure::usage)
}
