//! Makes a matrix from results that come in any order.

use crate::counts::counts_itself;
use crate::matrix::{ColumnCells, TestRow, Tests};
use crate::{Cell, Group, Matrix, Status};
use farm_model::Run;
use indexmap::IndexSet;
use std::collections::{BTreeMap, HashMap};

/// Its rows and groups are in the order in which they were met.
#[derive(Default)]
pub struct MatrixBuilder {
    run: Run,
    rows: Vec<TestRow>,
    row_places: HashMap<(usize, Box<str>), usize>,
    /// Each a suite and a name.
    groups: IndexSet<(String, String)>,
    claims: Vec<Vec<String>>,
    columns: Vec<ColumnCells>,
}

/// The value's place in a short list, to which it is added if it is new.
pub(crate) fn place<T: PartialEq>(list: &mut Vec<T>, value: T) -> usize {
    list.iter().position(|known| *known == value).unwrap_or_else(|| {
        list.push(value);
        list.len() - 1
    })
}

impl MatrixBuilder {
    pub fn new(run: Run) -> Self {
        Self { columns: vec![ColumnCells::default(); run.columns.len()], run, ..Self::default() }
    }

    /// A test's row. Two builds' tests of one name share it.
    pub fn test(&mut self, suite: &str, group: &str, name: &str, claims: &[String]) -> usize {
        let (group, _) = self.groups.insert_full((suite.into(), group.into()));
        self.row(group, name.into(), claims, None)
    }

    /// The row of a subtest of this test, or of its group's crash at exit.
    pub fn found_in(&mut self, test: usize, name: String) -> usize {
        let group = self.rows[test].group;
        self.row(group, name.clone(), &[], (name != self.groups[group].1).then_some(test))
    }

    /// A row's name, and its group's.
    pub fn names(&self, row: usize) -> (&str, &str) {
        (&self.rows[row].name, &self.groups[self.rows[row].group].1)
    }

    fn row(
        &mut self,
        group: usize,
        name: String,
        claims: &[String],
        parent: Option<usize>,
    ) -> usize {
        *self.row_places.entry((group, name.into())).or_insert_with_key(|(_, name)| {
            let claims = place(&mut self.claims, claims.to_vec());
            self.rows.push(TestRow { name: name.clone(), group, claims, parent });
            self.rows.len() - 1
        })
    }

    /// Whether it is counted is worked out at the end.
    pub fn set(&mut self, row: usize, column: usize, status: Status) {
        self.set_cell(
            row,
            column,
            Cell { status: Status { counted: true, ..status }, earlier: None },
        );
    }

    pub(crate) fn set_cell(&mut self, row: usize, column: usize, cell: Cell) {
        let cells = &mut self.columns[column];
        cells.places.resize(self.rows.len(), 0);
        cells.places[row] = cells.place(cell);
    }

    fn leave_sums_uncounted(&mut self) {
        let mut families: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (index, row) in self.rows.iter().enumerate() {
            row.parent.inspect(|parent| families.entry(*parent).or_default().push(index));
        }
        for cells in &mut self.columns {
            for (&parent, subtests) in &families {
                let verdicts =
                    subtests.iter().filter_map(|row| Some(cells.get(*row)?.status.verdict));
                let Some(cell) = cells.get(parent) else { continue };
                if !counts_itself(cell.status.verdict, verdicts) {
                    let status = Status { counted: false, ..cell.status };
                    cells.places[parent] = cells.place(Cell { status, ..cell.clone() });
                }
            }
        }
    }

    pub fn finish(mut self) -> Matrix {
        self.leave_sums_uncounted();
        let Self { run, rows, groups, claims, mut columns, .. } = self;
        let mut rows: Vec<_> = rows.into_iter().enumerate().collect();
        rows.sort_by(|(_, a), (_, b)| {
            (&groups[a.group], &a.name).cmp(&(&groups[b.group], &b.name))
        });
        let mut moved_to = vec![0; rows.len()];
        rows.iter().enumerate().for_each(|(place, (met, _))| moved_to[*met] = place);
        for cells in &mut columns {
            let met = std::mem::replace(&mut cells.places, vec![0; rows.len()]);
            met.into_iter().zip(&moved_to).for_each(|(place, row)| cells.places[*row] = place);
        }
        let (mut tests, mut last_group) = (Tests { claims, ..Tests::default() }, None);
        for (place, (_, row)) in rows.into_iter().enumerate() {
            if last_group.replace(row.group) != Some(row.group) {
                let (suite, name) = groups[row.group].clone();
                tests.groups.push(Group { suite, name, rows: place..place });
            }
            let group = tests.groups.len() - 1;
            tests.groups[group].rows.end += 1;
            tests.rows.push(TestRow { group, parent: row.parent.map(|met| moved_to[met]), ..row });
        }
        Matrix { run, tests: tests.into(), columns, ..Matrix::default() }.tallied()
    }
}
