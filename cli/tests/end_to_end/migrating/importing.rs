//! `farm import`, and what the first run makes of it.

use crate::lab::{Done, Lab, OCLGRIND, text};
use serde_json::Value;

const TARGET: &str = "oclgrind/simulator";

fn import(lab: &Lab, arguments: &str) -> Done {
    lab.farm(&format!("import {arguments} --target {TARGET}"))
}

fn run(lab: &Lab, options: &str) -> Done {
    lab.farm(&format!("run {OCLGRIND} --suite cts=cts --list list.csv --retries 0 {options}"))
}

fn runs(lab: &Lab) -> Vec<Value> {
    let listed: Value = lab.farm("runs --json").exits(0).stdout.parse().unwrap();
    listed.as_array().unwrap().clone()
}

fn exported(lab: &Lab, run: u32) -> Done {
    let mut done = lab.farm(&format!("export {run} --out export")).exits(0);
    done.out = lab.path("export");
    done
}

fn changes(done: &Done) -> String {
    let change = |result: &Value| format!("{}={}", text(&result["test"]), text(&result["change"]));
    Vec::from_iter(done.results().iter().map(change)).join(" ")
}

#[test]
fn a_results_file_gives_the_first_run_references_and_durations() {
    let lab = Lab::with("a\nb: fail\nc: crash\nd\ne: fail\nf");
    lab.write("list.csv", "API,api/test_api");
    let lines = "API,Fail,7300\nAPI@a,Pass,7200\nAPI@b,Pass,1\nAPI@c,ExpectedFail,1\nAPI@d,Fail,1\n\
                 API@e,Skip,0\nAPI@f,Missing,0\n";
    lab.write("results.csv", lines);
    import(&lab, "results.csv").exits(0).says("run 1, of cts");
    lab.write("saved.csv", format!("\u{feff}{}", lines.replace(',', ";").replace('\n', "\r\n")));
    import(&lab, "saved.csv results.csv").exits(0).says("saved.csv: already imported as run 1");
    assert_eq!(Vec::from_iter(runs(&lab).iter().map(|run| run["imported"].clone())), [true]);
    lab.farm("runs").exits(0).says("Imported from results.csv");

    run(&lab, "--dry-run").exits(0).says("2h00m");
    let done = run(&lab, "").exits(1);
    assert_eq!(
        changes(&done),
        "API@a=unchanged API@b=regression API@c=other API@d=fix API@e=no_reference API@f=no_reference"
    );
    assert_eq!(done.result("API@b")["reference"]["run"], 1);
    assert_eq!(done.exported()["run"]["imported"], false);
    run(&lab, "--against 1 --test @[acd]").exits(0);
    run(&lab, "--against 1 --test @b").exits(1);
}

#[test]
fn one_file_may_hold_several_suites_and_a_rows_own_crash() {
    let lab = Lab::new();
    lab.write(
        "results.csv",
        "A.Passes,Pass,0.1\nAPI,Crash,2\nAPI@a,Pass,1\nMath,Pass,2\nMath@sin,Pass,2\n\
         program@execute@x,Fail,1\nprogram@execute@x@add,Fail,0\n",
    );
    lab.write("list.csv", "Math,math_brute_force/test_bruteforce -w");
    import(&lab, "results.csv --list list.csv").exits(0);
    let facts = |result: &Value| {
        let fields = ["suite", "test", "verdict", "counted", "weakened"];
        fields.map(|field| result[field].to_string().replace('"', "")).join(" ")
    };
    assert_eq!(
        Vec::from_iter(exported(&lab, 1).results().iter().map(facts)),
        [
            "cts API crash true false",
            "cts API@a pass true false",
            "cts Math@sin pass true true",
            "gtest A.Passes pass true false",
            "piglit program@execute@x fail false false",
            "piglit program@execute@x@add fail true false",
        ]
    );
}

#[test]
fn a_malformed_file_is_named_with_its_line_and_nothing_is_stored() {
    let lab = Lab::new();
    let _coordinator = lab.coordinator();
    lab.write("good.csv", "API@a,Pass,1\n");
    lab.write("bad.csv", "API@a,Pass,1\nAPI@b,Passed,1\n");
    import(&lab, "good.csv bad.csv").exits(64).says("bad.csv:2:");
    lab.write("bad.log", log(&[("API", "api/test_api", "a...", "==> FAILED: x")]));
    import(&lab, "good.csv bad.log").exits(64).says("bad.log:11:");
    lab.write("two.log", log(&[("API", "api/test_api", "", "passed in 1s")]).repeat(2));
    import(&lab, "two.log").exits(64).says("two.log:14: a second device");
    lab.farm("import good.csv --target a+b").exits(64).says("name of a target");
    assert_eq!(runs(&lab).len(), 0);
    import(&lab, "good.csv").exits(0);
    assert_eq!(runs(&lab).len(), 1);
}

/// In the form of `run_conformance.py`'s, from each row's name, command, output and ending.
fn log(rows: &[(&str, &str, &str, &str)]) -> String {
    let mut log =
        "Testing on: ['CL_DEVICE_TYPE_CPU']\nLoaded tests from list.csv, total of 9:\n".to_owned();
    log.extend(rows.iter().map(|(name, command, ..)| format!("{name:50} ({command})\n")));
    log += "      Setting CL_DEVICE_TYPE to CL_DEVICE_TYPE_CPU      \n";
    let rule = format!("     {}\n", "-".repeat(88));
    for (name, command, output, ending) in rows {
        log += &format!("(31-Jan 23:00:00)     Running Tests: {command}\n");
        log += &format!("     (31-Jan 23:00:00)     Running Sub Test: {name}\n{rule}");
        log += "     Compute Device Name = Oclgrind Simulator, Compute Device Vendor = Oclgrind\n";
        log.extend(output.lines().map(|line| format!("     {line}\n")));
        if ending.is_empty() {
            break;
        }
        log += &format!("{rule}  *  (01-Feb 02:00:00)     Test {name} {ending}\n");
    }
    log
}

#[test]
fn a_log_of_run_conformance_is_read_test_by_test() {
    let lab = Lab::with("a: fail\nb: fail\nc");
    lab.write("list.csv", "API,api/test_api\nCL_DEVICE_TYPE_CPU, Linear,api/test_api c");
    let api =
        "a...\na passed\nb...\nERROR: 1 is not 2\nb FAILED\nc...\nc passed\nFAILED 1 of 3 tests.";
    let rows = [
        ("API", "api/test_api", api, "==> FAILED: 1"),
        ("Linear", "api/test_api c", "c...\nc test not supported\nPASSED test.", "passed in 0.5s"),
        (
            "Math",
            "math/test_bruteforce -w",
            "sin...\n 1: sin\nsin passed\ncos...",
            "==> FAILED: -11",
        ),
        ("SVM", "SVM/test_svm", "x...\nx passed\ny...", ""),
        ("Unreached (max)", "half/test_half", "", ""),
    ];
    lab.write("cts.log", log(&rows));
    import(&lab, "cts.log --list list.csv").exits(0);
    lab.write("windows.log", log(&rows).replace('\n', "\r\n"));
    import(&lab, "windows.log --list list.csv").exits(0).says("already imported");
    let done = exported(&lab, 1).verdicts(
        "API@a=pass API@b=fail API@c=pass CL_DEVICE_TYPE_CPU, Linear@c=skip Math@cos=crash \
         Math@sin=pass SVM=not_run SVM@x=pass Unreached (max)=not_run",
    );
    assert_eq!(done.result("API@b")["reason"], "ERROR: 1 is not 2");
    assert_eq!(done.result("Math@sin")["weakened"], true);
    lab.farm("log 1 API@b").exits(0).says("b... ERROR: 1 is not 2 b FAILED");

    run(&lab, "--dry-run --test ^API --jobs 1").exits(0).says("3h00m");
    let done = run(&lab, "--test ^API").exits(1);
    assert_eq!(changes(&done), "API@a=regression API@b=unchanged API@c=unchanged");
    run(&lab, "--test ^API@a").exits(1).says("failed in run 2 too; last passed in run 1");
}
