//! `farm runs`: stored runs, without their results.

use crate::terminal::{Style, Table, TableCell, Tone};
use crate::wording::{self, RunStanding, time_json};
use farm_model::{Labels, Run, Timestamp, Verdict};
use serde_json::{Value, json};
use std::collections::BTreeSet;

const LONGEST_TAG: usize = 39;

/// In the order given.
pub fn runs(runs: &[Run], now: Timestamp, style: Style) -> String {
    let mut heads = vec!["run", "started", "took", "suites", "targets", "results", "state"];
    let has_labels = runs.iter().any(|run| run.labels != Labels::default());
    heads.extend(["by", "for"].into_iter().filter(|_| has_labels));
    let mut table = Table::new(&heads);
    for run in runs {
        let labels = [run.labels.submitter.clone().unwrap_or_default(), purpose(run)];
        let cells = [
            run.id.to_string().into(),
            age(now.since(run.submitted_at).as_secs()).into(),
            wording::took(run, now).into(),
            run.suites.join(", ").into(),
            run.columns.len().to_string().into(),
            run.tally().total().to_string().into(),
            state(run),
        ];
        let labels = labels.into_iter().filter(|_| has_labels).map(Into::into);
        table.row(Vec::from_iter(cells.into_iter().chain(labels)));
    }
    table.render_or(style, "There is no run yet; start one with `farm run` or `farm submit`.")
}

/// Its title and tags, less the long ones that a pipeline fills in.
fn purpose(run: &Run) -> String {
    let tags = run.labels.tags.iter().filter(|(_, value)| value.len() <= LONGEST_TAG);
    let tags = tags.map(|(key, value)| format!("{key}={value}"));
    Vec::from_iter(run.labels.title.iter().cloned().chain(tags)).join(", ")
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
    let (RunStanding { word, like, .. }, tally) = (wording::standing(run), run.tally());
    let text = match (like, tally.failures()) {
        (Some(Verdict::Fail), failures) => format!("{failures} {word}"),
        (Some(better @ Verdict::UnexpectedImprovement), _) => {
            format!("{} {word}", tally.count(better))
        }
        (_, 0) => word.into(),
        (_, failures) => format!("{word}, {failures} failed"),
    };
    TableCell::new(like.map_or(Tone::Plain, Tone::from), text)
}

/// An array of runs as `results.json` describes its own, each with its columns' names.
pub fn runs_json(runs: &[Run]) -> Value {
    runs.iter().map(run_json).collect()
}

pub fn run_json(run: &Run) -> Value {
    json!({
        "id": run.id,
        "state": if run.interrupted { "interrupted" } else { run.state.as_str() },
        "conclusion": run.conclusion(),
        "summary": wording::conclusion(run),
        "submitted_at": time_json(run.submitted_at),
        "finished_at": time_json(run.finished_at),
        "suites": run.suites,
        "conformance": run.conformance,
        "imported": run.is_imported(),
        "targets": run.columns.iter().map(|column| &column.name).collect::<Vec<_>>(),
        "verdicts": run.tally(),
        "notes": run.notes,
        "title": run.labels.title,
        "tags": run.labels.tags,
        "submitter": run.labels.submitter,
        "left_out": run.left_out(),
        "gate": run.gate,
        "base_for": run.base_for,
        "pushed": BTreeSet::from_iter(run.columns.iter().flat_map(|column| &column.pushed)),
    })
}
