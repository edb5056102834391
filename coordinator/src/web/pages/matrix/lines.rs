//! The lines of a matrix: suites, groups or tests.

use super::view::{Level, MatrixQuery};
use crate::web::links;
use crate::web::pages::run::cell_json;
use farm_report::html::Density;
use farm_results::{Age, Cell, Counts, Matrix};
use serde_json::{Value, json};

pub struct MatrixLine {
    pub suite: String,
    /// None in a suite's line.
    pub group: Option<String>,
    /// Only in a test's line.
    pub test: Option<String>,
    pub link: String,
    pub tests: usize,
    /// A test's line has results, and the others have sums. Each has its link.
    pub results: Vec<Option<(String, Cell)>>,
    pub sums: Vec<(String, Counts)>,
}

/// The rows of each line.
pub fn split<'a>(
    matrix: &'a Matrix,
    rows: &'a [usize],
    level: Level,
) -> impl Iterator<Item = &'a [usize]> {
    rows.chunk_by(move |a, b| match level {
        Level::Suites => matrix.group(*a).suite == matrix.group(*b).suite,
        Level::Groups => matrix.group(*a).rows == matrix.group(*b).rows,
        Level::Tests => false,
    })
}

impl MatrixLine {
    pub fn new(
        matrix: &Matrix,
        columns: &[usize],
        view: &MatrixQuery,
        level: Level,
        rows: &[usize],
    ) -> Self {
        let (run, row) = (&matrix.run, rows[0]);
        let (suite, group, test) = (matrix.suite(row), &matrix.group(row).name, matrix.name(row));
        let mut line = Self {
            suite: suite.into(),
            group: (level != Level::Suites).then(|| group.into()),
            test: (level == Level::Tests).then(|| test.into()),
            link: links::history(suite, test),
            tests: rows.len(),
            results: Vec::new(),
            sums: Vec::new(),
        };
        if level == Level::Tests {
            let link =
                |column: usize| links::result(run.id, suite, test, &run.columns[column].name);
            let cell = |&column: &usize| Some((link(column), matrix.cell(row, column)?.clone()));
            line.results.extend(columns.iter().map(cell));
            return line;
        }
        let (suite, group) = (Some(line.suite.clone()), line.group.clone());
        let inside = MatrixQuery { suite, group, level: None, ..view.clone() };
        line.link = inside.link(run.id, |_| ());
        // Among many targets, one who picks a cell wants that one.
        let link = |column: &usize| match Density::of(columns.len()) {
            Density::Many => inside.link(run.id, |v| v.target = run.columns[*column].name.clone()),
            _ => line.link.clone(),
        };
        line.sums =
            columns.iter().map(|c| (link(c), matrix.count(rows.iter().copied(), *c))).collect();
        line
    }

    /// Its name, as the part that repeats its group's and the rest.
    pub fn name(&self) -> (&str, &str) {
        let group = self.group.as_ref().unwrap_or(&self.suite);
        match &self.test {
            Some(test) if test.strip_prefix(group).is_some_and(|rest| rest.starts_with('@')) => {
                test.split_at(group.len() + 1)
            }
            test => ("", test.as_ref().unwrap_or(group)),
        }
    }

    pub fn is_weakened(&self) -> bool {
        self.results.iter().flatten().any(|(_, cell)| cell.status.weakened)
    }

    pub fn json(&self) -> Value {
        let results =
            self.results.iter().map(|c| json!(c.as_ref().map(|(_, cell)| cell_json(cell))));
        let cells: Value = results.chain(self.sums.iter().map(|(_, sum)| sum_json(sum))).collect();
        json!({
            "suite": self.suite, "group": self.group, "test": self.test, "tests": self.tests,
            "cells": cells,
        })
    }
}

pub fn sum_json(sum: &Counts) -> Value {
    json!({ "verdicts": sum.verdicts, "new_failures": sum.of_age(Age::New) })
}
