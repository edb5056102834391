//! The CTS's own results JSON, written for each binary and read as a baseline.

use crate::lab::{Done, Lab, OCLGRIND};
use serde_json::{Value, json};

const FOLDER: &str = "targets/oclgrind_simulator/cts";

fn run(lab: &Lab, options: &str) -> Done {
    lab.farm(&format!("run {OCLGRIND} --suite mine:cts=cts --retries 0 {options}"))
}

fn file(done: &Done, name: &str) -> Value {
    done.file(&format!("{FOLDER}/{name}.json")).parse().unwrap()
}

#[test]
fn an_exported_file_is_a_baseline_with_a_list_and_without() {
    let lab = Lab::with("a\nb: fail\nc: skip");
    let done =
        run(&lab, "--suite builtin --test ^api@ --test ^profiling@null_start_event$ --out out")
            .exits(1);
    let results = json!({"a": "pass", "b": "fail", "c": "skip"});
    assert_eq!(std::fs::read_dir(lab.path("out").join(FOLDER)).unwrap().count(), 1);
    let baseline = format!("out/{FOLDER}/test_api.json");
    let written: Value = lab.read(&baseline).parse().unwrap();
    assert_eq!(
        written,
        json!({"cmd": "test_api", "args": "", "results": results}),
        "{}",
        done.stdout
    );
    run(&lab, &format!("--baseline {baseline}")).exits(0).verdicts("a=pass b=expected_fail c=skip");

    lab.write("list.csv", "API,api/test_api\nWeak,api/test_api b -w");
    let done = run(&lab, &format!("--baseline {baseline} --list list.csv")).exits(1);
    assert_eq!(file(&done, "test_api")["results"], results);
    let weak = json!({"cmd": "test_api", "args": "--wimpy", "results": {"b": "fail"}});
    assert_eq!(file(&done, "test_api_--wimpy"), weak);
    done.verdicts("API@a=pass API@b=expected_fail API@c=skip Weak@b=fail");
}

#[test]
fn the_files_of_the_ctss_ci_and_of_clvk_are_baselines() {
    let lab = Lab::with("a: fail\nb: crash");
    lab.write("list.csv", "API,api/test_api -w");
    let golden = json!({"test_api": {
        "--num-worker-threads 2 --wimpy": {"a": "fail", "b": "pass"},
        "": {"b": "fail"},
    }});
    lab.write("golden.json", format!("\u{feff}{golden:#}").replace('\n', "\r\n"));
    let done = run(&lab, "--list list.csv --baseline golden.json").exits(1);
    done.says("match no test: test_api@b").verdicts("API@a=expected_fail API@b=crash");

    let row =
        json!({"duration": "0", "has_results": true, "results": {"a": "fail"}, "retcode": -11});
    lab.write("clvk.json", json!({"system-info": {}, "test-results": {"API": row}}).to_string());
    let done = run(&lab, "--list list.csv --baseline clvk.json").exits(0);
    done.verdicts("API@a=expected_fail API@b=expected_fail");
}

#[test]
fn a_malformed_file_is_named_with_its_line() {
    let lab = Lab::with("a");
    for (content, message) in [
        ("{\"cmd\": \"test_api\",\n\"results\": {\n\"a\": \"failed\"}}", "bad.json:3: "),
        ("{\"test_api\": {\"\": {\n\"a\": \"fail\",\n", "bad.json:2: "),
        ("{\"test_api\":\n[1]}", "bad.json:2: "),
        ("", "bad.json:1: "),
    ] {
        lab.write("bad.json", content);
        run(&lab, "--baseline bad.json").exits(64).says(message);
    }
    assert!(!lab.path("farm").exists());
}
