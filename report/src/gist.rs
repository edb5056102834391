//! The little of a result that views of whole runs go by, and what it means beside an earlier one.

use crate::wording::is_flake;
use farm_model::{Outcome, TestResult, Verdict};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gist {
    pub outcome: Outcome,
    pub verdict: Verdict,
    pub weakened: bool,
    /// As [`TestResult::ran`].
    pub ran: bool,
    /// It is a flake, and an attempt that counts has failed.
    pub failed_at_times: bool,
}

/// How a test's outcome has changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Regression,
    Fix,
    /// Proves neither; perhaps with the reason why not.
    Other(Option<&'static str>),
}

impl Gist {
    pub fn of(result: &TestResult) -> Self {
        let TestResult { outcome, verdict, weakened, .. } = *result;
        let failed_at_times = is_flake(verdict)
            && result.attempts.iter().any(|a| a.counts() && a.reading.outcome.is_failure());
        Self { outcome, verdict, weakened, ran: result.ran(), failed_at_times }
    }

    /// None if the outcome is the same. Both must have run.
    pub fn change_since(self, was: Self) -> Option<Change> {
        use Outcome::*;
        Some(match (was.outcome, self.outcome) {
            (a, b) if a == b => return None,
            _ if is_flake(was.verdict) || is_flake(self.verdict) => Change::Other(Some("flaky")),
            (Pass | Warn | Skip, Fail | Crash | Timeout) | (Fail, Crash | Timeout) => {
                Change::Regression
            }
            (Fail | Crash | Timeout, Pass | Warn) if self.weakened && !was.weakened => {
                Change::Other(Some("the full test failed, and only a weakened one passed"))
            }
            (Fail | Crash | Timeout, Pass | Warn) => Change::Fix,
            _ => Change::Other(None),
        })
    }
}
