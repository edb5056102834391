//! Each cause of a failure, produced on purpose and named rightly.

use crate::lab::{Done, Lab, POCL, attempts, many};
use serde_json::Value;

fn cause(done: &Done, test: &str) -> (Value, Value) {
    let result = done.result(test);
    (result["verdict"].clone(), result["cause"].clone())
}

fn is(verdict: &str, cause: &str) -> (Value, Value) {
    (verdict.into(), cause.into())
}

#[test]
fn consistent() {
    let done = Lab::with("a: fail").run("").exits(1);
    let done = done.says("consistent: it happened in all 9 tries with the device to itself");
    assert_eq!(cause(&done, "api@a"), is("fail", "consistent"));
}

#[test]
fn flaky_even_when_it_fails_every_second_time() {
    let lab = Lab::with(&format!("a: fail if not every 2 ~/count\n{}", many(20, "sleep 20")));
    let done = lab.run("--jobs 2").exits(0);
    assert_eq!(cause(&done, "api@a"), is("flake", "flaky"));
    lab.farm("flaky").exits(0).says("api@a");
}

#[test]
fn only_after_another_test_in_its_process() {
    let lab = Lab::with(&format!("a\nb: fail if after a\n{}", many(40, "pass")));
    let done = lab.run("--jobs 1").exits(0).says("only beside other tests");
    assert_eq!(cause(&done, "api@b"), is("flake", "interference"));
    assert_eq!(done.result("api@b")["outcome"], "pass");
}

#[test]
fn only_while_another_test_runs() {
    let lab = Lab::with("victim: fail if beside bully 700\nbully: sleep 1000");
    let done = lab.run("--jobs 2").exits(0);
    assert_eq!(cause(&done, "api@victim"), is("flake", "interference"));
}

#[test]
fn only_on_this_device() {
    let lab = Lab::with("a: fail if env CL_DEVICE_INDEX=0");
    let done = lab.run("--env POCL_DEVICES=pthread·pthread").exits(1).says("only on this device");
    assert_eq!(cause(&done, "api@a"), is("fail", "device"));
    assert_eq!(done.result("api@a")["outcome"], "fail");
}

#[test]
fn a_failure_after_a_flake_only_may_be_new() {
    let lab = Lab::with("a: fail if every 2 ~/count");
    lab.run("--repeat 2").exits(0).verdicts("a=flake");
    lab.binary("api", "a: fail");
    lab.run("--retries 0").exits(1).says("may be new: it was a flake in run 1");
}

#[test]
fn new_or_not_and_what_has_changed() {
    let lab = Lab::with("a: fail if env BROKEN");
    lab.run("").exits(0);
    lab.run("--env BROKEN=1 --retries 0")
        .exits(1)
        .says("new: last passed in run 1; changed since: driver build");
    lab.binary("api", "a: fail");
    lab.run("--retries 0")
        .exits(1)
        .says("not new: failed in run 2 too")
        .says("changed since: suite build");
    lab.farm("diff 1 3 --check").exits(1).says("api@a");
    lab.farm("diff 2 3 --check").exits(0);
    lab.farm("matrix 2 --changed").exits(0).says("api@a");
    assert!(!lab.farm("matrix 3 --changed").exits(0).stdout.contains("api@a"));
    lab.farm("history api@a").exits(0).says("1 pass, 2 FAIL");
}

#[test]
fn retries_can_be_turned_off() {
    let done = Lab::with("a: fail if first 1 ~/count").run("--retries 0").exits(1);
    assert_eq!(attempts(&done.result("api@a"), "outcome"), ["fail"]);
}

#[test]
fn hundreds_of_failures_do_not_double_the_run() {
    let lab = Lab::with(&many(300, "fail; record ~/tries"));
    assert!(lab.run("").exits(1).results().iter().all(|result| result["verdict"] == "fail"));
    assert!(lab.read("tries").lines().count() < 550, "{}", lab.read("tries").lines().count());
}

#[test]
fn a_learned_limit_ends_a_first_try_and_decides_nothing() {
    let lab = Lab::with(
        "once: hang if exists ~/worse and first 1 ~/count\nslow: sleep 50000 if exists ~/worse",
    );
    lab.run("--jobs 2").exits(0);
    lab.write("worse", "");
    let done = lab.run("--jobs 2").exits(0).verdicts("once=pass slow=pass");
    assert_eq!(attempts(&done.result("api@slow"), "outcome"), ["timeout", "pass"]);
    let done = done.says("api@once was stopped after");
    assert!(!done.stderr.contains("api@slow was stopped"), "{}", done.stderr);
    let diff: Value = serde_json::from_str(&lab.farm("diff 1 2 --json").exits(0).stdout).unwrap();
    assert_eq!(diff["slower"][0]["test"], "api@slow", "{diff}");
}

#[test]
fn a_crash_at_exit_is_retried_with_the_tests_of_its_process() {
    let lab = Lab::with(&format!("a: crash-at-exit if exists ~/always\n{}", many(40, "pass")));
    lab.write("always", "");
    let done = lab.run("--jobs 1").exits(1);
    assert_eq!(cause(&done, "api"), is("crash", "consistent"));
    assert_eq!(attempts(&done.result("api"), "outcome")[..3], ["crash"; 3]);
    let tests = done.results().into_iter().filter(|result| result["test"] != "api");
    assert!(tests.into_iter().all(|result| result["verdict"] == "pass"));

    lab.binary("api", &format!("a: crash-at-exit if first 1 ~/count\n{}", many(40, "pass")));
    let done = lab.run("--jobs 1").exits(0);
    assert_eq!(done.result("api")["verdict"], "flake");
    assert_eq!(attempts(&done.result("api"), "outcome")[..2], ["crash", "pass"]);
}

#[test]
fn a_crash_at_exit_shows_at_once_as_unconfirmed() {
    let lab = Lab::with("a: crash-at-exit; await ~/go if not first 1 ~/count");
    let run = lab.start(&format!("run {POCL} --suite cts=cts"));
    run.says("crash: api on");
    lab.farm("export 1 --out open").exits(0);
    let open: Value = serde_json::from_str(&lab.read("open/results.json")).unwrap();
    let exit = open["results"].as_array().unwrap().iter().find(|result| result["test"] == "api");
    assert_eq!(exit.unwrap()["unconfirmed"], true, "{open}");
    lab.write("go", "");
    run.end().exits(1).verdicts("api=crash a=pass");
}

#[test]
fn a_resumed_run_tries_a_crash_at_exit_again() {
    let lab = Lab::with("a: crash-at-exit if not exists ~/mended\nb");
    lab.binary("basic", "c: record ~/log");
    lab.run("").exits(1).verdicts("api=crash a=pass b=pass basic@c=pass");
    lab.write("mended", "");
    lab.farm("run --resume 1").exits(0).verdicts("a=pass b=pass basic@c=pass");
    assert_eq!(lab.read("log").lines().count(), 1, "the other row's result is taken over");
}
