//! A run's results: tests × columns.

use crate::{Attempt, Diagnosis, Measurement, Outcome, Past, Run, RunId, Timestamp, Verdict};
use std::time::Duration;

/// A run with its results.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Matrix {
    pub run: Run,
    /// Sorted by suite, name and column. In an open run, only what has a verdict so far.
    pub results: Vec<TestResult>,
}

/// The verdict of one test or subtest in one column.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TestResult {
    pub suite: String,
    pub name: String,
    pub group: String,
    /// The scheduled test that this result was found in: a subtest's test, or, for a row's crash
    /// at exit (whose `name` is its `group`), the test that came last in the process.
    pub found_in: Option<String>,
    /// An index into the run's columns.
    pub column: usize,
    /// Of the last attempt that counts.
    pub outcome: Outcome,
    pub verdict: Verdict,
    pub reason: Option<String>,
    /// Of the last attempt that counts; zero where `found_in` is set.
    pub duration: Duration,
    pub weakened: bool,
    pub claims: Vec<String>,
    pub measurements: Vec<Measurement>,
    /// Present if any attempt was unexpected.
    pub diagnosis: Option<Diagnosis>,
    /// Present for unexpected failures.
    pub past: Option<Past>,
    /// In the order of their arrival. Where `found_in` is set, that test's attempts as far as they
    /// reported this result, with this result's outcome. Empty if nothing was started.
    pub attempts: Vec<Attempt>,
}

impl TestResult {
    /// Whether the outcome is the driver's doing, and not the lab's or a skips file's.
    pub fn ran(&self) -> bool {
        let skipped_by_file = self.outcome == Outcome::Skip && self.attempts.is_empty();
        self.outcome != Outcome::NotRun && self.verdict != Verdict::NotRun && !skipped_by_file
    }

    /// The attempt to look at first: the last failure that counts, else the last attempt that does.
    pub fn telling_attempt(&self) -> Option<&Attempt> {
        let rank = |attempt: &&Attempt| (attempt.counts(), attempt.reading.outcome.is_failure());
        self.attempts.iter().max_by_key(rank)
    }
}

/// One past result of a test.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct HistoryEntry {
    pub run: RunId,
    pub submitted_at: Timestamp,
    pub suite: String,
    /// The column's name.
    pub column: String,
    pub driver_version: String,
    pub driver_fingerprint: String,
    pub outcome: Outcome,
    pub verdict: Verdict,
    pub duration: Duration,
    pub weakened: bool,
    pub measurements: Vec<Measurement>,
}

/// How often a test has been a flake on a target.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Flakiness {
    pub suite: String,
    pub test: String,
    pub target: String,
    /// Results with the verdict `flake` or `known_flake`.
    pub flakes: u64,
    pub results: u64,
    pub last_flake: RunId,
}
