//! What a column's attempts have cost so far, by which estimates and retries are judged.

use crate::scheduler::workload::Workload;
use farm_model::Timestamp;
use std::time::Duration;

/// With this many unexpected results, their cause is the driver as a whole.
const BROKEN_DRIVER: u32 = 30;

#[derive(Default)]
pub struct Costs {
    pub turns: u32,
    /// On one core: in all, and by demand.
    pub turn_time: Duration,
    pub turn_work: Workload,
    /// With its test.
    pub longest_turn: Option<(Duration, u32)>,
    pub last_end: Timestamp,
    /// What those turns were expected to take.
    pub turn_estimate: Duration,
    pub unexpected_turns: u32,
    pub retries: u32,
    pub retry_time: Duration,
    /// What the unexpected results so far would take on the run's base driver, if it has one.
    pub time_on_base: Duration,
    /// The part of all estimates that is from the target's own history.
    pub learned: Duration,
}

impl Costs {
    /// Corrects an estimate by how far off the others have been.
    pub fn calibrate(&self, estimate: Duration) -> Duration {
        scaled(estimate, self.ratio())
    }

    /// The estimate that comes to this time.
    pub fn uncalibrate(&self, time: Duration) -> Duration {
        scaled(time, self.ratio().recip())
    }

    fn ratio(&self) -> f64 {
        // A few early tests outweigh a guess, but not what the last run took.
        let prior = Duration::from_millis(500) + self.learned / 4;
        (self.turn_time + prior).div_duration_f64(self.turn_estimate + prior)
    }

    pub fn is_broken(&self) -> bool {
        self.unexpected_turns >= BROKEN_DRIVER
    }
}

/// An agent may report any time at all, and the sums must not overflow.
fn scaled(time: Duration, ratio: f64) -> Duration {
    Duration::from_secs_f64((time.as_secs_f64() * ratio).min(1e9))
}
