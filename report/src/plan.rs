//! `--dry-run`: what would run where.

use crate::terminal::{Printout, Style, Tone, sentence};
use crate::wording::{count, some_of, weakened_mark};
use farm_model::{Column, Isolation, TestSpec, text};
use indexmap::IndexMap;
use std::time::Duration;

/// Every test is named. Columns with the same tests share one list. A coordinator of the first
/// release gives no estimate.
pub fn plan(columns: &[(Column, Vec<TestSpec>)], estimate: Duration, style: Style) -> String {
    if columns.is_empty() {
        return sentence(style, "Nothing would run: no device matches.");
    }
    let mut lists: IndexMap<Vec<String>, Vec<&Column>> = IndexMap::new();
    for (column, tests) in columns {
        lists.entry(tests.iter().map(describe).collect()).or_default().push(column);
    }
    let mut page = Printout::new(style);
    for (lines, sharing) in lists {
        page.gap();
        for column in sharing {
            let devices: Vec<_> = column.devices.iter().map(|device| &device.0).collect();
            let tests = count(lines.len(), "test");
            page.line(
                0,
                Tone::Strong,
                &format!("{}: {tests} on {}", column.name, some_of(&devices, 8)),
            );
        }
        lines.iter().for_each(|line| page.line(2, Tone::Plain, line));
    }
    let tests = columns.iter().flat_map(|(_, tests)| tests);
    let runnable = count(tests.clone().filter(|test| test.obstacle.is_none()).count(), "test");
    let mut total = format!("{runnable} would run in all, on {}", count(columns.len(), "target"));
    match tests.filter(|test| test.obstacle.is_some()).count() {
        0 => total += ".",
        blocked => total += &format!("; {blocked} cannot."),
    }
    page.heading(Tone::Strong, &total);
    if let left_out @ 1.. = columns.iter().map(|(column, _)| column.left_out).sum::<u64>() {
        page.line(
            0,
            Tone::Plain,
            &format!("The time budget leaves out {}.", count(left_out, "test")),
        );
    }
    if !estimate.is_zero() {
        let time = text::duration(estimate.max(Duration::from_secs(1)));
        page.line(
            0,
            Tone::Plain,
            &format!("In an idle lab that takes about {time}, before any retries."),
        );
    }
    page.finish()
}

fn describe(test: &TestSpec) -> String {
    let remark = match (&test.obstacle, test.isolation) {
        (Some(obstacle), _) => format!(" (cannot run: {obstacle})"),
        (None, Isolation::Hardware) => " (alone on its hardware)".into(),
        (None, _) => String::new(),
    };
    format!("{}{}{remark}", test.name, weakened_mark(test.weakened))
}
