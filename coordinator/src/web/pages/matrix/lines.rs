//! The lines of a matrix: suites, groups or tests.

use super::scan::{Scan, Sum};
use super::view::{Level, View};
use crate::store::Sheet;
use crate::web::links;
use crate::web::pages::run::gist_json;
use farm_model::Run;
use farm_report::Gist;
use farm_report::html::Density;
use serde_json::{Value, json};

pub struct Line {
    pub suite: String,
    /// None in a suite's line.
    pub group: Option<String>,
    /// Only in a test's line.
    pub test: Option<String>,
    pub link: String,
    pub tests: usize,
    /// A test's line has results, and the others have sums.
    pub results: Vec<Option<Cell>>,
    pub sums: Vec<(String, Sum)>,
}

pub struct Cell {
    pub link: String,
    pub now: Gist,
    /// The earlier result, if its outcome was another.
    pub was: Option<Gist>,
    pub is_new_failure: bool,
}

/// The rows of each line.
pub fn split<'a>(
    sheet: &'a Sheet,
    rows: &'a [usize],
    level: Level,
) -> impl Iterator<Item = &'a [usize]> {
    rows.chunk_by(move |a, b| match level {
        Level::Suites => sheet.group(*a).suite == sheet.group(*b).suite,
        Level::Groups => sheet.group(*a).rows == sheet.group(*b).rows,
        Level::Tests => false,
    })
}

impl Line {
    pub fn new(scan: &Scan, run: &Run, view: &View, level: Level, rows: &[usize]) -> Self {
        let (suite, group, test) = scan.sheet.key(rows[0]);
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
            line.results
                .extend(scan.columns.iter().map(|column| cell(scan, run, rows[0], *column)));
            return line;
        }
        let (suite, group) = (Some(line.suite.clone()), line.group.clone());
        let inside = View { suite, group, level: None, ..view.clone() };
        line.link = inside.link(run.id, |_| ());
        // Among many targets, one who picks a cell wants that one.
        let link = |column: &usize| match Density::of(scan.columns.len()) {
            Density::Many => inside.link(run.id, |v| v.target = run.columns[*column].name.clone()),
            _ => line.link.clone(),
        };
        line.sums = scan.columns.iter().map(link).zip(scan.sums(rows)).collect();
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
        self.results.iter().flatten().any(|cell| cell.now.weakened)
    }

    pub fn json(&self) -> Value {
        let result = |cell: &Cell| {
            let mut json = gist_json(cell.now);
            (json["was"], json["new"]) =
                (json!(cell.was.map(gist_json)), json!(cell.is_new_failure));
            json
        };
        let results = self.results.iter().map(|cell| json!(cell.as_ref().map(result)));
        let cells: Value = results.chain(self.sums.iter().map(|(_, sum)| sum_json(sum))).collect();
        json!({
            "suite": self.suite, "group": self.group, "test": self.test, "tests": self.tests,
            "cells": cells,
        })
    }
}

pub fn sum_json(sum: &Sum) -> Value {
    json!({ "verdicts": sum.tally, "new_failures": sum.new_failures })
}

fn cell(scan: &Scan, run: &Run, row: usize, column: usize) -> Option<Cell> {
    let (now, (suite, _, test)) = (scan.sheet.get(row, column)?, scan.sheet.key(row));
    let changed = scan.earlier.filter(|earlier| earlier.has_changed(row, column, now));
    Some(Cell {
        link: links::result(run.id, suite, test, &run.columns[column].name),
        now,
        was: changed.and_then(|earlier| earlier.was(row, column)),
        is_new_failure: changed.is_some_and(|earlier| earlier.is_new_failure(row, column, now)),
    })
}
