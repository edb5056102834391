//! References, changes and counts, on histories that are written out.

use farm_model::{Attempt, Column, DeviceId, Outcome, Run, RunId, Verdict};
use farm_results::{DriverChanges, Filter, LastKnown, Matrix, TestResult, counted};

/// A run is `name=verdict` for each test of the row `api`. `a@x` is a subtest of `a`, `api` is the
/// row's crash at exit, and `~` after a verdict weakens the test.
fn run(id: usize, text: &str) -> Matrix {
    let result = |entry: &str| {
        let (name, verdict) = entry.split_once('=').unwrap();
        let (weakened, word) = (verdict.ends_with('~'), verdict.trim_end_matches('~'));
        let test = name.split_once('@').map(|(test, _)| test).or((name == "api").then_some("a"));
        TestResult {
            suite: "cts".into(),
            group: "api".into(),
            name: name.into(),
            found_in: test.map(Into::into),
            outcome: word.parse().unwrap_or(Outcome::Fail),
            verdict: word.parse().unwrap(),
            weakened,
            attempts: vec![Attempt::default()],
            ..TestResult::default()
        }
    };
    let run = Run { id: RunId(id as i64), columns: vec![Column::default()], ..Run::default() };
    Matrix::new(run, text.split_whitespace().map(result).collect())
}

/// `expected` is each change of the last run, with the run of its reference.
#[track_caller]
fn check(runs: &[&str], expected: &str) {
    let (last, mut known) = (run(runs.len(), runs[runs.len() - 1]), LastKnown::new(1));
    let ids = known.ids_of(&last);
    for id in (1..runs.len()).rev() {
        known.add_older(&run(id, runs[id - 1]), &[vec![0]]);
    }
    let last = known.refer(&last, &ids);
    let (rows, _) = last.pick(last.rows(), &[0], &[Filter::Changed], None);
    let describe = |row: usize| {
        let cell = last.cell(row, 0).unwrap();
        let since = cell.reference().map(|was| format!("({})", was.run)).unwrap_or_default();
        format!("{}:{:?}{since}", last.name(row), cell.change())
    };
    assert_eq!(rows.into_iter().map(describe).collect::<Vec<_>>().join(" "), expected);
}

#[test]
fn a_partial_run_hides_nothing_and_invents_nothing() {
    check(&["a=pass b=fail", "a=pass", "a=pass b=fail"], "");
    check(&["a=pass b=pass", "b=pass", "a=fail b=pass"], "a:Regression(1)");
    check(&["a=pass b=fail", "a=not_run b=not_run"], "");
    check(&["a=fail b=fail", "a=not_run b=pass", "a=pass b=crash"], "a:Fix(1) b:Regression(2)");
    check(&["a=pass", "a=pass b=fail"], "b:NoReference");
}

#[test]
fn a_weakened_result_is_no_reference_for_a_full_one() {
    check(&["a=fail", "a=pass~", "a=fail"], "");
    check(&["a=pass~", "a=fail"], "a:NoReference");
    check(&["a=pass", "a=fail~"], "a:Regression(1)");
    check(&["a=fail", "a=pass~"], "a:Other(1)");
}

#[test]
fn a_flake_is_neither_a_regression_nor_a_fix() {
    check(&["a=pass b=flake", "a=flake b=pass"], "a:Other(1) b:Other(1)");
}

#[test]
fn a_crash_at_exit_is_new_unless_its_tests_last_ran_with_one() {
    let (clean, dirty) = ("a=pass b=pass", "a=pass b=pass api=crash");
    check(&[clean, dirty], "api:Regression(1)");
    check(&[dirty, clean, dirty], "api:Regression(2)");
    check(&[dirty, "b=pass", dirty], "");
}

#[test]
fn a_change_in_a_subtest_is_told_once() {
    check(&["a=pass a@x=pass a@y=pass", "a=fail a@x=fail a@y=pass"], "a@x:Regression(1)");
    check(&["a=pass a@x=pass", "a=not_run", "a=fail a@x=fail"], "a@x:Regression(1)");
    check(&["a=pass", "a=fail a@x=fail"], "a@x:Regression(1)");
    check(&["a=pass a@x=pass", "a=crash a@x=pass"], "a:Regression(1)");
    check(&["a=crash a@x=pass", "a=pass a@x=pass"], "a:Fix(1)");
}

#[test]
fn only_a_run_that_holds_a_last_result_is_of_use() {
    let mut known = LastKnown::new(1);
    let newest_first = ["a=pass~ b=not_run", "a=pass~", "a=fail", "a=pass b=pass", "a=pass b=fail"];
    let useful =
        (0..5).map(|n| !known.add_older(&run(5 - n, newest_first[n]), &[vec![0]]).is_empty());
    assert_eq!(useful.collect::<Vec<_>>(), [true, false, true, true, false]);
}

#[test]
fn counting_once_loses_no_verdict_that_bears_on_the_exit_status() {
    for (&test, &subtest) in
        Verdict::ALL.iter().flat_map(|a| Verdict::ALL.iter().map(move |b| (a, b)))
    {
        let verdicts = [test, subtest, Verdict::Pass];
        let kept = counted(&verdicts);
        assert!(kept.contains(&test) || !(test.is_unexpected() || test == Verdict::NotRun));
        assert!(test != subtest || kept.len() == 2, "{test}");
        let matrix = run(1, &format!("a={test} a@x={subtest} a@y=pass"));
        assert_eq!(matrix.run.tally(), kept.iter().copied().collect());
    }
}

#[test]
fn a_driver_changes_where_a_device_gets_another() {
    let marks = |runs: &[(&str, &str)]| {
        let column = |(devices, driver): &(&str, &str)| Column {
            devices: devices.chars().map(|device| DeviceId(device.into())).collect(),
            driver_fingerprint: (*driver).into(),
            ..Column::default()
        };
        let (columns, mut changes) =
            (runs.iter().map(column).collect::<Vec<_>>(), DriverChanges::default());
        let marked = (1..).zip(&columns).filter(|(run, c)| changes.next(RunId(*run), c).is_some());
        marked.map(|(run, _)| run).collect::<Vec<_>>()
    };
    assert_eq!(marks(&[("ab", "old"), ("a", "new"), ("b", "old"), ("a", "new")]), [2]);
    assert_eq!(marks(&[("b", "old"), ("a", "new"), ("b", "old"), ("c", "new")]), [2]);
    assert_eq!(marks(&[("a", "old"), ("a", "new"), ("a", "old")]), [2, 3]);
}

#[test]
fn a_renamed_target_follows_the_first_releases_columns_of_its_former_name() {
    let column = |target: &str, fingerprint: &str| Column {
        target: target.into(),
        driver_fingerprint: fingerprint.into(),
        devices: [DeviceId("box/pocl/0".into())].into(),
        ..Column::default()
    };
    let (old, kernels) = (column("pocl/cpu", "icd"), [("box".into(), String::new())]);
    let usual = Column { kernels: kernels.clone().into(), ..column("pocl/cpu", "all+icd") };
    let former_target = Some("pocl/cpu".into());
    let renamed =
        Column { former_target, kernels: kernels.into(), ..column("pocl/cpu-basic", "all+icd") };
    let earlier = farm_model::Run { columns: vec![usual, old.clone()], ..Default::default() };
    for scope in [farm_results::Scope::Lab, farm_results::Scope::Build] {
        assert_eq!(scope.sources(&renamed, &earlier), [1]);
    }
    assert!(farm_results::setup_changes(&old, &renamed).is_empty());
    let mut changes = DriverChanges::default();
    assert_eq!((changes.next(RunId(1), &old), changes.next(RunId(2), &renamed)), (None, None));
}
