//! The folder of an export, with a manifest that tells our files from the user's.
//!
//! A file is ours only while it has the digest that the manifest lists. So a form that the user
//! has filled in is theirs, and no manifest can make us remove what we did not write.

use farm_model::text::printable;
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

const MANIFEST: &str = ".farm-export";
/// Starts the name of a file that is being written.
const PARTIAL: &str = ".farm-partial";

pub struct ExportFolder {
    root: PathBuf,
    manifest: File,
}

/// Removes an earlier export from a folder, and what a killed one has left.
pub fn clear_export(root: &Path) -> io::Result<()> {
    let path = root.join(MANIFEST);
    if path.symlink_metadata().is_err() {
        return Ok(());
    }
    let listed = fs::read(&path).map_err(about(&path))?;
    for (digest, name) in
        String::from_utf8_lossy(&listed).lines().filter_map(|l| l.split_once("  "))
    {
        remove_if_ours(root, Path::new(name), digest)?;
    }
    for entry in root.read_dir().map_err(about(root))?.flatten() {
        if entry.file_name().to_string_lossy().starts_with(PARTIAL) {
            fs::remove_file(entry.path()).map_err(about(&entry.path()))?;
        }
    }
    fs::remove_file(&path).map_err(about(&path))
}

impl ExportFolder {
    /// Creates the folder, or clears it of an earlier export.
    pub fn open(root: &Path) -> io::Result<Self> {
        fs::create_dir_all(root).map_err(about(root))?;
        clear_export(root)?;
        let path = root.join(MANIFEST);
        Ok(Self { root: root.into(), manifest: File::create_new(&path).map_err(about(&path))? })
    }

    /// The file appears whole or not at all, even if this process is killed.
    pub fn write(
        &mut self,
        name: &str,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let path = self.root.join(name);
        let write = || {
            let mut partial = tempfile::Builder::new();
            partial.prefix(PARTIAL).permissions(Permissions::from_mode(0o666));
            let mut out = BufWriter::new(partial.tempfile_in(&self.root)?);
            fill(&mut out)?;
            let file = out.into_inner()?;
            // Listed first, so that no file of ours is ever taken for the user's.
            self.manifest.write_all(format!("{}  {name}\n", digest(file.path())?).as_bytes())?;
            fs::create_dir_all(path.parent().unwrap_or(&self.root))?;
            set_aside(&path)?;
            file.persist(&path).map(drop).map_err(io::Error::from)
        };
        write().map_err(about(&path))
    }
}

fn remove_if_ours(root: &Path, name: &Path, listed: &str) -> io::Result<()> {
    let path = root.join(name);
    let is_inside = name.components().all(|part| matches!(part, Component::Normal(_)));
    let is_file = path.symlink_metadata().is_ok_and(|metadata| metadata.is_file());
    if is_inside && is_file && digest(&path).map_err(about(&path))? == listed {
        fs::remove_file(&path).map_err(about(&path))?;
        let mut folders = path.ancestors().skip(1).take(name.components().count() - 1);
        // Stops at the first that is not empty.
        let _ = folders.try_for_each(fs::remove_dir);
    }
    Ok(())
}

/// Moves a user's file out of the way of ours, to `NAME.1.saved` or the next free number.
fn set_aside(path: &Path) -> io::Result<()> {
    let exists = |path: &Path| path.symlink_metadata().is_ok();
    if !exists(path) {
        return Ok(());
    }
    let mut names =
        (1..u32::MAX).map(|number| path.with_added_extension(format!("{number}.saved")));
    fs::rename(path, names.find(|name| !exists(name)).ok_or(io::ErrorKind::AlreadyExists)?)
}

fn digest(path: &Path) -> io::Result<String> {
    Ok(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize().to_string())
}

fn about(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| {
        let message = format!("cannot write {}: {error}", path.display());
        io::Error::new(error.kind(), printable(&message))
    }
}
