//! Devices that fall sick. A layer makes the real driver fail every kernel while a file exists.

use crate::lab::{Farm, Lab, POCL, attempts, is_alive, many, text, wait_until};

/// An agent whose device is sick while `NAME.sick` exists. Its tests see `BOX=NAME`.
fn sickly(lab: &Lab, name: &str, options: &str) -> Farm {
    let layer = fault_layer::library();
    let options = format!("{POCL} --jobs 1 --env OPENCL_LAYERS={} {options}", layer.display());
    // Inherited rather than declared, so that all such agents have one fingerprint.
    let mut command = lab.agent_command(name, &options);
    let flag = lab.path(&format!("{name}.sick"));
    command.env(fault_layer::VARIABLE, format!("sick={}", flag.display())).env("BOX", name);
    let agent = lab.spawn(command);
    agent.says("has joined");
    agent
}

/// The first test wedges box1, and then all others fail there.
fn wedged_by(action: &str) -> Lab {
    let others = many(20, "fail if env BOX=box1 and exists ~/box1.sick");
    Lab::with(&format!("a: touch ~/box1.sick if first 1 ~/count; {action}\n{others}"))
}

#[test]
fn after_a_hang_that_wedges_the_device_the_other_tests_move_to_a_twin() {
    let lab = wedged_by("hang");
    let _coordinator = lab.coordinator();
    let sick = sickly(&lab, "box1", "");
    let submit = lab.start("submit --suite cts --timeout 3s");
    sick.says("quarantined");
    let _twin = sickly(&lab, "box2", "");
    let done = submit.end().exits(1);
    for result in done.results() {
        let expected = match text(&result["test"]) {
            "api@a" => ("timeout", vec!["box1/pocl/0", "box2/pocl/0"]),
            _ => ("pass", vec!["box2/pocl/0"]),
        };
        assert_eq!((text(&result["verdict"]), attempts(&result, "device")), expected);
    }
    lab.farm("devices").says("quarantined");
    std::fs::remove_file(lab.path("box1.sick")).unwrap();
    sick.says("back in service");
}

#[test]
fn the_failure_of_a_test_that_wedges_a_sound_device_stands() {
    for (earlier, action) in [("", "fail"), ("earlier", "fail; hang-at-exit")] {
        let lab = Lab::with(&format!("a: touch ~/box1.sick; {action}"));
        lab.binary("earlier", "t");
        let _coordinator = lab.coordinator();
        let _sick = sickly(&lab, "box1", "");
        if !earlier.is_empty() {
            lab.farm("submit --suite cts --test earlier").exits(0);
        }
        let done = lab.farm("submit --suite cts --test api --timeout 5s --device-wait 1s");
        done.exits(1).verdicts("a=fail").says("found sick afterwards");
    }
}

#[test]
fn a_failure_that_may_have_wedged_the_device_stands_once_it_has_done_so_again() {
    let lab = Lab::with("a: touch ~/box1.sick; fail");
    lab.binary("earlier", "t");
    lab.write("agent.toml", format!("recovery = [\"rm\", {:?}]", lab.path("box1.sick")));
    let _coordinator = lab.coordinator();
    let _sick = sickly(&lab, "box1", "--config agent.toml");
    lab.farm("submit --suite cts --test earlier").exits(0);
    lab.binary("sound", "t: fail if exists ~/box1.sick");
    let done = lab.farm("submit --suite cts --test api|sound");
    done.exits(1).verdicts("a=fail sound@t=pass");
}

#[test]
fn a_device_that_falls_sick_by_itself_blames_no_test() {
    for script in ["a: crash if env BOX=box1", "@init: exit 1 if env BOX=box1\na"] {
        let lab = Lab::with(script);
        let _coordinator = lab.coordinator();
        let sick = sickly(&lab, "box1", "");
        lab.write("box1.sick", "");
        let submit = lab.start("submit --suite cts");
        sick.says("quarantined");
        let _twin = sickly(&lab, "box2", "");
        assert_eq!(submit.end().exits(0).result("api@a")["outcome"], "pass");
    }
}

#[test]
fn failures_on_a_sick_device_without_a_twin_are_not_run() {
    let lab = wedged_by("pass");
    let _coordinator = lab.coordinator();
    let _sick = sickly(&lab, "box1", "");
    let results = lab.farm("submit --suite cts --device-wait 1s --retries 0").exits(3).results();
    assert!(results[1..].iter().all(|result| result["verdict"] == "not_run"), "{results:?}");
}

#[test]
fn the_recovery_command_brings_a_device_back_and_its_failures_are_run_again() {
    let lab = wedged_by("pass");
    let command =
        format!("echo $FARM_DEVICE > {0}/recovered; rm {0}/box1.sick", lab.path("").display());
    lab.write("agent.toml", format!("recovery = [\"sh\", \"-c\", \"{command}\"]"));
    let _coordinator = lab.coordinator();
    let _sick = sickly(&lab, "box1", "--config agent.toml");
    let done = lab.farm("submit --suite cts").exits(0);
    assert!(done.results().iter().all(|result| result["verdict"] == "pass"), "{}", done.stdout);
    assert!(done.results().iter().any(|result| attempts(result, "outcome").contains(&"fail")));
    assert_eq!(lab.read("recovered"), "box1/pocl/0\n");
}

#[test]
fn one_canary_serves_the_crashes_that_waited_for_it_and_no_pass_waits() {
    let lab = Lab::new();
    let crashing = ["a", "b", "c", "d"];
    for name in crashing {
        lab.binary(name, &format!("t: pid ~/{name}; await ~/crash; crash"));
    }
    lab.binary("sound", "t: pid ~/sound; await ~/pass");
    let _coordinator = lab.coordinator();
    let (layer, canaries) = (fault_layer::library(), lab.path("canaries"));
    let fault = format!("{}=stall={}", fault_layer::VARIABLE, canaries.display());
    let options = format!("{POCL} --jobs 5 --env OPENCL_LAYERS={} --env {fault}", layer.display());
    let _agent = lab.agent("box1", &options);
    std::fs::create_dir(&canaries).unwrap();
    let started = || std::fs::read_dir(&canaries).unwrap().count();

    let submit = lab.start("submit --suite cts --retries 0");
    let (pids, _) = (crashing.map(|name| lab.pid(name)), lab.pid("sound"));
    lab.write("crash", "");
    wait_until("the first canary", || started() > 0 && !pids.into_iter().any(is_alive));
    lab.write("pass", "");
    wait_until("the pass", || lab.farm("matrix latest").stdout.contains("1 pass"));
    lab.write("canaries/go", "");
    submit.end().exits(1);
    let count = started() - 1;
    assert!(count <= 2, "{count} canaries");
}

#[test]
fn a_driver_that_has_never_run_a_kernel_gets_its_failures() {
    let lab = Lab::with(&many(5, "fail"));
    lab.write("box1.sick", "");
    let _coordinator = lab.coordinator();
    let agent = sickly(&lab, "box1", "");
    agent.says("gets no health checks");
    let results = lab.farm("submit --suite cts --retries 0").exits(1).results();
    assert!(results.iter().all(|result| result["verdict"] == "fail"));
}

#[test]
fn the_kernels_words_from_the_time_of_a_failure_are_attached() {
    let lab = Lab::with("a: pid ~/a; await ~/go; fail");
    lab.write("kmsg", "4,1,1,-;NVRM: Xid 13 long before\n");
    lab.write("agent.toml", format!("kernel_log = {:?}", lab.path("kmsg")));
    let run = lab.start(&format!("run {POCL} --suite cts=cts --config agent.toml --retries 0"));
    lab.pid("a");
    lab.write(
        "kmsg",
        lab.read("kmsg") + "4,2,2,-;NVRM: Xid 79, fallen off the bus\n6,3,3,-;eth0: up\n",
    );
    lab.write("go", "");
    run.end().exits(1);
    let log = lab.farm("log latest api@a").says("kernel: NVRM: Xid 79").stdout;
    assert!(!log.contains("Xid 13") && !log.contains("eth0"), "{log}");
}

#[test]
fn a_process_that_does_not_die_takes_its_device_out_of_service() {
    let lab = Lab::with("a: pid ~/a; hang\nb");
    let _coordinator = lab.coordinator();
    // A process has room for one tracer.
    lab.write("agent.toml", "backtraces = false");
    let agent = lab.agent("box1", &format!("{POCL} --jobs 1 --config agent.toml"));
    let submit = lab.start("submit --suite cts --timeout 5s --retries 0");
    // To its parent, a killed process whose tracer does not let go is one that is stuck.
    // SAFETY: this request reads no memory.
    assert_eq!(unsafe { libc::ptrace(libc::PTRACE_SEIZE, lab.pid("a"), 0, 0) }, 0);
    agent.says("does not die");
    wait_until("the quarantine", || lab.farm("devices").stdout.contains("quarantined"));
    let _twin = lab.agent("box2", POCL);
    submit.end().exits(1).verdicts("a=timeout b=pass");
}
