//! Runs that would stay open for ever, and a coordinator that would stay up and do nothing.

use crate::lab::{Lab, POCL, is_alive, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use test_postgres::Postgres;

fn parent_of(pid: i32) -> Pid {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let parent = status.lines().find_map(|line| line.strip_prefix("PPid:")).unwrap();
    Pid::from_raw(parent.trim().parse().unwrap()).unwrap()
}

#[test]
fn a_stopped_warden_is_a_fault_of_the_lab_and_the_run_goes_on() {
    let lab = Lab::with("a: pid ~/pid; hang");
    lab.binary("basic", "b");
    let run = lab.start(&format!("run {POCL} --suite cts=cts --timeout 10s --jobs 1"));
    let test = lab.pid("pid");
    kill_process(parent_of(test), Signal::STOP).unwrap();
    run.end().exits(3).verdicts("a=not_run basic@b=pass").says("does not answer");
    wait_until("the test to be killed", || !is_alive(test));
}

#[test]
fn a_panic_in_the_scheduler_ends_the_coordinator_and_is_named() {
    let (lab, postgres) = (Lab::with("a: pid ~/pid; await ~/go"), Postgres::start());
    let options = format!("--database {}", postgres.url());
    let coordinator = lab.coordinator_with(&options);
    let agent = lab.agent("box", POCL);
    lab.farm("submit --suite cts --detach").exits(0);
    lab.pid("pid");
    drop((coordinator, agent));
    // The lease now names a test that the run does not have, which a watcher's estimate reads.
    let stray = r#""tests":[{"cell":999,"purpose":"company"},"#;
    postgres.sql(&format!(r#"UPDATE leases SET detail = replace(detail, '"tests":[', '{stray}')"#));
    let coordinator = lab.coordinator_with(&options);
    let _watch = lab.start("watch 1");
    let ended = coordinator.end().exits(3).says("scheduler has panicked").says("out of bounds");
    assert!(!ended.stderr.contains("taken over"), "{}", ended.stderr);
}
