//! A coordinator, agents and clients as separate processes.

use crate::lab::{Lab, OCLGRIND, POCL, RUSTICL, attempts, is_alive, many, text, wait_until};
use rustix::process::Signal;
use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;

#[test]
fn tests_are_sharded_within_a_target_and_repeated_across_targets() {
    let lab = Lab::with(&format!("{}bad: fail wrong sum", many(30, "sleep 50")));
    let _coordinator = lab.coordinator();
    let mixed = format!("{RUSTICL} {OCLGRIND} --label rack=7");
    let _agents = [lab.agent("box1", POCL), lab.agent("box2", POCL), lab.agent("box3", &mixed)];
    for file in ["farm/admin.url", "farm/agent.url"] {
        assert_eq!(lab.path(file).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    let url = lab.read("farm/admin.url");
    let done =
        lab.farm(&format!("submit --state elsewhere --url {url} --suite cts --retries 0")).exits(1);
    let done = done.says("fail: api@bad on oclgrind/simulator").says("done, 0 failed, about");
    let results = done.results();
    assert_eq!(results.len(), 3 * 31);
    let on_pocl = results.iter().filter(|result| text(&result["target"]).starts_with("pocl/"));
    let passes: Vec<_> =
        on_pocl.filter(|r| r["verdict"] == "pass").flat_map(|r| attempts(r, "device")).collect();
    assert_eq!(
        (passes.len(), BTreeSet::from_iter(passes)),
        (30, ["box1/pocl/0", "box2/pocl/0"].into())
    );

    let columns = |options: &str| {
        let exported =
            lab.farm(&format!("submit --suite cts --test t0001 {options}")).exits(0).exported();
        let devices =
            exported["targets"].as_array().unwrap().iter().map(|t| t["devices"].to_string());
        devices.collect::<String>().replace('"', "")
    };
    assert_eq!(columns("--device rack=7,driver!=rusticl"), "[box3/oclgrind/0]");
    assert_eq!(columns("--device box2 --device rusticl"), "[box2/pocl/0][box3/rusticl/0]");
    assert_eq!(columns("--device pocl --each-device"), "[box1/pocl/0][box2/pocl/0]");
    lab.farm("matrix latest").says("#2");
    lab.farm("submit --device vendor=nobody").exits(3).says("oclgrind/simulator (1)");
}

#[test]
fn another_driver_build_is_another_column() {
    let lab = Lab::with("a");
    let _coordinator = lab.coordinator();
    let _agents = [lab.agent("box1", POCL), lab.agent("box2", &format!("{POCL} --env OTHER=1"))];
    let results = lab.farm("submit --suite cts").exits(0).results();
    assert_eq!(format!("{}#2", text(&results[0]["target"])), text(&results[1]["target"]));
}

#[test]
fn an_agent_that_joins_mid_run_takes_work() {
    let lab = Lab::with(&format!("a: pid ~/a; await ~/go\n{}last: touch ~/go", many(20, "pass")));
    let _coordinator = lab.coordinator();
    let _first = lab.agent("box1", &format!("{POCL} --jobs 1"));
    assert_eq!(lab.farm("submit --suite cts --detach").exits(0).stdout, "1\n");
    lab.pid("a");
    let _second = lab.agent("box2", POCL);
    let done = lab.farm("watch 1").exits(0);
    assert_eq!(attempts(&done.result("api@last"), "device"), ["box2/pocl/0"]);
}

#[test]
fn ctrl_c_and_cancel_end_a_run_and_its_processes() {
    let lab = Lab::with("a: daemon ~/daemon; pid ~/a; hang\nb: hang");
    let _coordinator = lab.coordinator();
    let _agent = lab.agent("box1", POCL);
    for by_signal in [true, false] {
        lab.write("a", "");
        let submit = lab.start("submit --suite cts");
        let (test, daemon) = (lab.pid("a"), lab.pid("daemon"));
        if by_signal {
            submit.signal(Signal::INT)
        } else {
            drop(lab.farm("cancel latest").exits(0))
        }
        let done = submit.end().exits(3).verdicts("a=not_run b=not_run");
        assert_eq!(done.exported()["run"]["state"], "cancelled");
        wait_until("the processes to die", || !is_alive(test) && !is_alive(daemon));
    }
}

#[test]
fn a_drained_agent_gets_no_work_until_it_is_resumed() {
    let lab = Lab::with(&many(10, "sleep 20"));
    let coordinator = lab.coordinator();
    let _agents = [lab.agent("box1", POCL), lab.agent("box2", POCL)];
    let devices =
        || lab.farm("submit --suite cts").exits(0).exported()["targets"][0]["devices"].to_string();
    lab.farm("drain box1").exits(0);
    lab.farm("drain box3").exits(64).says("no agent or device");
    drop(coordinator);
    let _coordinator = lab.coordinator();
    assert_eq!(devices(), r#"["box2/pocl/0"]"#);
    lab.farm("drain box2/pocl/0").exits(0);
    lab.farm("submit --suite cts").exits(3).says("drained");
    lab.farm("resume box1").exits(0);
    assert_eq!(devices(), r#"["box1/pocl/0"]"#);
}

#[test]
fn sigterm_lets_the_running_test_end_and_gives_back_the_rest() {
    let lab = Lab::with(&format!("a: pid ~/a; await ~/go\n{}", many(20, "pass")));
    let _coordinator = lab.coordinator();
    let first = lab.agent("box1", &format!("{POCL} --jobs 1"));
    let submit = lab.start("submit --suite cts");
    lab.pid("a");
    first.signal(Signal::TERM);
    wait_until("the agent to drain", || lab.farm("devices").stdout.contains("stopping"));
    lab.write("go", "");
    first.end().exits(0);
    let _second = lab.agent("box2", POCL);
    let done = submit.end().exits(0);
    assert_eq!(attempts(&done.result("api@a"), "device"), ["box1/pocl/0"]);
    assert_eq!(attempts(&done.result("api@t0019"), "device"), ["box2/pocl/0"]);
}

#[test]
fn one_name_and_one_folder_have_one_owner() {
    let lab = Lab::new();
    let _coordinator = lab.coordinator();
    let _agent = lab.agent("box1", POCL);
    let second =
        |options: &str| lab.spawn(lab.agent_command("box1", &format!("{POCL} {options}"))).end();
    second("").exits(3).says("another farm process is using");
    second("--state other").exits(64).says("another agent is connected as box1");
    lab.farm("coordinator --listen 127.0.0.1:0").exits(3).says("another farm process is using");

    let named_after_host = lab.start(&format!("agent {POCL} --url farm/agent.url --state node"));
    named_after_host.says("has joined");
    lab.farm("devices --state node").exits(3).says("an agent is running").says("give --url");
}

#[test]
fn a_changed_driver_or_suite_is_never_filed_under_the_old_one() {
    let lab = Lab::with("a: pid ~/a; await ~/go\nb");
    let library = std::fs::read("/usr/lib/oclgrind/liboclgrind-rt-icd.so").unwrap();
    lab.write("mine.so", &library);
    let rebuild = |mark: &[u8]| {
        lab.write("new.so", [&library, mark].concat());
        std::fs::rename(lab.path("new.so"), lab.path("mine.so")).unwrap();
    };
    let _coordinator = lab.coordinator();
    let _agent = lab
        .agent("box1", "--driver mine=./mine.so --env LD_LIBRARY_PATH=/usr/lib/oclgrind --jobs 1");
    let submit = lab.start("submit --suite cts --device-wait 1s");
    lab.pid("a");
    rebuild(b"1");
    lab.write("go", "");
    let old = submit.end().exits(3).verdicts("a=not_run b=not_run").exported();

    rebuild(b"2");
    lab.binary("api", "a\nb\nc");
    let new = lab.farm("submit --suite cts").exits(0).verdicts("a=pass b=pass c=pass").exported();
    assert_ne!(old["targets"][0]["driver_fingerprint"], new["targets"][0]["driver_fingerprint"]);
}

#[test]
fn draining_the_last_device_lets_its_test_end() {
    let lab = Lab::with("a: pid ~/a; sleep 3000");
    let _coordinator = lab.coordinator();
    let _agent = lab.agent("box1", POCL);
    let submit = lab.start("submit --suite cts --device-wait 0");
    lab.pid("a");
    lab.farm("drain box1").exits(0);
    submit.end().exits(0).verdicts("a=pass");
}

#[test]
fn a_target_that_is_asked_for_and_away_refuses_the_run() {
    let lab = Lab::with("a: fail");
    let coordinator = lab.coordinator();
    let _stays = lab.agent("box1", POCL);
    let leaves = lab.agent("box2", OCLGRIND);
    lab.farm("submit --suite cts --retries 0").exits(1);
    drop(leaves);
    coordinator.says("agent box2 has left");
    for options in ["--suite cts --device pocl --device oclgrind", "--failed-in 1"] {
        lab.farm(&format!("submit {options}")).exits(3).says("box2/oclgrind/0 is offline");
    }
    lab.farm("submit --suite cts --retries 0").exits(1).says("oclgrind/simulator is left out");
}
