//! Sweeps: stored run specifications with a schedule, and what came of each firing.

use crate::{Outcome, RunId, RunSpec, Timestamp};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::time::Duration;

words! {
    /// Which firings the webhook is told of.
    #[derive(Default)]
    Notify {
        #[default]
        Trouble,
        Always,
    }
}

/// A sweep as its owner writes it, less the webhook.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SweepSpec {
    pub name: String,
    /// A cron expression.
    pub schedule: String,
    /// An IANA name.
    pub time_zone: String,
    /// A run that is still open this long after its firing is cancelled.
    pub deadline: Option<Duration>,
    pub notify: Notify,
    pub run: RunSpec,
    /// Whether to find the pushed build that each regression came with.
    pub bisect: bool,
}

/// A URL that lets whoever knows it write to a chat.
#[derive(Clone, PartialEq, Eq)]
pub struct Webhook(pub String);

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Webhook(..)")
    }
}

/// All that a sweep is made from.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SweepDefinition {
    pub spec: SweepSpec,
    pub webhook: Option<Webhook>,
}

/// A stored sweep, as any viewer may see it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Sweep {
    pub spec: SweepSpec,
    pub has_webhook: bool,
    pub paused: bool,
    /// None while it is paused.
    pub next_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SweepStatus {
    pub sweep: Sweep,
    /// The latest, newest first.
    pub firings: Vec<Firing>,
}

/// A sweep as a change has left it, or as it was when it was removed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct AppliedSweep {
    pub sweep: Sweep,
    pub edit: SweepEdit,
}

words! {
    #[derive(Default)]
    SweepEdit {
        #[default]
        Unchanged,
        Added,
        Changed,
        Removed,
    }
}

/// Ascends with time, and is never used twice.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FiringId(pub i64);

words! {
    #[derive(Default)]
    Trigger {
        #[default]
        Schedule,
        /// For all the times that passed while no coordinator was running.
        CatchUp,
        Manual,
    }
}

words! {
    #[derive(Default)]
    FiringState {
        /// For agents that are expected back, or for its run to be planned.
        #[default]
        Waiting,
        Running,
        Finished,
        /// Its run was cancelled at the deadline.
        Overdue,
        /// Someone cancelled its run.
        Cancelled,
        NotStarted,
        /// The firing before it had not ended.
        Skipped,
    }
}

impl FiringState {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Waiting | Self::Running)
    }
}

/// One time that a sweep came due: one night of a nightly sweep.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Firing {
    pub id: FiringId,
    pub sweep: String,
    pub trigger: Trigger,
    pub state: FiringState,
    pub fired_at: Timestamp,
    /// When its run is cancelled, unless that has ended.
    pub deadline_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub run: Option<RunId>,
    /// Why no run has started.
    pub reason: Option<String>,
    /// Present once its run has ended.
    pub comparison: Option<Comparison>,
    /// Present if the webhook is to be told of it.
    pub delivery: Option<Delivery>,
}

impl Firing {
    /// Whether it has ended in a way that someone should look into.
    pub fn is_trouble(&self) -> bool {
        let troubled = |comparison: &Comparison| {
            comparison.total(|t| t.regressions + t.new_failures + t.not_run) > 0
                || !comparison.missing_targets.is_empty()
                || !comparison.unmatched_selectors.is_empty()
        };
        match self.state {
            FiringState::Finished => self.comparison.as_ref().is_some_and(troubled),
            state => !state.is_open(),
        }
    }
}

/// A sweep's run, held against what its earlier runs found.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Comparison {
    /// The sweep's run before this one. What did not run there is looked up in older ones.
    pub previous: Option<RunId>,
    /// One for each column, in the run's order.
    pub targets: Vec<TargetChanges>,
    /// Those of the previous run that this one lacks; devices, where each has its own column.
    pub missing_targets: Vec<String>,
    /// The sweep's selectors and pushed drivers for which no device could take part.
    pub unmatched_selectors: Vec<String>,
    /// The run's warnings, which say why a target was left out.
    pub notes: Vec<String>,
    /// In a sweep that bisects.
    pub culprits: Vec<crate::Culprit>,
    /// The first few causes of unexpected failures, each with only some of its tests.
    pub clusters: Vec<crate::Cluster>,
}

impl Comparison {
    pub fn total(&self, count: impl Fn(&TargetChanges) -> u64) -> u64 {
        self.targets.iter().map(count).sum()
    }
}

/// What has changed in one column. Its serde form is also what scripts are given.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TargetChanges {
    /// The column's name.
    pub target: String,
    /// Results that have a reference.
    pub compared: u64,
    pub regressions: u64,
    /// Unexpected failures that may be new: they have no reference, or that was a flake.
    pub new_failures: u64,
    pub fixes: u64,
    pub not_run: u64,
    /// The first few regressions, then the first few new failures.
    pub broken: Vec<ChangedTest>,
    /// The first few fixes.
    pub fixed: Vec<ChangedTest>,
    /// What else differs from the column before, such as the driver's version.
    pub changes: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChangedTest {
    pub suite: String,
    pub test: String,
    /// None without a reference.
    pub before: Option<Outcome>,
    /// Where `before` is from.
    pub before_run: Option<RunId>,
    pub after: Outcome,
    pub reason: Option<String>,
}

/// How far the message about a firing has come. With neither time, it has been given up.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Delivery {
    pub tries: u32,
    pub next_try_at: Option<Timestamp>,
    pub delivered_at: Option<Timestamp>,
    /// Why the last try failed. Holds no part of the URL.
    pub failure: Option<String>,
}

/// Keeps a run and all its logs from retention.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Pin {
    pub run: RunId,
    pub pinned_at: Timestamp,
    pub note: String,
}
