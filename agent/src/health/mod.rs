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
    is_sick: bool,
    /// The start of the test that was alone on the hardware before the first symptom, if one was.
    suspect: Option<Instant>,
}

impl DeviceHealth {
    fn test_passed(&mut self, now: Instant) {
        (self.last_pass, self.canary_passes) = (Some(now), 0);
    }

    /// Takes in an attempt that went wrong, and says whether the device must be checked now.
    fn needs_check(&mut self, symptom: &Symptom, now: Instant) -> bool {
        if self.is_sick || symptom.unkillable {
            return !self.is_sick;
        }
        // Of many slots that have waited, one has run the canary for all.
        if self.last_canary.as_ref().is_some_and(|canary| canary.start > symptom.ran.end) {
            return false;
        }
        let streak = 3 << self.canary_passes.min(3);
        let can_wait = match (symptom.outcome, &self.last_canary) {
            (Outcome::Fail, _) => !symptom.is_last && self.doubtful.len() + 1 < streak,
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
        (onset, self.doubtful.drain(..).map(|(id, _)| id).collect())
    }

    fn after(&self, symptom: &Symptom) -> Health {
        match symptom.outcome.is_violent() && self.suspect == Some(symptom.ran.start) {
            true => Health::Sickened,
            false if self.is_sick => Health::Sick,
            false => Health::Well,
        }
    }
}
