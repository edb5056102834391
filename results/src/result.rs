//! One result with all that is known of it.

use crate::{Age, Cell, Reference, Signature, Status};
use farm_model::{Attempt, Backtrace, Diagnosis, Measurement, Outcome, RunId, Verdict};
use std::fmt;
use std::time::Duration;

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
    pub reference: Option<Box<Reference>>,
    /// Present for unexpected failures.
    pub past: Option<Past>,
    /// Present if an attempt that counts has failed.
    pub signature: Option<Box<Signature>>,
    /// The comment above its line in a baseline or a flakes file.
    pub note: Option<String>,
    /// It only sums up its subtests, which are counted in its place.
    pub sums_up: bool,
    /// Its run is open, and retries may yet change the verdict.
    pub unconfirmed: bool,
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

    pub fn status(&self) -> Status {
        let Self { outcome, verdict, weakened, unconfirmed, .. } = *self;
        let has_failed =
            |attempt: &Attempt| attempt.counts() && attempt.reading.outcome.is_failure();
        Status {
            outcome,
            verdict,
            weakened,
            ran: self.ran(),
            failed_at_times: verdict.is_flake() && self.attempts.iter().any(has_failed),
            at_exit: self.found_in.is_some() && self.name == self.group,
            counted: !self.sums_up,
            unconfirmed,
            any_failure: false,
        }
    }

    pub fn cell(&self) -> Cell {
        Cell { status: self.status(), earlier: self.reference.as_deref().cloned() }
    }

    /// The attempt to look at first: the last failure that counts, else the last attempt that does.
    pub fn telling_attempt(&self) -> Option<&Attempt> {
        let rank = |attempt: &&Attempt| (attempt.counts(), attempt.reading.outcome.is_failure());
        self.attempts.iter().max_by_key(rank)
    }

    pub fn backtrace(&self) -> Option<&Backtrace> {
        self.telling_attempt()?.reading.backtrace.as_deref()
    }

    /// Whether it is an expected failure that its reference did not have in this way.
    pub fn fails_in_a_new_way(&self) -> bool {
        self.verdict == Verdict::ExpectedFail
            && self.signature.as_ref().is_some_and(|signature| signature.former.is_some())
    }

    /// The name that a run must ask for to get this result again. A crash at exit can be any test's
    /// of its row, and the row's name picks them all.
    pub fn picked_by(&self) -> &str {
        self.found_in.as_ref().filter(|_| self.name != self.group).unwrap_or(&self.name)
    }

    pub fn measurement(&self, name: &str) -> Option<&Measurement> {
        self.measurements.iter().find(|measurement| measurement.name == name)
    }
}

/// What earlier runs say of an unexpected failure.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Past {
    /// The run of its reference, and what that says of the failure.
    pub previous: Option<(RunId, Age)>,
    pub last_pass: Option<RunId>,
    /// What differs from `last_pass`: `driver version 3.1 → 3.2`.
    pub changes: Vec<String>,
}

impl Past {
    /// As yet without its last pass. None unless the cell is an unexpected failure.
    pub fn of(cell: &Cell) -> Option<Self> {
        let age = cell.age()?;
        Some(Self { previous: cell.reference().map(|was| (was.run, age)), ..Self::default() })
    }

    pub fn is_new(&self) -> bool {
        self.previous.is_none_or(|(_, age)| age != Age::Old)
    }
}

/// `new: last passed in run 6; changed since: driver version 3.1 → 3.2`.
impl fmt::Display for Past {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.previous {
            None => return f.write_str("no earlier result to compare it with"),
            Some((run, Age::Old)) => write!(f, "not new: failed in run {run} too; ")?,
            Some((run, Age::Unknown)) => write!(f, "may be new: it was a flake in run {run}; ")?,
            Some((_, Age::New)) => f.write_str("new: ")?,
        }
        match self.last_pass {
            None => f.write_str("no earlier pass"),
            Some(run) if self.changes.is_empty() => {
                let same = "the same driver, test suite and Linux kernel";
                write!(f, "last passed in run {run}, with {same}")
            }
            Some(run) => {
                write!(f, "last passed in run {run}; changed since: {}", self.changes.join(", "))
            }
        }
    }
}
