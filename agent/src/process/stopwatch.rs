//! Measures time without the stretches in which this process stood still.
//!
//! Whoever waits for a process wakes several times a second. A much longer gap means that the agent
//! was stopped or its machine paused, and then the process most likely stood still too.

use std::time::{Duration, Instant};

/// How often a process is looked at while it is silent.
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);
const LONGEST_GAP: Duration = Duration::from_millis(500);

/// How much of the time between two looks does not count. Some always does, so that a limit runs
/// out even on a machine that crawls.
pub fn stall_in(gap: Duration) -> Duration {
    if gap > LONGEST_GAP { gap - POLL_INTERVAL } else { Duration::ZERO }
}

pub struct Stopwatch {
    last: Instant,
    counted: Duration,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { last: Instant::now(), counted: Duration::ZERO }
    }

    /// Must be asked about once in each [`POLL_INTERVAL`].
    pub fn elapsed(&mut self) -> Duration {
        let gap = self.last.elapsed();
        self.last += gap;
        self.counted += gap - stall_in(gap);
        self.counted
    }
}
