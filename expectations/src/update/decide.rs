//! What must change for a target's results to be as expected.

use crate::{Edit, FlakeCause, baseline};
use farm_model::{Expectations, Expected, Outcome, Verdict};
use farm_results::TestResult;
use std::collections::{BTreeMap, BTreeSet};

pub fn test_edits<'a>(
    results: &[&'a TestResult],
    expectations: &Expectations,
) -> BTreeMap<&'a str, Edit> {
    let mut by_name: BTreeMap<&str, Vec<&TestResult>> = BTreeMap::new();
    for result in results.iter().filter(|result| result.ran()) {
        by_name.entry(&result.name).or_default().push(result);
    }
    // One run cannot show that a known flake has stopped flaking, either way.
    by_name.retain(|name, _| !expectations.is_known_flake(name));
    let edit = |name, results: &[_]| test_edit(name, results, expectations.expected(name));
    by_name.iter().filter_map(|(name, results)| Some((*name, edit(name, results)?))).collect()
}

fn test_edit(name: &str, results: &[&TestResult], current: Option<Expected>) -> Option<Edit> {
    use {Expected as E, Outcome as O};
    if results.iter().any(|result| matches!(result.verdict, Verdict::Flake | Verdict::KnownFlake)) {
        return Some(Edit::Flake(FlakeCause::Flaked));
    }
    let outcomes: BTreeSet<_> = results.iter().map(|result| result.outcome).collect();
    // A plain line for the row would also excuse one of its tests.
    let is_at_exit =
        results.iter().all(|result| result.found_in.is_some() && result.name == result.group);
    let wanted = match Vec::from_iter(outcomes.iter().copied())[..] {
        [O::Crash] if is_at_exit => E::CrashAtExit,
        [O::Timeout] if is_at_exit => E::TimeoutAtExit,
        [O::Timeout] => E::Timeout,
        [.., O::Timeout] => return Some(Edit::Flake(FlakeCause::ColumnsDisagree)),
        [.., O::Fail | O::Crash] if current == Some(E::AnyFailure) => return None,
        [O::Fail] => E::Fail,
        [O::Crash] => E::Crash,
        [.., O::Fail | O::Crash] => E::AnyFailure,
        _ if current == Some(E::Warn) && outcomes.contains(&O::Warn) => return None,
        _ => E::Pass,
    };
    match (current.unwrap_or(E::Pass), wanted) {
        (from, to) if from == to => None,
        _ if !baseline::can_hold(name) => Some(Edit::Flake(FlakeCause::Name)),
        (E::Pass, to) => Some(Edit::Added(to)),
        (from, E::Pass) => Some(Edit::Fixed(from)),
        (from, to) => Some(Edit::Changed { from, to }),
    }
}

/// Retires the lines for rows that ran to their end and have no result of their own.
pub fn row_edits<'a>(
    results: &[&'a TestResult],
    expectations: &Expectations,
    is_own: impl Fn(&str) -> bool,
) -> Vec<(&'a str, Edit)> {
    let mut rows: BTreeSet<&str> =
        results.iter().filter(|result| result.ran()).map(|result| &*result.group).collect();
    for result in results {
        rows.remove(&*result.name);
        if result.verdict == Verdict::NotRun {
            rows.remove(&*result.group);
        }
    }
    let edit = |row| match expectations.expected(row)? {
        Expected::Pass => None,
        from @ (Expected::Crash | Expected::Timeout) => Some((row, Edit::Row(from))),
        // Such lines excuse no test, so a shared one needs no undoing.
        from @ (Expected::CrashAtExit | Expected::TimeoutAtExit) => {
            is_own(row).then_some((row, Edit::Fixed(from)))
        }
        from => is_own(row).then_some((row, Edit::Row(from))),
    };
    rows.into_iter().filter_map(edit).collect()
}
