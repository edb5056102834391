//! A run's results in full, each with its reference, and a failure with its past.

use super::Lab;
use super::triage::SignatureLookup;
use crate::error::Result;
use crate::scheduler::ColumnId;
use crate::store::ResultQuery;
use farm_model::{Outcome, Run, RunId};
use farm_results::{Cell, Matrix, Past, Scope, TestResult};
use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;

/// Looking for an old failure's last pass costs a query, and a driver with more such failures in a
/// column than this has one cause for them all.
const MOST_LOOKUPS: usize = 500;

/// Adds to stored results what the run's matrix and earlier runs say of them.
pub struct Annotator<'a> {
    lab: &'a Lab,
    pub matrix: Arc<Matrix>,
    /// Found for the first failure.
    scope: Option<Scope>,
    /// A sweep's run from before there were references gave its failures a past in the whole lab.
    /// A finished run never changes, so one that its sweep knows nothing of keeps that.
    lab_wide: Option<Arc<Matrix>>,
    earlier_runs: HashMap<RunId, Run>,
    /// By column.
    lookups: HashMap<usize, usize>,
    signatures: SignatureLookup,
}

impl Lab {
    pub fn annotator(&self, matrix: Arc<Matrix>) -> Annotator<'_> {
        let (scope, lab_wide, earlier_runs, lookups, signatures) = Default::default();
        Annotator { lab: self, matrix, scope, lab_wide, earlier_runs, lookups, signatures }
    }

    /// A column's results of this name, one for each suite that has it.
    pub async fn results_named(
        &self,
        run: &Run,
        column: usize,
        name: &str,
    ) -> Result<Vec<TestResult>> {
        let id = ColumnId { run: run.id, number: column as u32 };
        let mut results = self.store.results_named(id, ResultQuery::so_far(run), name).await?;
        let mut matrix = self.matrices.recent(run).await?.matrix;
        if !results.iter_mut().all(|result| matrix.annotate(result)) {
            matrix = self.matrices.current(run).await?;
        }
        self.annotator(matrix).annotate(results).await
    }
}

impl Annotator<'_> {
    /// Leaves out what has come to an open run since its matrix was made.
    pub async fn annotate(&mut self, mut results: Vec<TestResult>) -> Result<Vec<TestResult>> {
        results.retain_mut(|result| self.matrix.annotate(result));
        for result in results.iter_mut().filter(|result| result.verdict.is_failure()) {
            result.past = self.past(result).await?;
        }
        self.signatures.complete(&self.lab.store, &self.matrix.run, &mut results).await?;
        Ok(results)
    }

    async fn past(&mut self, result: &TestResult) -> Result<Option<Past>> {
        let (scope, cell) = self.compared(result).await?;
        let Some((past, was)) = Past::of(&cell).zip(cell.reference()) else {
            return Ok(Past::of(&cell));
        };
        let store = &self.lab.store;
        let run = match self.earlier_runs.entry(was.run) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(store.run(was.run).await?.unwrap_or_default()),
        };
        let Some(earlier) = run.columns.iter().find(|column| column.name == was.target) else {
            return Ok(Some(past));
        };
        let lookups = self.lookups.entry(result.column).or_default();
        let changes =
            |pass| self.matrix.run.columns[result.column].changes_since(pass, &result.suite);
        if was.status.outcome == Outcome::Pass {
            return Ok(Some(Past { last_pass: Some(was.run), changes: changes(earlier), ..past }));
        }
        *lookups += 1;
        if *lookups > MOST_LOOKUPS {
            return Ok(None);
        }
        Ok(Some(match &store.last_pass(&scope, &earlier.target, was.run, result).await? {
            Some((run, column)) => Past { last_pass: Some(*run), changes: changes(column), ..past },
            None => past,
        }))
    }

    /// The cell that a failure's past is told from, and where its reference was looked for.
    async fn compared(&mut self, result: &TestResult) -> Result<(Scope, Cell)> {
        let (Lab { matrices, store, .. }, run) = (self.lab, &self.matrix.run);
        let scope = match &self.scope {
            Some(scope) => scope.clone(),
            None => {
                let scope = matrices.scope(run.id).await?;
                let is_sweeps = scope != Scope::Lab && !run.is_open();
                if is_sweeps && store.overtaken_by(run.id).await?.is_none() {
                    let lab_wide = matrices.with_references(self.matrix.clone(), Some(Scope::Lab));
                    self.lab_wide = Some(lab_wide.await?);
                }
                self.scope.insert(scope).clone()
            }
        };
        let lab_wide = self.lab_wide.as_ref().filter(|_| result.reference.is_none());
        let lab_wide =
            lab_wide.and_then(|matrix| matrix.cell(matrix.row_of(result)?, result.column));
        Ok(lab_wide.map_or((scope, result.cell()), |cell| (Scope::Lab, cell.clone())))
    }
}
