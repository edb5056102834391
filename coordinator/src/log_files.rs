//! Logs that are too large for the database.

use farm_model::{AttemptId, RunId};
use farm_state::unless_absent;
use std::io;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

#[derive(Clone)]
pub struct LogFiles(PathBuf);

impl LogFiles {
    pub fn new(state: &Path) -> Self {
        Self(state.join("logs"))
    }

    pub fn path(&self, run: RunId, attempt: AttemptId) -> PathBuf {
        self.0.join(format!("{run}/{attempt}.zst"))
    }

    /// The latest run that has a folder here.
    pub fn last_run(&self) -> RunId {
        let folders = std::fs::read_dir(&self.0).into_iter().flatten().flatten();
        let runs = folders.filter_map(|folder| folder.file_name().to_str()?.parse().ok());
        RunId(runs.max().unwrap_or(0))
    }

    /// A file that vanishes unless it is kept.
    pub fn begin(&self, run: RunId) -> io::Result<NamedTempFile> {
        let folder = self.0.join(run.to_string());
        std::fs::create_dir_all(&folder)?;
        NamedTempFile::new_in(folder)
    }

    /// Gives a run the files of the one that it resumes.
    pub fn share(&self, from: RunId, to: RunId) -> io::Result<()> {
        let folder = self.0.join(to.to_string());
        for file in std::fs::read_dir(self.0.join(from.to_string())).into_iter().flatten() {
            let file = file?;
            std::fs::create_dir_all(&folder)?;
            std::fs::hard_link(file.path(), folder.join(file.file_name()))?;
        }
        Ok(())
    }

    /// Removes those of these logs that are files.
    pub fn remove(&self, run: RunId, attempts: &[AttemptId]) -> io::Result<()> {
        if !self.0.join(run.to_string()).try_exists()? {
            return Ok(());
        }
        let remove = |attempt: &AttemptId| std::fs::remove_file(self.path(run, *attempt));
        attempts.iter().map(remove).try_for_each(unless_absent)
    }

    pub fn remove_run(&self, run: RunId) -> io::Result<()> {
        unless_absent(std::fs::remove_dir_all(self.0.join(run.to_string())))
    }

    pub fn keep(&self, file: NamedTempFile, run: RunId, attempt: AttemptId) -> io::Result<()> {
        file.as_file().sync_all()?;
        file.persist(self.path(run, attempt))?;
        std::fs::File::open(self.0.join(run.to_string()))?.sync_all()
    }
}
