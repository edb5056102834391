//! Sweeps: what changed from night to night, for a terminal, as JSON and as a chat message.

mod chat;
mod json;
mod terminal;

pub use chat::message;
pub use json::{firing_json, pins_json, sweep_json};
pub use terminal::{applied, firing, list, next_time, pins, show};

use crate::wording::count_if_any;
use farm_model::{ChangedTest, Comparison, Firing, FiringState, TargetChanges};
use jiff::tz::{TimeZone, TimeZoneDatabase};

/// The system's zone of this name, or else the binary's own: a system may have few or none.
pub fn time_zone(name: &str) -> Option<TimeZone> {
    let zone = TimeZone::get(name).or_else(|_| TimeZoneDatabase::bundled().get(name));
    zone.ok().filter(|zone| !zone.is_unknown())
}

/// What came of a firing, in one line: `run 7: 2 regressions, 1 fix`.
pub fn summary(firing: &Firing) -> String {
    let (run, reason) = (firing.run.unwrap_or_default(), firing.reason.as_deref());
    let how = match firing.state {
        FiringState::Waiting => return reason.unwrap_or("starting").into(),
        FiringState::Running => return format!("run {run} is under way"),
        FiringState::NotStarted => {
            return format!("no run started: {}", reason.unwrap_or_default());
        }
        FiringState::Skipped => return format!("skipped: {}", reason.unwrap_or_default()),
        FiringState::Finished => "",
        FiringState::Overdue => " hit its deadline",
        FiringState::Cancelled => " was cancelled",
    };
    format!("run {run}{how}: {}", firing.comparison.as_ref().map(findings).unwrap_or_default())
}

fn findings(comparison: &Comparison) -> String {
    let mut facts = counts(&comparison.targets);
    if comparison.total(|target| target.regressions + target.new_failures) == 0 {
        let compared = comparison.total(|target| target.compared) > 0;
        facts.insert(0, if compared { "no regressions" } else { "nothing to compare" }.into());
    }
    facts.extend(count_if_any(comparison.missing_targets.len() as u64, "missing target"));
    facts.extend(count_if_any(comparison.unmatched_selectors.len() as u64, "unmatched selector"));
    facts.join(", ")
}

/// Those that are not zero.
fn counts(targets: &[TargetChanges]) -> Vec<String> {
    let total = |of: fn(&TargetChanges) -> u64| targets.iter().map(of).sum::<u64>();
    let counts = [
        count_if_any(total(|target| target.regressions), "regression"),
        count_if_any(total(|target| target.new_failures), "new failure"),
        count_if_any(total(|target| target.fixes), "fix"),
        Some(total(|target| target.not_run)).filter(|n| *n > 0).map(|n| format!("{n} not run")),
    ];
    counts.into_iter().flatten().collect()
}

/// The targets in which something has changed, the worst first.
fn changed_targets(comparison: &Comparison) -> Vec<&TargetChanges> {
    let weight = |t: &TargetChanges| [t.regressions, t.new_failures, t.not_run, t.fixes];
    let mut targets: Vec<_> = comparison.targets.iter().filter(|t| weight(t) != [0; 4]).collect();
    targets.sort_by_key(|target| std::cmp::Reverse(weight(target)));
    targets
}

/// `pass → fail`, and the run of the first if that is not the previous one.
fn transition(test: &ChangedTest, comparison: &Comparison) -> String {
    let older = test.before_run.filter(|run| Some(*run) != comparison.previous);
    let older = older.map(|run| format!(" in run {run}")).unwrap_or_default();
    match test.before {
        // Its reference was a flake.
        Some(before) if before == test.after => format!("flake{older} → {before}"),
        Some(before) => format!("{before}{older} → {}", test.after),
        None => format!("new → {}", test.after),
    }
}
