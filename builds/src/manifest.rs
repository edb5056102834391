//! The list of a build's files, and the rules that keep all of them inside its folder.

use crate::{Digest, Error, Result};
use farm_model::BuildRole;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub(crate) const MOST_ENTRIES: usize = 100_000;
pub(crate) const MOST_BYTES: usize = 32 << 20;
const PATH_BYTES: usize = 1024;
const NAME_BYTES: usize = 255;
/// All variables of a driver together.
const ENV_BYTES: usize = 64 << 10;

/// A field that only a later version knows might change what runs, so it is an error.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub role: BuildRole,
    /// By path. A folder sorts before what is in it.
    pub entries: BTreeMap<String, Entry>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Entry {
    Folder { mode: u32 },
    File { mode: u32, size: u64, digest: Digest },
    Link { target: String },
}

impl Manifest {
    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("all keys are strings")
    }

    /// Accepts only a manifest that is safe to unpack.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if bytes.len() > MOST_BYTES {
            let cause = format!(
                "the list of the build's files takes over {MOST_BYTES} bytes, which is the limit"
            );
            return Err(Error::Refused(cause));
        }
        let unreadable =
            |error| Error::Refused(format!("this farm cannot read the build's manifest: {error}"));
        let manifest: Self = serde_json::from_slice(bytes).map_err(unreadable)?;
        manifest.check().map_err(Error::Refused)?;
        Ok(manifest)
    }

    /// Each file's path, size and digest.
    pub fn files(&self) -> impl Iterator<Item = (&str, u64, Digest)> {
        self.entries.iter().filter_map(|(path, entry)| match entry {
            Entry::File { size, digest, .. } => Some((path.as_str(), *size, *digest)),
            Entry::Folder { .. } | Entry::Link { .. } => None,
        })
    }

    /// Each distinct content, with its size.
    pub fn contents(&self) -> BTreeMap<Digest, u64> {
        self.files().map(|(_, size, digest)| (digest, size)).collect()
    }

    pub fn bytes(&self) -> u64 {
        self.files().fold(0, |sum, (_, size, _)| sum.saturating_add(size))
    }

    pub(crate) fn check(&self) -> std::result::Result<(), String> {
        if self.entries.len() > MOST_ENTRIES {
            return Err(too_many_entries());
        }
        for (path, entry) in &self.entries {
            let refused = |cause| format!("{path:?} cannot be part of a build: {cause}");
            self.check_entry(path, entry).map_err(refused)?;
        }
        let BuildRole::Driver { icd, env } = &self.role else { return Ok(()) };
        if !is_plain(icd) || icd.contains('\n') {
            return Err(format!("the library {icd:?} is not inside the build's folder"));
        }
        if env.iter().map(|(name, value)| name.len() + value.len() + 2).sum::<usize>() > ENV_BYTES {
            return Err(format!("the variables take over {ENV_BYTES} bytes, which is the limit"));
        }
        env.iter().try_for_each(|(name, value)| check_variable(name, value))
    }

    fn check_entry(&self, path: &str, entry: &Entry) -> std::result::Result<(), &'static str> {
        if !is_plain(path) {
            return Err("a path must be relative, without `.` or `..`, and at most 1,024 bytes");
        }
        // So nothing is ever written through a link, and a link's depth is what its path says.
        let parent = path.rsplit_once('/').map(|(parent, _)| self.entries.get(parent));
        if !matches!(parent, None | Some(Some(Entry::Folder { .. }))) {
            return Err("its parent is no folder");
        }
        match entry {
            Entry::Link { target } if !stays_inside(path, target) => {
                Err("it links outside the folder")
            }
            Entry::Folder { mode } | Entry::File { mode, .. } if *mode > 0o777 => {
                Err("its mode has more than permissions")
            }
            _ => Ok(()),
        }
    }
}

pub(crate) fn too_many_entries() -> String {
    format!(
        "a build may have up to {MOST_ENTRIES} files, folders and links; leave some out with --exclude"
    )
}

fn is_plain(path: &str) -> bool {
    let is_name = |name: &str| !["", ".", ".."].contains(&name) && name.len() <= NAME_BYTES;
    path.len() <= PATH_BYTES && !path.contains('\0') && path.split('/').all(is_name)
}

/// `..` may only lead: after a name, which may be another link, it could go anywhere.
pub(crate) fn stays_inside(link: &str, target: &str) -> bool {
    let parts: Vec<_> = target.split('/').collect();
    let (up, down) = parts.split_at(parts.iter().take_while(|part| **part == "..").count());
    let is_relative = !parts[0].is_empty() && target.len() <= PATH_BYTES && !target.contains('\0');
    is_relative && up.len() <= link.matches('/').count() && !down.contains(&"..")
}

/// Checks a variable that a driver declares, be it pushed or installed.
pub fn check_variable(name: &str, value: &str) -> std::result::Result<(), String> {
    let cause = match name {
        "CL_WIMPY_MODE" => "it weakens tests unmarked; put -w in the list's rows",
        "FARM_URL" => "tests must not get a token",
        _ if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') => {
            "no process can have such a variable"
        }
        _ => return Ok(()),
    };
    Err(format!("cannot declare the variable {name:?}: {cause}"))
}
