//! A run beside an earlier one or its references, and one target beside another.

use super::Lab;
use crate::error::{Error, Result};
use crate::scheduler::ColumnId;
use crate::store::HISTORY_RESULTS;
use farm_model::Run;
use farm_report::wording;
use farm_results::{Counts, Diff, Matrix, counterparts};
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use tokio::task::block_in_place;

/// Figures are read from the database, so beyond this many results only for one target.
const MOST_FIGURES: u64 = 200_000;

pub struct RunComparison {
    pub diff: Diff,
    /// The later run, with the references that were compared with.
    pub matrix: Arc<Matrix>,
    /// Those that were asked for, and have something to be compared with.
    pub columns: Vec<usize>,
    /// For each of the later run's columns, what differs in its driver and the like.
    pub setup_changes: Vec<Vec<String>>,
    /// Whether times and measurements were compared.
    pub has_figures: bool,
}

/// What a run is compared with.
pub enum Base {
    References,
    Run(Run),
    /// One column of a run, which may be the same run, for each of those that are asked for.
    Column(Run, usize),
}

/// A whole run against its references, in brief.
pub struct RunChanges {
    pub counts: Counts,
    /// What the references are, in words.
    pub compared_with: String,
    /// What differs in any column's driver and the like.
    pub setup: Vec<String>,
}

impl Lab {
    pub async fn changes(&self, run: &Run) -> Result<RunChanges> {
        let matrix = self.matrices.current(run).await?;
        let setup = self.matrices.setup_changes(&matrix).await?.into_iter().flatten();
        Ok(RunChanges {
            counts: block_in_place(|| matrix.total()),
            compared_with: wording::compared_with(&matrix),
            setup: Vec::from_iter(BTreeSet::from_iter(setup)),
        })
    }

    /// A matrix with `before` as its reference in place of its own.
    pub async fn against(&self, matrix: &Matrix, before: &Run) -> Result<Arc<Matrix>> {
        self.paired(matrix, before, &counterparts(before, &matrix.run)).await
    }

    async fn paired(
        &self,
        matrix: &Matrix,
        before: &Run,
        pairs: &[Option<usize>],
    ) -> Result<Arc<Matrix>> {
        let earlier = self.matrices.bare(before).await?;
        Ok(Arc::new(block_in_place(|| matrix.against(&earlier, pairs))))
    }

    /// `shown` is the part of each list that is kept.
    pub async fn compare(
        &self,
        base: Base,
        after: &Run,
        mut columns: Vec<usize>,
        shown: Range<usize>,
    ) -> Result<RunComparison> {
        let pairs = |before: &Run| match base {
            Base::Column(_, other) => Vec::from_iter(
                (0..after.columns.len()).map(|c| columns.contains(&c).then_some(other)),
            ),
            Base::References | Base::Run(_) => counterparts(before, after),
        };
        let (matrix, before, is_whole) = match &base {
            Base::Run(before) | Base::Column(before, _) => {
                let bare = self.matrices.bare(after).await?;
                (self.paired(&bare, before, &pairs(before)).await?, before.clone(), true)
            }
            Base::References => {
                let matrix = self.matrices.recent(after).await?.matrix;
                let none = format!(
                    "no finished run before {} has its suites and one of its targets",
                    after.id
                );
                let before =
                    self.run(Some(matrix.previous_run().ok_or(Error::not_found(none))?)).await?;
                // What a rerun of some tests leaves out has not vanished.
                let spec = self.store.spec(after.id).await?.unwrap_or_default();
                let is_whole = spec.tests.is_empty() && spec.only.is_empty() && spec.fraction == 1;
                (matrix, before, is_whole && !after.has_base_driver())
            }
        };
        let mut diff = Diff::new(&before, &matrix.run, pairs(&before), shown);
        columns.retain(|column| matrix.previous(*column).is_some());
        block_in_place(|| diff.add_changes(&matrix, &columns));
        if is_whole {
            let earlier = self.matrices.bare(&before).await?;
            block_in_place(|| diff.add_vanished(&earlier, &matrix, &columns));
        }
        let results: u64 = columns.iter().map(|column| after.columns[*column].tests).sum();
        let has_figures = columns.len() == 1 || results <= MOST_FIGURES;
        if has_figures {
            let previous = self.matrices.previous_columns(&matrix).await?;
            for (column, was) in columns.iter().filter_map(|c| Some((*c, previous[*c].as_ref()?.0)))
            {
                let now = ColumnId { run: after.id, number: column as u32 };
                let pairs = self.store.figures(was, now).await?;
                pairs.iter().for_each(|[was, now]| diff.add_figures(was, now));
            }
        }
        while let Some(test) = diff.unweighed_test() {
            let history = self.store.history(test, HISTORY_RESULTS).await?;
            diff.weigh(&history);
        }
        let setup_changes = self.matrices.setup_changes(&matrix).await?;
        Ok(RunComparison { diff, matrix, columns, setup_changes, has_figures })
    }
}
