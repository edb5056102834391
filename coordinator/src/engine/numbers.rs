//! The highest run and lease numbers that have been given out, kept apart from the database.
//!
//! A database from a backup has forgotten the later ones, while links, agents and the names of log
//! files have not.

use crate::log_files::LogFiles;
use farm_model::{LeaseId, RunId};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

#[derive(Clone)]
pub struct Numbers {
    file: Arc<File>,
    /// As they were when the file was opened.
    pub last_run: RunId,
    pub last_lease: LeaseId,
}

impl Numbers {
    pub fn open(path: &Path, logs: &LogFiles) -> io::Result<Self> {
        let named = farm_state::cannot("use", path);
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)
            .map_err(&named)?;
        let text = io::read_to_string(&file).map_err(named)?;
        let mut numbers = text.split_whitespace().filter_map(|word| word.parse().ok());
        let last_run = numbers.next().map_or_else(|| logs.last_run(), RunId);
        Ok(Self { file: file.into(), last_run, last_lease: LeaseId(numbers.next().unwrap_or(0)) })
    }

    /// Not synced, since after a power cut the database has them. The width is fixed, so that only
    /// the first write needs room on the disk.
    pub fn note(&self, run: RunId, lease: LeaseId) {
        let line = format!("run {:<19} lease {:<19}\n", run.0, lease.0);
        if let Err(error) = self.file.write_all_at(line.as_bytes(), 0) {
            tracing::warn!("cannot note the last run's number outside the database: {error}");
        }
    }
}
