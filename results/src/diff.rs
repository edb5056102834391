//! Sorts what has changed into the lists of `farm diff`: by outcome, whatever the baselines say.

use crate::figures::{less_accurate, slower};
use crate::{Cell, Change, HistoryEntry, LastKnown, Matrix, Status, TestResult, noise};
use farm_model::Run;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use strum::VariantArray;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::VariantArray,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DiffList {
    Regressions,
    Fixes,
    OtherChanges,
    Slower,
    LessAccurate,
    WorseMeasurements,
    NewTests,
    VanishedTests,
}

impl DiffList {
    pub const ALL: &[Self] = Self::VARIANTS;

    /// Whether it goes by times and measurements, which cells do not hold.
    pub fn is_figure(self) -> bool {
        matches!(self, Self::Slower | Self::LessAccurate | Self::WorseMeasurements)
    }
}

/// One test in one pair of columns.
#[derive(Debug, Clone, PartialEq)]
pub struct Difference {
    pub suite: String,
    pub test: String,
    /// Of the later run.
    pub column: usize,
    pub before: Option<Status>,
    pub after: Option<Status>,
    /// The reason for a failure, or the figures that changed.
    pub detail: Option<String>,
}

impl Difference {
    pub fn is_weakened(&self) -> bool {
        self.before.iter().chain(&self.after).any(|status| status.weakened)
    }
}

/// Counts every difference, and keeps those that are shown.
#[derive(Debug, Clone, Default)]
pub struct Diff {
    pub before: Run,
    pub after: Run,
    /// For each column of the later run, its like in the earlier.
    pub pairs: Vec<Option<usize>>,
    /// Results that ran, and have a reference that did.
    pub compared: u64,
    /// Results of which one side did not run, or was in a skips file.
    pub not_compared: u64,
    /// For each column of the later run, by list.
    counts: Vec<[usize; DiffList::ALL.len()]>,
    totals: [usize; DiffList::ALL.len()],
    lists: [Vec<Difference>; DiffList::ALL.len()],
    /// The places in each list that are kept.
    shown: Range<usize>,
    /// Earlier and later results between which a measurement has worsened, perhaps by chance.
    unweighed: Vec<[TestResult; 2]>,
}

impl Diff {
    /// As yet empty.
    pub fn new(before: &Run, after: &Run, pairs: Vec<Option<usize>>, shown: Range<usize>) -> Self {
        let (before, after, counts) = (before.clone(), after.clone(), vec![[0; _]; pairs.len()]);
        Self { before, after, pairs, counts, shown, ..Self::default() }
    }

    /// All that differs between two matrices that have their details.
    pub fn between(before: &Matrix, after: Matrix, pairs: Vec<Option<usize>>) -> Self {
        let columns: Vec<_> = (0..pairs.len()).filter(|column| pairs[*column].is_some()).collect();
        let after = after.into_against(before, &pairs);
        let mut diff = Self::new(&before.run, &after.run, pairs, 0..usize::MAX);
        diff.add_changes(&after, &columns);
        diff.add_vanished(before, &after, &columns);
        for now in &after.results {
            let place = before.row_of(now).zip(diff.pairs[now.column]);
            place
                .and_then(|(row, pair)| before.result(row, pair))
                .inspect(|was| diff.add_figures(was, now));
        }
        diff
    }

    pub fn list(&self, list: DiffList) -> &[Difference] {
        &self.lists[list as usize]
    }

    pub fn entries_mut(&mut self, list: DiffList) -> &mut [Difference] {
        &mut self.lists[list as usize]
    }

    pub fn total(&self, list: DiffList) -> usize {
        self.totals[list as usize]
    }

    pub fn count(&self, list: DiffList, column: usize) -> usize {
        self.counts[column][list as usize]
    }

    /// The earlier run's columns that no later one is compared with.
    pub fn vanished_targets(&self) -> Vec<&str> {
        let columns = self.before.columns.iter().enumerate();
        let unpaired = columns.filter(|(index, _)| !self.pairs.contains(&Some(*index)));
        unpaired.map(|(_, column)| &*column.name).collect()
    }

    fn add(&mut self, list: DiffList, column: usize, entry: impl FnOnce() -> Difference) {
        if self.shown.contains(&self.totals[list as usize]) {
            self.lists[list as usize].push(entry());
        }
        self.totals[list as usize] += 1;
        self.counts[column][list as usize] += 1;
    }

    /// What the cells of these columns say against their references.
    pub fn add_changes(&mut self, matrix: &Matrix, columns: &[usize]) {
        // A list may be cut short, so new tests that fail come before those that do not.
        let mut found = [Vec::new(), Vec::new()];
        for &column in columns {
            let (cells, counts) = (&matrix.columns[column], matrix.count(matrix.rows(), column));
            let lists =
                cells.judged(|cell| Some((list_of(matrix, cell)?, is_quiet_newcomer(cell))));
            let mut newcomers = 0;
            for (row, place) in (0_u32..).zip(&cells.places) {
                let Some((list, is_late)) = lists[usize::from(*place)] else { continue };
                newcomers += u64::from(list == DiffList::NewTests);
                found[usize::from(is_late)].push((row, column as u32));
            }
            self.compared += counts.compared();
            self.not_compared += counts.with_change(Change::NoReference) - newcomers;
        }
        found.iter_mut().for_each(|found| found.sort());
        for (row, column) in found.into_iter().flatten().map(|(r, c)| (r as usize, c as usize)) {
            let Some(cell) = matrix.cell(row, column) else { continue };
            let Some(list) = list_of(matrix, cell) else { continue };
            self.add(list, column, || {
                let doubt = cell.was().and_then(|was| cell.status.doubt(was)).map(Into::into);
                let reason = || matrix.result(row, column)?.reason.clone();
                let (before, after) = (cell.was(), Some(cell.status));
                Difference {
                    before,
                    after,
                    detail: doubt.or_else(reason),
                    ..entry(matrix, row, column)
                }
            });
        }
    }

    /// What the earlier run has in the likes of these columns, and the later one lacks.
    pub fn add_vanished(&mut self, before: &Matrix, after: &Matrix, columns: &[usize]) {
        let mut tests = LastKnown::new(0);
        // The later run's tests are numbered first, so their numbers are their rows.
        tests.ids_of(after);
        let rows = tests.ids_of(before);
        let mut found = Vec::new();
        // What a time budget leaves out has not vanished.
        let whole = columns.iter().filter(|column| after.run.columns[**column].left_out == 0);
        for (column, pair) in whole.filter_map(|c| Some((*c, self.pairs[*c]?))) {
            let (was, now) = (&before.columns[pair], &after.columns[column].places);
            let is_gone = |row: &usize| now.get(rows[*row]).is_none_or(|place| *place == 0);
            let gone = before
                .rows()
                .filter(is_gone)
                .filter_map(|row| Some((row, column, was.get(row)?.status)));
            found.extend(gone.filter(|(.., status)| status.counted));
        }
        found.sort_by_key(|(row, ..)| *row);
        for (row, column, was) in found {
            let vanished = || Difference { before: Some(was), ..entry(before, row, column) };
            self.add(DiffList::VanishedTests, column, vanished);
        }
    }

    /// Whether a test has become slower, less accurate or worse in a measurement. A weakened one's
    /// figures are its own.
    pub fn add_figures(&mut self, was: &TestResult, now: &TestResult) {
        if !(was.ran() && now.ran() && was.weakened == now.weakened) {
            return;
        }
        self.add_figure(DiffList::Slower, was, now, slower(was, now));
        self.add_figure(DiffList::LessAccurate, was, now, less_accurate(was, now));
        if noise::has_worsened(was, now) {
            self.unweighed.push([was.clone(), now.clone()]);
        }
    }

    /// The test whose history [`Self::weigh`] needs next. Until there is none, the list of worse
    /// measurements is not whole.
    pub fn unweighed_test(&self) -> Option<&str> {
        self.unweighed.first().map(|[_, now]| &*now.name)
    }

    /// Lists that test where it has worsened by more than its noise up to the earlier run.
    pub fn weigh(&mut self, history: &[HistoryEntry]) {
        let test = self.unweighed_test().map(String::from);
        let pairs: Vec<_> =
            self.unweighed.extract_if(.., |[_, now]| Some(&now.name) == test.as_ref()).collect();
        for [was, now] in pairs {
            let earlier = self.pairs[now.column].map(|pair| &self.before.columns[pair]);
            let column = &earlier.unwrap_or(&self.after.columns[now.column]).name;
            let past = history.iter().filter(|entry| {
                entry.run <= self.before.id && entry.column == *column && entry.suite == now.suite
            });
            let detail = noise::worse_measurements(&was, &now, past);
            self.add_figure(DiffList::WorseMeasurements, &was, &now, detail);
        }
    }

    fn add_figure(
        &mut self,
        list: DiffList,
        was: &TestResult,
        now: &TestResult,
        detail: Option<String>,
    ) {
        if detail.is_some() {
            let (suite, test, column) = (now.suite.clone(), now.name.clone(), now.column);
            let (before, after) = (Some(was.status()), Some(now.status()));
            self.add(list, column, || Difference { suite, test, column, before, after, detail });
        }
    }
}

fn entry(matrix: &Matrix, row: usize, column: usize) -> Difference {
    let (suite, test) = (matrix.suite(row).into(), matrix.name(row).into());
    Difference { suite, test, column, before: None, after: None, detail: None }
}

fn list_of(matrix: &Matrix, cell: &Cell) -> Option<DiffList> {
    match cell.change() {
        _ if !cell.is_listed() => None,
        Change::Regression => Some(DiffList::Regressions),
        Change::Fix => Some(DiffList::Fixes),
        Change::Other => Some(DiffList::OtherChanges),
        Change::NoReference if matrix.is_new_test(cell) => Some(DiffList::NewTests),
        Change::NoReference | Change::Unchanged => None,
    }
}

fn is_quiet_newcomer(cell: &Cell) -> bool {
    cell.earlier.is_none() && !cell.status.outcome.is_failure()
}
