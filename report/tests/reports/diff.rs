//! Which list a change lands in.

use crate::sample::*;
use farm_model::{Measurement, Outcome::*, Verdict};
use farm_report::DiffReport;
use farm_results::TestResult;
use farm_results::{Diff, DiffList};
use std::time::Duration;

/// The names of the lists that are not empty.
fn lists(before: Vec<TestResult>, after: Vec<TestResult>) -> String {
    let found = DiffReport {
        diff: &diff(&run(&["a/b"], before), &run(&["a/b"], after)),
        of_columns: false,
    }
    .json();
    let filled = found
        .as_object()
        .unwrap()
        .iter()
        .filter(|(_, v)| v.as_array().is_some_and(|a| !a.is_empty()));
    filled.map(|(name, _)| &**name).collect::<Vec<_>>().join(" ")
}

#[test]
fn changes_go_by_outcome() {
    let plain = |outcome| result("R@t", 0, outcome);
    let judged = |outcome, verdict| TestResult { verdict, ..plain(outcome) };
    let timed = |seconds, weakened| TestResult {
        duration: Duration::from_secs(seconds),
        weakened,
        ..plain(Pass)
    };
    let off_by = |value| TestResult {
        measurements: vec![Measurement {
            name: Measurement::WORST_ULP.into(),
            value,
            ..Measurement::default()
        }],
        ..plain(Pass)
    };
    for (before, after, expected) in [
        (plain(Pass), judged(Fail, Verdict::ExpectedFail), "regressions"),
        (plain(Fail), plain(Crash), "regressions"),
        (plain(Timeout), plain(Pass), "fixes"),
        (plain(Fail), plain(Skip), "other_changes"),
        (plain(Pass), judged(Fail, Verdict::Flake), "other_changes"),
        (judged(Fail, Verdict::KnownFlake), plain(Pass), "other_changes"),
        (plain(Fail), timed(1, true), "other_changes"),
        (plain(Pass), plain(NotRun), ""),
        (plain(NotRun), plain(Fail), ""),
        (timed(2, false), timed(5, false), "slower"),
        (timed(4, false), timed(6, false), ""),
        (timed(2, true), timed(500, false), ""),
        (off_by(1.0), off_by(2.0), "less_accurate"),
        (off_by(1.0), off_by(1.1), ""),
    ] {
        assert_eq!(
            lists(vec![before.clone()], vec![after.clone()]),
            expected,
            "{before:?} {after:?}"
        );
    }
    let found = |name| TestResult { found_in: Some("R@t".into()), ..result(name, 0, Crash) };
    assert_eq!(lists(vec![plain(Pass), found("R@t@sub")], vec![plain(Pass)]), "vanished_tests");
    assert_eq!(lists(vec![plain(Pass)], vec![plain(Pass), found("R")]), "regressions");
}

#[test]
fn a_second_column_is_compared_with_its_target() {
    let before = run(&["a/b", "old/x"], vec![result("t", 0, Pass)]);
    let after = run(
        &["a/b", "a/b#2", "new/x"],
        vec![result("t", 0, Pass), result("t", 1, Fail), result("u", 0, Fail)],
    );
    insta::assert_snapshot!(
        DiffReport { diff: &diff(&before, &after), of_columns: false }.render(PLAIN)
    );
    let between = Diff::between(&after, after.clone(), vec![Some(1), None, None]);
    assert_eq!([DiffList::Fixes, DiffList::Regressions].map(|list| between.total(list)), [1, 0]);
}
