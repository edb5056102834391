//! Copies a coordinator's state while it runs, and puts such a copy back.
//!
//! A backup is a state folder with a note that it is complete. Its database is an SQLite file,
//! whatever the lab uses, in the schema that the lab had.

use crate::server::{DATABASE, FILES_ID, Storage, files_id};
use crate::server::{has_content, has_database, holds_logs_or_uploads};
use crate::store::{Database, StoreError, copy_from_postgres, copy_sqlite, copy_to_postgres};
use farm_state::{Folder, FolderError, unless_absent};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const NOTE: &str = "farm-backup";
const FORMAT: &str = "1";
/// Beside the database. Files are written before the rows that name them, and never change.
const PARTS: [&str; 4] = [FILES_ID, "logs", "uploads", crate::tls::GENERATED];
const URL_FILES: [&str; 2] = ["admin.url", "agent.url"];
const UNFINISHED_UPLOADS: &str = "uploads/partial";
const NAME_THE_FILES: &str = "give farm backup the coordinator's --state and --files";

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
pub async fn backup(lab: &Storage, to: &Path) -> Result<u64, BackupError> {
    if let Some(places) = lab.overlooked_places() {
        return refuse(format!(
            "this coordinator keeps {places}; give farm backup the same --database and --files"
        ));
    }
    if matches!(lab.database(), Database::Sqlite(file) if !has_content(&file)) {
        return refuse(format!(
            "{lab} holds no database; name the coordinator's state folder with --state"
        ));
    }
    if !lab.files().is_dir() {
        return refuse(format!("{} is missing; {NAME_THE_FILES}", lab.files().display()));
    }
    if to.exists() && !fs::read_dir(to).is_ok_and(|mut entries| entries.next().is_none()) {
        return refuse(format!("{} exists; name a new folder", to.display()));
    }
    let failed = |error| BackupError::Write(to.into(), error);
    let to = std::path::absolute(to).map_err(failed)?;
    let parent = to.parent().unwrap_or(&to);
    let unfinished = scratch_in(parent).map_err(failed)?;
    let copy = Storage::all_in(unfinished.path());
    let database = copy.make_files_folder().map_err(failed)?.join(DATABASE);
    let runs = match lab.database() {
        Database::Sqlite(file) => copy_sqlite(&file, &database).await?,
        postgres => {
            let (runs, id) = copy_from_postgres(&postgres, &database).await?;
            if id.is_some() && id != id_of(lab) {
                let files = lab.files().display().to_string();
                return refuse(format!("{files} is not the folder of {lab}; {NAME_THE_FILES}"));
            }
            runs
        }
    };
    let finish = || {
        File::open(&database)?.sync_all()?;
        copy_files(lab, &copy)?;
        farm_state::write_private(&unfinished.path().join(NOTE), format!("{FORMAT}\n").as_bytes())?;
        fs::rename(unfinished.path(), &to)?;
        File::open(parent)?.sync_all()
    };
    finish().map(|()| runs).map_err(failed)
}

/// Returns the number of runs. Never replaces a database, and puts this one in place last.
pub async fn restore(from: &Path, lab: &Storage) -> Result<u64, BackupError> {
    let refused = |cause| refuse(format!("{} {cause}", from.display()));
    match fs::read_to_string(from.join(NOTE)).as_deref().map(str::trim) {
        Ok(FORMAT) if has_database(from) => {}
        Ok(FORMAT) => return refused("has lost its database".into()),
        Ok(_) => return refused("was written by a newer farm; upgrade this one".into()),
        Err(error) => return refused(format!("is no folder that farm backup wrote: {error}")),
    }
    let (copy, folder) = (Storage::all_in(from), Folder::lock(&lab.folder())?);
    if has_database(&lab.state) {
        return refuse(format!(
            "{} holds a database; move that folder away, or name another with --state",
            folder.path().display()
        ));
    }
    if let Some(files) = lab.files.as_ref().filter(|_| has_others_files(lab, &copy)) {
        let files = files.display();
        return refuse(format!("{files} may hold another lab's files; name a new folder"));
    }
    let failed = |error| BackupError::Write(lab.state.clone(), error);
    let place_files = || {
        let files = lab.make_files_folder()?;
        copy_files(&copy, lab)?;
        lab.note_what_is_elsewhere().map(|()| files)
    };
    let taken = || refuse(format!("{lab} is in use or not empty; name a new database"));
    let saved = copy.folder().join(DATABASE);
    let file = match lab.database() {
        Database::Sqlite(file) if has_content(&file) => return taken(),
        Database::Sqlite(file) => std::path::absolute(file).map_err(failed)?,
        postgres => {
            let before_commit = || place_files().and_then(|files| files_id(&files)).map_err(failed);
            return copy_to_postgres(&saved, &postgres, before_commit)
                .await?
                .map_or_else(taken, Ok);
        }
    };
    let parent = file.parent().unwrap_or(&file);
    let unfinished = scratch_in(parent).map_err(failed)?;
    let database = unfinished.path().join(DATABASE);
    let runs = copy_sqlite(&saved, &database).await?;
    let finish = || {
        place_files()?;
        // The journal of a database that was removed would be applied to this one.
        for ending in ["-wal", "-shm"] {
            let mut journal = file.clone().into_os_string();
            journal.push(ending);
            unless_absent(fs::remove_file(journal))?;
        }
        File::open(&database)?.sync_all()?;
        fs::rename(&database, &file)?;
        File::open(parent)?.sync_all()
    };
    finish().map(|()| runs).map_err(failed)
}

fn refuse<T>(cause: String) -> Result<T, BackupError> {
    Err(BackupError::Refused(cause))
}

fn id_of(lab: &Storage) -> Option<String> {
    fs::read_to_string(lab.files().join(FILES_ID)).ok().map(|id| id.trim().into())
}

/// Another lab's logs would be overwritten, and its uploads removed as waste.
fn has_others_files(lab: &Storage, backup: &Storage) -> bool {
    match id_of(lab) {
        Some(id) => Some(id) != id_of(backup),
        None => holds_logs_or_uploads(&lab.files()),
    }
}

/// Private, since a backup holds the admin's token.
fn scratch_in(parent: &Path) -> io::Result<tempfile::TempDir> {
    fs::create_dir_all(parent)?;
    let private = fs::Permissions::from_mode(0o700);
    tempfile::Builder::new().prefix(".farm-unfinished-").permissions(private).tempdir_in(parent)
}

fn copy_files(from: &Storage, to: &Storage) -> io::Result<()> {
    for part in PARTS {
        copy_tree(&from.files().join(part), &to.files().join(part))?;
    }
    for file in URL_FILES {
        copy_tree(&from.state.join(file), &to.state.join(file))?;
    }
    File::open(to.files())?.sync_all()?;
    File::open(&to.state)?.sync_all()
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
