//! Tells a sick device from a failing test: decides when a canary kernel is due, and what its
//! failure means for each attempt. `monitor` carries that out.

mod monitor;
#[cfg(test)]
mod tests;

pub use monitor::Monitor;

use farm_model::{AttemptId, Health, Outcome};
use std::ops::Range;
use std::time::{Duration, Instant};

/// A suite that cannot start would otherwise cost a canary for each of its tests.
const CANARY_FRESH: Duration = Duration::from_secs(1);
/// A device may fall sick while it stands idle, so a canary speaks for it only this long.
const CANARY_VOUCHES: Duration = Duration::from_secs(60);

/// An attempt that has just ended.
pub struct Symptom {
    pub attempt: AttemptId,
    pub outcome: Outcome,
    /// It starts as the board has it.
    pub ran: Range<Instant>,
    /// Nothing more is about to run on the device, so no streak would ever show.
    pub is_last: bool,
    /// Its process could not be killed.
    pub unkillable: bool,
}

/// What is known of one device's health.
#[derive(Default)]
struct DeviceHealth {
    /// Failures since the canary last passed, with when each ended.
    doubtful: Vec<(AttemptId, Instant)>,
    /// Since a test last passed. A driver that simply fails many tests is asked less often.
    canary_passes: u32,
    last_pass: Option<Instant>,
    /// When the canary ran, the last time that it passed.
    last_canary: Option<Range<Instant>>,
    /// When it was found well, if no test has ended on it since.
    untouched_since: Option<Instant>,
    /// The start of a test that failed as the first on a device that was known to be well.
    failed_first: Option<Instant>,
    is_sick: bool,
    /// The start of the test that was alone on the hardware before the first symptom, if one was.
    suspect: Option<Instant>,
}

impl DeviceHealth {
    fn found_well(at: Option<Instant>) -> Self {
        Self { untouched_since: at, ..Self::default() }
    }

    /// Takes in an attempt that casts no doubt on the device.
    fn test_ended(&mut self, outcome: Outcome, now: Instant) {
        self.untouched_since = None;
        if outcome == Outcome::Pass {
            (self.last_pass, self.canary_passes) = (Some(now), 0);
        }
    }

    /// Takes in an attempt that went wrong, and says whether the device must be checked now.
    fn needs_check(&mut self, symptom: &Symptom, now: Instant) -> bool {
        let vouches = |at| (at..at + CANARY_VOUCHES).contains(&symptom.ran.start);
        let is_first = self.untouched_since.take().is_some_and(vouches);
        if is_first && symptom.outcome.is_failure() {
            self.failed_first = Some(symptom.ran.start);
        }
        if self.is_sick || symptom.unkillable {
            return !self.is_sick;
        }
        // Of many slots that have waited, one has run the canary for all.
        if self.last_canary.as_ref().is_some_and(|canary| canary.start > symptom.ran.end) {
            return false;
        }
        let streak = 3 << self.canary_passes.min(3);
        let can_wait = match (symptom.outcome, &self.last_canary) {
            (Outcome::Fail, _) => !is_first && !symptom.is_last && self.doubtful.len() + 1 < streak,
            (Outcome::NotRun, Some(canary)) => now - canary.end < CANARY_FRESH,
            _ => false,
        };
        self.doubtful.extend(can_wait.then_some((symptom.attempt, symptom.ran.end)));
        !can_wait
    }

    fn canary_passed(&mut self, ran: Range<Instant>) {
        self.doubtful.clear();
        self.canary_passes += 1;
        self.last_canary = Some(ran);
    }

    /// `neighbours` are the starts of the other tests on the hardware. Returns the time of the
    /// first symptom, and the earlier attempts that are now void.
    fn fall_sick(
        &mut self,
        symptom: &Symptom,
        neighbours: impl Iterator<Item = Instant>,
    ) -> (Instant, Vec<AttemptId>) {
        let failures = self.doubtful.iter().map(|(_, end)| *end);
        let onset = failures.filter(|end| Some(*end) > self.last_pass).min();
        let onset = onset.unwrap_or(symptom.ran.end);
        let earlier = neighbours.chain([symptom.ran.start]).filter(|start| *start < onset);
        self.is_sick = true;
        self.suspect = match Vec::from_iter(earlier)[..] {
            _ if symptom.unkillable => Some(symptom.ran.start),
            [only] => Some(only),
            _ => None,
        };
        (onset, self.take_doubtful())
    }

    fn take_doubtful(&mut self) -> Vec<AttemptId> {
        self.doubtful.drain(..).map(|(id, _)| id).collect()
    }

    /// A sick device makes sound tests fail, and a test that passed may have made it sick. So a mere
    /// failure is blamed only if nothing else has run since the device was known to be well.
    fn after(&self, symptom: &Symptom) -> Health {
        let start = Some(symptom.ran.start);
        match (symptom.outcome.is_violent() || self.failed_first == start) && self.suspect == start
        {
            true => Health::Sickened,
            false if self.is_sick => Health::Sick,
            false => Health::Well,
        }
    }
}
