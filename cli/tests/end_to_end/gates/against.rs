//! Only what a change has broken fails its run.

use super::DriverLab;
use crate::lab::{Lab, attempts, text};
use serde_json::json;

/// The base sets BASE, and the change NEW.
const API: &str = "
broken: record ~/on_base if env BASE; fail wrong sum if env NEW
fine: record ~/on_base if env BASE
mended: record ~/on_base if env BASE; fail if env BASE
old: record ~/on_base if env BASE; fail as ever
shaky: fail if env NEW; fail if env BASE and every 2 ~/shaky.count
worse: fail; crash if env NEW
";
const GATE: &str =
    "submit --suite cts --with-driver mine@bbb --against-driver mine@aaa --retries 3";

fn two_builds(script: &str, agents: &[&str]) -> DriverLab {
    let site = DriverLab::new(script, agents);
    site.lab.push_commit("aaa111", "BASE");
    site.lab.push_commit("bbb222", "NEW");
    site
}

#[test]
fn only_failures_are_tried_on_the_base_and_only_once_for_all_runs() {
    let DriverLab { lab, .. } = &two_builds(API, &["box"]);
    let verdicts =
        "broken=fail fine=pass mended=pass old=expected_fail shaky=expected_fail worse=crash";
    let first = lab.farm(GATE).exits(1).verdicts(verdicts).says("2 regressions");
    // A flake's outcome is that of its last try, which may be either.
    assert_eq!(
        first.changes().replace("shaky=other", "shaky=unchanged"),
        "broken=regression fine=no_reference mended=no_reference old=unchanged shaky=unchanged worse=regression"
    );
    let mut on_base = lab.recorded("on_base");
    assert_eq!(on_base.iter().filter(|test| *test == "old").count(), 1);
    on_base.dedup();
    assert_eq!(on_base, ["broken", "old"]);
    assert_eq!(first.result("api@broken")["reference"]["run"], 2);
    assert_eq!(
        first.exported()["run"]["verdicts"],
        json!({"pass": 2, "expected_fail": 2, "fail": 1, "crash": 1})
    );
    assert_eq!(first.file("junit.xml").matches("<failure").count(), 2);
    let summary = first.file("summary.md");
    assert!(summary.starts_with("### The change breaks 2 tests.\n"), "{summary}");
    assert!(
        summary.find("api@broken") < summary.find("| target |") && !summary.contains("api@old")
    );
    lab.farm("matrix latest").says("Run 1");
    lab.farm("matrix 2").says("went as expected");
    // A pass that the base was never asked about is neither a change nor a new test.
    let listed = lab.farm("matrix 1 --changed").says("api@broken").stdout;
    assert!(!listed.contains("api@fine"), "{listed}");

    let second = lab.farm(GATE).exits(1).verdicts(verdicts);
    assert_eq!(lab.recorded("on_base"), [""; 0]);
    assert_eq!(attempts(&second.result("api@old"), "outcome"), ["fail"]);
    lab.farm(&format!("{GATE} --test old|fine")).exits(0);
    // Beside a run that is named, a pass that this lacks is new all the same.
    lab.farm("matrix 1 --changed=latest").says("api@mended");
    lab.farm(&format!("{GATE} --test old --seed 7")).exits(0);
    assert_eq!(lab.recorded("on_base"), ["old"]);
}

#[test]
fn what_a_whole_run_knows_of_the_base_shows_the_fixes_too() {
    let DriverLab { lab, .. } = &two_builds(API, &["box"]);
    lab.farm("submit --suite cts --with-driver mine@aaa --retries 0").exits(1);
    lab.recorded("on_base");
    let done = lab.farm(&format!("{GATE} --test fine|mended|old")).exits(0);
    assert_eq!(done.changes(), "fine=unchanged mended=fix old=unchanged");
    assert_eq!(lab.recorded("on_base"), [""; 0]);
    let summary = done.verdicts("fine=pass mended=pass old=expected_fail").file("summary.md");
    assert!(summary.starts_with("### The change breaks no test and fixes 1."), "{summary}");
    assert!(summary.contains("#### Fixed (1)"), "{summary}");
}

#[test]
fn a_run_as_the_base_outranks_the_baseline_and_leaves_new_failures_to_it() {
    let lab = Lab::with(
        "broken: fail if exists ~/later\nmended: fail if not exists ~/later\nnew: fail\nold: fail",
    );
    lab.run("--retries 0 --test broken|mended|old").exits(1);
    lab.run("--against 1 --test broken|mended|old").exits(0);
    lab.write("later", "");
    lab.run("--against 1 --test mended|old").exits(0).verdicts("mended=pass old=expected_fail");
    lab.run("--against 1 --test new --retries 0").exits(1);
    lab.write("fails.txt", "api@broken,Fail\napi@new,Fail\n");
    let done =
        lab.run("--against 1 --baseline fails.txt --retries 1").exits(1).says("against run 1");
    assert_eq!(done.changes(), "broken=regression mended=fix new=no_reference old=unchanged");
    done.verdicts("broken=fail mended=pass new=expected_fail old=expected_fail");
    lab.run("--against latest").exits(0);
    lab.run("--against 99").exits(64).says("no run 99");

    let markdown = lab.farm("diff 1 5 --markdown").exits(0).stdout;
    assert!(
        markdown.contains("#### Regressions (1)\n\n- **pass → fail** `api@broken`"),
        "{markdown}"
    );
    let junit = lab.farm("diff 1 5 --junit --check").exits(1).stdout;
    assert!(junit.contains(r#"tests="3" "#) && junit.matches("<failure").count() == 1, "{junit}");
}

#[test]
fn the_installed_driver_is_tried_on_the_machine_where_the_test_failed() {
    let lab = Lab::with("odd: fail if env BAD_CARD");
    lab.build_driver();
    let _coordinator = lab.coordinator();
    let options = format!("{} --allow-pushed", crate::lab::OCLGRIND);
    let mut bad = lab.agent_command("box1", &options);
    bad.env("BAD_CARD", "1");
    let _agents = [lab.spawn(bad), lab.agent("box2", &options)];
    _agents[0].says("has joined");
    lab.push_commit("bbb222", "NEW");
    lab.farm("submit --suite cts --device box2").exits(0);
    let done = lab.farm("submit --suite cts --with-driver mine --against-driver installed");
    assert_eq!(done.result("api@odd")["cause"], "device");
    assert_eq!(done.exits(0).verdicts("odd=expected_fail").changes(), "odd=unchanged");
    lab.farm("submit --suite cts --against-driver installed").exits(64).says("--with-driver");
}

#[test]
fn a_base_that_cannot_be_run_never_leaves_a_run_green() {
    let script = "a: pid ~/base if env BASE; await ~/never if env BASE; fail";
    let DriverLab { lab, .. } = &two_builds(script, &["box"]);
    let gate = lab.start(GATE);
    lab.pid("base");
    lab.farm("cancel 2").exits(0);
    let done = gate.end().exits(3).says("the base could not run every test").verdicts("a=fail");
    assert!(
        done.file("junit.xml").contains("<error") && done.file("summary.md").contains("incomplete")
    );

    lab.write("driver/lib/libgrind.so.1", "no library");
    lab.push_driver("--commit ccc333 --arch any").exits(0);
    let gate = |base| {
        lab.farm(&format!("submit --suite cts --with-driver mine@bbb --against-driver {base}"))
    };
    gate("mine@ccc").exits(3).says("the base cannot be run").says("does not load");
    gate("mine@zzz").exits(64).says("no build of mine has a digest or commit that starts with");
    gate("yours").exits(64).says("no driver was pushed as");
}

#[test]
fn a_gate_outlives_its_coordinator_and_takes_its_base_run_along_when_cancelled() {
    let script = "a: pid ~/base if env BASE; await ~/go if env BASE; fail";
    let DriverLab { _agents, coordinator, lab } = two_builds(script, &["box"]);
    lab.farm(&format!("{GATE} --detach")).exits(0);
    lab.pid("base");
    lab.farm("builds remove mine").exits(3).says("in use by run 1");
    lab.farm("cancel 1").exits(0);
    assert_eq!(lab.json("runs --json")[0]["state"], "cancelled");

    std::fs::remove_file(lab.path("base")).unwrap();
    let gate = lab.start(GATE);
    lab.pid("base");
    drop(coordinator);
    lab.write("go", "");
    let _coordinator = lab.coordinator();
    gate.end().exits(0).verdicts("a=expected_fail");
    assert_eq!(lab.json("runs --json")[0]["base_for"], 3);
}

#[test]
fn pipelines_that_push_under_one_name_each_test_their_own_build() {
    let DriverLab { lab, .. } = &DriverLab::new("a: fail if env BAD3\nb", &["box"]);
    let pipeline = |number: u32| {
        let digest = lab.push_commit(&format!("c0ffee{number}"), &format!("BAD{number}"));
        let done = lab.farm(&format!("submit --suite cts --retries 0 --with-driver mine@{digest}"));
        let run = done.exits(i32::from(number == 3)).exported()["run"].clone();
        assert_eq!(text(&run["pushed"][0]["digest"]), digest);
        run["id"].clone()
    };
    let runs = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..10).map(|number| scope.spawn(move || pipeline(number))).collect();
        Vec::from_iter(threads.into_iter().map(|thread| thread.join().unwrap()))
    });
    lab.push_commit("later", "GOOD");
    lab.farm(&format!("submit --failed-in {}", runs[3])).exits(1).verdicts("a=fail");
    lab.farm("submit --suite cts --with-driver mine@c0ffee").exits(64).says("ambiguous");
    lab.farm("submit --suite cts --with-driver mine@c0ffee1 --with-driver mine").exits(64);

    // Another commit that gives the same files is another name for them.
    let digest = lab.push_commit("docs", "BAD3");
    lab.farm("submit --suite cts --retries 0 --with-driver mine@docs").exits(1);
    let id = format!("mine@{}", &digest[..12]);
    lab.farm(&format!("diff {} {}", runs[0], runs[3])).says(&format!("→ {id}"));
    lab.farm("builds").says("c0ffee3, docs");
    lab.farm("builds remove mine@c0ffee1").exits(0);
    assert_eq!(lab.json("builds --json")["builds"].as_array().unwrap().len(), 10);
}

#[test]
fn a_change_that_breaks_the_canary_too_is_blamed_and_not_the_device() {
    let DriverLab { lab, .. } =
        &DriverLab::new("a: await ~/fault; fail if env FAULT_LAYER", &["box"]);
    lab.write("driver/layer.so", std::fs::read(fault_layer::library()).unwrap());
    let fault = format!("--env FAULT_LAYER=corrupt,only={}", lab.path("fault").display());
    lab.push_driver(&format!("--env OPENCL_LAYERS={{build}}/layer.so {fault}")).exits(0);
    let gate = lab.start("submit --suite cts --with-driver mine --against-driver installed --retries 1 --device-wait 1s");
    gate.says("1 test on");
    lab.write("percent", "100");
    std::fs::rename(lab.path("percent"), lab.path("fault")).unwrap();
    gate.end().exits(1).verdicts("a=fail");
}
