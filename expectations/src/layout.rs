//! The folder that `--expectations` names: files for all targets at its top, and a subfolder for
//! each target.

use crate::{Error, file};
use regex::regex;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

pub const FAILS: &str = "fails.txt";
pub const SKIPS: &str = "skips.txt";
pub const FLAKES: &str = "flakes.txt";
/// Also as the end of a name, as in Mesa's `radeonsi-single-thread.txt`. For a target that such a
/// file was not meant for, it costs only time.
const SINGLE_THREAD: &str = "single-thread.txt";
const KINDS: [&str; 4] = [FAILS, SKIPS, FLAKES, SINGLE_THREAD];

#[derive(Default)]
pub struct FolderScan {
    /// The files of each target, or of all, in the order of `KINDS`.
    pub targets: BTreeMap<Option<String>, [Vec<PathBuf>; 4]>,
    /// Files that look like expectations, but have no place in the layout.
    strays: Vec<PathBuf>,
}

impl FolderScan {
    pub fn scan(directory: &Path) -> Result<Self, Error> {
        if !directory.is_dir() {
            let cause = "there is no such folder; check the path, or create it with \
                         `farm baseline RUN --expectations DIR`";
            return Err(Error::file(directory, cause));
        }
        let mut layout = Self::default();
        let walk = WalkDir::new(directory).min_depth(1).follow_links(true).sort_by_file_name();
        let visible = |entry: &walkdir::DirEntry| !is_hidden(entry.path());
        for entry in walk.into_iter().filter_entry(visible) {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {}
                Ok(entry) => layout.place(directory, entry.into_path()),
                // Such as the dangling link that an editor uses as a lock.
                Err(error) if error.path().is_some_and(is_hidden) => {}
                Err(error) => {
                    let path = error.path().unwrap_or(directory).to_owned();
                    return Err(Error::io("read", &path)(error.into()));
                }
            }
        }
        layout.reject_drivers();
        Ok(layout)
    }

    /// Files in `pocl/`, beside `pocl/amd-epyc/`, were meant for a driver and apply to no target.
    fn reject_drivers(&mut self) {
        let names = self.targets.keys().flatten();
        let drivers: Vec<_> =
            names.filter_map(|name| Some(name.rsplit_once('/')?.0.to_owned())).collect();
        for files in drivers.into_iter().filter_map(|driver| self.targets.remove(&Some(driver))) {
            self.strays.extend(files.concat());
        }
    }

    fn place(&mut self, directory: &Path, path: PathBuf) {
        let relative = path.strip_prefix(directory).unwrap_or(&path).to_string_lossy().into_owned();
        let (target, name) = match relative.rsplit_once('/') {
            Some((target, name)) => (Some(target), name),
            None => (None, &*relative),
        };
        let plain = name.strip_suffix(".zst").unwrap_or(name);
        let kind = if plain.ends_with(SINGLE_THREAD) { SINGLE_THREAD } else { plain };
        let kind = KINDS.iter().position(|known| *known == kind);
        let Some(kind) = kind.filter(|_| target.is_none_or(is_target)) else {
            self.strays.extend(looks_meant(name).then_some(path));
            return;
        };
        let list = &mut self.targets.entry(target.map(Into::into)).or_default()[kind];
        list.push(path.with_file_name(plain));
        list.dedup();
    }

    /// Fails if a stray is not among the files that were read, through an include or an option.
    pub fn check_strays(&self, read: &BTreeSet<PathBuf>) -> Result<(), Error> {
        let cause = format!(
            "this file would be ignored: only {FAILS}, {SKIPS}, {FLAKES} and {SINGLE_THREAD} are \
             read, at the top of the folder or under a target's name, such as \
             pocl/amd-epyc/{FAILS}; rename it or move it"
        );
        match self.strays.iter().find(|stray| !read.contains(&file::identity(stray))) {
            Some(stray) => Err(Error::file(stray, cause)),
            None => Ok(()),
        }
    }
}

/// Where a target's files are.
pub fn folder(directory: &Path, target: &str) -> Result<PathBuf, Error> {
    if is_target(target) {
        return Ok(directory.join(target));
    }
    let cause = format!("the target {target:?} can have no folder here; give it an alias");
    Err(Error::file(directory, cause))
}

/// An alias may have any number of parts. `pocl/amd-epyc#2` is a column.
fn is_target(name: &str) -> bool {
    name.split('/').all(|part| !part.is_empty() && !part.starts_with('.') && !part.contains('#'))
}

/// Names of files that someone expects to be read. Editors' and merge tools' copies are not.
fn looks_meant(name: &str) -> bool {
    let meant = regex!(
        r"(?i)(fail|skip|flak|baseline|expect|results|single.?thread)([^.~]*|.*\.(txt|csv|tsv|list)(\.(zst|gz|xz))?)$"
    );
    meant.is_match(name)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
