//! Attempts, and the processes that they ran in.

use crate::{AttemptId, Backtrace, DeviceId, Outcome, Timestamp};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::Duration;

/// What a test's output says of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reading {
    pub outcome: Outcome,
    /// One line. Present for every outcome but `pass`, as far as the test says why.
    pub reason: Option<String>,
    pub subtests: Vec<Subtest>,
    pub measurements: Vec<Measurement>,
    /// For a failure, the line in which an assertion, a fatal error or a compiler gave its cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clue: Option<String>,
    /// Present for a crash or a hang, unless its agent is of the first release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backtrace: Option<Box<Backtrace>>,
    /// What a wrapper has written. Their contents follow each other in [`AttemptId::of_files`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<KeptFile>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeptFile {
    /// Its path within the wrapper's folder.
    pub name: String,
    pub size: u64,
}

/// Names the folder in which a wrapper's files are kept.
pub const FILES_VARIABLE: &str = "FARM_FILES";
/// Of one attempt's files together.
pub const MOST_FILE_BYTES: u64 = 64 << 20;

impl AttemptId {
    /// The id of the log that holds this attempt's files. No lease has that many tests.
    pub fn of_files(self) -> Self {
        Self { position: self.position | 1 << 31, ..self }
    }
}

impl Reading {
    pub fn new(outcome: Outcome, reason: impl Into<String>) -> Self {
        Self { outcome, reason: Some(reason.into()), ..Self::default() }
    }

    pub fn pass() -> Self {
        Self { outcome: Outcome::Pass, ..Self::default() }
    }
}

/// A result that is found only while its test runs.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subtest {
    /// Without the test's name; the result is named `test@name`. Unique within a reading.
    pub name: String,
    pub outcome: Outcome,
    pub reason: Option<String>,
}

/// A figure that a test measured.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    pub name: String,
    /// Always finite, since JSON has no other numbers.
    pub value: f64,
    /// What gave this value, such as the input with the worst error.
    pub detail: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// Only a suite's own measurements say. A diff holds those against their history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub higher_is_better: Option<bool>,
}

impl Measurement {
    pub const COMPILE_SECONDS: &str = "compile_seconds";
    pub const CORES: &str = "cores";
    pub const DEVICE_SECONDS: &str = "device_seconds";
    pub const WORST_ULP: &str = "worst_ulp";
    /// The names that have a meaning of their own.
    pub const RESERVED: &[&str] =
        &[Self::COMPILE_SECONDS, Self::CORES, Self::DEVICE_SECONDS, Self::WORST_ULP];

    pub fn new(name: &str, value: f64) -> Self {
        Self { name: name.into(), value, ..Self::default() }
    }

    /// How many a threaded or cut test was given. Its time compares only with times on as many.
    pub fn cores(count: u32) -> Self {
        Self::new(Self::CORES, count.into())
    }

    /// The one among these that measures the same thing.
    pub fn like<'a>(&self, others: &'a [Self]) -> Option<&'a Self> {
        others.iter().find(|other| other.name == self.name && other.unit == self.unit)
    }

    /// `text`, followed by the unit if there is one.
    pub fn with_unit(&self, text: impl std::fmt::Display) -> String {
        self.unit.as_ref().map_or_else(|| text.to_string(), |unit| format!("{text} {unit}"))
    }
}

words! {
    /// Why an attempt was made.
    #[derive(Default)]
    Purpose {
        /// The test's turn in the run, or one of its repeats.
        #[default]
        Scheduled,
        /// A failure in a shared process, tried in a process of its own.
        Confirm,
        /// A retry in a process of its own, while the run's other tests go on.
        Again,
        /// A retry on the same device with the hardware to itself.
        Alone,
        /// A retry on another device of the column.
        Twin,
        /// A retry beside the tests that it first failed beside.
        Beside,
        /// Only there to be what another test runs beside.
        Company,
    }
}

impl Purpose {
    /// Whether such an attempt bears on the verdict, rather than only on its cause.
    pub fn decides(self) -> bool {
        matches!(self, Self::Scheduled | Self::Confirm | Self::Again | Self::Alone)
    }

    /// Whether it is a retry for which the hardware is emptied first.
    pub fn is_retry(self) -> bool {
        matches!(self, Self::Alone | Self::Twin | Self::Beside)
    }
}

words! {
    /// Whether an attempt is evidence.
    #[derive(Default)]
    Standing {
        #[default]
        Valid,
        /// It arrived after another had taken its place, or ran out of a time limit that was only
        /// a guess.
        Superseded,
        /// The device was sick, or the lab otherwise at fault.
        Void,
        /// It ran a share of the test's pieces. The worst share stands for them all.
        Partial,
    }
}

/// One try of one test on one device.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Attempt {
    pub id: AttemptId,
    pub device: DeviceId,
    pub purpose: Purpose,
    pub standing: Standing,
    pub reading: Reading,
    pub started_at: Timestamp,
    pub duration: Duration,
    /// The slot of the device's hardware that it ran in.
    pub slot: u32,
    /// Which of its lease's processes it ran in, from 0.
    pub process: u32,
    /// The arguments that run this test alone; present if it shared its process.
    pub solo_arguments: Option<Vec<String>>,
    /// Other tests ran on the hardware at the same time.
    pub crowded: bool,
    /// Of its whole process, once that has ended.
    pub usage: Option<Usage>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    pub cpu_time: Duration,
    pub peak_memory_bytes: u64,
}

impl Attempt {
    /// How long it would take on one core, as far as that is known.
    pub fn work(&self) -> Duration {
        let own = self.usage.filter(|_| self.solo_arguments.is_none());
        own.map_or(self.duration, |usage| usage.cpu_time.max(self.duration))
    }

    /// Whether the verdict rests on this attempt.
    pub fn counts(&self) -> bool {
        self.standing == Standing::Valid && self.purpose.decides()
    }
}

/// A command as it was started.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CommandLine {
    pub program: String,
    pub arguments: Vec<String>,
    pub directory: String,
    /// The variables that `farm` set and those that drivers are known to read; never the rest.
    pub environment: BTreeMap<String, String>,
}

/// One process of a lease.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Process {
    pub number: u32,
    pub command: CommandLine,
    pub wall_time: Duration,
    pub cpu_time: Duration,
    pub peak_memory_bytes: u64,
}

impl Process {
    pub fn usage(&self) -> Usage {
        Usage { cpu_time: self.cpu_time, peak_memory_bytes: self.peak_memory_bytes }
    }
}
