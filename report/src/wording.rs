//! The phrases that every report shares.

use farm_model::{Column, Conclusion, DeviceId, Run, RunState, Tally, Timestamp, Verdict, text};
use farm_results::{Age, Change, Counts, Matrix, setup_changes};
use std::collections::BTreeSet;

/// Verdicts, the one that most needs attention first.
pub(crate) const BY_URGENCY: [Verdict; 11] = {
    use Verdict::*;
    [
        Crash,
        Timeout,
        Fail,
        NotRun,
        UnexpectedImprovement,
        Flake,
        KnownFlake,
        ExpectedFail,
        Warn,
        Pass,
        Skip,
    ]
};

/// 0 for the most urgent.
pub fn urgency(verdict: Verdict) -> usize {
    BY_URGENCY.iter().take_while(|other| **other != verdict).count()
}

/// In capitals if it changes the exit status, so that it stands out without colour.
pub fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::ExpectedFail => "xfail",
        Verdict::KnownFlake => "known flake",
        Verdict::UnexpectedImprovement => "IMPROVED",
        Verdict::Fail => "FAIL",
        Verdict::Crash => "CRASH",
        Verdict::Timeout => "TIMEOUT",
        Verdict::NotRun => "NOT RUN",
        Verdict::Pass | Verdict::Warn | Verdict::Skip | Verdict::Flake => verdict.as_str(),
    }
}

pub fn weakened_mark(weakened: bool) -> &'static str {
    if weakened { " [weakened]" } else { "" }
}

/// A test's or group's name, with its suite if the run has several.
pub fn label(run: &Run, suite: &str, name: &str) -> String {
    if run.suites.len() > 1 { format!("{suite}: {name}") } else { name.into() }
}

/// What the totals do not say: how many results were weakened, and how many may yet change.
pub(crate) fn caveats(matrix: &Matrix) -> impl Iterator<Item = String> {
    let total = matrix.total();
    let caveats = [
        (total.weakened, "came from weakened (wimpy) tests"),
        (total.unconfirmed, "may yet change: not yet confirmed by retries"),
    ];
    let caveats = caveats.into_iter().filter(|(number, _)| *number > 0);
    let caveats = caveats.map(|(number, what)| format!("{} {what}.", count(number, "result")));
    caveats.chain(limits(&matrix.run))
}

/// What a run cannot say, for lack of time or of a base.
pub fn limits(run: &Run) -> Vec<String> {
    let (left_out, tests) = (run.left_out(), run.columns.iter().map(|c| c.tests).sum::<u64>());
    let all = count(left_out + tests, "test");
    let budget = (left_out > 0).then(|| format!("The time budget left out {left_out} of {all}."));
    let base = run.base_fault().map(|fault| format!("Some failures may be old ones: {fault}"));
    budget.into_iter().chain(base).collect()
}

/// `Submitted by ci, with mr=812`.
pub fn origin(run: &Run) -> Option<String> {
    let submitter = run.labels.submitter.as_ref().map(|name| format!(" by {name}"));
    let tags = Some(tags(run)).filter(|tags| !tags.is_empty()).map(|tags| format!(" with {tags}"));
    (submitter.is_some() || tags.is_some())
        .then(|| format!("Submitted{}{}", submitter.unwrap_or_default(), tags.unwrap_or_default()))
}

/// `branch=main, mr=812`.
pub fn tags(run: &Run) -> String {
    let tags = run.labels.tags.iter().map(|(key, value)| format!("{key}={value}"));
    Vec::from_iter(tags).join(", ")
}

/// What the references are: `run 6`, or each test's own.
pub fn compared_with(matrix: &Matrix) -> String {
    let references = (0..matrix.run.columns.len()).flat_map(|column| matrix.references(column));
    let runs: BTreeSet<_> = references.map(|was| was.run).chain(matrix.previous_run()).collect();
    let is_base = |run| matrix.run.columns.iter().flat_map(|c| &c.against).any(|id| id.run == run);
    if let Some(gate) = matrix.run.gate.as_ref().filter(|_| runs.iter().copied().all(is_base)) {
        return gate.base.clone();
    }
    match Vec::from_iter(runs)[..] {
        [run] => format!("run {run}"),
        _ => "each test's last result".into(),
    }
}

/// `Compared with run 6: 2 regressions, 1 fix.`, if anything was compared.
pub fn changes(matrix: &Matrix) -> Option<String> {
    Some(format!("Compared with {}: {}.", compared_with(matrix), changed(&matrix.total())?))
}

/// `2 regressions, 1 fix`, if anything was compared.
pub fn changed(total: &Counts) -> Option<String> {
    let facts = [
        count_if_any(total.with_change(Change::Regression), "regression"),
        count_if_any(total.with_change(Change::Fix), "fix"),
        count_if_any(total.with_change(Change::Other), "other change"),
        count_if_any(total.of_age(Age::Unknown), "failure").map(|some| some + " that may be new"),
    ];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    let sentence = if facts.is_empty() { "nothing has changed".into() } else { facts.join(", ") };
    (total.compared() > 0).then_some(sentence)
}

/// `pocl 3.1`, or `mine@3f1c0a7be2d4` if it was pushed. Each is named once.
pub fn drivers(run: &Run) -> Vec<String> {
    let driver = |column: &Column| match column.pushed_driver() {
        Some(build) => build.to_string(),
        None => format!("{} {}", driver_name(column), column.info.driver_version),
    };
    Vec::from_iter(BTreeSet::from_iter(run.columns.iter().map(driver)))
}

/// A target's name without its device.
pub fn driver_name(column: &Column) -> &str {
    column.target.rsplit_once('/').map_or(&column.target, |(driver, _)| driver)
}

/// The agents of a column's devices.
pub fn machines(column: &Column) -> String {
    let agents = BTreeSet::from_iter(column.devices.iter().map(DeviceId::agent));
    some_of(&Vec::from_iter(agents), 3)
}

/// What tells a column from the others of its target, if that has several: its machines, or its
/// devices where they share one.
pub fn column_place(run: &Run, column: &Column) -> Option<String> {
    let others = run.columns.iter().filter(|c| c.target == column.target && c.name != column.name);
    let others: Vec<_> = others.map(machines).collect();
    let devices = || some_of(&Vec::from_iter(column.devices.iter().map(|id| &id.0)), 3);
    let own = machines(column);
    (!others.is_empty()).then(|| if others.contains(&own) { devices() } else { own })
}

/// `pocl/epyc (beta)` for the column that commands know as `pocl/epyc#2`.
pub fn column_label(run: &Run, column: &Column) -> String {
    let place = column_place(run, column);
    place.map_or(column.name.clone(), |place| format!("{} ({place})", column.target))
}

/// Why a column is not its target's only one. None for the first.
pub fn why_apart(run: &Run, column: &Column) -> Option<String> {
    let first = run.columns.iter().find(|first| first.target == column.target)?;
    let places = column_place(run, column).zip(column_place(run, first));
    let (own, other) = places.filter(|_| first.name != column.name)?;
    let why = match setup_changes(first, column).join(", ") {
        changes if !changes.is_empty() => {
            format!("it differs from the one on {other} in {changes}")
        }
        _ if column.info.is_like(&first.info) => "the run tests each device by itself".into(),
        _ => format!("it reports other properties than the one on {other}"),
    };
    let Column { target, name, .. } = column;
    Some(format!("{target} on {own} is shown by itself, because {why}. Commands call it {name}."))
}

/// `118 pass, 2 FAIL`.
pub fn tally(tally: &Tally) -> String {
    let counts = tally.0.iter().map(|(verdict, count)| format!("{count} {}", word(*verdict)));
    let counts: Vec<_> = counts.collect();
    if counts.is_empty() { "no results".into() } else { counts.join(", ") }
}

/// `1 test`, `2 tests`, `2 fixes`.
pub fn count(count: impl ToString, noun: &str) -> String {
    let count = count.to_string();
    let plural = if noun.ends_with('x') { "es" } else { "s" };
    format!("{count} {noun}{}", if count == "1" { "" } else { plural })
}

pub(crate) fn count_if_any(number: u64, noun: &str) -> Option<String> {
    (number > 0).then(|| count(number, noun))
}

/// `a, b, c and 4 more`.
pub fn some_of(names: &[impl AsRef<str>], most: usize) -> String {
    let shown: Vec<_> = names.iter().take(most).map(AsRef::as_ref).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// How a run stands.
pub struct RunStanding {
    pub word: &'static str,
    /// For a sentence about the run.
    verb: &'static str,
    /// The verdict whose colour it has. None while it is running.
    pub like: Option<Verdict>,
}

pub fn standing(run: &Run) -> RunStanding {
    let (word, verb, like) = match (run.state, run.conclusion()) {
        _ if run.interrupted => ("interrupted", "was interrupted", Some(Verdict::NotRun)),
        (RunState::Running, _) => ("running", "is still running", None),
        (RunState::Cancelled, _) => ("cancelled", "was cancelled", Some(Verdict::NotRun)),
        (_, Conclusion::Incomplete) => ("incomplete", "is incomplete", Some(Verdict::NotRun)),
        (_, Conclusion::Failures) => ("failed", "failed", Some(Verdict::Fail)),
        (_, Conclusion::OnlyImprovements) => {
            ("improved", "did better than its baseline", Some(Verdict::UnexpectedImprovement))
        }
        (_, Conclusion::AsExpected) => ("as expected", "went as expected", Some(Verdict::Pass)),
    };
    RunStanding { word, verb, like }
}

/// What a run comes to, in one sentence.
pub fn conclusion(run: &Run) -> String {
    let tally = run.tally();
    let facts = [
        count_if_any(tally.count(Verdict::NotRun), "result").map(|results| results + " not run"),
        count_if_any(tally.failures(), "unexpected failure"),
        count_if_any(tally.count(Verdict::UnexpectedImprovement), "unexpected improvement"),
        count_if_any(tally.count(Verdict::Flake), "flake"),
    ];
    let mut facts: Vec<_> = facts.into_iter().flatten().collect();
    if run.conclusion() == Conclusion::AsExpected || facts.is_empty() {
        facts.insert(0, count(tally.total(), "result"));
    }
    format!("Run {} {}: {}.", run.id, standing(run).verb, facts.join(", "))
}

/// So far, if it is running. Nothing says when an interrupted run stopped.
pub fn took(run: &Run, now: Timestamp) -> String {
    match run.interrupted || run.is_imported() {
        true => "-".into(),
        false => text::duration(run.finished_at.unwrap_or(now).since(run.submitted_at)),
    }
}

/// `Run 7: cts on 3 targets in 3m05s`.
pub fn title(run: &Run) -> String {
    let end = run.finished_at.filter(|_| !run.is_imported());
    let took = end.map(|end| format!(" in {}", text::duration(end.since(run.submitted_at))));
    let (suites, targets) = (run.suites.join(", "), count(run.columns.len(), "target"));
    let kind = if run.conformance { " (conformance)" } else { "" };
    let pushed = pushed_builds(run).map(|builds| format!(", with {builds}")).unwrap_or_default();
    let own = run.labels.title.as_ref().map(|title| format!(" ({title})")).unwrap_or_default();
    let base = run.gate.as_ref().map(|gate| format!(", against {}", gate.base)).unwrap_or_default();
    let (id, took) = (run.id, took.unwrap_or_default());
    format!("Run {id}{own}{kind}: {suites} on {targets}{took}{pushed}{base}")
}

/// `pushed mine@3f1c0a7be2d4`, if the run has any. A name may stand for another by now.
pub fn pushed_builds(run: &Run) -> Option<String> {
    let builds = run.columns.iter().flat_map(|column| &column.pushed).map(ToString::to_string);
    let builds = Vec::from_iter(BTreeSet::from_iter(builds));
    (!builds.is_empty()).then(|| format!("pushed {}", builds.join(", ")))
}

/// Prints as RFC 3339, in UTC.
pub fn instant(time: Timestamp) -> jiff::Timestamp {
    jiff::Timestamp::from_microsecond(time.0).unwrap_or_default()
}

/// RFC 3339, or null.
pub fn time_json(time: impl Into<Option<Timestamp>>) -> serde_json::Value {
    time.into().map(|time| instant(time).to_string()).into()
}

/// `2026-12-26 02:00`, in UTC.
pub fn minute(time: Timestamp) -> String {
    instant(time).strftime("%F %R").to_string()
}
