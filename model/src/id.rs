//! Identifiers and points in time.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident($inner:ty) $($extra:ident)?) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, $($extra)?)]
        #[derive(Serialize, Deserialize)]
        pub struct $name(pub $inner);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

id!(
    /// A run's number, counted from 1.
    RunId(i64) Copy
);
id!(
    /// A lease's number. A coordinator never uses one twice.
    LeaseId(i64) Copy
);
id!(
    /// A test in the coordinator's catalogue: one name with one invocation.
    TestId(i64) Copy
);
id!(
    /// `agent/driver/number`, such as `box1/pocl/0`.
    DeviceId(String)
);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ColumnId {
    pub run: RunId,
    /// An index into the run's columns.
    pub number: u32,
}

impl DeviceId {
    pub fn new(agent: &str, driver: &str, number: u32) -> Self {
        Self(format!("{agent}/{driver}/{number}"))
    }

    pub fn agent(&self) -> &str {
        self.0.split('/').next().unwrap_or_default()
    }
}

/// One try of one test: a lease, and the test's position in it.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct AttemptId {
    pub lease: LeaseId,
    pub position: u32,
}

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.lease, self.position)
    }
}

/// Microseconds since the Unix epoch.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// The time since `earlier`, or zero if that is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0).max(0) as u64)
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self(0) + time.duration_since(UNIX_EPOCH).unwrap_or_default()
    }
}

impl std::ops::Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(micros(duration)))
    }
}

/// A duration as the protocol and the database hold it.
pub fn micros(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}

/// The inverse of [`micros`], up to thirty years: sums of such durations cannot overflow.
pub fn from_micros(micros: i64) -> Duration {
    Duration::from_micros(micros.clamp(0, 1_000_000_000_000_000) as u64)
}
