//! Goes back through earlier runs for each test's last known result.
//!
//! A column that has nothing left that newer ones lack is marked as superseded, and is not read
//! again. So a search reads only runs that hold a last known result, however long the history is.

use super::matrices::{Matrices, size_of_run};
use crate::error::Result;
use crate::scheduler::ColumnId;
use farm_model::{Column, Run, RunId, RunState};
use farm_results::{ChangedTests, LastKnown, Matrix, Scope, setup_changes};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use tokio::task::block_in_place;

/// Once a new run has its references, older runs are read only to be marked: up to twice its own
/// results, and this many more.
const SPARE_RESULTS: u64 = 300_000;
/// What reading a run costs at least, in results.
const LEAST_COST: u64 = 5000;

/// A time budget learns from this many runs. It reads only so many results at a time of those that
/// it has not seen, and gets to the others later.
const RUNS_FOR_CHANGES: u32 = 200;
const MOST_RESULTS_FOR_CHANGES: u64 = 10_000_000;

/// The runs that a search looks in, and whose search it is.
struct Search<'a> {
    scope: Scope,
    columns: &'a [Column],
    /// The run that asks, or the next to come.
    run: RunId,
    /// Empty for any.
    suites: &'a [String],
    /// The runs that it resumes, and those that were still open when it ended.
    ignored: BTreeSet<RunId>,
    spare_results: u64,
}

impl Matrices {
    /// Where a run's references are looked for, and the runs that it has taken results over from.
    async fn origin(&self, run: RunId) -> Result<(Scope, BTreeSet<RunId>)> {
        let mut spec = self.store.spec(run).await?.unwrap_or_default();
        let scope = match self.store.firing_of(run).await? {
            Some(firing) => Scope::Sweep { name: firing.sweep, each_device: spec.each_device },
            None => Scope::Lab,
        };
        let mut resumed = BTreeSet::new();
        while let Some(run) = spec.resumes.filter(|run| resumed.insert(*run)) {
            spec = self.store.spec(run).await?.unwrap_or_default();
        }
        Ok((scope, resumed))
    }

    pub async fn scope(&self, run: RunId) -> Result<Scope> {
        Ok(self.origin(run).await?.0)
    }

    /// By default in the run's own scope.
    pub(super) async fn with_references(
        &self,
        matrix: Arc<Matrix>,
        scope: Option<Scope>,
    ) -> Result<Arc<Matrix>> {
        let Run { id, columns, suites, finished_at, state, gate, .. } = &matrix.run;
        if gate.is_some() {
            let against: Vec<_> = columns.iter().map(|column| column.against.clone()).collect();
            return self.held_against(&matrix, &against).await.map(Arc::new);
        }
        let (own_scope, mut ignored) = self.origin(*id).await?;
        ignored.extend(self.store.overtaken_by(*id).await?.into_iter().flatten());
        let is_new = *state != RunState::Running
            && self.writes_since.is_some()
            && self.writes_since <= *finished_at;
        let spare_results = if is_new { 2 * size_of_run(&matrix.run) + SPARE_RESULTS } else { 0 };
        let scope = scope.unwrap_or(own_scope);
        let search = Search { scope, columns, run: *id, suites, ignored, spare_results };
        let candidates = self.candidates(&search).await?;
        if candidates.is_empty() {
            return Ok(matrix.clone());
        }
        let mut known = LastKnown::new(columns.len());
        let ids = block_in_place(|| known.ids_of(&matrix));
        let lacks = |known: &LastKnown, column| known.lacks(&matrix, &ids, column);
        self.search(&search, candidates, &mut known, lacks).await?;
        Ok(Arc::new(block_in_place(|| known.refer(&matrix, &ids))))
    }

    /// With its references from these columns, for each of its own.
    pub(super) async fn held_against(
        &self,
        matrix: &Matrix,
        against: &[Vec<ColumnId>],
    ) -> Result<Matrix> {
        let mut known = LastKnown::new(against.len());
        let ids = block_in_place(|| known.ids_of(matrix));
        for id in BTreeSet::from_iter(against.iter().flatten().map(|id| id.run)).into_iter().rev() {
            let Some(run) = self.store.run(id).await? else { continue };
            let numbers = |ids: &Vec<ColumnId>| {
                ids.iter().filter(|column| column.run == id).map(|c| c.number as usize).collect()
            };
            let (earlier, sources) =
                (self.bare(&run).await?, Vec::from_iter(against.iter().map(numbers)));
            block_in_place(|| known.add_older(&earlier, &sources));
        }
        Ok(block_in_place(|| known.refer(matrix, &ids)))
    }

    /// What the latest runs of these suites have broken or fixed.
    pub(super) async fn recent_changes(&self, suites: &[String]) -> Result<Vec<ChangedTests>> {
        let (mut changes, mut spare) = (Vec::new(), MOST_RESULTS_FOR_CHANGES);
        for run in self.store.runs_below(i64::MAX, RUNS_FOR_CHANGES, true).await? {
            // These two only repeat what another run has found.
            let is_echo =
                run.base_for.is_some() || run.labels.tags.contains_key(super::bisect::TAG);
            if is_echo || !suites.iter().any(|suite| run.suites.contains(suite)) {
                continue;
            }
            if let Some(known) = self.store.changed_tests(run.id).await? {
                changes.extend(known);
            } else if spare > 0 {
                spare = spare.saturating_sub(size_of_run(&run));
                let matrix = self.current(&run).await?;
                let found = block_in_place(|| matrix.changed_tests());
                if self.writes_since.is_some() {
                    self.store.save_changed_tests(run.id, &found).await?;
                }
                changes.extend(found);
            }
        }
        Ok(changes)
    }

    /// Every test's last known result on the driver builds of these columns.
    pub async fn last_known_on_builds(&self, columns: &[Column]) -> Result<LastKnown> {
        let run = RunId(self.store.last_run().await?.0 + 1);
        let (scope, ignored) = (Scope::Build, BTreeSet::new());
        let search = Search { scope, columns, run, suites: &[], ignored, spare_results: 0 };
        let mut known = LastKnown::new(columns.len());
        self.search(&search, self.candidates(&search).await?, &mut known, |_, _| true).await?;
        Ok(known)
    }

    /// The numbers of the columns that are worth a look, by run.
    async fn candidates(&self, search: &Search<'_>) -> Result<BTreeMap<RunId, BTreeSet<usize>>> {
        let Search { scope, columns, run, ignored, .. } = search;
        // A mark that a later run made may rest on one that this search ignores.
        let trusted = *ignored.first().unwrap_or(run);
        let mut candidates: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for target in BTreeSet::from_iter(columns.iter().flat_map(|column| scope.targets(column))) {
            for id in self.store.earlier_columns(scope, target, *run, trusted).await? {
                candidates.entry(id.run).or_default().insert(id.number as usize);
            }
        }
        candidates.retain(|run, _| !ignored.contains(run));
        Ok(candidates)
    }

    /// `lacks` says whether a column has a use for older results.
    async fn search(
        &self,
        search: &Search<'_>,
        candidates: BTreeMap<RunId, BTreeSet<usize>>,
        known: &mut LastKnown,
        lacks: impl Fn(&LastKnown, usize) -> bool,
    ) -> Result<()> {
        let Search { scope, columns, suites, .. } = search;
        let (mut lacking, mut spare) = (Vec::from_iter(0..columns.len()), search.spare_results);
        let mut superseded = Vec::new();
        for (id, numbers) in candidates.into_iter().rev() {
            if lacking.is_empty() && spare == 0 {
                break;
            }
            let shares_a_suite =
                |run: &Run| suites.is_empty() || suites.iter().any(|s| run.suites.contains(s));
            let Some(run) = self.store.run(id).await?.filter(shares_a_suite) else {
                continue;
            };
            let mut sources: Vec<_> = columns.iter().map(|c| scope.sources(c, &run)).collect();
            sources
                .iter_mut()
                .for_each(|sources| sources.retain(|source| numbers.contains(source)));
            if lacking.iter().all(|column| sources[*column].is_empty()) {
                if spare == 0 || sources.iter().all(Vec::is_empty) {
                    continue;
                }
                spare = spare.saturating_sub(size_of_run(&run).max(LEAST_COST));
            }
            let earlier = self.bare(&run).await?;
            let useful = block_in_place(|| {
                let useful = known.add_older(&earlier, &sources);
                lacking.retain(|column| sources[*column].is_empty() || lacks(known, *column));
                useful
            });
            let mut spent = BTreeSet::from_iter(sources.into_iter().flatten());
            // A column under a former name may still be of use to another target of that name.
            let is_named =
                |name: &str| columns.iter().any(|c| scope.targets(c).first() == Some(&name));
            spent.retain(|number| is_named(&run.columns[*number].target));
            superseded
                .extend(spent.difference(&useful).map(|n| ColumnId { run: id, number: *n as u32 }));
        }
        if self.writes_since.is_some() && !superseded.is_empty() {
            let marked = self.store.mark_superseded(scope, &superseded, search.run).await;
            marked.unwrap_or_else(|error| tracing::warn!("cannot mark superseded runs: {error}"));
        }
        Ok(())
    }

    /// For each column, the one that most of its references are from, unless that has expired.
    pub(super) async fn previous_columns(
        &self,
        matrix: &Matrix,
    ) -> Result<Vec<Option<(ColumnId, Column)>>> {
        let previous = || (0..matrix.run.columns.len()).map(|column| matrix.previous(column));
        let mut runs = BTreeMap::new();
        for id in BTreeSet::from_iter(previous().flatten().map(|(run, _)| *run)) {
            runs.extend(self.store.run(id).await?.map(|run| (id, run)));
        }
        let find = |(run, name): &(RunId, String)| {
            let (number, column) =
                (0..).zip(&runs.get(run)?.columns).find(|(_, c)| c.name == *name)?;
            Some((ColumnId { run: *run, number }, column.clone()))
        };
        Ok(previous().map(|previous| find(previous?)).collect())
    }

    /// For each column, what differs from that one in its driver, suite builds and kernel.
    pub async fn setup_changes(&self, matrix: &Matrix) -> Result<Vec<Vec<String>>> {
        let pairs = self.previous_columns(matrix).await?.into_iter().zip(&matrix.run.columns);
        Ok(pairs
            .map(|(was, now)| was.map_or(Vec::new(), |(_, was)| setup_changes(&was, now)))
            .collect())
    }
}
