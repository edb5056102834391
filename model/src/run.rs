//! What a user asks to have run, and how far it has come.

use crate::{BuildId, PUSHED_TARGET, Tally, Timestamp, Verdict, short_digest};
use crate::{Conclusion, DeviceId, DeviceInfo, ExpectationSet, Host, ListRequest, RunId};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// Enough to tell a test that fails every second time from one that always does.
pub const DEFAULT_RETRIES: u32 = 8;
pub const DEFAULT_DEVICE_WAIT: Duration = Duration::from_secs(600);

/// A run as it is submitted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunSpec {
    pub suites: Vec<String>,
    pub listing: ListRequest,
    /// Regular expressions; a test runs if any matches. None runs all.
    pub tests: Vec<String>,
    /// If not empty, only these tests run, by the target that they run on.
    pub only: BTreeMap<String, BTreeSet<String>>,
    /// Selectors; a device takes part if any matches. None picks all.
    pub devices: Vec<String>,
    pub each_device: bool,
    pub timeout: Option<Duration>,
    pub retries: u32,
    pub repeat: u32,
    /// One test in this many runs.
    pub fraction: u32,
    pub max_fails: Option<u32>,
    pub priority: i32,
    pub seed: u32,
    /// The firing of a sweep that the run is for. Only the coordinator sets it, so it never travels.
    pub firing: Option<crate::FiringId>,
    /// How long a column's tests wait once its last device is gone.
    pub device_wait: Duration,
    pub expectations: Vec<ExpectationSet>,
    /// An ended run whose results this one takes over, to run only what that did not.
    pub resumes: Option<RunId>,
    /// Pushed drivers to run on, in place of the installed ones.
    pub with_drivers: Vec<String>,
    /// What the names of pushed suites and drivers stood for when the run began. The coordinator
    /// fills this in anew for each run.
    pub builds: Vec<BuildId>,
}

impl Default for RunSpec {
    fn default() -> Self {
        Self {
            suites: vec!["builtin".into()],
            listing: ListRequest::default(),
            tests: Vec::new(),
            only: BTreeMap::new(),
            devices: Vec::new(),
            each_device: false,
            timeout: None,
            retries: DEFAULT_RETRIES,
            repeat: 1,
            fraction: 1,
            max_fails: None,
            priority: 0,
            seed: 0,
            firing: None,
            device_wait: DEFAULT_DEVICE_WAIT,
            expectations: Vec::new(),
            resumes: None,
            with_drivers: Vec::new(),
            builds: Vec::new(),
        }
    }
}

words! {
    #[derive(Default)]
    RunState {
        #[default]
        Running,
        Finished,
        Cancelled,
    }
}

/// A target with one driver fingerprint and one build of each suite, in one run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Column {
    /// The target's name; for its second column, `name#2`.
    pub name: String,
    pub target: String,
    pub driver_fingerprint: String,
    /// By suite name.
    pub builds: BTreeMap<String, String>,
    /// Those that matched at submission, and those that joined and took work.
    pub devices: BTreeSet<DeviceId>,
    /// Of the first device.
    pub info: DeviceInfo,
    /// Of the first device.
    pub host: Host,
    /// How many tests are planned. Subtests come on top.
    pub tests: u64,
    /// How many of those a skips file leaves out.
    pub skipped_by_file: u64,
    /// The verdicts so far. A test with subtests counts only for a fault of its own.
    pub tally: Tally,
    /// Those of its driver and suites that were pushed.
    pub pushed: Vec<BuildId>,
    /// For a pushed driver, the target of the same driver as it is installed on that hardware.
    pub stands_for: Option<String>,
}

impl Column {
    /// Whether it tries something other than what is installed. Its results then say nothing of
    /// the installed target.
    pub fn is_trial(&self) -> bool {
        self.target.starts_with(PUSHED_TARGET)
    }

    /// Its target, and then the one that it stands for.
    pub fn target_names(&self) -> impl Iterator<Item = &String> {
        [&self.target].into_iter().chain(&self.stands_for)
    }

    /// What differs from an earlier column of the same target, as far as it bears on this suite.
    pub fn changes_since(&self, earlier: &Self, suite: &str) -> Vec<String> {
        let build = |column: &Self| column.builds.get(suite).map(|build| short_digest(build));
        let driver = match earlier.info.driver_version == self.info.driver_version {
            true => ("driver build", [earlier, self].map(|c| short_digest(&c.driver_fingerprint))),
            false => ("driver version", [earlier, self].map(|c| c.info.driver_version.clone())),
        };
        let suite = ("suite build", [earlier, self].map(|c| build(c).unwrap_or_default()));
        let kernel = ("kernel", [earlier, self].map(|c| c.host.kernel.clone()));
        let changed = [driver, suite, kernel].into_iter().filter(|(_, [old, new])| old != new);
        changed.map(|(what, [old, new])| format!("{what} {old} → {new}")).collect()
    }
}

/// A run without its results.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Run {
    pub id: RunId,
    pub state: RunState,
    /// It is open, but no coordinator is running to go on with it.
    pub interrupted: bool,
    pub submitted_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    pub suites: Vec<String>,
    pub conformance: bool,
    pub columns: Vec<Column>,
    /// Warnings for the submitter, such as baseline entries that match no test.
    pub notes: Vec<String>,
}

impl Run {
    pub fn tally(&self) -> Tally {
        let mut sum = Tally::default();
        self.columns.iter().for_each(|column| sum.merge(&column.tally));
        sum
    }

    /// The column of this name; else those of the driver of this name; else those of pushed
    /// drivers that stand for such a target or driver.
    pub fn columns_named(&self, name: &str) -> Vec<usize> {
        let is_of_driver = |target: &str| {
            let mut spellings = [target, target.trim_start_matches(PUSHED_TARGET)].into_iter();
            spellings.any(|one| one.strip_prefix(name).is_some_and(|rest| rest.starts_with('/')))
        };
        let rules: [&dyn Fn(&Column) -> bool; 3] =
            [&|column| column.name == name, &|column| is_of_driver(&column.target), &|column| {
                column.stands_for.iter().any(|other| other == name || is_of_driver(other))
            }];
        let mut found = rules.into_iter().map(|picks| {
            (0..self.columns.len()).filter(|index| picks(&self.columns[*index])).collect::<Vec<_>>()
        });
        found.find(|columns| !columns.is_empty()).unwrap_or_default()
    }

    pub fn conclusion(&self) -> Conclusion {
        let tally = self.tally();
        let skipped_by_file: u64 = self.columns.iter().map(|column| column.skipped_by_file).sum();
        let whole = tally.total() > skipped_by_file && tally.count(Verdict::NotRun) == 0;
        if self.state != RunState::Finished || !whole {
            Conclusion::Incomplete
        } else if tally.failures() > 0 {
            Conclusion::Failures
        } else if tally.count(Verdict::UnexpectedImprovement) > 0 {
            Conclusion::OnlyImprovements
        } else {
            Conclusion::AsExpected
        }
    }
}

/// How far one column has come.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Progress {
    pub column: String,
    pub tests: u64,
    /// Tests that have a verdict, or wait only for retries.
    pub done: u64,
    pub failed: u64,
    pub time_left: Duration,
    /// The column has no device in service, and ends after this long without one.
    pub waiting: Option<Duration>,
}

/// An unexpected outcome, told as it happens. Retries may yet make it a flake.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Alert {
    pub column: String,
    pub test: String,
    pub verdict: Verdict,
    pub reason: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use Verdict::*;

    #[test]
    fn incompleteness_outranks_failures_and_those_improvements() {
        let check = |state, verdicts: &[Verdict], expected| {
            let column = Column { tally: verdicts.iter().copied().collect(), ..Column::default() };
            let run = Run { state, columns: vec![column], ..Run::default() };
            assert_eq!(run.conclusion(), expected, "{verdicts:?}");
        };
        let finished = RunState::Finished;
        check(
            finished,
            &[Pass, Warn, Skip, Flake, KnownFlake, ExpectedFail],
            Conclusion::AsExpected,
        );
        check(finished, &[Pass, UnexpectedImprovement], Conclusion::OnlyImprovements);
        check(finished, &[Timeout, UnexpectedImprovement], Conclusion::Failures);
        check(finished, &[Fail, NotRun], Conclusion::Incomplete);
        check(finished, &[], Conclusion::Incomplete);
        check(RunState::Cancelled, &[Pass], Conclusion::Incomplete);
    }
}
