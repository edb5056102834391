//! `farm runs`: stored runs, without their results.

use crate::terminal::{Style, Table, TableCell, Tone, sentence};
use crate::wording::{self, instant};
use farm_model::{Conclusion, Run, RunState, Timestamp, Verdict};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// In the order given.
pub fn runs(runs: &[Run], now: Timestamp, style: Style) -> String {
    if runs.is_empty() {
        return sentence(style, "There is no run yet; start one with `farm run` or `farm submit`.");
    }
    let mut table =
        Table::new(&["run", "started", "took", "suites", "targets", "results", "state"]);
    for run in runs {
        table.row([
            run.id.to_string().into(),
            age(now.since(run.submitted_at).as_secs()).into(),
            wording::took(run, now).into(),
            run.suites.join(", ").into(),
            run.columns.len().to_string().into(),
            run.tally().total().to_string().into(),
            state(run),
        ]);
    }
    table.render(style)
}

fn age(seconds: u64) -> String {
    match seconds {
        0..60 => "just now".into(),
        60..3600 => format!("{}m ago", seconds / 60),
        3600..86_400 => format!("{}h ago", seconds / 3600),
        _ => format!("{}d ago", seconds / 86_400),
    }
}

fn state(run: &Run) -> TableCell {
    let tally = run.tally();
    let improved = tally.count(Verdict::UnexpectedImprovement);
    let (tone, state) = match (run.state, run.conclusion()) {
        _ if run.interrupted => (Tone::Notable, "interrupted".into()),
        (RunState::Running, _) => (Tone::Plain, "running".into()),
        (RunState::Cancelled, _) => (Tone::Notable, "cancelled".into()),
        (_, Conclusion::Incomplete) => (Tone::Notable, "incomplete".into()),
        (_, Conclusion::AsExpected) => (Tone::Good, "as expected".into()),
        (_, Conclusion::OnlyImprovements) => (Tone::Notable, format!("{improved} improved")),
        (_, Conclusion::Failures) => {
            return TableCell::new(Tone::Bad, format!("{} failed", tally.failures()));
        }
    };
    match tally.failures() {
        0 => TableCell::new(tone, state),
        failures => TableCell::new(tone, format!("{state}, {failures} failed")),
    }
}

/// An array of runs as `results.json` describes its own, each with its columns' names.
pub fn runs_json(runs: &[Run]) -> Value {
    runs.iter().map(run_json).collect()
}

pub fn run_json(run: &Run) -> Value {
    let conclusion = match run.conclusion() {
        Conclusion::AsExpected => "as_expected",
        Conclusion::Failures => "failures",
        Conclusion::OnlyImprovements => "only_improvements",
        Conclusion::Incomplete => "incomplete",
    };
    json!({
        "id": run.id,
        "state": if run.interrupted { "interrupted" } else { run.state.as_str() },
        "conclusion": conclusion,
        "summary": wording::conclusion(run),
        "submitted_at": instant(run.submitted_at).to_string(),
        "finished_at": run.finished_at.map(|time| instant(time).to_string()),
        "suites": run.suites,
        "conformance": run.conformance,
        "targets": run.columns.iter().map(|column| &column.name).collect::<Vec<_>>(),
        "verdicts": run.tally(),
        "notes": run.notes,
        "pushed": BTreeSet::from_iter(run.columns.iter().flat_map(|column| &column.pushed)),
    })
}
