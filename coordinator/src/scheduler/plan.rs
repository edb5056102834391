//! A run with its columns and tests fixed: what the scheduler is given, and restored from.

use super::{ColumnId, Part};
use farm_model::{Column, DeviceId, RunSpec, TestId, TestSpec, TrackRecord, Verdict};
use farm_model::{Expected, Gate};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

#[derive(Debug, Clone, Default)]
pub struct Plan {
    pub spec: RunSpec,
    pub columns: Vec<(Column, PlannedColumn)>,
    pub notes: Vec<String>,
    /// For each column, in a run that resumes another.
    pub carried: Vec<Carried>,
    pub gate: Option<Gate>,
}

/// The results that a column takes over from another.
#[derive(Debug, Clone)]
pub struct Carried {
    pub from: ColumnId,
    pub verdicts: Verdicts,
    /// The tests whose results stay behind.
    pub again: Vec<TestId>,
}

pub type Verdicts = Vec<(TestId, Part, Verdict)>;

/// Each test's verdict and then its subtests', and under `true` that of the exit filed under it.
pub fn by_test(verdicts: Verdicts) -> BTreeMap<(TestId, bool), Vec<Verdict>> {
    let mut tests: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (test, part, verdict) in verdicts {
        let of_test = tests.entry((test, part == Part::LateFault)).or_default();
        of_test.insert(if part == Part::Test { 0 } else { of_test.len() }, verdict);
    }
    tests
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct PlannedColumn {
    /// With `--each-device`, the one device that may serve the column.
    pub only_device: Option<DeviceId>,
    pub tests: Vec<PlannedTest>,
    /// What a gated run's base is known to do. It spares old failures their retries.
    #[serde(default)]
    pub base: BTreeMap<String, Expected>,
    /// The sum of the estimates that are from the target's own history.
    #[serde(default)]
    pub learned: Duration,
    /// The tests that run even when the time budget is spent.
    #[serde(default)]
    pub essential: BTreeSet<TestId>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct PlannedTest {
    pub id: TestId,
    /// The first test ever catalogued that executes the same thing. History goes by it.
    pub execution: TestId,
    pub suite: Arc<str>,
    /// Shared between columns.
    pub spec: Arc<TestSpec>,
    pub estimate: Duration,
    /// From history. One that is shorter than the suite's applies only to a first try.
    pub learned_limit: Option<Duration>,
    pub track_record: TrackRecord,
}
