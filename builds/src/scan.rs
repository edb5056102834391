//! Makes a manifest of a folder.

use crate::manifest::{MOST_ENTRIES, stays_inside, too_many_entries};
use crate::vault::listing;
use crate::{Digest, Entry, Error, Manifest, Result, architecture, at};
use farm_model::{ANY_ARCH, BuildRole};
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub struct Scan {
    /// Absolute, and without links.
    pub root: PathBuf,
    pub manifest: Manifest,
}

/// Reads every file but those that `excluded` picks by their path, and what builds leave behind.
/// `progress` is told the size of each.
pub fn scan(
    folder: &Path,
    role: BuildRole,
    excluded: impl Fn(&str) -> bool,
    progress: impl Fn(u64),
) -> Result<Scan> {
    let root = folder.canonicalize().map_err(at(folder))?;
    let mut entries = BTreeMap::new();
    let mut waiting = listing(&root)?;
    while let Some(path) = waiting.pop() {
        let name = path.strip_prefix(&root).unwrap_or(&path).to_string_lossy().into_owned();
        let file = path.symlink_metadata().map_err(at(&path))?;
        if excluded(&name) || is_left_by_a_build(&name, file.is_dir(), &role) {
            continue;
        }
        if root.join(&name) != path {
            return Err(unfit(&path, "has a name that is not UTF-8; rename it"));
        }
        let mode = file.permissions().mode() & 0o777;
        let entry = if file.is_dir() {
            waiting.extend(listing(&path)?);
            Entry::Folder { mode }
        } else if file.is_symlink() {
            Entry::Link { target: link_target(&root, &name)? }
        } else if file.is_file() {
            let (digest, size) = Digest::of_file(&path).map_err(at(&path))?;
            progress(size);
            Entry::File { mode, size, digest }
        } else {
            // Sockets, pipes and devices have no content.
            continue;
        };
        entries.insert(name, entry);
        if entries.len() > MOST_ENTRIES {
            return Err(Error::Refused(too_many_entries()));
        }
    }
    let manifest = Manifest { role, entries };
    manifest.check().map_err(Error::Refused)?;
    Ok(Scan { root, manifest })
}

fn unfit(path: &Path, cause: &str) -> Error {
    Error::Refused(format!("{} {cause}, or leave it out with --exclude", path.display()))
}

fn is_left_by_a_build(path: &str, is_folder: bool, role: &BuildRole) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    if is_folder {
        // Meson keeps the objects of `libx.so` in `libx.so.p`.
        return ["CMakeFiles", ".git"].contains(&name) || name.ends_with(".p");
    }
    // A driver may link its kernels against objects and archives of its own.
    let is_object = !role.is_driver() && [".o", ".a", ".o.d"].iter().any(|end| name.ends_with(end));
    is_object || name.starts_with(".ninja_")
}

/// The link's own target where that is safe anywhere, or else the way to where it leads here.
fn link_target(root: &Path, name: &str) -> Result<String> {
    let link = root.join(name);
    let target = fs::read_link(&link).map_err(at(&link))?;
    if let Some(target) = target.to_str().filter(|target| stays_inside(name, target)) {
        return Ok(target.into());
    }
    let end = link.canonicalize().ok();
    let Some(inside) = end.as_ref().and_then(|end| end.strip_prefix(root).ok()?.to_str()) else {
        let cause =
            format!("links outside the folder, to {}; put a copy in its place", target.display());
        return Err(unfit(&link, &cause));
    };
    let up = "../".repeat(name.matches('/').count());
    Ok(format!("{up}{}", if inside.is_empty() { "." } else { inside }))
}

impl Scan {
    /// That of a driver's library, or of all of a suite's programs and libraries.
    pub fn arch(&self) -> Result<&'static str> {
        let paths: Vec<&str> = match &self.manifest.role {
            BuildRole::Driver { icd, .. } => vec![icd],
            BuildRole::Suite { .. } => self.manifest.files().map(|(path, ..)| path).collect(),
        };
        // The ELF files of GPUs have no architecture's name.
        let named = |path| Some((architecture(&self.root.join(path)).ok()??.ok()?, path));
        let found = paths.into_iter().filter_map(named);
        let cause = match Vec::from_iter(found.collect::<BTreeMap<_, _>>())[..] {
            [(arch, _)] => return Ok(arch),
            [] if !self.manifest.role.is_driver() => return Ok(ANY_ARCH),
            [] => "the library is no ELF file of a known architecture".into(),
            [(one, first), (other, second), ..] => {
                format!("{first} is for {one}, and {second} for {other}")
            }
        };
        Err(Error::Refused(format!("{cause}; say which machines the build is for with --arch")))
    }
}
