//! What earlier runs say of a plan's tests.

use crate::scheduler::{Coverage, LearnedNeeds, Plan, PlannedTest, Timing};
use crate::store::{ImportedTimes, Store, StoreError};
use farm_model::{CORE, Column, Isolation, Needs, TestId, TestSpec};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

/// A learned limit is this, plus many times the longest pass: a cold compiler cache alone can
/// make a test eight times slower.
const LIMIT_FLOOR: Duration = Duration::from_secs(20);
const LIMIT_FACTOR: u32 = 20;

/// With less CPU time than this, or less of a core, a test mostly waits for its device.
const HOST_BOUND_TIME: Duration = Duration::from_secs(1);
const HOST_BOUND_PERCENT: u32 = 40;
/// A driver may spin while it waits, so a test of a binary that is known to wait needs this much.
const PROMOTION_TIME: Duration = Duration::from_secs(10);
/// A test that shares the cores with too many gets less of one, and must not be believed.
const LEAST_PERCENT: u32 = 80;

/// Gives the tests their ids, and their estimates, needs and time limits from earlier runs.
pub async fn learn(store: &Store, plan: &mut Plan) -> Result<(), StoreError> {
    store.catalogue(plan.columns.iter_mut().flat_map(|(_, c)| &mut c.tests).collect()).await?;
    recall(store, plan).await
}

/// The same for a plan that will not run. It stores nothing.
pub async fn foresee(store: &Store, plan: &mut Plan) -> Result<(), StoreError> {
    store.look_up(plan.columns.iter_mut().flat_map(|(_, c)| &mut c.tests).collect()).await?;
    recall(store, plan).await
}

async fn recall(store: &Store, plan: &mut Plan) -> Result<(), StoreError> {
    let limits_apply = plan.spec.timeout.is_none() && !plan.spec.listing.conformance;
    let mut elsewhere: Option<HashMap<_, _>> = None;
    for (column, planned) in &mut plan.columns {
        let timings = timings_of(store, column.own_names().collect()).await?;
        // A trial teaches no limit, not even to the next trial: it has the installed target's.
        let installed = match column.is_trial() {
            true => Some(timings_of(store, column.original_names().collect()).await?),
            false => None,
        };
        let mut needs = HashMap::new();
        for name in Vec::from_iter(column.target_names()).into_iter().rev() {
            needs.extend(store.needs(name).await?);
        }
        let mut untimed = Vec::new();
        for test in &mut planned.tests {
            let teacher = installed.as_ref().unwrap_or(&timings).get(&test.execution);
            let teacher = teacher.filter(|_| limits_apply);
            test.learned_limit = teacher.and_then(|timing| learned_limit(timing, &test.spec));
            let own = timings.get(&test.execution);
            test.track_record = own.map(|timing| timing.track_record).unwrap_or_default();
            if let Some(timing) = own.or(installed.as_ref().and_then(|of| of.get(&test.execution)))
            {
                let slowdown = if own.is_some() { 1 } else { column.slowdown.max(1) };
                test.estimate = timing.typical.saturating_mul(slowdown);
                planned.learned += test.estimate;
                if !plan.spec.listing.conformance {
                    adopt_needs(test, column, needs.get(&test.execution));
                }
                continue;
            }
            if elsewhere.is_none() {
                elsewhere = Some(store.mean_durations().await?);
            }
            let borrowed = elsewhere.as_ref().and_then(|means| means.get(&test.execution));
            test.estimate = borrowed.copied().unwrap_or(test.estimate);
            untimed.push(test);
        }
        if !untimed.is_empty() {
            let times = store.imported_times(column.target_names().collect()).await?;
            adopt_imported_times(untimed, &times, column.slowdown.max(1));
        }
    }
    Ok(())
}

/// Another runner's times give estimates. They teach no limit, since nothing is known of its machine.
fn adopt_imported_times(tests: Vec<&mut PlannedTest>, times: &ImportedTimes, slowdown: u32) {
    let mut groups: HashMap<_, Vec<_>> = HashMap::new();
    for test in tests.into_iter().filter(|_| !times.is_empty()) {
        match times.of(&test.suite, &test.spec.name, test.spec.weakened) {
            Some(time) => test.estimate = time.saturating_mul(slowdown),
            None => {
                let group = (test.suite.clone(), test.spec.group.clone(), test.spec.weakened);
                groups.entry(group).or_default().push(test);
            }
        }
    }
    // A log has only the time of each row, which its tests share in the ratio of the guesses.
    for ((suite, group, weakened), tests) in groups {
        let Some(time) = times.of(&suite, &group, weakened) else { continue };
        let guessed: f64 = tests.iter().map(|test| test.estimate.as_secs_f64()).sum();
        for test in tests.into_iter().filter(|_| guessed > 0.0) {
            let share = test.estimate.as_secs_f64() / guessed;
            test.estimate = time.saturating_mul(slowdown).mul_f64(share);
        }
    }
}

/// Puts what a test has needed on its target in place of what its binary is known to need.
fn adopt_needs(test: &mut PlannedTest, column: &Column, learned: Option<&LearnedNeeds>) {
    let known = test.spec.needs;
    let Some(learned) = learned else {
        if known.host_bound && test.estimate < HOST_BOUND_TIME {
            Arc::make_mut(&mut test.spec).needs.host_bound = false;
        }
        return;
    };
    let cpu_time = test.estimate * learned.cpu_percent.min(CORE) / CORE;
    let least = if known.host_bound { HOST_BOUND_TIME } else { PROMOTION_TIME };
    let host_bound = cpu_time >= least && learned.cpu_percent >= HOST_BOUND_PERCENT;
    let spec = Arc::make_mut(&mut test.spec);
    // These took as many cores as they were given.
    let most = if known.threaded || spec.pieces > 0 { CORE } else { u32::MAX };
    spec.needs = Needs {
        host_bound,
        cpu_percent: if host_bound { learned.cpu_percent.clamp(LEAST_PERCENT, most) } else { 0 },
        memory_mib: learned.memory_mib.saturating_add(learned.memory_mib / 4),
        ..known
    };
    let coverage = learned.coverage.as_ref();
    match coverage.filter(|known| known.basis == Coverage::basis(column, &test.suite)) {
        Some(Coverage { sum: 0, .. }) => spec.pieces = 0,
        known => spec.coverage = known.map(|known| known.sum),
    }
    if learned.runs_alone > 0 {
        spec.isolation = Isolation::Hardware;
    }
}

/// What was learned under a target's name outranks what was under its former one.
async fn timings_of(
    store: &Store,
    names: Vec<&str>,
) -> Result<HashMap<TestId, Timing>, StoreError> {
    let mut timings = HashMap::new();
    for name in names.into_iter().rev() {
        timings.extend(store.timings(name).await?);
    }
    Ok(timings)
}

/// Shorter than the suite's limit for a quick test, and longer for one that has come near it.
fn learned_limit(timing: &Timing, test: &TestSpec) -> Option<Duration> {
    let longest = Some(timing.longest_pass).filter(|longest| !longest.is_zero())?;
    let ceiling = test.time_limit.max(longest * 3);
    Some((LIMIT_FLOOR + longest * LIMIT_FACTOR).min(ceiling)).filter(|l| *l != test.time_limit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_that_spins_while_it_waits_for_its_context_is_not_taken_for_one_that_computes() {
        for (is_known_to_compute, milliseconds, cpu_percent, computes) in [
            (false, 1800, 75, false),
            (false, 7000, 90, false),
            (false, 30_000, 90, true),
            (false, 36_000, 22, false),
            (true, 1800, 75, true),
            (true, 900, 75, false),
        ] {
            let needs = Needs { host_bound: is_known_to_compute, ..Needs::default() };
            let spec = Arc::new(TestSpec { needs, ..TestSpec::default() });
            let estimate = Duration::from_millis(milliseconds);
            let mut test = PlannedTest { spec, estimate, ..PlannedTest::default() };
            let learned = LearnedNeeds { cpu_percent, ..LearnedNeeds::default() };
            adopt_needs(&mut test, &Column::default(), Some(&learned));
            assert_eq!(
                test.spec.needs.host_bound, computes,
                "{milliseconds} ms at {cpu_percent} %"
            );
        }
    }

    #[test]
    fn limits_follow_passes_only_and_leave_wide_margins() {
        let limit = |longest_pass_ms, suite_seconds| {
            let longest_pass = Duration::from_millis(longest_pass_ms);
            let test =
                TestSpec { time_limit: Duration::from_secs(suite_seconds), ..Default::default() };
            learned_limit(&Timing { longest_pass, ..Timing::default() }, &test).map(|l| l.as_secs())
        };
        assert_eq!(limit(300, 300), Some(26));
        assert_eq!(limit(0, 300), None);
        assert_eq!(limit(60_000, 300), None);
        assert_eq!(limit(200_000, 300), Some(600));
    }
}
