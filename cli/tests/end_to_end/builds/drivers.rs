//! Pushed drivers beside the installed ones.

use crate::lab::{Lab, OCLGRIND, POCL, text, wait_until};
use crate::web::site;
use serde_json::{Value, json};

const PUSHED: &str = "pushed/mine/simulator";

#[test]
fn a_pushed_driver_is_compared_with_the_installed_one_and_never_taken_for_it() {
    let lab = Lab::with(
        "fixed: fail if not env PATCHED\nbroken: fail if env PATCHED\nknown: fail\nsays: environment",
    );
    lab.build_driver();
    lab.write("expected/oclgrind/simulator/fails.txt", "api@fixed,Fail\napi@known,Fail\n");
    let _coordinator = lab.coordinator();
    let _agents = ["box1", "box2"].map(|name| lab.willing_agent(name, OCLGRIND));
    let own = lab.path("driver/lib").display().to_string();
    let digest = lab.push_driver(&format!("--env PATCHED={{build}}/lib:{own}")).digest();
    let submit = |options| {
        lab.farm(&format!("submit --suite cts --retries 0 --expectations expected {options}"))
    };
    lab.farm("submit --suite cts --retries 0").exits(1);

    let run = submit("--with-driver mine").exits(1);
    let run =
        run.verdicts("broken=fail fixed=unexpected_improvement known=expected_fail says=pass");
    let device = |agent| format!("{agent}/mine@{}/0", &digest[..12]);
    assert_eq!(run.columns("name"), [PUSHED]);
    assert_eq!(run.columns("devices"), [json!([device("box1"), device("box2")])]);
    assert_eq!(run.columns("stands_for"), ["oclgrind/simulator"]);
    assert_eq!(run.columns("pushed")[0][0]["digest"], digest);
    assert_eq!(run.result("api@broken")["past"]["previous_run"], 1);
    let agent = text(&run.result("api@says")["attempts"][0]["device"])[..4].to_owned();
    let lib = lab.working_copy(&agent, &digest).join("lib").canonicalize().unwrap();
    lab.farm("log 2 api@says").says(&format!("PATCHED={0}:{0}", lib.display()));

    let diff = lab
        .farm("diff 1 2")
        .exits(0)
        .says(&format!("{PUSHED} is compared with oclgrind/simulator"));
    diff.says(&format!("pass → fail api@broken on {PUSHED}"))
        .says("1 regression and 1 fix in 4 results");
    lab.farm("diff 2 1").says("pass → fail api@fixed on oclgrind/simulator");
    lab.farm("diff 1:oclgrind 2").says("1 regression and 1 fix in 4 results");
    lab.farm("drain box2/oclgrind/0").exits(0);
    let again = submit("--failed-in 1 --with-driver mine")
        .verdicts("fixed=unexpected_improvement known=expected_fail");
    assert_eq!(again.columns("devices"), [json!([device("box1")])]);

    let after = submit("--device oclgrind --test known --baseline /dev/null").exits(0);
    assert_eq!(after.columns("name"), ["oclgrind/simulator"]);
    lab.farm("baseline 2 --expectations expected").exits(0);
    submit("--with-driver mine").exits(0);
    assert_eq!(
        lab.read("expected/oclgrind/simulator/fails.txt"),
        "api@fixed,Fail\napi@known,Fail\n"
    );
}

#[test]
fn a_loaded_driver_shares_its_slots_and_stays_out_of_other_runs() {
    let lab = Lab::with("long: pid ~/long; await ~/go\nquick: fail if beside long");
    lab.build_driver();
    let _coordinator = lab.coordinator();
    let _agent = lab.willing_agent("box1", "-j 1");
    let _bystander = lab.willing_agent("box2", "");
    lab.push_driver("").exits(0);
    let pushed = lab.start("submit --suite cts --test long --with-driver mine --device box1");
    lab.pid("long");
    let ordinary = lab.start("submit --suite cts --test quick --retries 0 --device box1");
    ordinary.says("0/1 done");
    lab.write("go", "");
    assert_eq!(ordinary.end().exits(0).columns("devices"), [json!(["box1/pocl/0"])]);
    assert_eq!(pushed.end().exits(0).columns("stands_for"), [Value::Null]);
    assert!(!lab.path("farm/agents/box2/builds").exists(), "the run was not for box2");
    wait_until("the driver to be put away", || !lab.farm("devices").stdout.contains("pushed/"));

    lab.farm("submit --suite cts --test long --device box1").exits(0);
    lab.farm("diff 3 1").says("0 fixes in 1 result compared");
}

#[test]
fn a_build_that_cannot_load_says_why_there() {
    let lab = Lab::with("a");
    lab.build_driver();
    let _coordinator = lab.coordinator();
    // Oclgrind aborts as it loads if this is no number.
    let hostile =
        lab.agent("box1", &format!("{POCL} --allow-pushed --env OCLGRIND_GLOBAL_MEM_SIZE=x"));
    lab.write("bare.toml", "discover = false\nallow_pushed = true");
    let _without_drivers = lab.agent("box2", "--config bare.toml");
    let digest = lab.push_driver("").digest();
    let id = format!("mine@{}", &digest[..12]);
    let run = lab
        .farm("submit --suite cts --with-driver mine")
        .exits(0)
        .says(&format!("{id} cannot be used on box1:"));
    assert_eq!(
        run.says("OCLGRIND_GLOBAL_MEM_SIZE").columns("devices"),
        [json!([format!("box2/{id}/0")])]
    );
    hostile.says(&format!("{id} cannot be used here"));
    lab.farm("devices").says(&format!("{id} cannot be used:")).says("OCLGRIND_GLOBAL_MEM_SIZE");

    lab.write("driver/lib/libgrind.so.1", [0; 100]);
    lab.push_driver(&format!("--arch {}", std::env::consts::ARCH)).exits(0);
    let refusal =
        lab.farm("submit --suite cts --with-driver mine").exits(3).says("mine has no device");
    refusal.says("on box1, box2: {build}/lib/libgrind.so does not load").says("invalid ELF header");
}

#[test]
fn commands_and_pages_hold_a_pushed_driver_against_the_installed_ones_last_finished_run() {
    let lab = Lab::with("broken: fail if env PATCHED; hang if exists ~/stuck");
    lab.build_driver();
    let _coordinator = lab.coordinator_with("--open-pages");
    let _agent = lab.agent("box1", &format!("{OCLGRIND} --allow-pushed"));
    lab.push_driver("--env PATCHED=1").exits(0);
    lab.farm("submit --suite cts").exits(0);
    lab.write("stuck", "");
    lab.farm("submit --suite cts --detach").exits(0);
    lab.farm("cancel 2").exits(0).says("is cancelled");
    std::fs::remove_file(lab.path("stuck")).unwrap();
    lab.farm("submit --suite cts --with-driver mine --retries 0").exits(1);
    lab.farm("submit --suite cts").exits(0);

    let page = |path| site::json(site::get(&format!("http://{}/api/v1{path}", lab.address()), &[]));
    let changed = |options| lab.farm(&format!("matrix {options}")).exits(0).stdout;
    assert!(changed("3 --changed").contains("api@broken"));
    assert_eq!(changed("3 --changed"), changed("3 --changed=1"));
    assert_eq!(changed("4 --changed"), changed("4 --changed=1"));
    assert_eq!(["/runs/3", "/runs/4"].map(|path| page(path.to_owned())["since"].take()), [1, 1]);
    for name in [PUSHED, "pushed/mine", "mine", "oclgrind", "oclgrind/simulator"] {
        lab.farm(&format!("log 3 api@broken --target {name}")).exits(0);
        assert_eq!(page(format!("/runs/3?target={name}"))["totals"][0]["new_failures"], 1);
    }
}
