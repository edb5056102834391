//! Pushed suites: what arrives, who runs it, and which build a run keeps.

use crate::lab::{Lab, POCL, attempts, through, wait_until};
use serde_json::json;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

#[test]
fn a_pushed_suite_runs_on_an_agent_that_never_had_it() {
    let lab = Lab::new();
    lab.build_suite("a: fail if not exists ../data/input\nb: fail");
    lab.write("suite/real/input", "1");
    fs::set_permissions(lab.path("suite/real/input"), PermissionsExt::from_mode(0o640)).unwrap();
    symlink(lab.path("suite/real"), lab.path("suite/data")).unwrap();
    lab.write("suite/api/CMakeFiles/test_api.dir/main.cpp.o", "object");
    lab.write("suite/libharness.a", "archive");
    let _coordinator = lab.coordinator();
    let _agent = lab.willing_agent("box1", "");
    for role in ["pusher", "submitter"] {
        lab.write(role, lab.create_token(role).reveal());
    }
    lab.push_suite("--url submitter").exits(64).says("needs the role pusher");
    let digest = lab.push_suite("--url pusher").says("sent 3 of its 3 files").digest();
    fs::remove_dir_all(lab.path("suite")).unwrap();

    let run = lab
        .farm("submit --suite nightly --retries 0 --url submitter")
        .exits(1)
        .verdicts("a=pass b=fail");
    assert_eq!(run.columns("builds"), [json!({ "nightly": digest })]);
    assert_eq!(run.columns("pushed")[0][0]["arch"], std::env::consts::ARCH);
    let copy = lab.working_copy("box1", &digest);
    assert_eq!(fs::read_link(copy.join("data")).unwrap().to_str(), Some("real"));
    assert_eq!(copy.join("real/input").metadata().unwrap().permissions().mode() & 0o7777, 0o640);
    assert!(!copy.join("api/CMakeFiles").exists() && !copy.join("libharness.a").exists());
}

#[test]
fn a_pushed_suite_finds_its_own_libraries_after_the_drivers() {
    let lab = Lab::new();
    lab.build_suite("a: environment");
    lab.write("suite/lib/libharness.so.1", "code");
    let _coordinator = lab.coordinator();
    let _agent = lab.willing_agent("box1", "--env LD_LIBRARY_PATH=/the/drivers");
    let digest = lab.push_suite("").digest();
    lab.farm("submit --suite nightly").exits(0);
    let lib = lab.working_copy("box1", &digest).join("lib").canonicalize().unwrap();
    lab.farm("log 1 api@a").says(&format!("LD_LIBRARY_PATH=/the/drivers:{} ", lib.display()));
}

#[test]
fn an_agent_that_has_not_consented_fetches_and_runs_nothing() {
    let lab = Lab::new();
    lab.build_suite("@start: touch ~/executed\na");
    lab.build_driver();
    let _coordinator = lab.coordinator();
    let _unwilling = lab.agent("box1", POCL);
    lab.push_suite("").exits(0);
    lab.push_driver("").exits(0);
    let why = "box1: the agent's configuration lacks allow_pushed = true";
    lab.farm("submit --suite nightly").exits(3).says(why);
    lab.farm("submit --with-driver mine").exits(3).says(why);
    assert!(!lab.path("executed").exists());

    lab.write("agent.toml", "allow_pushed = true");
    let _willing = lab.agent("box2", &format!("{POCL} --config agent.toml"));
    let run = lab.farm("submit --suite nightly").exits(0).says(why);
    assert_eq!(run.columns("devices"), [json!(["box2/pocl/0"])]);
    assert!(lab.path("executed").exists() && !lab.path("farm/agents/box1/builds").exists());
}

#[test]
fn a_run_keeps_its_build_through_a_push_a_restart_a_newcomer_and_a_resumption() {
    let lab = Lab::new();
    lab.build_suite("a\nb: pid ~/b; await ~/go\nc: await ~/go");
    let coordinator = lab.coordinator();
    let agent = lab.willing_agent("box1", "-j 1");
    let old = lab.push_suite("").digest();
    lab.farm("submit --suite nightly --detach").exits(0);
    lab.farm("submit --suite nightly --detach").exits(0);
    lab.farm("cancel 2").exits(0);
    lab.build_suite("a: fail\nb: fail\nc: fail");
    let new = lab.push_suite("").says("sent 1 of its 2 files").digest();
    lab.farm("builds remove nightly").exits(3).says("in use by run 1");

    drop((agent, coordinator));
    let _coordinator = lab.coordinator();
    let _newcomer = lab.willing_agent("box2", "");
    let _restarted = lab.willing_agent("box1", "");
    wait_until("the newcomer's copy", || lab.working_copy("box2", &old).exists());
    lab.write("go", "");
    for command in ["watch 1", "submit --resume 2"] {
        let run = lab.farm(command).exits(0).verdicts("a=pass b=pass c=pass");
        assert_eq!(run.columns("builds"), [json!({ "nightly": old })]);
    }
    let run = lab.farm("submit --suite nightly --retries 0").verdicts("a=fail b=fail c=fail");
    assert_eq!(run.columns("builds"), [json!({ "nightly": new })]);
}

#[test]
fn one_name_holds_a_build_for_each_architecture() {
    let lab = Lab::new();
    let _coordinator = lab.coordinator();
    let _wide = lab.willing_agent("box1", "");
    // The kernel tells this agent that it has the machine's 32-bit architecture.
    let agent = lab.agent_command("board", &format!("{POCL} --allow-pushed"));
    let narrow = lab.spawn(through(&["linux32"], &agent));
    narrow.says("has joined");
    let uname = std::process::Command::new("linux32").args(["uname", "-m"]).output().unwrap();
    let arch = String::from_utf8(uname.stdout).unwrap();

    lab.build_suite("a");
    let first = lab.push_suite("").digest();
    lab.farm("submit --suite nightly").exits(0).says("board: nightly has no build for");
    lab.build_suite("a: skip");
    let second = lab.push_suite(&format!("--arch {arch}")).digest();
    let run = lab.farm("submit --suite nightly").exits(0).verdicts("a=skip a=pass");
    assert_eq!(run.columns("devices"), [json!(["board/pocl/0"]), json!(["box1/pocl/0"])]);
    assert_eq!(run.columns("builds"), [second, first].map(|digest| json!({ "nightly": digest })));
}

#[test]
fn what_tests_write_is_gone_by_the_next_run() {
    let lab = Lab::new();
    lab.build_suite("a: fail if exists made; fail if not exists given; touch made; touch libmade.so; remove given");
    lab.write("suite/api/given", "");
    let _coordinator = lab.coordinator();
    let agent = lab.willing_agent("box1", "");
    let digest = lab.push_suite("").digest();
    for _ in 0..2 {
        lab.farm("submit --suite nightly --retries 0").exits(0);
        assert!(lab.working_copy("box1", &digest).join("api/made").exists());
        wait_until("the build to be put away", || !lab.farm("devices").stdout.contains("is ready"));
        // It needs no download.
        let _ = fs::remove_dir_all(lab.path(super::UPLOADS));
    }
    assert!(!agent.stderr().contains("damaged"), "{}", agent.stderr());
}

#[test]
fn damage_during_a_run_is_repaired_and_fails_no_test() {
    let lab = Lab::new();
    lab.build_suite("a: remove libneeded.so if first 1 ~/once; fail if not exists libneeded.so");
    lab.write("suite/api/libneeded.so", "code");
    let _coordinator = lab.coordinator();
    let agent = lab.willing_agent("box1", "");
    lab.push_suite("").exits(0);
    let run = lab.farm("submit --suite nightly --retries 0").exits(0);
    assert_eq!(attempts(&run.result("api@a"), "outcome"), ["pass"]);
    agent.says("api/libneeded.so has changed");

    lab.build_suite("a: remove libneeded.so; fail");
    lab.push_suite("").exits(0);
    let run = lab.farm("submit --suite nightly --device-wait 5s").exits(3).verdicts("a=not_run");
    run.says("keeps changing api/libneeded.so");
}

#[test]
fn what_cannot_be_a_build_is_refused_with_the_reason() {
    let lab = Lab::new();
    lab.build_suite("a");
    lab.build_driver();
    let _coordinator = lab.coordinator_with("--max-build-size 30MiB");
    let _agent = lab.agent("box1", &format!("{POCL} --suite own:cts=suite"));
    lab.push_driver("").exits(0);
    for (command, cause) in [
        ("suite cts suite --name builtin", "builtin is part of farm"),
        ("suite cts suite --name own", "box1 has an installed suite named own"),
        ("suite cts suite --name mine", "mine is a pushed driver"),
        ("suite cts suite --name ../x", "cannot be the name of a build"),
        ("suite cts driver --name x", "is no build of the OpenCL CTS"),
        ("suite cts absent --name x", "cannot push absent"),
        ("driver driver --name x --icd ../suite/api/test_api", "it has no file"),
        ("driver driver --name x --icd libgrind.so --exclude so.1", "among what is left out"),
        ("driver driver --name x --icd libgrind.so --env CL_WIMPY_MODE=1", "weakens tests"),
        ("driver suite --name x --icd api/test_api.script", "with --arch"),
    ] {
        lab.farm(&format!("push {command}")).exits(64).says(cause);
    }
    symlink("../driver", lab.path("suite/out")).unwrap();
    lab.push_suite("").exits(64).says("out links outside the folder");
    fs::File::create(lab.path("suite/large")).unwrap().set_len(31 << 20).unwrap();
    lab.push_suite("--exclude ^out$").exits(64).says("the limit is 30.0 MiB");
    assert_eq!(lab.builds().len(), 1);
    lab.push_suite("--exclude ^out$ --exclude large").exits(0);
    lab.farm("submit --with-driver nightly")
        .exits(64)
        .says("no driver was pushed as \"nightly\"; the lab has mine");
}
