//! A matrix taken apart: by test, and by column.

use farm_model::{Matrix, Run, TestResult};

/// One test's results, in the order of their columns.
#[derive(Clone, Copy)]
pub struct Row<'a>(pub &'a [TestResult]);

impl<'a> Row<'a> {
    pub fn test(self) -> &'a TestResult {
        &self.0[0]
    }

    pub fn get(self, column: usize) -> Option<&'a TestResult> {
        self.0.iter().find(|result| result.column == column)
    }

    pub fn weakened(self) -> bool {
        self.0.iter().any(|result| result.weakened)
    }
}

pub fn rows(matrix: &Matrix) -> impl Iterator<Item = Row<'_>> {
    matrix.results.chunk_by(|a, b| a.name == b.name && a.suite == b.suite).map(Row)
}

/// Each column's results, by suite and name.
pub fn by_column(matrix: &Matrix) -> Vec<Vec<&TestResult>> {
    let mut columns = vec![Vec::new(); matrix.run.columns.len()];
    matrix.results.iter().for_each(|result| columns[result.column].push(result));
    columns
}

/// A test's or group's name, with its suite if the run has several.
pub fn label(run: &Run, suite: &str, name: &str) -> String {
    if run.suites.len() > 1 { format!("{suite}: {name}") } else { name.into() }
}
