//! The logs of what failed.

use super::folder::ExportFolder;
use super::{Logs, names};
use farm_model::{Attempt, AttemptId, Verdict};
use farm_results::{Matrix, TestResult};
use std::collections::HashMap;
use std::io;

/// Where each saved log is, relative to the export's folder.
#[derive(Default)]
pub struct SavedLogs(HashMap<AttemptId, String>);

impl SavedLogs {
    pub fn fetch(
        &mut self,
        matrix: &Matrix,
        folders: &[String],
        logs: &mut dyn Logs,
        folder: &mut ExportFolder,
    ) -> io::Result<()> {
        for result in &matrix.results {
            // Subtests share their test's log.
            let Some(attempt) = wanted(result).filter(|a| !self.0.contains_key(&a.id)) else {
                continue;
            };
            let test = names::safe(result.found_in.as_ref().unwrap_or(&result.name));
            let name = format!("{}/logs/{test}-{}.log", folders[result.column], attempt.id);
            folder.write(&name, |out| match logs.copy_log(attempt.id, out) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    writeln!(out, "farm: there is no log of attempt {}: {error}", attempt.id)
                }
                copied => copied,
            })?;
            self.0.insert(attempt.id, name);
        }
        Ok(())
    }

    pub fn of(&self, attempt: &Attempt) -> Option<&str> {
        self.0.get(&attempt.id).map(|name| &**name)
    }
}

/// Expected failures are left out: a baseline can hold thousands, and `farm log` has them.
fn wanted(result: &TestResult) -> Option<&Attempt> {
    let verdict = result.verdict;
    let matters = verdict.is_unexpected() || verdict.is_flake() || verdict == Verdict::NotRun;
    let failed =
        |attempt: &&Attempt| attempt.reading.outcome.is_failure() || verdict == Verdict::NotRun;
    result.telling_attempt().filter(|attempt| matters && failed(attempt))
}
