//! `farm matrix`: a run's results for a terminal.

use crate::findings::sections;
use crate::html::TallyMarks;
use crate::next_steps::next_steps;
use crate::terminal::{Grid, Mark, Printout, Style, Tone};
use crate::triage;
use crate::wording::{self, count, label, urgency, weakened_mark, word};
use farm_model::text::shorten;
use farm_model::{Conclusion, Run, Tally, Verdict};
use farm_results::{Cell, Counts, Filter, Matrix, TestResult};
use regex::Regex;
use std::cell::LazyCell;

/// A run of up to this many tests shows each instead of a summary.
const SMALL_RUN: usize = 30;
const MOST_GROUPS: usize = 40;
const MOST_FINDINGS: usize = 10;
const LONGEST_DETAIL: usize = 300;

/// Which tests to show. A test must meet every filter that is set.
#[derive(Debug, Clone, Default)]
pub struct View {
    /// A row for each test even with no filter.
    pub all: bool,
    pub filters: Vec<Filter>,
    pub tests: Option<Regex>,
}

pub fn matrix(matrix: &Matrix, view: &View, style: Style) -> String {
    let (run, has) = (&matrix.run, |filter| view.filters.contains(&filter));
    let columns: Vec<_> = (0..run.columns.len()).collect();
    let matches = |row: &usize| view.tests.iter().all(|tests| tests.is_match(matrix.name(*row)));
    let (shown, _) = matrix.pick(matrix.rows().filter(matches), &columns, &view.filters, None);
    let is_filtered = !view.filters.is_empty() || view.tests.is_some();

    let mut page = Printout::new(style);
    page.line(0, Tone::Strong, &wording::title(run));
    let has_tags = !run.labels.tags.is_empty();
    wording::origin(run).filter(|_| has_tags).inspect(|origin| page.line(0, Tone::Faint, origin));
    if is_filtered {
        let all = count(matrix.listed_rows().len(), "test");
        page.line(0, Tone::Plain, &format!("Showing {} of {all}.", shown.len()));
    }
    page.gap();
    let grid = match view.all || is_filtered || shown.len() <= SMALL_RUN {
        true => by_test(matrix, &shown, has(Filter::Changed)),
        false => by_group(matrix),
    };
    let numbered = !shown.is_empty() && page.grid(&grid);
    totals(&mut page, matrix, numbered);
    let is_shown = |row: usize| shown.binary_search(&row).is_ok();
    let notable = matrix.results.iter().filter(|result| !result.verdict.is_fine());
    let notable: Vec<_> = notable.filter(|r| matrix.row_of(r).is_some_and(is_shown)).collect();
    let has_findings = findings(&mut page, run, &notable, has(Filter::Failing));
    let causes = LazyCell::new(|| triage::unexpected(matrix));
    if !is_filtered {
        triage::lead(&mut page, &causes, run.id);
    }

    page.gap();
    run.bottleneck().inspect(|sentence| page.line(0, Tone::Plain, sentence));
    run.notes.iter().for_each(|note| page.item("Note: ", Tone::Notable, note));
    let tone = match run.conclusion() {
        Conclusion::AsExpected => Tone::Good,
        Conclusion::Failures => Tone::Bad,
        Conclusion::OnlyImprovements | Conclusion::Incomplete => Tone::Notable,
    };
    page.gap();
    wording::changes(matrix).inspect(|changes| page.line(0, Tone::Strong, changes));
    page.line(0, tone, &wording::conclusion(run));
    if has_findings {
        next_steps(&mut page, run, &causes, has(Filter::Failing));
    }
    page.finish()
}

fn by_test<'a>(matrix: &'a Matrix, rows: &[usize], with_changes: bool) -> Grid<'a> {
    let mark = |cell: &Cell, column| {
        let now = cell.status;
        let text = match cell.was().map_or("new", |was| was.outcome.as_str()) {
            _ if !with_changes || !matrix.has_changed(cell, column) => word(now.verdict).into(),
            was if now.verdict == Verdict::UnexpectedImprovement => {
                format!("{was}→{}", now.outcome)
            }
            was => format!("{was}→{}", word(now.verdict)),
        };
        Mark { text: text + if now.unconfirmed { "?" } else { "" }, verdict: now.verdict }
    };
    let columns = &matrix.run.columns;
    let rows = rows.iter().map(|&row| {
        let name = label(&matrix.run, matrix.suite(row), matrix.name(row));
        let marks = (0..columns.len()).map(|column| Some(mark(matrix.cell(row, column)?, column)));
        (name + weakened_mark(matrix.is_weakened(row)), marks.collect())
    });
    Grid { title: "test", columns, rows: rows.collect() }
}

fn by_group(matrix: &Matrix) -> Grid<'_> {
    let groups = matrix.groups().iter();
    let mut groups: Vec<_> = groups.map(|g| (g, matrix.count_columns(g.rows.clone()))).collect();
    let mut folded = Vec::new();
    if groups.len() > MOST_GROUPS {
        groups.sort_by_cached_key(|(_, counts)| {
            counts.iter().flat_map(|counts| counts.verdicts.0.keys()).map(|v| urgency(*v)).min()
        });
        folded = groups.split_off(MOST_GROUPS - 1);
        groups.sort_by_key(|(group, _)| group.rows.start);
    }
    let named =
        groups.into_iter().map(|(g, counts)| (label(&matrix.run, &g.suite, &g.name), counts));
    let rest = (!folded.is_empty()).then(|| {
        let rows = folded.iter().flat_map(|(group, _)| group.rows.clone());
        (format!("({} other groups)", folded.len()), matrix.count_columns(rows))
    });
    let row = |(name, counts): (String, Vec<Counts>)| {
        let sum: Counts = counts.iter().sum();
        let is_mixed = (1..sum.verdicts.total()).contains(&sum.weakened);
        let mark = if is_mixed { " [partly weakened]" } else { weakened_mark(sum.weakened > 0) };
        (name + mark, counts.iter().map(|counts| summary(&counts.verdicts)).collect())
    };
    Grid {
        title: "group",
        columns: &matrix.run.columns,
        rows: named.chain(rest).map(row).collect(),
    }
}

/// The most urgent verdict and its share: `2/120 FAIL`.
fn summary(tally: &Tally) -> Option<Mark> {
    let (verdict, share) = tally.foremost()?;
    let text = match verdict {
        // `3/5 pass` would read as two failures.
        _ if verdict.is_fine() => wording::tally(tally),
        _ if share == tally.total() => format!("{share} {}", word(verdict)),
        _ => format!("{share}/{} {}", tally.total(), word(verdict)),
    };
    Some(Mark { text, verdict })
}

fn totals(page: &mut Printout, matrix: &Matrix, numbered: bool) {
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
    wording::caveats(matrix).for_each(|text| page.line(0, Tone::Faint, &text));
}

/// Returns whether there are any.
fn findings(page: &mut Printout, run: &Run, results: &[&TestResult], in_full: bool) -> bool {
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
        page.more(2, section.findings.len(), most);
    }
    !sections.is_empty()
}
