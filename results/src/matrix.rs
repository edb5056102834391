//! A run's results as tests × columns, in two bytes for each.

use crate::{Cell, MatrixBuilder, Reference, TestResult};
use farm_model::{Run, RunId};
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::sync::Arc;

/// Its serde form leaves out the run and the [`places`](Self::places).
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Matrix {
    /// Its tallies are those of the cells.
    #[serde(skip)]
    pub run: Run,
    /// The details behind the cells, by suite, name and column. Empty where they were not read.
    #[serde(skip)]
    pub results: Vec<TestResult>,
    pub(crate) tests: Arc<Tests>,
    pub(crate) columns: Vec<ColumnCells>,
    /// Its references are those of a run that a reader named, in place of its own.
    #[serde(skip)]
    pub(crate) is_against_named_run: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tests {
    /// By suite and name.
    pub groups: Vec<Group>,
    /// By group and name.
    pub rows: Vec<TestRow>,
    /// The distinct lists of claims.
    pub claims: Vec<Vec<String>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Group {
    pub suite: String,
    pub name: String,
    pub rows: Range<usize>,
}

/// Stored under short keys, since a large run has 100,000.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TestRow {
    #[serde(rename = "n")]
    pub name: Box<str>,
    #[serde(rename = "g")]
    pub group: usize,
    #[serde(rename = "c")]
    pub claims: usize,
    /// A subtest's test.
    #[serde(rename = "p", default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<usize>,
}

/// Most of a column's cells are alike, so each is kept once, and judged once.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct ColumnCells {
    pub distinct: Vec<Cell>,
    /// For each row, 1 + an index into `distinct`, or 0 for no result.
    #[serde(skip)]
    pub places: Vec<u16>,
    /// The run and the column's name there that hold most of its references.
    #[serde(skip)]
    pub previous: Option<(RunId, String)>,
}

impl ColumnCells {
    pub fn get(&self, row: usize) -> Option<&Cell> {
        self.distinct.get(usize::from(*self.places.get(row)?).checked_sub(1)?)
    }

    /// What `judge` says of each place's cell, to be looked up by [`Self::places`].
    pub fn judged<T: Default>(&self, judge: impl Fn(&Cell) -> T) -> Vec<T> {
        [T::default()].into_iter().chain(self.distinct.iter().map(judge)).collect()
    }

    /// The cell's place. Statuses alone go together in a few hundred ways, so only references in
    /// thousands of runs can use the places up; further cells then go without theirs.
    pub fn place(&mut self, mut cell: Cell) -> u16 {
        if self.distinct.len() > usize::from(u16::MAX) - 4096 {
            cell.earlier = None;
        }
        crate::builder::place(&mut self.distinct, cell) as u16 + 1
    }
}

impl Matrix {
    /// From results in any order, with whatever references they have.
    pub fn new(run: Run, mut results: Vec<TestResult>) -> Self {
        results.retain(|result| result.column < run.columns.len());
        results.sort_by(|a, b| (&a.suite, &a.name, a.column).cmp(&(&b.suite, &b.name, b.column)));
        let mut builder = MatrixBuilder::new(run);
        for same in
            results.chunk_by(|a, b| a.name == b.name && a.group == b.group && a.suite == b.suite)
        {
            let TestResult { suite, group, name, found_in, claims, .. } = &same[0];
            let row = match found_in.as_ref().filter(|_| name != group) {
                None => builder.test(suite, group, name, claims),
                Some(test) => {
                    let parent = builder.test(suite, group, test, &[]);
                    builder.found_in(parent, name.clone())
                }
            };
            same.iter().for_each(|result| builder.set_cell(row, result.column, result.cell()));
        }
        builder.finish().with_details(results)
    }

    pub(crate) fn with_details(mut self, mut results: Vec<TestResult>) -> Self {
        for same in results
            .chunk_by_mut(|a, b| a.name == b.name && a.group == b.group && a.suite == b.suite)
        {
            let row = self.row_of(&same[0]);
            same.iter_mut().for_each(|result| _ = self.annotate_at(row, result));
        }
        self.results = results;
        self
    }

    /// Gives a result of this run what only the whole matrix knows. False if that lacks it.
    pub fn annotate(&self, result: &mut TestResult) -> bool {
        self.annotate_at(self.row_of(result), result)
    }

    fn annotate_at(&self, row: Option<usize>, result: &mut TestResult) -> bool {
        let Some(cell) = row.and_then(|row| self.cell(row, result.column)) else { return false };
        result.sums_up = !cell.status.counted;
        if result.reference.as_deref() != cell.reference() {
            result.reference = cell.reference().cloned().map(Box::new);
        }
        true
    }

    pub fn row_of(&self, result: &TestResult) -> Option<usize> {
        self.row_named(&result.suite, &result.group, &result.name)
    }

    pub fn row_named(&self, suite: &str, group: &str, name: &str) -> Option<usize> {
        let (Tests { groups, rows, .. }, key) = (&*self.tests, (suite, group));
        let group = &groups[groups.binary_search_by(|g| (&*g.suite, &*g.name).cmp(&key)).ok()?];
        let found = rows[group.rows.clone()].binary_search_by(|row| (*row.name).cmp(name));
        Some(group.rows.start + found.ok()?)
    }

    pub fn rows(&self) -> Range<usize> {
        0..self.tests.rows.len()
    }

    pub fn groups(&self) -> &[Group] {
        &self.tests.groups
    }

    pub fn group(&self, row: usize) -> &Group {
        &self.tests.groups[self.tests.rows[row].group]
    }

    pub fn suite(&self, row: usize) -> &str {
        &self.group(row).suite
    }

    pub fn name(&self, row: usize) -> &str {
        &self.tests.rows[row].name
    }

    /// The name of the test that gives this row's result: a subtest's test, or else its own.
    pub fn test_name(&self, row: usize) -> &str {
        self.name(self.tests.rows[row].parent.unwrap_or(row))
    }

    /// A subtest has its test's.
    pub fn claims(&self, row: usize) -> &[String] {
        let rows = &self.tests.rows;
        &self.tests.claims[rows[rows[row].parent.unwrap_or(row)].claims]
    }

    pub fn cell(&self, row: usize, column: usize) -> Option<&Cell> {
        self.columns[column].get(row)
    }

    pub fn is_weakened(&self, row: usize) -> bool {
        self.columns.iter().filter_map(|cells| cells.get(row)).any(|cell| cell.status.weakened)
    }

    /// The details behind a cell, if they were read.
    pub fn result(&self, row: usize, column: usize) -> Option<&TestResult> {
        let key = (self.suite(row), self.name(row), column);
        let place = self.results.binary_search_by(|r| (&*r.suite, &*r.name, r.column).cmp(&key));
        place.ok().map(|index| &self.results[index])
    }

    /// Each column's results, by suite and name.
    pub fn results_by_column(&self) -> Vec<Vec<&TestResult>> {
        let mut columns = vec![Vec::new(); self.columns.len()];
        self.results.iter().for_each(|result| columns[result.column].push(result));
        columns
    }

    /// The run, and the column's name there, that most of a column's references are from.
    pub fn previous(&self, column: usize) -> Option<&(RunId, String)> {
        self.columns[column].previous.as_ref()
    }

    pub fn set_previous(&mut self, column: usize, previous: (RunId, String)) {
        self.columns[column].previous = Some(previous);
    }

    /// The latest of the columns' previous runs. None if there is nothing to compare with.
    pub fn previous_run(&self) -> Option<RunId> {
        self.columns.iter().filter_map(|cells| Some(cells.previous.as_ref()?.0)).max()
    }

    /// A column's distinct references.
    pub fn references(&self, column: usize) -> impl Iterator<Item = &Reference> {
        self.columns[column].distinct.iter().filter_map(Cell::reference)
    }

    /// What the serde form lacks: the cells of one column after another.
    pub fn places(&self) -> Vec<u8> {
        self.columns.iter().flat_map(|cells| &cells.places).flat_map(|p| p.to_le_bytes()).collect()
    }

    /// Makes the serde form whole again. None if the parts do not belong together.
    pub fn restore(mut self, run: Run, places: &[u8]) -> Option<Self> {
        let (rows, places) = (self.rows().len(), places.as_chunks().0);
        if run.columns.len() != self.columns.len() || places.len() != rows * run.columns.len() {
            return None;
        }
        for (cells, places) in self.columns.iter_mut().zip(places.chunks(rows.max(1))) {
            cells.places = places.iter().map(|bytes| u16::from_le_bytes(*bytes)).collect();
        }
        Some(Self { run, ..self }.tallied())
    }

    pub(crate) fn tallied(mut self) -> Self {
        for column in 0..self.columns.len() {
            self.run.columns[column].tally = self.count(self.rows(), column).verdicts;
        }
        self
    }

    /// Roughly, of memory.
    pub fn bytes(&self) -> usize {
        let names = self.tests.rows.iter().map(|row| size_of_val(row) + row.name.len());
        // A column's description of its device takes a few thousand.
        names.sum::<usize>() + self.columns.len() * (2 * self.rows().len() + 8000)
    }
}
