//! `farm triage`, and the causes that lead the other reports of a run.

use crate::repro::quote;
use crate::terminal::{Printout, Style, Tone};
use crate::wording::{self, count, some_of};
use farm_model::{Cluster, RunId, Verdict};
use farm_results::{Matrix, clusters};
use serde_json::{Value, json};

/// Of the clusters that lead a report.
pub const MOST_LEADING: usize = 5;
const MOST_NAMES: usize = 3;
const MOST_FRAMES: usize = 12;

/// Those with an unexpected failure.
pub(crate) fn unexpected(matrix: &Matrix) -> Vec<Cluster> {
    let mut all = clusters(&matrix.run, &matrix.results);
    all.retain(|cluster| cluster.unexpected > 0);
    all
}

/// `3 failures, 2 of them regressions; new, first seen in this run`.
pub fn extent(cluster: &Cluster, run: RunId) -> String {
    let Cluster { failures, unexpected, regressions, first_run, .. } = *cluster;
    let mut facts = vec![match regressions {
        0 => count(failures, "failure"),
        _ if regressions == failures => count(failures, "regression"),
        _ => format!("{} with {}", count(failures, "failure"), count(regressions, "regression")),
    }];
    facts.extend(
        (unexpected < failures).then(|| format!("{} expected or flaky", failures - unexpected)),
    );
    facts.push(match (cluster.new, first_run == run) {
        (true, true) => "new in this run".into(),
        (true, false) => format!("new here, but first seen in run {first_run}"),
        (false, true) => "known".into(),
        (false, false) => format!("known since run {first_run}"),
    });
    facts.join(", ")
}

/// `api@a, api@b, api@c and 4 more on pocl/epyc`.
pub fn members(cluster: &Cluster) -> String {
    let [tests, targets] =
        [&cluster.tests, &cluster.targets].map(|names| some_of(&Vec::from_iter(names), MOST_NAMES));
    format!("{tests} on {targets}")
}

pub fn repro_command(cluster: &Cluster, run: RunId) -> String {
    on_shortest("repro", cluster, run)
}

/// One of `farm`'s commands, for the cluster's quickest failure.
pub(crate) fn on_shortest(command: &str, cluster: &Cluster, run: RunId) -> String {
    let (test, target) = (quote(&cluster.shortest_test), quote(&cluster.shortest_target));
    match cluster.shortest_test.starts_with('-') {
        false => format!("farm {command} {run} {test} --target {target}"),
        true => format!("farm {command} {run} --target {target} -- {test}"),
    }
}

fn describe(page: &mut Printout, cluster: &Cluster, number: usize, run: RunId) {
    let tone = if cluster.unexpected > 0 { Tone::Bad } else { Tone::Plain };
    page.item(&format!("{number:3}. "), tone, &cluster.signature);
    page.line(5, Tone::Plain, &extent(cluster, run));
    page.line(5, Tone::Plain, &members(cluster));
    cluster.note.iter().for_each(|note| page.line(5, Tone::Plain, &format!("note: {note}")));
}

/// The first causes of unexpected failures, for the end of a run.
pub(crate) fn lead(page: &mut Printout, all: &[Cluster], run: RunId) {
    if all.is_empty() {
        return;
    }
    page.heading(Tone::Strong, &format!("Causes ({})", all.len()));
    (1..=MOST_LEADING).zip(all).for_each(|(number, cluster)| describe(page, cluster, number, run));
    page.more(2, all.len(), MOST_LEADING);
}

pub fn render(matrix: &Matrix, style: Style) -> String {
    let (run, all) = (&matrix.run, clusters(&matrix.run, &matrix.results));
    let mut page = Printout::new(style);
    page.line(0, Tone::Strong, &wording::title(run));
    let failures: u64 = all.iter().map(|cluster| cluster.failures).sum();
    let summary = match failures {
        0 => "No test has failed.".into(),
        _ => format!("{} with {}.", count(failures, "failure"), count(all.len(), "cause")),
    };
    page.line(0, Tone::Plain, &summary);
    let traced = matrix.results.iter().filter_map(|result| {
        Some(((&result.name, &run.columns[result.column].name), result.backtrace()?))
    });
    let backtraces: std::collections::HashMap<_, _> = traced.collect();
    for (number, cluster) in (1..).zip(&all) {
        page.gap();
        describe(&mut page, cluster, number, run.id);
        let backtrace = backtraces.get(&(&cluster.shortest_test, &cluster.shortest_target));
        let lines = backtrace.map(|backtrace| backtrace.lines()).unwrap_or_default();
        for (place, line) in lines.iter().enumerate().take(1 + MOST_FRAMES) {
            let is_frame = line.starts_with(' ');
            if place > 0 && !is_frame {
                break;
            }
            page.line(if is_frame { 7 } else { 5 }, Tone::Faint, line.trim_start());
        }
        page.command("     shortest: ", &repro_command(cluster, run.id));
    }
    if run.tally().count(Verdict::NotRun) > 0 || run.finished_at.is_none() {
        page.heading(Tone::Notable, &wording::conclusion(run));
    }
    page.finish()
}

pub fn json(matrix: &Matrix) -> Value {
    let (run, all) = (matrix.run.id, clusters(&matrix.run, &matrix.results));
    json!({ "run": run, "clusters": all.iter().map(|one| cluster_json(one, run)).collect::<Value>() })
}

pub fn cluster_json(cluster: &Cluster, run: RunId) -> Value {
    let mut object = json!(cluster);
    (object["bug"], object["repro"]) = (json!(cluster.bug()), json!(repro_command(cluster, run)));
    object
}
