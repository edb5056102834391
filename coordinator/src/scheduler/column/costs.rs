//! What a column's attempts have cost so far, by which estimates and retries are judged.

use std::time::Duration;

/// With this many unexpected results, their cause is the driver as a whole.
const BROKEN_DRIVER: u32 = 30;

#[derive(Default)]
pub struct Costs {
    pub turns: u32,
    pub turn_time: Duration,
    /// What those turns were expected to take.
    pub turn_estimate: Duration,
    pub unexpected_turns: u32,
    pub retries: u32,
    pub retry_time: Duration,
}

impl Costs {
    /// Corrects an estimate by how far off the others have been.
    pub fn calibrate(&self, estimate: Duration) -> Duration {
        let prior = Duration::from_millis(500);
        let ratio = (self.turn_time + prior).div_duration_f64(self.turn_estimate + prior);
        // An agent may report any time at all, and the sums must not overflow.
        Duration::from_secs_f64((estimate.as_secs_f64() * ratio).min(1e9))
    }

    pub fn is_broken(&self) -> bool {
        self.unexpected_turns >= BROKEN_DRIVER
    }
}
