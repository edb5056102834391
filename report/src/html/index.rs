//! `index.html`: a run's matrix and its failures' logs in one file, with no script and no asset.

use super::{Density, Lines, Quantity, STYLE, TallyMarks, VerdictMarks};
use crate::findings::details;
use crate::triage;
use crate::wording::{self, label, urgency};
use askama::Template;
use farm_model::{Cluster, Run, Tally, Verdict};
use farm_results::{Matrix, TestResult};
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

// These keep the file to a few megabytes.
const MOST_CELLS: usize = 30_000;
const MOST_FINDINGS: usize = 300;
const MOST_CLUSTERS: usize = 20;
const LOG_BYTES: usize = 16 << 10;

#[derive(Template)]
#[template(path = "index.html")]
struct Index<'a> {
    run: &'a Run,
    title: String,
    conclusion: String,
    changes: Option<String>,
    clusters: Vec<Cluster>,
    density: Density,
    groups: Vec<GroupTable<'a>>,
    groups_left_out: usize,
    tests_left_out: usize,
    findings: Vec<LoggedResult<'a>>,
    findings_left_out: usize,
}

struct GroupTable<'a> {
    name: String,
    tallies: Vec<Tally>,
    tests: Vec<TestLine<'a>>,
}

struct TestLine<'a> {
    name: &'a str,
    weakened: bool,
    cells: Vec<Option<LinkedResult<'a>>>,
}

struct LinkedResult<'a> {
    result: &'a TestResult,
    /// An index into the findings.
    finding: Option<usize>,
}

struct LoggedResult<'a> {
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
    let is_notable = |r: &&TestResult| {
        !r.verdict.is_fine() && (r.verdict != Verdict::ExpectedFail || r.fails_in_a_new_way())
    };
    let mut notable: Vec<_> =
        matrix.results.iter().filter(is_notable).filter(|r| !r.sums_up).collect();
    notable.sort_by_key(|r| (!r.verdict.is_failure(), r.cell().age(), urgency(r.verdict)));
    let mut findings = Vec::new();
    for &result in notable.iter().take(MOST_FINDINGS) {
        let log = log_of(result).map(|path| {
            let file = File::open(dir.join(path));
            file.map(|file| (path, Lines::excerpt(file, LOG_BYTES, crate::reason(result))))
        });
        findings.push(LoggedResult {
            result,
            column: &run.columns[result.column].name,
            is_new: result.cell().is_new_failure(),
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
        changes: wording::changes(matrix),
        clusters: triage::unexpected(matrix),
        density: Density::of(run.columns.len()),
        groups_left_out: all_groups - groups.len(),
        tests_left_out: matrix.listed_rows().len().saturating_sub(room),
        groups,
        findings_left_out: notable.len() - findings.len(),
        findings,
    };
    index.write_into(out)
}

/// Every test is counted, and the `room` most urgent are listed.
fn groups<'a>(
    matrix: &'a Matrix,
    findings: &[LoggedResult<'a>],
    room: usize,
) -> Vec<GroupTable<'a>> {
    let key = |result: &'a TestResult| (&result.suite, &result.name, result.column);
    let places: HashMap<_, _> =
        findings.iter().map(|finding| key(finding.result)).zip(0..).collect();
    let columns = 0..matrix.run.columns.len();
    let mut listed = matrix.listed_rows();
    listed.sort_by_cached_key(|row| {
        columns.clone().filter_map(|c| Some(urgency(matrix.cell(*row, c)?.status.verdict))).min()
    });
    listed.truncate(room);
    listed.sort();
    let test = |row| {
        let link = |result| LinkedResult { result, finding: places.get(&key(result)).copied() };
        let cells = columns.clone().map(|column| matrix.result(row, column).map(link)).collect();
        TestLine { name: matrix.name(row), weakened: matrix.is_weakened(row), cells }
    };
    let group = |group: &farm_results::Group| GroupTable {
        name: label(&matrix.run, &group.suite, &group.name),
        tallies: matrix.count_columns(group.rows.clone()).into_iter().map(|c| c.verdicts).collect(),
        tests: group
            .rows
            .clone()
            .filter(|row| listed.binary_search(row).is_ok())
            .map(test)
            .collect(),
    };
    matrix.groups().iter().map(group).collect()
}
