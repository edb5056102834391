//! What retries and earlier runs say about an unexpected result.

use crate::RunId;
use serde::{Deserialize, Serialize};
use std::fmt;

words! {
    Cause {
        Consistent,
        Flaky,
        /// Only beside other tests.
        Interference,
        /// Only on this device, not on its twin.
        Device,
        /// Too few tries to say.
        Undetermined,
    }
}

words! {
    /// How a test last ended on a target.
    #[derive(Default)]
    TrackRecord {
        /// Or it has not run there.
        #[default]
        Sound,
        Failed,
        /// In enough tries to rule out chance, other tests and the one device.
        FailedConsistently,
    }
}

/// How often the result was unexpected under one condition.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Count {
    pub unexpected: u32,
    pub tries: u32,
}

impl Count {
    pub fn always(self) -> bool {
        self.unexpected == self.tries
    }

    pub fn never(self) -> bool {
        self.unexpected == 0
    }

    pub fn mixed(self) -> bool {
        !self.always() && !self.never()
    }
}

/// The tries of one unexpected result, by condition.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnosis {
    /// With other tests in the process or on the hardware.
    pub beside: Count,
    pub alone: Count,
    /// Alone, on another device.
    pub twin: Count,
}

/// A test that fails every second time does the same thing this often in one case of four.
const ENOUGH_TRIES: u32 = 3;

impl Diagnosis {
    pub fn cause(&self) -> Cause {
        let Self { beside, alone, twin } = *self;
        if beside.always() && alone.always() {
            return match () {
                _ if beside.tries + alone.tries < ENOUGH_TRIES => Cause::Undetermined,
                _ if twin.always() => Cause::Consistent,
                _ if twin.mixed() => Cause::Flaky,
                _ if twin.tries + 1 >= ENOUGH_TRIES => Cause::Device,
                _ => Cause::Undetermined,
            };
        }
        if !(beside.always() && alone.never()) {
            Cause::Flaky
        } else if beside.tries.min(alone.tries) >= ENOUGH_TRIES {
            Cause::Interference
        } else {
            Cause::Undetermined
        }
    }
}

/// `only beside other tests (4 of 4 beside others, 0 of 4 alone)`.
impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self.cause() {
            Cause::Consistent => "consistent",
            Cause::Flaky => "flaky",
            Cause::Interference => "only beside other tests",
            Cause::Device => "only on this device",
            Cause::Undetermined => "too few tries to name a cause",
        };
        let counts =
            [(self.beside, "beside others"), (self.alone, "alone"), (self.twin, "on a twin")];
        let counts: Vec<_> = counts
            .iter()
            .filter(|(count, _)| count.tries > 0)
            .map(|(count, place)| format!("{} of {} {place}", count.unexpected, count.tries))
            .collect();
        write!(f, "{cause} ({})", counts.join(", "))
    }
}

/// What earlier runs on the same target say of a failing test.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Past {
    /// The latest earlier run in which it ran, and whether it failed there too.
    pub previous: Option<(RunId, bool)>,
    pub last_pass: Option<RunId>,
    /// What differs from `last_pass`: `driver version 3.1 → 3.2`.
    pub changes: Vec<String>,
}

impl Past {
    pub fn is_new(&self) -> bool {
        self.previous.is_none_or(|(_, failed)| !failed)
    }
}

/// `new: last passed in run 6; changed since: driver version 3.1 → 3.2`.
impl fmt::Display for Past {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.previous {
            None => return f.write_str("new: not run on this target before"),
            Some((run, true)) => write!(f, "not new: failed in run {run} too; ")?,
            Some((_, false)) => f.write_str("new: ")?,
        }
        match self.last_pass {
            None => f.write_str("no earlier pass"),
            Some(run) if self.changes.is_empty() => {
                write!(f, "last passed in run {run}; same driver, suite build and kernel")
            }
            Some(run) => {
                write!(f, "last passed in run {run}; changed since: {}", self.changes.join(", "))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_is_named_only_on_enough_evidence() {
        let count = |(unexpected, tries)| Count { unexpected, tries };
        for (beside, alone, twin, cause) in [
            ((1, 1), (4, 4), (0, 0), Cause::Consistent),
            ((1, 1), (4, 4), (4, 4), Cause::Consistent),
            ((1, 1), (1, 1), (0, 0), Cause::Undetermined),
            ((1, 1), (4, 4), (0, 4), Cause::Device),
            ((1, 1), (4, 4), (0, 1), Cause::Undetermined),
            ((1, 1), (4, 4), (1, 2), Cause::Flaky),
            ((0, 0), (1, 2), (0, 0), Cause::Flaky),
            ((1, 2), (0, 4), (0, 0), Cause::Flaky),
            ((1, 1), (0, 1), (0, 0), Cause::Undetermined),
            ((5, 5), (0, 4), (0, 0), Cause::Interference),
        ] {
            let found = Diagnosis { beside: count(beside), alone: count(alone), twin: count(twin) };
            assert_eq!(found.cause(), cause, "{found}");
        }
    }
}
