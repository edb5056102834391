//! Keeps a new lab from starting among the files of an old one, which it would remove as waste.

use super::{ELSEWHERE, ServerError};
use crate::store::{Database, Store};
use std::path::Path;

/// An empty file is no database: SQLite would make a new one of it.
pub fn has_content(file: &Path) -> bool {
    file.metadata().is_ok_and(|file| file.len() > 0)
}

fn holds_a_file(path: &Path) -> bool {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flatten().any(|entry| holds_a_file(&entry.path())),
        Err(_) => path.is_file(),
    }
}

pub fn holds_logs_or_uploads(files: &Path) -> bool {
    ["logs", "uploads"].iter().any(|part| holds_a_file(&files.join(part)))
}

/// For a database that holds no lab.
pub fn check_no_files(database: &Database, files: &Path) -> Result<(), ServerError> {
    if !holds_logs_or_uploads(files) {
        return Ok(());
    }
    let fault = match database {
        Database::Sqlite(file) if !file.exists() => format!("{} is missing", file.display()),
        Database::Sqlite(file) => format!("{} is empty", file.display()),
        Database::Postgres(_) => format!("{database} is empty"),
    };
    let note = std::fs::read_to_string(files.join(ELSEWHERE)).ok();
    let note = note.filter(|places| !places.contains(&database.to_string()));
    let hint = note.map(|places| format!(" (the last coordinator here kept {places})"));
    Err(ServerError::LostDatabase { fault: fault + &hint.unwrap_or_default(), files: files.into() })
}

/// Before an SQLite file is opened, since that creates it and discards its journal.
pub fn check_file(database: &Database, files: &Path) -> Result<(), ServerError> {
    match database {
        Database::Sqlite(file) if !has_content(file) => check_no_files(database, files),
        _ => Ok(()),
    }
}

/// Opens the database, unless it has lost its lab.
pub async fn connect(database: &Database, files: &Path) -> Result<Store, ServerError> {
    check_file(database, files)?;
    let store = Store::connect(database).await?;
    if store.lab_id().await?.is_empty() {
        check_no_files(database, files)?;
    }
    Ok(store)
}
