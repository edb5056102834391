//! Finds, for a column or a result of one run, its counterpart in an earlier one.

use crate::rows::by_column;
use farm_model::{Column, Matrix, Outcome, PUSHED_TARGET, Run, TestResult};
use std::cmp::Reverse;

/// The earlier column of the same target that is most like this one. Several may share it: a
/// second driver build is then compared with the only one that there was.
///
/// Failing that, a pushed driver goes with the installed one that it stands for, or if it stands for
/// none, with the only other driver on its hardware.
pub fn counterpart(before: &Run, column: &Column) -> Option<usize> {
    let likeness = |(index, other): &(usize, &Column)| {
        let same_devices = other.devices == column.devices;
        let same_driver = other.driver_fingerprint == column.driver_fingerprint;
        (same_devices, same_driver, other.name == column.name, Reverse(*index))
    };
    let columns = || before.columns.iter().enumerate();
    let best = |fits: &dyn Fn(&Column) -> bool| {
        columns().filter(|(_, other)| fits(other)).max_by_key(likeness)
    };
    let is_same_driver =
        |other: &Column| other.target_names().any(|a| column.target_names().any(|b| a == b));
    let only_neighbour = || {
        let either_is_pushed = |other: &Column| {
            [other, column]
                .iter()
                .any(|c| c.target.starts_with(PUSHED_TARGET) && c.stands_for.is_none())
        };
        let is_neighbour =
            |other: &Column| either_is_pushed(other) && share_hardware(other, column);
        let (index, found) = best(&is_neighbour)?;
        columns()
            .all(|(_, other)| other.target == found.target || !is_neighbour(other))
            .then_some((index, found))
    };
    let same_target = best(&|other| other.target == column.target);
    same_target.or_else(|| best(&is_same_driver)).or_else(only_neighbour).map(|(index, _)| index)
}

fn share_hardware(a: &Column, b: &Column) -> bool {
    let share_agent = a.devices.iter().any(|a| b.devices.iter().any(|b| a.agent() == b.agent()));
    let (a, b) = (&a.info, &b.info);
    let same_address =
        a.pci_address.is_none() || b.pci_address.is_none() || a.pci_address == b.pci_address;
    share_agent && a.device_type == b.device_type && same_address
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
