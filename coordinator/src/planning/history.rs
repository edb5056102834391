//! What earlier runs say of a plan's tests.

use crate::scheduler::{Plan, Timing};
use crate::store::{Store, StoreError};
use farm_model::{TestId, TestSpec};
use std::collections::HashMap;
use std::time::Duration;

/// A learned limit is this, plus many times the longest pass: a cold compiler cache alone can
/// make a test eight times slower.
const LIMIT_FLOOR: Duration = Duration::from_secs(20);
const LIMIT_FACTOR: u32 = 20;

/// Gives the tests their ids, and their estimates and time limits from earlier runs.
pub async fn learn(store: &Store, plan: &mut Plan) -> Result<(), StoreError> {
    store.catalogue(plan.columns.iter_mut().flat_map(|(_, c)| &mut c.tests).collect()).await?;
    let limits_apply = plan.spec.timeout.is_none() && !plan.spec.listing.conformance;
    let mut elsewhere: Option<HashMap<_, _>> = None;
    for (column, planned) in &mut plan.columns {
        let timings = timings_of(store, column.own_names().collect()).await?;
        // A trial teaches no limit, not even to the next trial: it has the installed target's.
        let installed = match column.is_trial() {
            true => Some(timings_of(store, column.original_names().collect()).await?),
            false => None,
        };
        for test in &mut planned.tests {
            let teacher = installed.as_ref().unwrap_or(&timings).get(&test.execution);
            let teacher = teacher.filter(|_| limits_apply);
            test.learned_limit = teacher.and_then(|timing| learned_limit(timing, &test.spec));
            if let Some(timing) = timings.get(&test.execution) {
                (test.estimate, test.track_record) = (timing.typical, timing.track_record);
                continue;
            }
            if elsewhere.is_none() {
                elsewhere = Some(store.mean_durations().await?);
            }
            let borrowed = elsewhere.as_ref().and_then(|means| means.get(&test.execution));
            test.estimate = borrowed.copied().unwrap_or(test.estimate);
        }
    }
    Ok(())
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
