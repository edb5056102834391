//! Copies a coordinator's state while it runs, and puts such a copy back.
//!
//! A backup is a state folder with a note that it is complete.

use crate::log_files::unless_absent;
use crate::server::{DATABASE, ELSEWHERE, FOLDER, has_database};
use crate::store::{StoreError, copy_sqlite};
use farm_state::{Folder, FolderError};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const NOTE: &str = "farm-backup";
const FORMAT: &str = "1";
/// Beside the database. Files are written before the rows that name them, and never change.
const PARTS: [&str; 3] = ["logs", "uploads", crate::tls::GENERATED];
const URL_FILES: [&str; 2] = ["admin.url", "agent.url"];
const UNFINISHED_UPLOADS: &str = "uploads/partial";

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    /// The folders that were named are at fault.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Folder(#[from] FolderError),
    #[error("cannot copy the database: {0}")]
    Store(#[from] StoreError),
    #[error("cannot write {0}: {1}")]
    Write(PathBuf, io::Error),
}

/// Returns the number of runs. `to` appears only once it is whole.
pub async fn backup(state: &Path, to: &Path) -> Result<u64, BackupError> {
    if let Ok(places) = fs::read_to_string(state.join(FOLDER).join(ELSEWHERE)) {
        return Err(BackupError::Refused(format!(
            "this coordinator keeps {places}, and farm backup copies only a state folder; \
             back up the database with its own tools, and then copy the files"
        )));
    }
    if !has_database(state) {
        let state = state.display();
        return Err(BackupError::Refused(format!(
            "{state} holds no database; name the coordinator's state folder with --state"
        )));
    }
    if to.exists() && !fs::read_dir(to).is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(BackupError::Refused(format!("{} exists; name a new folder", to.display())));
    }
    let failed = |error| BackupError::Write(to.into(), error);
    let to = std::path::absolute(to).map_err(failed)?;
    let parent = to.parent().unwrap_or(&to);
    let unfinished = scratch_in(parent).map_err(failed)?;
    let runs = copy_state(state, unfinished.path()).await?;
    let finish = || {
        farm_state::write_private(&unfinished.path().join(NOTE), format!("{FORMAT}\n").as_bytes())?;
        fs::rename(unfinished.path(), &to)?;
        File::open(parent)?.sync_all()
    };
    finish().map(|()| runs).map_err(failed)
}

/// Returns the number of runs. Never replaces a database.
pub async fn restore(from: &Path, state: &Path) -> Result<u64, BackupError> {
    let refused = |cause| Err(BackupError::Refused(format!("{} {cause}", from.display())));
    match fs::read_to_string(from.join(NOTE)).as_deref().map(str::trim) {
        Ok(FORMAT) if has_database(from) => {}
        Ok(FORMAT) => return refused("has lost its database".into()),
        Ok(_) => return refused("was written by a newer farm; upgrade this one".into()),
        Err(error) => return refused(format!("is no folder that farm backup wrote: {error}")),
    }
    let folder = Folder::lock(&state.join(FOLDER))?;
    if has_database(state) {
        return Err(BackupError::Refused(format!(
            "{} holds a database; move that folder away, or name another with --state",
            folder.path().display()
        )));
    }
    let failed = |error| BackupError::Write(state.into(), error);
    let unfinished = scratch_in(folder.path()).map_err(failed)?;
    let database = unfinished.path().join(DATABASE);
    let runs = copy_sqlite(&from.join(FOLDER).join(DATABASE), &database).await?;
    let finish = || {
        copy_files(from, state)?;
        // The journal of a database that was removed would be applied to this one.
        for ending in ["wal", "shm"] {
            unless_absent(fs::remove_file(folder.path().join(format!("{DATABASE}-{ending}"))))?;
        }
        File::open(&database)?.sync_all()?;
        fs::rename(&database, folder.path().join(DATABASE))?;
        File::open(folder.path())?.sync_all()
    };
    finish().map(|()| runs).map_err(failed)
}

/// Private, since a backup holds the admin's token.
fn scratch_in(parent: &Path) -> io::Result<tempfile::TempDir> {
    fs::create_dir_all(parent)?;
    let private = fs::Permissions::from_mode(0o700);
    tempfile::Builder::new().prefix(".farm-unfinished-").permissions(private).tempdir_in(parent)
}

async fn copy_state(from: &Path, to: &Path) -> Result<u64, BackupError> {
    let failed = |error| BackupError::Write(to.into(), error);
    let database = to.join(FOLDER).join(DATABASE);
    fs::create_dir(to.join(FOLDER)).map_err(failed)?;
    let runs = copy_sqlite(&from.join(FOLDER).join(DATABASE), &database).await?;
    File::open(database).and_then(|file| file.sync_all()).map_err(failed)?;
    copy_files(from, to).map(|()| runs).map_err(failed)
}

fn copy_files(from: &Path, to: &Path) -> io::Result<()> {
    let parts = PARTS.iter().map(|part| Path::new(FOLDER).join(part));
    for part in parts.chain(URL_FILES.map(PathBuf::from)) {
        copy_tree(&from.join(&part), &to.join(&part))?;
    }
    File::open(to.join(FOLDER))?.sync_all()?;
    File::open(to)?.sync_all()
}

/// What vanishes meanwhile was being written, or has expired.
fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    let copy = || {
        if fs::metadata(from)?.is_dir() {
            fs::create_dir_all(to)?;
            for entry in fs::read_dir(from)?.filter(|_| !from.ends_with(UNFINISHED_UPLOADS)) {
                let name = entry?.file_name();
                copy_tree(&from.join(&name), &to.join(&name))?;
            }
        } else {
            unless_absent(fs::remove_file(to))?;
            fs::copy(from, to)?;
        }
        File::open(to)?.sync_all()
    };
    copy().or_else(|error| if from.try_exists()? { Err(error) } else { Ok(()) })
}
