//! Finds, for a column or a result of one run, its counterpart in an earlier one.

use crate::rows::by_column;
use farm_model::{Column, Matrix, Outcome, Run, TestResult};
use std::cmp::Reverse;

/// The earlier column of the same target that is most like this one. Several may share it: a
/// second driver build is then compared with the only one that there was.
pub fn counterpart(before: &Run, column: &Column) -> Option<usize> {
    let likeness = |(index, other): &(usize, &Column)| {
        let same_devices = other.devices == column.devices;
        let same_driver = other.driver_fingerprint == column.driver_fingerprint;
        (same_devices, same_driver, other.name == column.name, Reverse(*index))
    };
    let candidates = before.columns.iter().enumerate().filter(|(_, c)| c.target == column.target);
    candidates.max_by_key(likeness).map(|(index, _)| index)
}

/// Looks a test up in one column's results.
pub fn find<'a>(column: &[&'a TestResult], like: &TestResult) -> Option<&'a TestResult> {
    let key = (&like.suite, &like.name);
    let place = column.binary_search_by(|result| (&result.suite, &result.name).cmp(&key));
    place.ok().map(|index| column[index])
}

/// A run's results by column, in the order that [`find`] needs whatever a database's collation.
pub fn searchable(matrix: &Matrix) -> Vec<Vec<&TestResult>> {
    let mut columns = by_column(matrix);
    columns.iter_mut().for_each(|column| column.sort_by_key(|r| (&r.suite, &r.name)));
    columns
}

/// An earlier run, seen from a later one.
pub struct Earlier<'a> {
    columns: Vec<Vec<&'a TestResult>>,
    counterparts: Vec<Option<usize>>,
}

impl<'a> Earlier<'a> {
    pub fn new(before: &'a Matrix, now: &Run) -> Self {
        let counterparts = now.columns.iter().map(|column| counterpart(&before.run, column));
        Self { columns: searchable(before), counterparts: counterparts.collect() }
    }

    /// The earlier outcome if it was another, or `new` if the target had no such test.
    pub fn change(&self, result: &TestResult) -> Option<&'static str> {
        let column = &self.columns[self.counterparts[result.column]?];
        match find(column, result).map(|before| before.outcome) {
            _ if result.outcome == Outcome::NotRun => None,
            None => Some("new"),
            Some(was) => (was != result.outcome && was != Outcome::NotRun).then(|| was.as_str()),
        }
    }
}
