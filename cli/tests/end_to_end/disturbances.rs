//! What happens to an agent's machine while tests run, and is no fault of theirs.

use crate::lab::{Farm, Lab, POCL, attempts, is_alive, noise, text, through, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use std::fs;
use std::time::Instant;

fn pid(raw: i32) -> Pid {
    Pid::from_raw(raw).unwrap()
}

fn warden_of(test: i32) -> i32 {
    let status = fs::read_to_string(format!("/proc/{test}/status")).unwrap();
    status.lines().find_map(|line| line.strip_prefix("PPid:")).unwrap().trim().parse().unwrap()
}

/// An agent whose state is on a disk of 32 MiB that only it can see.
fn on_small_disk(lab: &Lab) -> Farm {
    fs::create_dir(lab.path("small")).unwrap();
    let mount = "mount -t tmpfs -o size=32m small small && exec \"$0\" \"$@\"";
    let agent = lab.agent_command("box1", &format!("{POCL} --jobs 1 --state small"));
    let agent =
        lab.spawn(through(&["unshare", "--map-root-user", "--mount", "sh", "-c", mount], &agent));
    agent.says("has joined");
    agent
}

#[test]
fn a_test_that_finds_no_room_on_the_disk_is_not_run() {
    let lab = Lab::new();
    lab.binary("fills", "t: write 64");
    lab.binary("tidies", "t: fail cannot write: No space left on device");
    lab.binary("fits", "t: write 4");
    lab.binary("wrong", "t: fail wrong sum");
    let _coordinator = lab.coordinator();
    let _agent = on_small_disk(&lab);
    let done = lab.farm("submit --suite cts --retries 0").exits(3);
    let done = done.verdicts("fills@t=not_run fits@t=pass tidies@t=not_run wrong@t=fail");
    assert!(text(&done.result("fills@t")["reason"]).contains("had no room for it"));
}

#[test]
fn a_driver_that_speaks_of_space_beside_a_roomy_disk_fails() {
    let lab = Lab::with("a: fail cannot submit the batch: No space left on device");
    lab.run("--retries 0").exits(1).verdicts("a=fail");
}

#[test]
fn time_in_which_agent_and_tests_are_stopped_does_not_count() {
    // The second is like a test that keeps a limit of its own.
    let lab = Lab::new();
    lab.binary("patient", "t: pid ~/patient; await ~/go");
    lab.binary("hasty", "t: pid ~/hasty; await ~/go; fail if first 1 ~/count");
    let _coordinator = lab.coordinator();
    let agent = lab.agent("box1", &format!("{POCL} --jobs 2"));
    let submit = lab.start("submit --suite cts --timeout 6s --retries 0");
    let tests = ["patient", "hasty"].map(|name| lab.pid(name));
    let all = [[agent.pid()].as_slice(), &tests.map(warden_of).map(pid), &tests.map(pid)].concat();
    let stopped = Instant::now();
    all.iter().for_each(|process| kill_process(*process, Signal::STOP).unwrap());
    wait_until("the limit to pass", || stopped.elapsed().as_secs() > 6);
    all.iter().for_each(|process| kill_process(*process, Signal::CONT).unwrap());
    wait_until("the agent to look", || lab.farm("devices").stdout.contains("box1"));
    lab.write("go", "");
    let done = submit.end().exits(0).verdicts("hasty@t=pass patient@t=pass");
    assert!(done.results().iter().all(|result| attempts(result, "outcome") == ["pass"]));
}

#[test]
fn folders_that_a_cleaner_removes_are_made_again() {
    let lab =
        Lab::with(&format!("a: pid ~/a; await ~/go; scratch x\nloud: {}; say the end", noise()));
    let _coordinator = lab.coordinator();
    let agent = lab.agent("box1", &format!("{POCL} --jobs 1"));
    let clean = |folders: &[&str]| {
        let path = |folder| lab.path("farm/agents/box1").join(folder);
        folders.iter().for_each(|folder| fs::remove_dir_all(path(folder)).unwrap());
    };
    let submit = lab.start("submit --suite cts --retries 0");
    lab.pid("a");
    clean(&["tmp"]);
    lab.write("go", "");
    submit.end().exits(0).verdicts("a=pass loud=pass");

    clean(&["tmp", "drivers", "spool/logs"]);
    lab.farm("submit --suite cts --retries 0").exits(0).verdicts("a=pass loud=pass");
    assert!(lab.farm("log 2 api@loud").says("the end").stdout.len() > 200_000);
    assert!(!agent.stderr().contains("quarantined"));
}

#[test]
fn a_stopped_warden_is_set_going_again() {
    let lab = Lab::with("a: pid ~/a; await ~/go");
    let run = lab.start(&format!("run {POCL} --suite cts=cts --retries 0"));
    kill_process(pid(warden_of(lab.pid("a"))), Signal::STOP).unwrap();
    lab.write("go", "");
    run.end().exits(0).verdicts("a=pass");
}

#[test]
fn a_stuck_warden_is_killed_with_its_processes_and_the_test_runs_again() {
    let lab = Lab::with(
        "a: touch ~/again if exists ~/a; daemon ~/daemon; pid ~/a; hang if not exists ~/again",
    );
    let _coordinator = lab.coordinator();
    let _agent = lab.agent("box1", &format!("{POCL} --jobs 1"));
    let submit = lab.start("submit --suite cts --timeout 5s --retries 0");
    let (test, daemon) = (lab.pid("a"), lab.pid("daemon"));
    let warden = warden_of(test);
    // No signal sets going a process that a tracer holds.
    for request in [libc::PTRACE_SEIZE, libc::PTRACE_INTERRUPT] {
        // SAFETY: these requests read no memory.
        assert_eq!(unsafe { libc::ptrace(request, warden, 0, 0) }, 0);
    }
    submit.end().exits(0).verdicts("a=pass");
    wait_until("the processes to die", || ![warden, test, daemon].into_iter().any(is_alive));
}
