//! The CTS readers on output that the stand-in does not print.

use crate::fixture::{Fixture, Readings};
use farm_suites::Exit;
use std::time::Duration;

const DONE: Exit = Exit::Code(0);
const KILLED: Exit = Exit::TimedOut(Duration::from_secs(300));
const WHOLE: &[&str] = &["(whole)"];

/// In `output`, `|` ends a line, `^` is the header and `$` a passing summary.
#[track_caller]
fn check(command: &str, cases: &[&str], output: &str, exit: Exit, expected: &str) -> Readings {
    let fixture = Fixture::cts(&[(command.split(' ').next().unwrap(), "")]);
    let output = output
        .replace('^', "Compute Device Name = Card , Compute Device Vendor = V|")
        .replace('$', "PASSED sub-test.|PASSED test.|")
        .replace('|', "\n");
    let report = fixture.replay(command, cases, &output, exit);
    assert_eq!(report.summary(cases.len()), expected, "{report:?}");
    report
}

#[track_caller]
fn check_one(lines: &str, expected: &str) -> Readings {
    check("test_api", &["a"], &format!("^a...|{lines}|$"), DONE, expected)
}

#[test]
fn every_form_of_result_is_known() {
    check_one("a skipped (requires at least version 9)", "skip");
    check_one("a test currently not implemented", "skip");
    check_one("Subtest a tests is not supported in offline compiler execution path!", "skip");
    check_one("ERROR: Unable to create testing context! (why)", "fail");
    check_one("ERROR: Unable to create testing command queue! (why)", "fail");
    assert_eq!(check_one("too smalla FAILED", "fail").reason(0), "too small");
    check_one("a passed\r", "pass");
}

#[test]
fn a_tests_own_lines_are_not_taken_for_the_harnesss() {
    check_one("a passed|inner...|inner passed|a FAILED", "fail");
    check_one("PASSED test.|a FAILED", "fail");
    check_one("clFinish failed, as it should|a passed", "pass");
    check_one("inner FAILED|a passed", "warn");
    check_one("inner passed", "not_run");
    check(
        "test_api",
        &["a", "b"],
        "^a...|b...|b passed|a passed|b...|b FAILED|$",
        DONE,
        "pass fail",
    );
}

#[test]
fn the_reason_is_the_tests_error_rather_than_the_drivers_chatter() {
    let report = check_one("driver: error seen|ERROR: first|ERROR: second|a FAILED", "fail");
    assert_eq!(report.reason(0), "ERROR: first");
    let lines = "CL_DEVICE_ERROR_CORRECTION_SUPPORT: 0|Failed: the name|done|a FAILED";
    assert_eq!(check_one(lines, "fail").reason(0), "Failed: the name");
}

#[test]
fn a_failure_that_only_the_summary_counts_is_reported() {
    let summary = "FAILED 1 of 9 sub-tests.|PASSED test.";
    check("test_api", &["a"], &format!("^a...|a passed|{summary}"), DONE, "fail");
    let output = format!("^a...|a passed|b...|b passed|{summary}");
    check("test_api", &["a", "b"], &output, DONE, "pass pass +fail");
}

#[test]
fn a_garbled_result_does_not_take_a_later_tests_failure() {
    let output = "^a...|a padriver: hello|ssed|b...|b FAILED|FAILED 1 of 2 tests.";
    check("test_api", &["a", "b"], output, Exit::Code(1), "- -");
    assert_eq!(check("test_api", WHOLE, output, Exit::Code(1), "fail").subtests(), ["a=not_run"]);
    check("test_api", &["a"], "^a...|a FAdriver: hello|ILED|FAILED test.", Exit::Code(1), "fail");
}

#[test]
fn a_hang_belongs_to_what_was_running() {
    check("test_api", &["a", "b", "c"], "^b...|b passed|a...", KILLED, "timeout pass -");
    check("test_api", &["a"], "^a...|a passed|$", KILLED, "pass +timeout");
    let report = check("test_api", WHOLE, "^a...|a passed|b...", KILLED, "timeout");
    assert_eq!(report.subtests(), ["a=pass", "b=timeout"]);
}

#[test]
fn nothing_passes_without_the_right_device() {
    check("test_api", &["a"], "a...|a passed|$", DONE, "not_run");
    check("test_api", WHOLE, "a...|a passed|$", DONE, "not_run");
    let output = "Requesting any device, platform 0 and device index 1|^a...|a passed|$";
    check("test_api", WHOLE, output, DONE, "not_run");
}

#[test]
fn passing_without_testing_is_no_pass() {
    let conversion = |lines, expected| {
        let output = format!("^conversions...|{lines}conversions passed|$");
        check("test_conversions", &["int_double"], &output, DONE, expected)
    };
    conversion("Testing... ..done.|\tpassed|", "pass");
    conversion("", "skip");
    conversion("ERROR: Unable to parse function name x|", "not_run");
    let output = "^sqrt_cr...|Not supported, skipping function.|sqrt_cr passed|$";
    check("test_bruteforce", &["sqrt_cr"], output, DONE, "skip");
    let output = "^acos...|Skipping function #0|acos passed|acosh...|acosh passed|$";
    let range = check("test_bruteforce 1 1", WHOLE, output, DONE, "pass");
    assert_eq!(range.subtests(), ["acos=skip", "acosh=pass"]);
    let output = "^depth...|Test not run because an extension is missing|depth passed|$";
    assert_eq!(check("test_gl", WHOLE, output, DONE, "skip").subtests(), ["depth=skip"]);
}

#[test]
fn a_process_that_only_skips_needs_no_passing_summary() {
    let skips = "^a...|a test not supported|b...|b skipped (requires at least 3.1)";
    for summary in ["", "|SKIPPED test.", "|SKIPPED sub-test.|SKIPPED 2 of 2 tests."] {
        let output = format!("{skips}{summary}");
        check("test_api", &["a", "b"], &output, DONE, "skip skip");
        assert_eq!(
            check("test_api", WHOLE, &output, DONE, "skip").subtests(),
            ["a=skip", "b=skip"]
        );
        check("test_api --num-worker-threads 2", WHOLE, &output, DONE, "skip");
    }
    check("test_api", &["a", "b"], skips, Exit::Signal(11), "skip crash");
    check("test_api", &["a", "b"], skips, Exit::Code(1), "skip crash");
    check("test_api", &["a", "b"], "^a...|a passed|b...|b test not supported", DONE, "pass crash");
}

#[test]
fn spir_skips_where_it_has_nothing_to_test() {
    let unsupported = "^cl_khr_spir is not supported on this device. Skipping test.";
    check("test_spir", WHOLE, unsupported, DONE, "skip");
    check("test_spir", WHOLE, unsupported, Exit::Code(156), "skip");
    let skipped = "^k... Skipped. (Cannot run on device due to missing extension: cl_khr_fp64 ).";
    let summary = "PASSED 1 of 1 test suites.";
    check("test_spir api_double", WHOLE, &format!("{skipped}|{summary}"), DONE, "skip");
    check("test_spir", WHOLE, &format!("{skipped}|l...|l passed.|{summary}"), DONE, "pass");
}

#[test]
fn a_whole_row_adds_up_its_tests() {
    let whole = |output, expected| check("test_api", WHOLE, output, DONE, expected);
    whole("^a...|a passed|b...|b test not supported|$", "pass");
    whole("^a...|a test not supported|$", "skip");
    whole("^$", "not_run");
    whole("^a...|inner FAILED|a passed|$", "fail");
    assert_eq!(whole("^a...|Working...|a passed|$", "pass").subtests(), ["a=pass"]);
}

#[test]
fn binaries_with_their_own_output_are_read_whole() {
    check("test_gl", WHOLE, "Test not run because of no interop", DONE, "skip");
    let twice = check("test_gl", WHOLE, "^a...|a passed|$^b...|b FAILED|$", DONE, "fail");
    assert_eq!(twice.subtests(), ["a=pass", "b=fail"]);
    check("test_spir", WHOLE, "^k...|PASSED 2 of 2 test suites.", DONE, "pass");
    check("test_spir", WHOLE, "^k...|FAILED 1 of 2 test suites.", Exit::Code(1), "fail");
    let output = "^a...|b...|b FAILED|a passed|FAILED 1 of 2 tests.";
    let threads = check("test_api --num-worker-threads 2", WHOLE, output, Exit::Code(1), "fail");
    assert_eq!(threads.subtests(), ["b=fail", "a=pass"]);
}
