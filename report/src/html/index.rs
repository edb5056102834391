//! `index.html`: a run's matrix and its failures' logs in one file, with no script and no asset.

use super::{Density, Excerpt, Lines, Quantity, STYLE, TallyMarks, VerdictMarks};
use crate::findings::details;
use crate::rows::{Row, label, rows};
use crate::wording::{self, urgency};
use askama::Template;
use farm_model::{Matrix, Past, Run, Tally, TestResult, Verdict};
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

// These keep the file to a few megabytes.
const MOST_CELLS: usize = 30_000;
const MOST_FINDINGS: usize = 300;
const LOG_BYTES: usize = 16 << 10;

#[derive(Template)]
#[template(path = "index.html")]
struct Index<'a> {
    run: &'a Run,
    title: String,
    conclusion: String,
    density: Density,
    groups: Vec<Group<'a>>,
    groups_left_out: usize,
    tests_left_out: usize,
    findings: Vec<Finding<'a>>,
    findings_left_out: usize,
}

struct Group<'a> {
    name: String,
    tallies: Vec<Tally>,
    tests: Vec<Test<'a>>,
}

struct Test<'a> {
    name: &'a str,
    weakened: bool,
    cells: Vec<Option<Cell<'a>>>,
}

struct Cell<'a> {
    result: &'a TestResult,
    /// An index into the findings.
    finding: Option<usize>,
}

struct Finding<'a> {
    result: &'a TestResult,
    column: &'a str,
    is_new: bool,
    details: Vec<String>,
    /// Its path in the export, and the part of it that is shown.
    log: Option<(&'a str, Lines)>,
}

/// `log_of` gives the path, within `dir`, of a result's saved log.
pub fn write_index<'a>(
    matrix: &'a Matrix,
    log_of: impl Fn(&TestResult) -> Option<&'a str>,
    dir: &Path,
    out: &mut dyn Write,
) -> io::Result<()> {
    let run = &matrix.run;
    let is_notable = |r: &&TestResult| !r.verdict.is_fine() && r.verdict != Verdict::ExpectedFail;
    let mut notable: Vec<_> = matrix.results.iter().filter(is_notable).collect();
    notable.sort_by_key(|r| (!r.verdict.is_failure(), !is_new(r), urgency(r.verdict)));
    let mut findings = Vec::new();
    for &result in notable.iter().take(MOST_FINDINGS) {
        let log = log_of(result).map(|path| excerpt(&dir.join(path)).map(|lines| (path, lines)));
        findings.push(Finding {
            result,
            column: &run.columns[result.column].name,
            is_new: is_new(result),
            details: details(result),
            log: log.transpose()?,
        });
    }
    let room = MOST_CELLS / run.columns.len().max(1);
    let mut groups = groups(matrix, &findings, room);
    let all_groups = groups.len();
    if all_groups > room {
        groups.retain(|group| !group.tests.is_empty());
    }
    let index = Index {
        run,
        title: wording::title(run),
        conclusion: wording::conclusion(run),
        density: Density::of(run.columns.len()),
        groups_left_out: all_groups - groups.len(),
        tests_left_out: rows(matrix).count().saturating_sub(room),
        groups,
        findings_left_out: notable.len() - findings.len(),
        findings,
    };
    index.write_into(out)
}

/// It failed now, and did not when it last ran.
fn is_new(result: &TestResult) -> bool {
    matches!(result.past, Some(Past { previous: Some((_, false)), .. }))
}

fn excerpt(path: &Path) -> io::Result<Lines> {
    let mut excerpt = Excerpt::new(LOG_BYTES);
    io::copy(&mut File::open(path)?, &mut excerpt)?;
    Ok(excerpt.lines())
}

/// Every test is counted, and the `room` most urgent are listed.
fn groups<'a>(matrix: &'a Matrix, findings: &[Finding<'a>], room: usize) -> Vec<Group<'a>> {
    let key = |result: &'a TestResult| (&result.suite, &result.name, result.column);
    let places: HashMap<_, _> =
        findings.iter().map(|finding| key(finding.result)).zip(0..).collect();
    let columns = matrix.run.columns.len();
    let mut rows: Vec<Row> = rows(matrix).collect();
    rows.sort_by_cached_key(|row| row.0.iter().map(|result| urgency(result.verdict)).min());
    let mut groups = BTreeMap::new();
    for (rank, row) in rows.into_iter().enumerate() {
        let TestResult { suite, group, name, .. } = row.test();
        let group = groups.entry((suite, group)).or_insert_with(|| Group {
            name: label(&matrix.run, suite, group),
            tallies: vec![Tally::default(); columns],
            tests: Vec::new(),
        });
        row.0.iter().for_each(|result| group.tallies[result.column].add(result.verdict));
        if rank < room {
            let cell = |result| Cell { result, finding: places.get(&key(result)).copied() };
            let cells = (0..columns).map(|column| row.get(column).map(cell)).collect();
            group.tests.push(Test { name, weakened: row.weakened(), cells });
        }
    }
    groups.values_mut().for_each(|group| group.tests.sort_by_key(|test| test.name));
    groups.into_values().collect()
}
