//! Where a lab keeps its database and its files.

use super::{DATABASE, ELSEWHERE, FOLDER};
use crate::store::Database;
use farm_state::unless_absent;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

/// Among the files of a lab on PostgreSQL.
pub const FILES_ID: &str = "id";
const DATABASE_IS_IN: &str = "its database in";
const FILES_ARE_IN: &str = "its files in";

#[derive(Debug, Clone)]
pub struct Storage {
    pub state: PathBuf,
    /// In place of the one in the state folder.
    pub database: Option<Database>,
    /// For logs, uploads and the certificate, in place of the state folder.
    pub files: Option<PathBuf>,
}

impl fmt::Display for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.database {
            Some(database) => database.fmt(f),
            None => self.state.display().fmt(f),
        }
    }
}

impl Storage {
    pub(crate) fn all_in(state: &Path) -> Self {
        Self { state: state.into(), database: None, files: None }
    }

    pub(crate) fn folder(&self) -> PathBuf {
        self.state.join(FOLDER)
    }

    pub(crate) fn database(&self) -> Database {
        self.database.clone().unwrap_or_else(|| Database::Sqlite(self.folder().join(DATABASE)))
    }

    pub(crate) fn files(&self) -> PathBuf {
        self.files.clone().unwrap_or_else(|| self.folder())
    }

    /// Makes the folder of the files, and gives its whole path.
    pub(crate) fn make_files_folder(&self) -> io::Result<PathBuf> {
        let path = self.files();
        let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(&path);
        made.and_then(|()| fs::canonicalize(&path)).map_err(farm_state::cannot("use", &path))
    }

    /// So that a backup of the state folder cannot pass for one of the lab.
    pub(crate) fn note_what_is_elsewhere(&self) -> io::Result<()> {
        let (folder, files) = (fs::canonicalize(self.folder())?, fs::canonicalize(self.files())?);
        let database =
            self.database.as_ref().map(|database| format!("{DATABASE_IS_IN} {database}"));
        let files = (files != folder).then(|| format!("{FILES_ARE_IN} {}", files.display()));
        let places: Vec<_> = database.into_iter().chain(files).collect();
        match places.is_empty() {
            true => unless_absent(fs::remove_file(folder.join(ELSEWHERE))),
            false => fs::write(folder.join(ELSEWHERE), places.join(" and ")),
        }
    }

    /// The note of what is elsewhere, if it has a place that this does not name.
    pub(crate) fn overlooked_places(&self) -> Option<String> {
        let places = fs::read_to_string(self.folder().join(ELSEWHERE)).ok()?;
        let lacks_database = self.database.is_none() && places.contains(DATABASE_IS_IN);
        let lacks_files = self.files.is_none() && places.contains(FILES_ARE_IN);
        (lacks_database || lacks_files).then_some(places)
    }
}

/// Tells this folder from others, whatever path it has on each machine.
pub fn files_id(files: &Path) -> io::Result<String> {
    let id = crate::shared_file::get_or_make(&files.join(FILES_ID), || Ok(farm_state::secret()))?;
    Ok(id.trim().into())
}
