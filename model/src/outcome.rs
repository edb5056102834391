//! What an attempt did, what that means against expectations, and what a run adds up to.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

words! {
    /// What one attempt did.
    #[derive(Default)]
    Outcome {
        Pass,
        Warn,
        Skip,
        Fail,
        Crash,
        Timeout,
        /// The lab was at fault, not the test.
        #[default]
        NotRun,
    }
}

impl Outcome {
    /// The process did not get to say how the test went, and may have left the device in any state.
    pub fn is_violent(self) -> bool {
        matches!(self, Self::Crash | Self::Timeout)
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Fail | Self::Crash | Self::Timeout)
    }

    /// A test has the outcome of its most severe piece or subtest. One that did not run leaves the
    /// test without a pass, but takes no failure from it.
    pub fn severity(self) -> u8 {
        match self {
            Self::Skip => 0,
            Self::Pass => 1,
            Self::Warn => 2,
            Self::NotRun => 3,
            Self::Fail => 4,
            Self::Timeout => 5,
            Self::Crash => 6,
        }
    }
}

words! {
    /// A test's attempts in a column, judged against expectations.
    #[derive(Default)]
    Verdict {
        Pass,
        Warn,
        Skip,
        ExpectedFail,
        KnownFlake,
        Flake,
        UnexpectedImprovement,
        Fail,
        Crash,
        Timeout,
        #[default]
        NotRun,
    }
}

impl Verdict {
    /// A failure that no expectation excuses.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Fail | Self::Crash | Self::Timeout)
    }

    /// Pass, warn or skip, as expected.
    pub fn is_fine(self) -> bool {
        matches!(self, Self::Pass | Self::Warn | Self::Skip)
    }

    pub fn is_flake(self) -> bool {
        matches!(self, Self::Flake | Self::KnownFlake)
    }

    pub fn is_unexpected(self) -> bool {
        self.is_failure() || self == Self::UnexpectedImprovement
    }
}

impl From<Outcome> for Verdict {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Pass => Self::Pass,
            Outcome::Warn => Self::Warn,
            Outcome::Skip => Self::Skip,
            Outcome::Fail => Self::Fail,
            Outcome::Crash => Self::Crash,
            Outcome::Timeout => Self::Timeout,
            Outcome::NotRun => Self::NotRun,
        }
    }
}

/// How many results have each verdict.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally(pub BTreeMap<Verdict, u64>);

impl Tally {
    pub fn add(&mut self, verdict: Verdict) {
        *self.0.entry(verdict).or_default() += 1;
    }

    pub fn remove(&mut self, verdict: Verdict) {
        self.0.entry(verdict).and_modify(|count| *count -= 1);
        self.0.retain(|_, count| *count > 0);
    }

    pub fn merge(&mut self, other: &Self) {
        for (verdict, count) in &other.0 {
            *self.0.entry(*verdict).or_default() += count;
        }
    }

    pub fn count(&self, verdict: Verdict) -> u64 {
        self.0.get(&verdict).copied().unwrap_or(0)
    }

    pub fn failures(&self) -> u64 {
        self.0.iter().filter(|(verdict, _)| verdict.is_failure()).map(|(_, count)| count).sum()
    }

    pub fn total(&self) -> u64 {
        self.0.values().sum()
    }
}

impl FromIterator<Verdict> for Tally {
    fn from_iter<I: IntoIterator<Item = Verdict>>(verdicts: I) -> Self {
        let mut tally = Self::default();
        verdicts.into_iter().for_each(|verdict| tally.add(verdict));
        tally
    }
}

words! {
    /// What a whole run comes to.
    Conclusion {
        AsExpected,
        Failures,
        OnlyImprovements,
        Incomplete,
    }
}
