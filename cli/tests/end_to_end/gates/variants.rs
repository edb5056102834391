//! A driver with other variables, in a column beside the plain one.

use super::DriverLab;
use crate::lab::{Done, Lab, OCLGRIND, POCL, text};
use serde_json::json;

/// As `target=verdict`.
fn columns(done: &Done) -> String {
    let results = done.results();
    let words = results.iter().map(|r| format!("{}={}", text(&r["target"]), text(&r["verdict"])));
    Vec::from_iter(words).join(" ")
}

#[test]
fn a_variant_needs_consent_and_is_compared_with_the_plain_target() {
    let lab = Lab::with("a: fail if env MY_A=1 and env MY_B=2");
    let _coordinator = lab.coordinator();
    let _unwilling = lab.agent("box1", OCLGRIND);
    let submit = |options: &str| lab.farm(&format!("submit --suite cts --retries 0 {options}"));
    submit("--variant x:MY_A=1").exits(3).says("on box1: the agent does not allow MY_A");
    let _willing = lab.agent("box2", &format!("{OCLGRIND} --allow-env MY_*"));
    submit("--variant x:MY_A=1 --variant x:LD_PRELOAD=y")
        .exits(3)
        .says("box2: the agent does not allow LD_PRELOAD");
    submit("").exits(0);

    let done = submit("--variant x:MY_A=1 --variant x:MY_B=2 --variant y:MY_A=1 --variant default");
    let done = done.exits(1).says("the variant x cannot be used on box1").says("1 regression");
    assert_eq!(
        columns(&done),
        "oclgrind/simulator=pass oclgrind/simulator+x=fail oclgrind/simulator+y=pass"
    );
    assert_eq!(
        done.results()[1]["reference"],
        json!({"run": 1, "target": "oclgrind/simulator", "outcome": "pass"})
    );
    lab.farm("repro 2 api@a").says("MY_B=2");
    assert_eq!(columns(&lab.farm("submit --failed-in 2").exits(1)), "oclgrind/simulator+x=fail");
    assert_eq!(columns(&submit("--variant y:MY_A=1 --device *+y")), "oclgrind/simulator+y=pass");
    assert_eq!(submit("").exits(0).changes(), "a=unchanged");
    for bad in ["x", "x:A", "a/b:A=1", "default:A=1", "x:CL_WIMPY_MODE=1"] {
        submit(&format!("--variant {bad}")).exits(64);
    }
}

#[test]
fn a_variant_is_probed_anew_and_one_without_a_device_is_an_error() {
    let lab = Lab::with("a");
    let run = |variant| lab.farm(&format!("run {POCL} --suite cts=cts --variant {variant}"));
    let targets = run("small:POCL_MAX_WORK_GROUP_SIZE=64").exported()["targets"].clone();
    let limit = |column: usize| targets[column]["device"]["limits"]["max_work_group_size"].clone();
    assert!(limit(1) == 64 && limit(0) != 64, "{targets}");
    run("none:POCL_DEVICES=nothing").exits(3).says("the variant none has no device");
}

#[test]
fn a_gate_holds_each_variant_against_the_same_variant_of_the_base() {
    let DriverLab { lab, .. } =
        &DriverLab::new("a: fail if env V\nb: fail if env V and env NEW", &[]);
    let _agent = lab.agent("box", &format!("{OCLGRIND} --allow-pushed --allow-env V"));
    lab.push_commit("bbb", "NEW");
    let done = lab.farm("submit --suite cts --retries 1 --with-driver mine --against-driver installed --variant v:V=1");
    let (plain, varied) = ("pushed/mine/simulator", "pushed/mine/simulator+v");
    assert_eq!(
        columns(&done.exits(1)),
        format!("{plain}=pass {varied}=expected_fail {plain}=pass {varied}=fail")
    );
}
