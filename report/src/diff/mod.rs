//! `farm diff`: what changed between two runs or two columns, by outcome and whatever the baselines.

mod terminal;

use crate::compare::{counterpart, find, searchable};
use crate::gist::{Change, Gist};
use crate::wording::{is_flake, ulp};
use farm_model::text::duration;
use farm_model::{Matrix, Measurement, Outcome, TestResult};
use serde::Serialize;
use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

/// A busy machine alone can add half to a test's time, and a second to a short one's.
const SLOWER_FACTOR: f64 = 2.0;
const SLOWER_SECONDS: f64 = 1.0;
const SLOWER_DEVICE_SECONDS: f64 = 0.05;
/// Another seed samples other inputs, which moves the worst error a little.
const WORSE_ULP: f64 = 0.5;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Diff {
    pub before: String,
    pub after: String,
    /// Pairs of results that both ran.
    pub compared: u64,
    /// Pairs of which one did not run, or was in a skips file.
    pub not_compared: u64,
    pub regressions: Vec<Difference>,
    pub fixes: Vec<Difference>,
    /// Changes of outcome that prove neither: flakes, skips, one failure for another.
    pub other_changes: Vec<Difference>,
    pub slower: Vec<Difference>,
    pub less_accurate: Vec<Difference>,
    pub new_tests: Vec<Difference>,
    pub vanished_tests: Vec<Difference>,
    /// By the later column's name, an earlier one of another target that it is compared with.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub compared_with: BTreeMap<String, String>,
    pub new_targets: Vec<String>,
    pub vanished_targets: Vec<String>,
}

/// One test in one pair of columns.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Difference {
    pub suite: String,
    pub test: String,
    /// The later column's name.
    pub target: String,
    pub before: Option<Outcome>,
    pub after: Option<Outcome>,
    /// Either result is from a weakened test.
    pub weakened: bool,
    /// The reason for a failure, or the figures that changed.
    pub detail: Option<String>,
}

/// Compares each column of `after` with the same target in `before`.
pub fn diff(before: &Matrix, after: &Matrix) -> Diff {
    let name = |matrix: &Matrix| format!("run {}", matrix.run.id);
    let mut diff = Diff { before: name(before), after: name(after), ..Diff::default() };
    let earlier = searchable(before);
    let mut paired = HashSet::new();
    for (column, results) in after.run.columns.iter().zip(searchable(after)) {
        match counterpart(&before.run, column) {
            Some(index) => {
                paired.insert(index);
                let other = &before.run.columns[index];
                if other.target != column.target {
                    diff.compared_with.insert(column.name.clone(), other.name.clone());
                }
                diff.add_column(&column.name, &earlier[index], &results);
            }
            None => diff.new_targets.push(column.name.clone()),
        }
    }
    let unpaired = before.run.columns.iter().enumerate().filter(|(i, _)| !paired.contains(i));
    diff.vanished_targets = unpaired.map(|(_, column)| column.name.clone()).collect();
    diff
}

/// Compares two columns, of one run or of two. `a` and `b` index the runs' columns.
pub fn diff_columns(before: &Matrix, a: usize, after: &Matrix, b: usize) -> Diff {
    let name = |m: &Matrix, index: usize| format!("{}:{}", m.run.id, m.run.columns[index].name);
    let mut diff = Diff { before: name(before, a), after: name(after, b), ..Diff::default() };
    diff.add_column(&after.run.columns[b].name, &searchable(before)[a], &searchable(after)[b]);
    diff
}

impl Diff {
    pub fn has_regressions(&self) -> bool {
        !self.regressions.is_empty()
    }

    fn add_column(&mut self, target: &str, before: &[&TestResult], after: &[&TestResult]) {
        let groups_run: HashSet<_> =
            before.iter().filter(|r| r.ran()).map(|r| (&r.suite, &r.group)).collect();
        for &now in after {
            if let Some(was) = find(before, now) {
                self.add_pair(target, was, now);
                continue;
            }
            // A row has a result of its own only when it crashes at exit: before, it did not.
            let crashed_at_exit = now.found_in.is_some() && now.name == now.group;
            let regressed = crashed_at_exit
                && now.outcome.is_failure()
                && !is_flake(now.verdict)
                && groups_run.contains(&(&now.suite, &now.group));
            let list = if regressed { &mut self.regressions } else { &mut self.new_tests };
            list.push(Difference::of(target, now));
        }
        for &was in before.iter().filter(|was| find(after, was).is_none()) {
            let absent = Difference::of(target, was);
            self.vanished_tests.push(Difference {
                before: absent.after,
                after: None,
                detail: None,
                ..absent
            });
        }
        // The list is bounded on a terminal, and a new failure must not fall off its end.
        self.new_tests.sort_by_key(|new| !new.after.is_some_and(Outcome::is_failure));
    }

    fn add_pair(&mut self, target: &str, was: &TestResult, now: &TestResult) {
        if !was.ran() || !now.ran() {
            self.not_compared += 1;
            return;
        }
        self.compared += 1;
        let difference = |detail: Option<String>| {
            let later = Difference::of(target, now);
            let weakened = was.weakened || now.weakened;
            Difference {
                before: Some(was.outcome),
                weakened,
                detail: detail.or(later.detail.clone()),
                ..later
            }
        };
        if let Some(change) = Gist::of(now).change_since(Gist::of(was)) {
            let (list, detail) = match change {
                Change::Regression => (&mut self.regressions, None),
                Change::Fix => (&mut self.fixes, None),
                Change::Other(why) => (&mut self.other_changes, why),
            };
            list.push(difference(detail.map(Into::into)));
        }
        if was.weakened == now.weakened {
            self.slower.extend(slower(was, now).map(|detail| difference(Some(detail))));
            self.less_accurate
                .extend(less_accurate(was, now).map(|detail| difference(Some(detail))));
        }
    }
}

impl Difference {
    fn of(target: &str, result: &TestResult) -> Self {
        Self {
            suite: result.suite.clone(),
            test: result.name.clone(),
            target: target.into(),
            before: None,
            after: Some(result.outcome),
            weakened: result.weakened,
            detail: result.reason.clone(),
        }
    }
}

fn measurement<'a>(result: &'a TestResult, name: &str) -> Option<&'a Measurement> {
    result.measurements.iter().find(|measurement| measurement.name == name)
}

/// Only passes are timed against each other: a failure may stop early.
fn slower(was: &TestResult, now: &TestResult) -> Option<String> {
    if (was.outcome, now.outcome) != (Outcome::Pass, Outcome::Pass) {
        return None;
    }
    let compare = |a: f64, b: f64, least: f64| {
        let shown = |seconds| duration(Duration::try_from_secs_f64(seconds).unwrap_or_default());
        (b >= a * SLOWER_FACTOR && b - a >= least).then(|| format!("{} → {}", shown(a), shown(b)))
    };
    compare(was.duration.as_secs_f64(), now.duration.as_secs_f64(), SLOWER_SECONDS).or_else(|| {
        let seconds = |result| Some(measurement(result, Measurement::DEVICE_SECONDS)?.value);
        Some(compare(seconds(was)?, seconds(now)?, SLOWER_DEVICE_SECONDS)? + " on the device")
    })
}

fn less_accurate(was: &TestResult, now: &TestResult) -> Option<String> {
    let (was, now) =
        (measurement(was, Measurement::WORST_ULP)?, measurement(now, Measurement::WORST_ULP)?);
    let input = now.detail.as_ref().map(|input| format!(" ({input})")).unwrap_or_default();
    (now.value - was.value >= WORSE_ULP)
        .then(|| format!("worst error {} → {} ULP{input}", ulp(was.value), ulp(now.value)))
}
