//! One result beside its reference, and what that amounts to.

use farm_model::{Outcome, RunId, Verdict};
use serde::{Deserialize, Serialize};

/// The little of a result that views of whole runs go by.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    pub outcome: Outcome,
    pub verdict: Verdict,
    pub weakened: bool,
    /// The outcome is the driver's doing, and not the lab's or a skips file's.
    pub ran: bool,
    /// It is a flake, and an attempt that counts has failed.
    pub failed_at_times: bool,
    /// It is its group's crash at exit.
    pub at_exit: bool,
    /// False if it only sums up its subtests; see [`counted`](crate::counted).
    pub counted: bool,
    /// Its run is open, and retries may yet change the verdict.
    pub unconfirmed: bool,
    /// Of a reference: it is an imported `ExpectedFail`, which may have been a crash or a timeout.
    #[serde(default)]
    pub any_failure: bool,
}

/// The earlier result that a result is compared with.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reference {
    pub run: RunId,
    /// The column's name in that run.
    pub target: String,
    pub status: Status,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Regression,
    Fix,
    /// Another outcome that proves neither: a flake, a skip, one failure for another.
    Other,
    Unchanged,
    /// Also of a result that did not run, which is compared with nothing.
    NoReference,
}

/// What its reference says of an unexpected failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Age {
    /// It is a regression.
    New,
    /// It has no reference, or that was a flake.
    Unknown,
    Old,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cell {
    pub status: Status,
    /// In a run that was named outright, this may be a result that did not run.
    pub(crate) earlier: Option<Reference>,
}

impl Status {
    /// Both must have run.
    fn change_since(self, was: Self) -> Change {
        use Outcome::*;
        match (was.outcome, self.outcome) {
            (a, b) if a == b => Change::Unchanged,
            _ if self.doubt(was).is_some() => Change::Other,
            (Pass | Warn | Skip, Fail | Crash | Timeout) | (Fail, Crash | Timeout) => {
                Change::Regression
            }
            (Fail | Crash | Timeout, Pass | Warn) => Change::Fix,
            _ => Change::Other,
        }
    }

    /// Why another outcome than before proves nothing.
    pub(crate) fn doubt(self, was: Self) -> Option<&'static str> {
        let passes = matches!(self.outcome, Outcome::Pass | Outcome::Warn);
        if was.verdict.is_flake() || self.verdict.is_flake() {
            Some("flaky")
        } else if was.any_failure && self.outcome.is_failure() {
            Some("the imported result does not say how it failed")
        } else if was.outcome.is_failure() && passes && self.weakened && !was.weakened {
            Some("the full test failed, and only a weakened one passed")
        } else {
            None
        }
    }
}

impl Cell {
    pub fn reference(&self) -> Option<&Reference> {
        self.earlier.as_ref().filter(|earlier| earlier.status.ran && self.status.ran)
    }

    pub fn change(&self) -> Change {
        self.reference().map_or(Change::NoReference, |was| self.status.change_since(was.status))
    }

    /// The reference's status, if its outcome was another.
    pub fn was(&self) -> Option<Status> {
        Some(self.reference()?.status).filter(|was| was.outcome != self.status.outcome)
    }

    /// None unless it is an unexpected failure.
    pub fn age(&self) -> Option<Age> {
        let failed = |was: Status| was.outcome.is_failure() && !was.verdict.is_flake();
        self.status.verdict.is_failure().then(|| match self.reference() {
            _ if self.change() == Change::Regression => Age::New,
            Some(reference) if failed(reference.status) => Age::Old,
            _ => Age::Unknown,
        })
    }

    /// Its verdict in a gated run. A regression fails whatever a baseline says, any other failure
    /// with a reference is expected, and no improvement is held against the change.
    pub fn gated_verdict(&self) -> Verdict {
        let Status { outcome, verdict, ran, .. } = self.status;
        let has_improved = verdict == Verdict::UnexpectedImprovement;
        match self.change() {
            _ if !ran || verdict.is_flake() => verdict,
            Change::Regression => outcome.into(),
            _ if !outcome.is_failure() && has_improved => outcome.into(),
            _ if !outcome.is_failure() => verdict,
            Change::NoReference if !has_improved => verdict,
            _ => Verdict::ExpectedFail,
        }
    }

    pub fn is_new_failure(&self) -> bool {
        self.status.counted && self.age() == Some(Age::New)
    }

    /// Whether tables and lists of changes have it. A test that only sums up its subtests is there
    /// when a fault of its own has gone, since no subtest would show that.
    pub fn is_listed(&self) -> bool {
        let had_a_fault = |was: Status| was.counted && was.outcome.is_failure();
        self.status.counted
            || (!self.status.outcome.is_failure() && self.was().is_some_and(had_a_fault))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use {Outcome as O, Verdict as V};

    #[test]
    fn a_gate_fails_only_regressions_and_unexpected_failures_without_a_reference() {
        let status =
            |(outcome, verdict)| Status { outcome, verdict, ran: true, ..Status::default() };
        for (was, now, gated) in [
            (Some((O::Pass, V::Pass)), (O::Fail, V::Fail), V::Fail),
            (Some((O::Pass, V::Pass)), (O::Fail, V::ExpectedFail), V::Fail),
            (Some((O::Pass, V::Pass)), (O::Fail, V::KnownFlake), V::KnownFlake),
            (Some((O::Pass, V::Flake)), (O::Fail, V::Fail), V::ExpectedFail),
            (Some((O::Fail, V::Fail)), (O::Fail, V::Fail), V::ExpectedFail),
            (Some((O::Fail, V::Fail)), (O::Crash, V::Crash), V::Crash),
            (Some((O::Crash, V::Crash)), (O::Fail, V::UnexpectedImprovement), V::ExpectedFail),
            (Some((O::Fail, V::Fail)), (O::Pass, V::UnexpectedImprovement), V::Pass),
            (None, (O::Fail, V::Fail), V::Fail),
            (None, (O::Fail, V::ExpectedFail), V::ExpectedFail),
            (None, (O::Pass, V::UnexpectedImprovement), V::Pass),
        ] {
            let earlier = was.map(|was| Reference { status: status(was), ..Reference::default() });
            let cell = Cell { status: status(now), earlier };
            assert_eq!(cell.gated_verdict(), gated, "{was:?} {now:?}");
        }
    }
}
