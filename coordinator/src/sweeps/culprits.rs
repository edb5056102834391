//! Bisects a night's regressions over the builds that were pushed since each test last passed.

use super::Runner;
use crate::error::Result;
use crate::lab::BisectRequest;
use crate::store::Store;
use farm_model::{BuildId, Column, Comparison, Culprit, Run, RunSpec, SweepSpec};
use std::collections::BTreeMap;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};

/// The webhook waits for the answer, for at most this long where the sweep has no deadline.
const PATIENCE: Duration = Duration::from_secs(2 * 3600);

/// The driver's builds before and now if they differ, or else a suite's.
fn changed_build<'a>(before: &'a Column, now: &'a Column) -> Option<[&'a BuildId; 2]> {
    let earlier = |id: &'a BuildId| {
        let same_name = before.pushed.iter().find(|old| old.name == id.name)?;
        (same_name.digest != id.digest).then_some([same_name, id])
    };
    now.pushed_driver().into_iter().chain(&now.pushed).find_map(earlier)
}

pub async fn find(
    store: &Store,
    lab: &impl Runner,
    sweep: &SweepSpec,
    run: &Run,
    comparison: &Comparison,
) -> Result<Vec<Culprit>> {
    let (deadline, mut culprits) =
        (Instant::now() + sweep.deadline.unwrap_or(PATIENCE), Vec::new());
    for (column, changes) in run.columns.iter().zip(&comparison.targets) {
        let mut by_run: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for test in changes.broken.iter().take(changes.regressions as usize) {
            by_run.entry(test.before_run).or_default().push(test.test.clone());
        }
        for (before, tests) in by_run {
            let before = store.run(before).await?.unwrap_or_default().columns;
            let same_target = before.iter().filter(|before| before.target == column.target);
            let mut builds = same_target.filter_map(|before| changed_build(before, column));
            let Some([good, bad]) = builds.next() else { continue };
            let mut spec = RunSpec { tests: Vec::new(), ..sweep.run.clone() };
            spec.devices = vec![format!("target={}", column.target)];
            spec.picks.extend(column.pushed.iter().map(|id| (id.name.clone(), id.digest.clone())));
            spec.variants = Vec::from_iter(column.variant.clone());
            let [good, bad] = [good, bad].map(|id| format!("{}@{}", id.name, id.digest));
            let request = BisectRequest { spec, tests: tests.clone(), good, bad };
            let doubt = match timeout_at(deadline, lab.bisect(request)).await {
                Ok(Ok(found)) => {
                    culprits.extend(found);
                    continue;
                }
                Ok(Err(error)) => error.message,
                Err(_) => "the time for bisecting ran out".into(),
            };
            let (target, doubt) = (column.target.clone(), Some(doubt));
            culprits.push(Culprit { target, tests, doubt, ..Culprit::default() });
        }
    }
    Ok(culprits)
}
