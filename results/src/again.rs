//! What to ask for, to get some of a run's results again.

use crate::Matrix;
use farm_model::{Column, DEFAULT_RETRIES, RunSpec, Verdict};

impl Matrix {
    /// The row and column of each result that failed unexpectedly, or did not run.
    pub fn gone_wrong(&self) -> Vec<(usize, usize)> {
        let cells = self.rows().flat_map(|row| (0..self.columns.len()).map(move |c| (row, c)));
        let is_wrong = |verdict: Verdict| verdict.is_failure() || verdict == Verdict::NotRun;
        cells
            .filter(|&(r, c)| self.cell(r, c).is_some_and(|c| is_wrong(c.status.verdict)))
            .collect()
    }

    /// The run's own `spec`, narrowed to the tests behind these cells and rid of what held for that
    /// run alone. None if they have no result.
    pub fn spec_again(
        &self,
        mut spec: RunSpec,
        cells: Vec<(usize, usize)>,
        on_another_driver: bool,
    ) -> Option<RunSpec> {
        spec.only.clear();
        for (row, column) in cells {
            let Some(cell) = self.cell(row, column) else { continue };
            let Column { target, stands_for, .. } = &self.run.columns[column];
            let target = stands_for.as_ref().filter(|_| on_another_driver).unwrap_or(target);
            // A crash at exit can be any test's of its row, and the row's name picks them all.
            let test = if cell.status.at_exit { self.name(row) } else { self.test_name(row) };
            spec.only.entry(target.clone()).or_default().insert(test.into());
        }
        if std::mem::take(&mut spec.listing.conformance) {
            spec.retries = DEFAULT_RETRIES;
        }
        (spec.repeat, spec.fraction) = (1, 1);
        (spec.max_fails, spec.budget, spec.supersede, spec.resumes) = Default::default();
        (spec.firing, spec.base_for, spec.is_step) = Default::default();
        Some(spec).filter(|spec| !spec.only.is_empty())
    }
}
