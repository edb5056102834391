//! Results that another runner has found, on their way to becoming a run.

use crate::{Outcome, Verdict};
use std::time::Duration;

/// How much of a test's output is kept: its start and its end, each of half this size.
pub const MOST_IMPORTED_LOG_BYTES: usize = 1 << 20;

/// One file's results.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ImportedFile {
    pub name: String,
    /// As the driver names it, if the file says.
    pub device_name: String,
    pub tests: Vec<ImportedTest>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ImportedTest {
    pub suite: String,
    pub group: String,
    pub weakened: bool,
    /// A skips file kept it from starting, so its result says nothing of the driver.
    pub skipped_by_file: bool,
    pub duration: Duration,
    pub result: ImportedResult,
    /// Their names are without the test's.
    pub subtests: Vec<ImportedResult>,
    /// Compressed with zstd. Empty if the file has no output.
    pub log: Vec<u8>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ImportedResult {
    pub name: String,
    pub outcome: Outcome,
    pub verdict: Verdict,
    pub reason: Option<String>,
}

impl ImportedResult {
    /// One that no baseline has judged.
    pub fn new(name: String, outcome: Outcome, reason: Option<String>) -> Self {
        Self { name, outcome, verdict: outcome.into(), reason }
    }
}

impl ImportedFile {
    /// The same for the same results, however the file was named or saved. It is stored, so the way
    /// it is made never changes.
    pub fn digest(&self) -> String {
        let mut tests: Vec<_> = self.tests.iter().collect();
        tests.sort_by_key(|test| (&test.suite, &test.result.name));
        let mut hasher = blake3::Hasher::new();
        for test in tests {
            // A spreadsheet rounds the seconds that it saves.
            let milliseconds = (test.duration.as_secs_f64() * 1e3).round();
            hasher.update(format!("{}\0{milliseconds}\n", test.suite).as_bytes());
            let mut subtests: Vec<_> = test.subtests.iter().collect();
            subtests.sort_by_key(|subtest| &subtest.name);
            for ImportedResult { name, outcome, verdict, .. } in
                [&test.result].into_iter().chain(subtests)
            {
                hasher.update(format!("{name}\0{outcome}\0{verdict}\n").as_bytes());
            }
        }
        hasher.finalize().to_string()
    }
}
