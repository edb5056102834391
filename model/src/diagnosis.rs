//! What retries say about an unexpected result.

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

/// `2 of 4 tries`, `all 4 tries`.
impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.unexpected, self.tries) {
            (1, 1) => f.write_str("its one try"),
            (_, 1) => f.write_str("0 of 1 try"),
            (2, 2) => f.write_str("both tries"),
            (_, tries) if self.always() => write!(f, "all {tries} tries"),
            (0, tries) => write!(f, "none of {tries} tries"),
            (unexpected, tries) => write!(f, "{unexpected} of {tries} tries"),
        }
    }
}

/// `flaky: it happened in 2 of 4 tries with the device to itself`.
impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self.cause() {
            Cause::Consistent => "consistent",
            Cause::Flaky => "flaky",
            Cause::Interference => "only beside other tests",
            Cause::Device => "only on this device",
            Cause::Undetermined => "too few tries to name a cause",
        };
        let counts = [
            (self.beside, "together with other tests"),
            (self.alone, "with the device to itself"),
            (self.twin, "on another device of the same kind"),
        ];
        let counts = counts.iter().filter(|(count, _)| count.tries > 0);
        let counts: Vec<_> = counts.map(|(count, place)| format!("in {count} {place}")).collect();
        match counts.split_last() {
            None => f.write_str(cause),
            Some((only, [])) => write!(f, "{cause}: it happened {only}"),
            Some((last, rest)) => write!(f, "{cause}: it happened {}, and {last}", rest.join(", ")),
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
        let found = Diagnosis { beside: count((1, 1)), alone: count((4, 4)), twin: count((0, 2)) };
        assert_eq!(
            found.to_string(),
            "only on this device: it happened in its one try together with other tests, in all 4 \
             tries with the device to itself, and in none of 2 tries on another device of the same kind"
        );
    }
}
