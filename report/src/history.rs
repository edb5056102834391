//! `farm history` and `farm flaky`: tests across runs.

use crate::terminal::{Printout, Style, Table, TableCell, Tone, sentence};
use crate::wording::{self, minute, weakened_mark, word};
use farm_model::{Tally, Verdict, text};
use farm_results::{Flakiness, HistoryEntry, own_measurements};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// As many as fit a terminal side by side.
const MEASURED_RUNS: usize = 6;

/// A table for each column, its latest run first.
pub fn history(test: &str, entries: &[HistoryEntry], style: Style) -> String {
    if entries.is_empty() {
        return sentence(
            style,
            &format!("No run has a result for {test}; `farm matrix latest --all` lists names."),
        );
    }
    let mut columns: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for entry in entries {
        columns.entry((&entry.suite, &entry.column)).or_default().push(entry);
    }
    let mut page = Printout::new(style);
    for ((suite, column), mut entries) in columns {
        entries.sort_by_key(|entry| Reverse(entry.run));
        let tally: Tally = entries.iter().map(|entry| entry.verdict).collect();
        let title = format!("{test} ({suite}) on {column}: {}", wording::tally(&tally));
        page.heading(Tone::Strong, &title);
        page.table(&table(&entries));
        if let Some(table) = measurements(&entries[..entries.len().min(MEASURED_RUNS)]) {
            page.gap();
            page.table(&table);
        }
    }
    page.finish()
}

fn table(entries: &[&HistoryEntry]) -> Table {
    let measured = entries.iter().any(|entry| entry.worst_ulp().is_some());
    let header = ["run", "date (UTC)", "result", "time", "driver", "ULP"];
    let mut table = Table::new(&header[..header.len() - usize::from(!measured)]);
    for entry in entries {
        let mut result = word(entry.verdict).to_owned();
        if entry.verdict != Verdict::from(entry.outcome) {
            result += &format!(" ({})", entry.outcome);
        }
        let changed = if entry.driver_change.is_some() { " (changed)" } else { "" };
        let mut row = vec![
            entry.run.to_string().into(),
            minute(entry.submitted_at).into(),
            TableCell::new(entry.verdict.into(), result + weakened_mark(entry.weakened)),
            text::duration(entry.duration).into(),
            (entry.driver_version.clone() + changed).into(),
        ];
        row.extend(entry.worst_ulp().map(|error| text::ulp(error).into()));
        table.row(row);
    }
    table
}

/// A row for each of the suite's own measurements, of which a test may have dozens.
fn measurements(entries: &[&HistoryEntry]) -> Option<Table> {
    let all = Some(own_measurements(entries.iter().copied())).filter(|all| !all.is_empty())?;
    let runs: Vec<_> = entries.iter().map(|entry| format!("run {}", entry.run)).collect();
    let header = ["measurement", "unit"].into_iter().chain(runs.iter().map(String::as_str));
    let mut table = Table::new(&Vec::from_iter(header));
    for own in all {
        let values = entries.iter().map(|entry| own.like(&entry.measurements));
        let values = values.map(|found| found.map_or("-".into(), |found| found.value.to_string()));
        let texts = [own.name.clone(), own.unit.clone().unwrap_or_default()];
        table.row(Vec::from_iter(texts.into_iter().chain(values).map(TableCell::from)));
    }
    Some(table)
}

/// A ranking, in the order given.
pub fn flaky(ranking: &[Flakiness], style: Style) -> String {
    let mut table = Table::new(&["flakes", "rate", "last run", "test", "target"]);
    for entry in ranking {
        let rate = match 100 * entry.flakes / entry.results.max(1) {
            0 => "<1%".into(),
            percent => format!("{percent}%"),
        };
        table.row([
            format!("{}/{}", entry.flakes, entry.results).into(),
            TableCell::new(Tone::Notable, rate),
            entry.last_flake.to_string().into(),
            (&entry.test).into(),
            (&entry.target).into(),
        ]);
    }
    table.render_or(style, "No test has been a flake.")
}
