//! A run's sheet beside an earlier one's, by the rules of `farm diff`.

use super::Site;
use super::problem::Result;
use super::sheets::Results;
use farm_model::{Outcome, Run, RunId};
use farm_report::wording::is_flake;
use farm_report::{Change, Gist, counterpart};
use std::collections::BTreeSet;
use tokio::task::block_in_place;

pub struct Comparison {
    pub before: Results,
    pub after: Results,
    /// For each column and each row of the later run, its like in the earlier.
    pub columns: Vec<Option<usize>>,
    rows: Vec<Option<usize>>,
    /// Rows of the earlier run that the later lacks.
    pub vanished_rows: Vec<usize>,
}

impl Site {
    /// The run that this one is held against unless a visitor names another.
    pub async fn previous(&self, run: &Run) -> Result<Option<RunId>> {
        let store = &self.lab.store;
        let Some(firing) = store.firing_of(run.id).await? else {
            return Ok(store.comparable_run(run).await?);
        };
        Ok(match firing.comparison {
            Some(comparison) => comparison.previous,
            None => store.last_compared(&firing.sweep).await?.and_then(|last| last.run),
        })
    }

    /// None if there is no such earlier run.
    pub async fn compare(
        &self,
        before: Option<RunId>,
        after: &Results,
    ) -> Result<Option<Comparison>> {
        let Some(before) = before else { return Ok(None) };
        let before = self.sheets.of_id(before).await?;
        Ok(before.map(|before| block_in_place(|| Comparison::new(before, after.clone()))))
    }
}

impl Comparison {
    pub fn new(before: Results, after: Results) -> Self {
        let (old, new) = (&before.sheet, &after.sheet);
        let (mut earlier, mut vanished_rows) = (old.rows().peekable(), Vec::new());
        let mut rows = Vec::with_capacity(new.rows().len());
        for key in new.rows().map(|row| new.key(row)) {
            vanished_rows.extend(std::iter::from_fn(|| earlier.next_if(|row| old.key(*row) < key)));
            rows.push(earlier.next_if(|row| old.key(*row) == key));
        }
        vanished_rows.extend(earlier);
        let columns = after.run.columns.iter().map(|column| counterpart(&before.run, column));
        Self { columns: columns.collect(), before, after, rows, vanished_rows }
    }

    /// The earlier result in the place of the later run's row and column.
    #[inline]
    pub fn was(&self, row: usize, column: usize) -> Option<Gist> {
        self.before.sheet.get(self.rows[row]?, self.columns[column]?)
    }

    /// Whether two rows have the same results now, and had the same before.
    pub fn are_alike(&self, a: usize, b: usize) -> bool {
        let were_alike = match (self.rows[a], self.rows[b]) {
            (Some(a), Some(b)) => self.before.sheet.are_alike(a, b),
            (a, b) => a == b,
        };
        were_alike && self.after.sheet.are_alike(a, b)
    }

    /// None if the outcome is the same, or either side has no result that ran.
    #[inline]
    pub fn change(&self, row: usize, column: usize, now: Gist) -> Option<Change> {
        match self.was(row, column) {
            Some(was) if was.ran && now.ran => now.change_since(was),
            Some(_) => None,
            None => self.newly_crashes_at_exit(row, column, now).then_some(Change::Regression),
        }
    }

    /// A group has a result of its own only when it crashes at exit: before, it did not.
    fn newly_crashes_at_exit(&self, row: usize, column: usize, now: Gist) -> bool {
        let ran = |row| self.was(row, column).is_some_and(|was| was.ran);
        self.after.sheet.is_crash_at_exit(row)
            && now.outcome.is_failure()
            && !is_flake(now.verdict)
            && self.after.sheet.group(row).rows.clone().any(ran)
    }

    /// A regression that no expectation excuses.
    #[inline]
    pub fn is_new_failure(&self, row: usize, column: usize, now: Gist) -> bool {
        now.verdict.is_failure() && self.change(row, column, now) == Some(Change::Regression)
    }

    /// As `farm matrix --changed`: the target had no such test, or another outcome.
    #[inline]
    pub fn has_changed(&self, row: usize, column: usize, now: Gist) -> bool {
        let differs = |was: Gist| was.outcome != now.outcome && was.outcome != Outcome::NotRun;
        self.columns[column].is_some()
            && now.outcome != Outcome::NotRun
            && self.was(row, column).is_none_or(differs)
    }

    /// What differs in a column's driver, suite builds and kernel, and with a pushed driver its target.
    pub fn setup_changes(&self, column: usize) -> BTreeSet<String> {
        let Some(earlier) = self.columns[column] else { return BTreeSet::new() };
        let (earlier, now) = (&self.before.run.columns[earlier], &self.after.run.columns[column]);
        let shared = self.after.run.suites.iter().filter(|s| self.before.run.suites.contains(s));
        let target = (earlier.target != now.target)
            .then(|| format!("target {} → {}", earlier.target, now.target));
        shared.flat_map(|suite| now.changes_since(earlier, suite)).chain(target).collect()
    }

    /// The earlier run's columns that no later one is compared with.
    pub fn vanished_targets(&self) -> Vec<String> {
        let columns = self.before.run.columns.iter().enumerate();
        let unpaired = columns.filter(|(index, _)| !self.columns.contains(&Some(*index)));
        unpaired.map(|(_, column)| column.name.clone()).collect()
    }
}
