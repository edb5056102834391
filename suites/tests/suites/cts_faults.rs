//! What the CTS adapter makes of the faults that the stand-in plays.

use crate::fixture::{Fixture, Readings};

const API: &str = "api/test_api";

#[track_caller]
fn check(script: &str, cases: &[&str], expected: &str) -> Readings {
    let report = Fixture::cts(&[(API, script)]).run(API, cases);
    assert_eq!(report.summary(cases.len()), expected, "{report:?}");
    report
}

#[test]
fn tests_run_in_the_binarys_order_and_keep_their_positions() {
    let script = "c: skip no images\nb: say noise; fail bad sum; fail later\na\nunasked: crash";
    let report = check(script, &["a", "b", "c"], "pass fail skip");
    assert_eq!(report.started, [2, 1, 0]);
    assert_eq!((report.reason(1), report.reason(2)), ("ERROR: bad sum", "no images"));
}

#[test]
fn exit_status_0_is_no_evidence() {
    check("a: fail; status 0", &["a"], "fail");
    check("a: exit 0", &["a"], "crash");
    check("a: skip\nb: skip", &["a", "b"], "skip skip");
    assert!(check("@init: usage\na", &["a"], "not_run").reason(0).contains("usage"));
    check("@init: exit 0\na", &["a"], "not_run");
}

#[test]
fn an_unknown_name_blames_no_other_test() {
    check("a", &["a", "gone"], "- -");
    assert!(check("a", &["gone"], "not_run").reason(0).contains("gone"));
}

#[test]
fn a_crash_belongs_to_the_test_that_was_running() {
    let report = check("a\nb: crash\nc", &["a", "b", "c"], "pass crash -");
    assert_eq!(report.reason(1), "killed by SIGSEGV");
    check("a\nb: crash-on-release\nc", &["a", "b", "c"], "pass crash -");
    check("@init: crash\na\nb", &["a", "b"], "- -");
    check("@init: crash\na", &["a"], "crash");
}

#[test]
fn a_fault_after_the_summary_keeps_the_results() {
    check("a\nb: crash-at-exit", &["a", "b"], "pass pass +crash");
    check("a: status 23", &["a"], "pass +crash");
    check("a\n@exit: say clFinish failed: -5", &["a"], "pass +fail");
}

#[test]
fn a_failed_finish_undoes_a_pass() {
    check("a: finish-fails\nb", &["a", "b"], "fail pass");
}

#[test]
fn one_result_at_initialization_holds_for_the_whole_batch() {
    let report = check("@init: skip needs 2.1\na\nb\nc", &["a", "b"], "skip skip");
    assert!(report.reason(0).ends_with("needs 2.1"));
    check("@init: fail\na\nb", &["a", "b"], "fail fail");
}

#[test]
fn no_result_from_another_device_counts() {
    let report = check("@start: device Card 2\na\nb: fail", &["a", "b"], "not_run not_run");
    assert!(report.reason(0).contains(r#""Card 2", not on "Card""#));
    check("@start: device Other\n@init: skip\na", &["a"], "not_run");
}

#[test]
fn noise_does_not_hide_the_result() {
    check("a: invalid-utf8; escapes; print 300000; print-line 300000\nb", &["a", "b"], "pass pass");
}

#[test]
fn a_name_that_looks_like_a_selector_still_runs_alone() {
    for name in ["identity", "pid_file", "gpu", "42", "randomize"] {
        check(&format!("other: crash\n{name}"), &[name], "pass");
    }
}

#[test]
fn the_stand_ins_conditions_hold_when_they_say() {
    let script = "a\nb: fail if after a\nc: fail if every 2 count\n\
                  d: fail if env CL_DEVICE_INDEX=0 and not exists fixed\ne: scratch name";
    let fixture = Fixture::cts(&[(API, script)]);
    let run = |cases: &[&str]| fixture.run(API, cases).summary(cases.len());
    assert_eq!(run(&["a", "b", "c", "d", "e"]), "pass fail pass fail pass");
    fixture.write("api/fixed", "");
    assert_eq!(run(&["b", "c", "d", "e"]), "pass fail pass fail");
}

#[test]
fn the_stand_in_knows_when_it_runs_beside_another_test() {
    let script = "noisy: await done\nshy: fail if beside noisy 60000; touch done\n\
                  later: fail if beside noisy";
    let fixture = Fixture::cts(&[(API, script)]);
    let mut noisy = std::process::Command::new(fixture.suite.join(API));
    let mut noisy = noisy.arg("noisy").stdout(std::process::Stdio::null()).spawn().unwrap();
    assert_eq!(fixture.run(API, &["shy"]).summary(1), "fail");
    assert!(noisy.wait().unwrap().success());
    assert_eq!(fixture.run(API, &["later"]).summary(1), "pass");
}
