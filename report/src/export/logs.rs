//! The logs of what failed, and wrappers' files.

use super::folder::ExportFolder;
use super::{Logs, names};
use farm_model::{Attempt, AttemptId, MOST_FILE_BYTES, Verdict};
use farm_results::{Matrix, TestResult};
use std::collections::hash_map::{Entry, HashMap};
use std::io::{self, Read};

/// Where each saved log and file is, relative to the export's folder.
#[derive(Default)]
pub struct SavedLogs {
    logs: HashMap<AttemptId, String>,
    files: HashMap<AttemptId, Vec<String>>,
}

impl SavedLogs {
    pub fn fetch(
        &mut self,
        matrix: &Matrix,
        folders: &[String],
        logs: &mut dyn Logs,
        folder: &mut ExportFolder,
    ) -> io::Result<()> {
        for result in &matrix.results {
            let test = || names::safe(result.found_in.as_ref().unwrap_or(&result.name));
            if let Some(attempt) = result.telling_attempt().filter(|a| !a.reading.files.is_empty())
            {
                let place = format!("{}/files/{}-{}", folders[result.column], test(), attempt.id);
                self.fetch_files(attempt, &place, logs, folder)?;
            }
            // Subtests share their test's log.
            let Some(attempt) = wanted(result).filter(|a| !self.logs.contains_key(&a.id)) else {
                continue;
            };
            let name = format!("{}/logs/{}-{}.log", folders[result.column], test(), attempt.id);
            folder.write(&name, |out| match logs.copy_log(attempt.id, out) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    writeln!(out, "farm: there is no log of attempt {}: {error}", attempt.id)
                }
                copied => copied,
            })?;
            self.logs.insert(attempt.id, name);
        }
        Ok(())
    }

    fn fetch_files(
        &mut self,
        attempt: &Attempt,
        place: &str,
        logs: &mut dyn Logs,
        folder: &mut ExportFolder,
    ) -> io::Result<()> {
        let Entry::Vacant(entry) = self.files.entry(attempt.id) else { return Ok(()) };
        let sizes = attempt.reading.files.iter().map(|file| file.size);
        let mut bytes = vec![0; sizes.fold(0, u64::saturating_add).min(MOST_FILE_BYTES) as usize];
        match logs.copy_log(attempt.id.of_files(), &mut &mut bytes[..]) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            copied => copied?,
        }
        let (saved, mut rest) = (entry.insert(Vec::new()), &bytes[..]);
        for file in &attempt.reading.files {
            // Its ending stays, since tools go by that.
            let parts = Vec::from_iter(file.name.rsplitn(2, '.').map(names::safe));
            let mut name = format!("{place}/{}", Vec::from_iter(parts.into_iter().rev()).join("."));
            while saved.contains(&name) {
                name.push('_');
            }
            folder.write(&name, |out| io::copy(&mut (&mut rest).take(file.size), out).map(drop))?;
            saved.push(name);
        }
        Ok(())
    }

    pub fn files_of(&self, attempt: &Attempt) -> Vec<&str> {
        self.files.get(&attempt.id).into_iter().flatten().map(|name| &**name).collect()
    }

    pub fn of(&self, attempt: &Attempt) -> Option<&str> {
        self.logs.get(&attempt.id).map(|name| &**name)
    }
}

/// Expected failures are left out: a baseline can hold thousands, and `farm log` has them.
fn wanted(result: &TestResult) -> Option<&Attempt> {
    let verdict = result.verdict;
    let matters = verdict.is_unexpected() || verdict.is_flake() || verdict == Verdict::NotRun;
    let matters = matters || result.fails_in_a_new_way();
    let failed =
        |attempt: &&Attempt| attempt.reading.outcome.is_failure() || verdict == Verdict::NotRun;
    result.telling_attempt().filter(|attempt| matters && failed(attempt))
}
