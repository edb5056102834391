//! Sums up what a sweep's run has changed, to be stored with its firing.

use crate::error::Result;
use crate::lab::Matrices;
use crate::planning::unserved_note;
use crate::store::{SparedRuns, Store};
use farm_model::{
    ChangedTest, Cluster, Comparison, Run, RunId, RunState, TargetChanges, Verdict, text,
};
use farm_results::{Age, Cell, Change, Matrix};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// Of one target's broken tests, and of its fixed ones. The run has the rest.
const MOST_LISTED: usize = 20;
const LONGEST_REASON: usize = 300;
/// The most runs that one target's last known results keep from retention.
const MOST_SPARED: usize = 10;
/// A target that stays away this long no longer keeps runs stored.
const LONGEST_ABSENCE: Duration = Duration::from_secs(90 * 86_400);
/// Stands for no target. It keeps the latest run and the one before, for people to compare.
const LATEST: &str = "";

/// The comparison, and the runs that the next one needs.
pub async fn compare(
    store: &Store,
    matrices: &Matrices,
    sweep: &str,
    run: &Run,
    previous: Option<RunId>,
) -> Result<(Comparison, SparedRuns)> {
    let (matrix, scope) = (matrices.current(run).await?, matrices.scope(run.id).await?);
    let mut needed = BTreeMap::from([(LATEST.to_owned(), BTreeSet::from_iter(previous))]);
    let mut targets = Vec::new();
    for (column, changes) in matrices.setup_changes(&matrix).await?.into_iter().enumerate() {
        let (own, target) = (&run.columns[column], changes_of(store, &matrix, column).await?);
        let needed = needed.entry(scope.place(own)).or_default();
        // Tests that did not run tonight have their last results in older runs.
        if target.not_run > 0 || run.state != RunState::Finished {
            let older = store.earlier_columns(&scope, &own.target, run.id, run.id).await?;
            needed.extend(older.into_iter().map(|column| column.run));
        }
        targets.push(TargetChanges { changes, ..target });
    }

    let before = store.run(previous).await?.unwrap_or_default().columns;
    let is_renamed = |was: &&farm_model::Column| {
        run.columns
            .iter()
            .any(|now| was.target != now.target && farm_results::is_same_target(was, now))
    };
    let places: BTreeSet<_> =
        before.iter().filter(|was| !is_renamed(was)).map(|column| scope.place(column)).collect();
    let spec = store.spec(run.id).await?.unwrap_or_default();
    let named =
        spec.devices.iter().chain(&spec.with_drivers).chain(spec.variants.iter().map(|v| &v.name));
    let is_unmatched = |selector: &&String| run.notes.contains(&unserved_note(selector));
    let comparison = Comparison {
        previous,
        targets,
        missing_targets: places.into_iter().filter(|place| !needed.contains_key(place)).collect(),
        unmatched_selectors: named.filter(is_unmatched).cloned().collect(),
        notes: run.notes.iter().cloned().chain(run.base_fault().map(Into::into)).collect(),
        culprits: Vec::new(),
        clusters: first_clusters(store, &matrix).await?,
    };
    let (now, mut spared) = (run.submitted_at, store.spared_runs(sweep).await?);
    spared.0.retain(|_, (seen_at, _)| now.since(*seen_at) < LONGEST_ABSENCE);
    for (place, runs) in needed {
        let newest = [run.id].into_iter().chain(runs.into_iter().rev()).take(MOST_SPARED);
        spared.0.insert(place, (now, newest.collect()));
    }
    Ok((comparison, spared))
}

async fn first_clusters(store: &Store, matrix: &Matrix) -> Result<Vec<Cluster>> {
    let all = crate::lab::clusters(store, matrix).await?.into_iter();
    let shorten = |cluster: Cluster| Cluster {
        tests: cluster.tests.into_iter().take(MOST_LISTED).collect(),
        ..cluster
    };
    Ok(all.filter(|cluster| cluster.unexpected > 0).take(MOST_LISTED).map(shorten).collect())
}

async fn changes_of(store: &Store, matrix: &Matrix, column: usize) -> Result<TargetChanges> {
    let rows = |picks: fn(&Cell) -> bool| {
        let is_picked = move |cell: &Cell| cell.is_listed() && picks(cell);
        matrix.rows().filter(move |row| matrix.cell(*row, column).is_some_and(is_picked))
    };
    let describe = async |rows: Vec<usize>| {
        let mut tests = Vec::new();
        for (row, cell) in rows.into_iter().filter_map(|row| Some((row, matrix.cell(row, column)?)))
        {
            let (suite, test) = (matrix.suite(row), matrix.name(row));
            let reason = store.reason(&matrix.run, column, suite, test).await?;
            tests.push(ChangedTest {
                suite: suite.into(),
                test: test.into(),
                before: cell.reference().map(|was| was.status.outcome),
                before_run: cell.reference().map(|was| was.run),
                after: cell.status.outcome,
                reason: reason.map(|reason| text::shorten(&reason, LONGEST_REASON).into()),
            });
        }
        Result::Ok(tests)
    };
    let broken = rows(|cell| cell.change() == Change::Regression)
        .chain(rows(|cell| cell.age() == Some(Age::Unknown)));
    let fixed = rows(|cell| cell.change() == Change::Fix);
    let (broken, fixed) = (broken.take(MOST_LISTED).collect(), fixed.take(MOST_LISTED).collect());
    let counts = matrix.count(matrix.rows(), column);
    Ok(TargetChanges {
        target: matrix.run.columns[column].name.clone(),
        compared: counts.compared(),
        regressions: counts.with_change(Change::Regression),
        new_failures: counts.of_age(Age::Unknown),
        fixes: counts.with_change(Change::Fix),
        not_run: counts.verdicts.count(Verdict::NotRun),
        broken: describe(broken).await?,
        fixed: describe(fixed).await?,
        changes: Vec::new(),
    })
}
