//! Holds a sweep's run against the earlier ones, a column at a time.

use crate::error::Error;
use crate::planning::unserved_note;
use crate::scheduler::ColumnId;
use crate::store::{References, Store};
use farm_model::{Column, Comparison, Run, RunId, RunSpec, TestResult};
use farm_report::sweeps::LastKnown;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// The most runs that one target's last known outcomes may lie in. A test that has not run in any
/// of them counts as new.
const MOST_REFERENCES: usize = 10;
/// A target that stays away this long is new when it returns, and no longer keeps runs stored.
const LONGEST_ABSENCE: Duration = Duration::from_secs(90 * 86_400);
/// Stands for no target. It keeps the latest run and the one before, for people to compare.
const LATEST: &str = "";

/// What a column is the same as from night to night.
fn place(column: &Column, spec: &RunSpec) -> String {
    let Some(device) = column.devices.first().filter(|_| spec.each_device) else {
        return column.target.clone();
    };
    // A pushed driver is named with its digest, `box1/mine@1a2b/0`, which each push changes.
    let parts = device.0.split('/').filter_map(|part| part.split('@').next());
    parts.collect::<Vec<_>>().join("/")
}

/// The comparison, and the references for the next one.
pub async fn compare(
    store: &Store,
    sweep: &str,
    run: &Run,
    previous: Option<RunId>,
) -> Result<(Comparison, References), Error> {
    let spec = store.spec(run.id).await?.unwrap_or_default();
    let mut references = store.references(sweep).await?;
    let mut earlier = BTreeMap::new();
    for id in references.0.values().flat_map(|(_, runs)| runs).collect::<BTreeSet<_>>() {
        earlier.extend(store.run(Some(*id)).await?.map(|run| (*id, run)));
    }
    let mut targets = Vec::new();
    let mut needed = BTreeMap::from([(LATEST.to_owned(), BTreeSet::from_iter(previous))]);
    for (number, column) in run.columns.iter().enumerate() {
        let place = place(column, &spec);
        let ids = references.0.get(&place).map(|(_, runs)| runs.clone()).unwrap_or_default();
        let mut known = LastKnown::default();
        for id in ids.iter().rev() {
            let Some(before) = earlier.get(id) else { continue };
            let same_device =
                before.columns.iter().position(|other| self::place(other, &spec) == place);
            let index = same_device.filter(|_| spec.each_device);
            let Some(index) = index.or_else(|| farm_report::counterpart(before, column)) else {
                continue;
            };
            known.add_older(*id, &before.columns[index], results(store, before, index).await?);
        }
        let (column, results) = (column.clone(), results(store, run, number).await?);
        let compared = tokio::task::spawn_blocking(move || known.compare(column, results));
        let (changes, still_needed) = compared.await.map_err(|e| Error::internal(e.to_string()))?;
        needed.entry(place).or_default().extend(still_needed);
        targets.push(changes);
    }

    let before = previous.and_then(|id| earlier.get(&id)).map_or(&[][..], |run| &run.columns);
    let places: BTreeSet<_> = before.iter().map(|column| place(column, &spec)).collect();
    let named = spec.devices.iter().chain(&spec.with_drivers);
    let is_unmatched = |selector: &&String| run.notes.contains(&unserved_note(selector));
    let comparison = Comparison {
        previous,
        targets,
        missing_targets: places.into_iter().filter(|place| !needed.contains_key(place)).collect(),
        unmatched_selectors: named.filter(is_unmatched).cloned().collect(),
        notes: run.notes.clone(),
    };
    let now = run.submitted_at;
    references.0.retain(|_, (seen_at, _)| now.since(*seen_at) < LONGEST_ABSENCE);
    for (place, runs) in needed {
        let newest = [run.id].into_iter().chain(runs.into_iter().rev()).take(MOST_REFERENCES);
        references.0.insert(place, (now, newest.collect()));
    }
    Ok((comparison, references))
}

async fn results(store: &Store, run: &Run, index: usize) -> Result<Vec<TestResult>, Error> {
    let id = ColumnId { run: run.id, number: index as u32 };
    Ok(store.outcomes(id).await?)
}
