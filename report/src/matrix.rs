//! `farm matrix`: a run's results for a terminal.

use crate::compare::Earlier;
use crate::findings::sections;
use crate::rows::{Row, label, rows};
use crate::terminal::{Grid, Mark, Page, Style, Tone};
use crate::wording::{self, count, foremost, is_fine, urgency, weakened_mark, word};
use farm_model::text::shorten;
use farm_model::{Conclusion, Matrix, Outcome, Run, Tally, TestResult, Verdict};
use regex::Regex;
use std::collections::BTreeMap;

/// A run of up to this many tests shows each instead of a summary.
const SMALL_RUN: usize = 30;
const MOST_GROUPS: usize = 40;
const MOST_FINDINGS: usize = 10;
const LONGEST_DETAIL: usize = 300;

/// Which tests to show. A test must meet every filter that is set.
#[derive(Debug, Clone, Default)]
pub struct View<'a> {
    /// A row for each test even with no filter.
    pub all: bool,
    /// Tests that anywhere did other than pass, warn or skip as expected.
    pub failing: bool,
    /// Tests whose outcome is not the same in all columns that ran them.
    pub differing: bool,
    /// Tests that are new since this run, or whose outcome is.
    pub changed_from: Option<&'a Matrix>,
    pub tests: Option<Regex>,
}

impl View<'_> {
    fn is_filtered(&self) -> bool {
        self.failing || self.differing || self.changed_from.is_some() || self.tests.is_some()
    }

    fn shows(&self, row: Row, earlier: Option<&Earlier>) -> bool {
        let mut outcomes = row.0.iter().map(|r| r.outcome).filter(|o| *o != Outcome::NotRun);
        let first = outcomes.next();
        (!self.failing || !row.0.iter().all(|r| is_fine(r.verdict)))
            && (!self.differing || outcomes.any(|outcome| Some(outcome) != first))
            && earlier.is_none_or(|earlier| row.0.iter().any(|r| earlier.change(r).is_some()))
            && self.tests.as_ref().is_none_or(|pattern| pattern.is_match(&row.test().name))
    }
}

pub fn matrix(matrix: &Matrix, view: &View, style: Style) -> String {
    let run = &matrix.run;
    let earlier = view.changed_from.map(|before| Earlier::new(before, run));
    let shown: Vec<_> = rows(matrix).filter(|row| view.shows(*row, earlier.as_ref())).collect();

    let mut page = Page::new(style);
    page.line(0, Tone::Strong, &wording::title(run));
    if view.is_filtered() {
        let since =
            view.changed_from.map(|before| format!(", compared with run {}", before.run.id));
        let all = count(rows(matrix).count(), "test");
        page.line(
            0,
            Tone::Plain,
            &format!("Showing {} of {all}{}.", shown.len(), since.unwrap_or_default()),
        );
    }
    page.gap();
    let grid = if view.all || view.is_filtered() || shown.len() <= SMALL_RUN {
        by_test(run, &shown, earlier.as_ref())
    } else {
        by_group(matrix)
    };
    let numbered = !shown.is_empty() && page.grid(&grid);
    totals(&mut page, matrix, numbered);
    let results: Vec<_> = shown.iter().flat_map(|row| row.0).collect();
    findings(&mut page, run, &results, view.failing);

    page.gap();
    run.notes.iter().for_each(|note| page.item("Note: ", Tone::Notable, note));
    let tone = match run.conclusion() {
        Conclusion::AsExpected => Tone::Good,
        Conclusion::Failures => Tone::Bad,
        Conclusion::OnlyImprovements | Conclusion::Incomplete => Tone::Notable,
    };
    page.heading(tone, &wording::conclusion(run));
    page.finish()
}

fn by_test<'a>(run: &'a Run, rows: &[Row], earlier: Option<&Earlier>) -> Grid<'a> {
    let mark = |result: &TestResult| {
        let now = word(result.verdict);
        let text = match earlier.and_then(|earlier| earlier.change(result)) {
            None => now.into(),
            Some(was) if result.verdict == Verdict::UnexpectedImprovement => {
                format!("{was}→{}", result.outcome)
            }
            Some(was) => format!("{was}→{now}"),
        };
        Mark { text, verdict: result.verdict }
    };
    let rows = rows.iter().map(|row| {
        let name = label(run, &row.test().suite, &row.test().name) + weakened_mark(row.weakened());
        (name, (0..run.columns.len()).map(|column| row.get(column).map(mark)).collect())
    });
    Grid { title: "test", columns: &run.columns, rows: rows.collect() }
}

/// The results of one row of the summary.
#[derive(Default)]
struct Group {
    tallies: BTreeMap<usize, Tally>,
    weakened: bool,
    full: bool,
}

impl Group {
    fn merge(&mut self, other: &Self) {
        for (column, tally) in &other.tallies {
            self.tallies.entry(*column).or_default().merge(tally);
        }
        self.weakened |= other.weakened;
        self.full |= other.full;
    }

    fn urgency(&self) -> Option<usize> {
        self.tallies.values().flat_map(|tally| tally.0.keys()).map(|v| urgency(*v)).min()
    }

    fn row(&self, name: String, columns: usize) -> (String, Vec<Option<Mark>>) {
        let mark = if self.weakened && self.full {
            " [partly weakened]"
        } else {
            weakened_mark(self.weakened)
        };
        (name + mark, (0..columns).map(|index| summary(self.tallies.get(&index)?)).collect())
    }
}

fn by_group(matrix: &Matrix) -> Grid<'_> {
    let columns = &matrix.run.columns;
    let mut groups: BTreeMap<(&str, &str), Group> = BTreeMap::new();
    for result in &matrix.results {
        let group = groups.entry((&result.suite, &result.group)).or_default();
        group.tallies.entry(result.column).or_default().add(result.verdict);
        group.weakened |= result.weakened;
        group.full |= !result.weakened;
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    let mut folded = Vec::new();
    if groups.len() > MOST_GROUPS {
        groups.sort_by_cached_key(|(_, group)| group.urgency());
        folded = groups.split_off(MOST_GROUPS - 1);
        groups.sort_by_key(|(name, _)| *name);
    }
    let row = |((suite, name), group): &((&str, &str), Group)| {
        group.row(label(&matrix.run, suite, name), columns.len())
    };
    let mut rows: Vec<_> = groups.iter().map(row).collect();
    if !folded.is_empty() {
        let mut rest = Group::default();
        folded.iter().for_each(|(_, group)| rest.merge(group));
        rows.push(rest.row(format!("({} other groups)", folded.len()), columns.len()));
    }
    Grid { title: "group", columns, rows }
}

/// The most urgent verdict and its share: `2/120 FAIL`.
fn summary(tally: &Tally) -> Option<Mark> {
    let (verdict, share) = foremost(tally)?;
    let of = if share == tally.total() { String::new() } else { format!("/{}", tally.total()) };
    Some(Mark { text: format!("{share}{of} {}", word(verdict)), verdict })
}

fn totals(page: &mut Page, matrix: &Matrix, numbered: bool) {
    page.gap();
    let columns = &matrix.run.columns;
    let digits = columns.len().to_string().len();
    for (index, column) in columns.iter().enumerate() {
        let version = match &*column.info.driver_version {
            "" => String::new(),
            version => format!(" ({version})"),
        };
        let text = format!("{}{version}: {}", column.name, wording::tally(&column.tally));
        if numbered {
            page.item(&format!("[{:digits$}] ", index + 1), Tone::Plain, &text);
        } else {
            page.line(0, Tone::Plain, &text);
        }
    }
    if let Some(text) = wording::weakened_results(matrix) {
        page.line(0, Tone::Faint, &text);
    }
}

fn findings(page: &mut Page, run: &Run, results: &[&TestResult], in_full: bool) {
    let (most, longest) =
        if in_full { (usize::MAX, usize::MAX) } else { (MOST_FINDINGS, LONGEST_DETAIL) };
    let sections = sections(run, results);
    for section in &sections {
        page.heading(Tone::Strong, &format!("{} ({})", section.title, section.results));
        for finding in section.findings.iter().take(most) {
            let text = format!("{} on {}", finding.subject, finding.columns);
            page.item(&format!("  {:9}", word(finding.verdict)), finding.verdict.into(), &text);
            finding
                .details
                .iter()
                .for_each(|line| page.line(11, Tone::Plain, &shorten(line, longest)));
        }
        if section.findings.len() > most {
            page.line(2, Tone::Plain, &format!("and {} more", section.findings.len() - most));
        }
    }
    if !sections.is_empty() {
        let id = run.id;
        page.gap();
        if !in_full {
            page.line(0, Tone::Faint, &format!("All of them:     farm matrix {id} --failing"));
        }
        page.line(0, Tone::Faint, &format!("A test's output: farm log {id} TEST"));
        page.line(0, Tone::Faint, &format!("Its command:     farm repro {id} TEST"));
    }
}
