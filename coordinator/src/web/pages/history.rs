//! One test across runs: a strip for each target, and plots of its time, its error and its
//! measurements.

use super::plot::{Plot, Point, round_up, x_of};
use super::prelude::*;
use crate::limits;
use crate::store::HISTORY_RESULTS;
use farm_model::{RunId, Tally, Timestamp, text};
use farm_results::{HistoryEntry, own_measurements};
use std::collections::BTreeMap;
use std::time::Duration;

const DEFAULT_RUNS: usize = 30;
const MOST_RUNS: usize = 365;

#[derive(Deserialize)]
pub struct Query {
    test: String,
    #[serde(default)]
    suite: String,
    runs: Option<usize>,
}

#[derive(Template)]
#[template(path = "history.html")]
pub struct History {
    test: String,
    suite: String,
    /// Oldest first.
    runs: Vec<(RunId, Timestamp)>,
    /// The URL that shows older runs too, if there are any to show.
    more: Option<String>,
    strips: Vec<Strip>,
}

struct Strip {
    column: String,
    /// One for each run.
    steps: Vec<Option<HistoryEntry>>,
}

impl Page for History {
    type Query = Query;
    const SECTION: &'static str = "/runs";

    async fn load(
        site: &Site,
        _: &Visitor,
        _: &str,
        Query { test, suite, runs }: Query,
    ) -> Result<Self> {
        limits::check_test_name(&test).map_err(Problem::bad_request)?;
        let wanted = runs.unwrap_or(DEFAULT_RUNS).clamp(1, MOST_RUNS);
        let mut entries = site.lab.store.history(&test, HISTORY_RESULTS).await?;
        // The oldest run of a full answer may lack some of its columns.
        let cut = entries.get(HISTORY_RESULTS as usize - 1).map(|entry| entry.run);
        let cut = cut.filter(|run| *run != entries[0].run);
        let latest = entries.iter().find(|entry| suite.is_empty() || entry.suite == suite);
        let missing = || Problem::not_found(format!("no run has a result named {test}"));
        let suite = latest.ok_or_else(missing)?.suite.clone();
        entries.retain(|entry| entry.suite == suite && Some(entry.run) != cut);
        let mut runs: Vec<_> =
            entries.iter().map(|entry| (entry.run, entry.submitted_at)).collect();
        runs.dedup();
        let more = (runs.len() > wanted && wanted < MOST_RUNS).then(|| {
            format!("{}&runs={}", links::history(&suite, &test), MOST_RUNS.min(wanted * 3))
        });
        runs.truncate(wanted);
        runs.reverse();
        Ok(Self { strips: strips(&runs, entries), test, suite, runs, more })
    }

    fn title(&self) -> String {
        format!("History of {}", self.test)
    }

    fn json(&self) -> Value {
        let result = |entry: &HistoryEntry| {
            json!({
                "run": entry.run, "submitted_at": entry.submitted_at.rfc3339(),
                "outcome": entry.outcome, "verdict": entry.verdict, "weakened": entry.weakened,
                "seconds": entry.duration.as_secs_f64(), "measurements": entry.measurements,
                "driver_version": entry.driver_version,
                "driver_fingerprint": entry.driver_fingerprint, "driver_change": entry.driver_change,
            })
        };
        let target = |strip: &Strip| {
            let results: Value = strip.steps.iter().flatten().map(result).collect();
            json!({ "name": strip.column, "results": results })
        };
        let targets: Value = self.strips.iter().map(target).collect();
        json!({ "suite": self.suite, "test": self.test, "targets": targets })
    }
}

fn strips(runs: &[(RunId, Timestamp)], entries: Vec<HistoryEntry>) -> Vec<Strip> {
    let mut columns: BTreeMap<_, Vec<Option<HistoryEntry>>> = BTreeMap::new();
    for entry in entries {
        let Ok(place) = runs.binary_search_by_key(&entry.run, |(run, _)| *run) else { continue };
        let steps = columns.entry(entry.column.clone()).or_default();
        steps.resize_with(runs.len(), || None);
        steps[place] = Some(entry);
    }
    columns.into_iter().map(|(column, steps)| Strip { column, steps }).collect()
}

impl History {
    fn entries(&self) -> impl Iterator<Item = &HistoryEntry> {
        self.strips.iter().flat_map(|strip| strip.steps.iter().flatten())
    }

    fn link(&self, entry: &HistoryEntry) -> String {
        links::result(entry.run, &entry.suite, &self.test, &entry.column)
    }

    fn tally(&self) -> Tally {
        self.entries().map(|entry| entry.verdict).collect()
    }

    fn has_numbered_columns(&self) -> bool {
        self.strips.iter().any(|strip| strip.column.contains('#'))
    }

    /// Newest first, each a run, a column and what changed.
    fn driver_changes(&self) -> Vec<(RunId, &str, &str)> {
        let changes =
            self.entries().filter_map(|e| Some((e.run, &*e.column, e.driver_change.as_deref()?)));
        let mut changes: Vec<_> = changes.collect();
        changes.sort_by_key(|(run, ..)| std::cmp::Reverse(*run));
        changes
    }

    /// Each figure that the test has, with a plot for each target.
    fn figures(&self) -> Vec<(String, Vec<Plot>)> {
        let seconds = |entry: &HistoryEntry| {
            Some(entry.duration.as_secs_f64()).filter(|seconds| *seconds > 0.0)
        };
        let time = |seconds: f64| match seconds {
            ..0.1 => format!("{:.1}ms", seconds * 1e3),
            _ => text::duration(Duration::try_from_secs_f64(seconds).unwrap_or_default()),
        };
        let error = |entry: &HistoryEntry| entry.worst_ulp().map(f64::abs);
        let usual = [
            ("Duration".into(), self.plots(seconds, time)),
            ("Worst error, in ULP".into(), self.plots(error, text::ulp)),
        ];
        let steps = self.strips.iter().flat_map(|strip| strip.steps.iter().rev().flatten());
        let own = own_measurements(steps).into_iter().map(|own| {
            let better = if own.higher_is_better == Some(true) { "higher" } else { "lower" };
            let value = |entry: &HistoryEntry| Some(own.like(&entry.measurements)?.value);
            let plots = self.plots(value, |value| own.with_unit(value));
            (format!("{} ({better} is better)", own.name), plots)
        });
        own.chain(usual).filter(|(_, plots)| !plots.is_empty()).collect()
    }

    fn plots(
        &self,
        value: impl Fn(&HistoryEntry) -> Option<f64>,
        label: impl Fn(f64) -> String,
    ) -> Vec<Plot> {
        let count = self.runs.len();
        let plot = |strip: &Strip| {
            let steps = strip.steps.iter().enumerate();
            let steps =
                steps.filter_map(|(place, step)| Some((x_of(place, count), step.as_ref()?)));
            let values: Vec<_> =
                steps.clone().filter_map(|(x, step)| Some((x, step, value(step)?))).collect();
            let top = round_up(values.iter().map(|(.., value)| *value).reduce(f64::max)?);
            let least = values.iter().map(|(.., value)| *value).fold(0.0, f64::min);
            let bottom = if least < 0.0 { -round_up(-least) } else { 0.0 };
            let point = |&(x, step, value): &(f64, &HistoryEntry, f64)| {
                let HistoryEntry { run, verdict, weakened, .. } = *step;
                let weakened = farm_report::wording::weakened_mark(weakened);
                let label = format!("Run {run}: {}, {}{weakened}", label(value), verdict.words());
                let y = 100.0 - 100.0 * ((value - bottom) / (top - bottom));
                Point { x, y, verdict, label, link: self.link(step) }
            };
            let changes = steps.filter(|(_, step)| step.driver_change.is_some());
            Some(Plot {
                column: strip.column.clone(),
                top: label(top),
                bottom: if least < 0.0 { label(bottom) } else { "0".into() },
                latest: label(values.last()?.2),
                points: values.iter().map(point).collect(),
                changes: changes.map(|(x, _)| x - x_of(0, count)).collect(),
            })
        };
        self.strips.iter().filter_map(plot).collect()
    }
}
