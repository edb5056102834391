//! A working copy of a build. Tests may write there: the vault's files are never exposed.

use crate::vault::listing;
use crate::{Digest, Entry, Error, Manifest, Result, Vault, at};
use farm_state::Stamp;
use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

/// The owner can always read a file, and enter and tidy a folder.
const FILE_ACCESS: u32 = 0o400;
const FOLDER_ACCESS: u32 = 0o700;

/// Of a link itself, not of what it leads to.
fn stamp(path: &Path) -> Option<Stamp> {
    path.symlink_metadata().ok().map(Stamp::from)
}

/// Which files to look at for a change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Watch {
    /// Programs and libraries.
    Code,
    All,
}

/// A file or link as it was restored.
struct Restored {
    name: String,
    stamp: Option<Stamp>,
    is_code: bool,
}

pub struct Unpacked {
    root: PathBuf,
    files: Vec<Restored>,
}

impl Unpacked {
    /// Makes `root` hold exactly the build, and writes only what is missing or differs.
    /// The manifest must come from [`Manifest::parse`].
    pub fn restore(root: &Path, manifest: &Manifest, vault: &Vault) -> Result<Self> {
        fs::create_dir_all(root).map_err(at(root))?;
        prune(root, root, manifest)?;
        let mut files = Vec::new();
        // Links come last: where names ignore case, one could otherwise be taken for a folder.
        let (links, others): (Vec<_>, Vec<_>) =
            manifest.entries.iter().partition(|(_, entry)| matches!(entry, Entry::Link { .. }));
        for (name, entry) in others.into_iter().chain(links) {
            let path = root.join(name);
            let is_new = path.symlink_metadata().is_err();
            let is_program = match entry {
                Entry::Folder { mode } => {
                    fs::create_dir_all(&path).map_err(at(&path))?;
                    set_mode(&path, mode | FOLDER_ACCESS)?;
                    continue;
                }
                Entry::File { mode, size, digest } => {
                    if is_new {
                        write(&path, *digest, *size, vault)?;
                    }
                    set_mode(&path, mode | FILE_ACCESS)?;
                    mode & 0o111 != 0
                }
                Entry::Link { target } => {
                    symlink(target, &path).map_err(at(&path))?;
                    false
                }
            };
            let is_code = is_program || is_library(name);
            files.push(Restored { name: name.clone(), stamp: stamp(&path), is_code });
        }
        Ok(Self { root: root.into(), files })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folders that hold shared libraries.
    pub fn library_folders(&self) -> BTreeSet<PathBuf> {
        let libraries = self.files.iter().filter(|file| is_library(&file.name));
        libraries.filter_map(|file| Some(self.root.join(&file.name).parent()?.into())).collect()
    }

    /// A file of the build that has changed or gone since it was restored. New files do not count.
    pub fn changed(&self, watch: Watch) -> Option<&str> {
        let mut watched = self.files.iter().filter(|file| file.is_code || watch == Watch::All);
        let changed = watched.find(|file| stamp(&self.root.join(&file.name)) != file.stamp);
        changed.map(|file| file.name.as_str())
    }

    /// Removes a folder, whatever modes tests have left in it.
    pub fn remove(path: &Path) -> Result<()> {
        match path.symlink_metadata() {
            Err(_) => Ok(()),
            Ok(file) if !file.is_dir() => fs::remove_file(path).map_err(at(path)),
            Ok(_) => {
                set_mode(path, FOLDER_ACCESS)?;
                listing(path)?.iter().try_for_each(|inner| Self::remove(inner))?;
                fs::remove_dir(path).map_err(at(path))
            }
        }
    }
}

fn is_library(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.ends_with(".so") || name.contains(".so.")
}

/// Removes all links, and whatever else is not as the manifest says.
fn prune(root: &Path, folder: &Path, manifest: &Manifest) -> Result<()> {
    for path in listing(folder)? {
        let name = path.strip_prefix(root).ok().and_then(Path::to_str);
        let found = path.symlink_metadata().map_err(at(&path))?;
        let is_intact =
            |digest, size| Digest::of_file(&path).is_ok_and(|now| now == (digest, size));
        match name.and_then(|name| manifest.entries.get(name)) {
            Some(Entry::Folder { mode }) if found.is_dir() => {
                set_mode(&path, mode | FOLDER_ACCESS)?;
                prune(root, &path, manifest)?;
            }
            Some(Entry::File { size, digest, .. })
                if found.is_file() && is_intact(*digest, *size) => {}
            _ => Unpacked::remove(&path)?,
        }
    }
    Ok(())
}

/// The cache made room for the stated size, so no more than that is written.
fn write(path: &Path, digest: Digest, size: u64, vault: &Vault) -> Result<()> {
    let mut file = File::create_new(path).map_err(at(path))?;
    let mut left = size;
    vault.copy(digest, |content| {
        let too_large =
            || Error::Refused(format!("{} is larger than its manifest says", path.display()));
        left = left.checked_sub(content.len() as u64).ok_or_else(too_large)?;
        file.write_all(content).map_err(at(path))
    })
}

/// Leaves a right mode alone, so that the file does not seem changed.
fn set_mode(path: &Path, mode: u32) -> Result<()> {
    if path.metadata().is_ok_and(|file| file.mode() & 0o7777 == mode) {
        return Ok(());
    }
    fs::set_permissions(path, Permissions::from_mode(mode)).map_err(at(path))
}
