//! Runs that would stay open for ever, and a coordinator that would stay up and do nothing.

use crate::lab::{Lab, POCL};
use serde_json::Value;
use std::process::Command;
use test_postgres::Postgres;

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

#[test]
fn a_killed_run_shows_as_interrupted_until_it_is_resumed() {
    let lab = Lab::with("a: pid ~/pid; await ~/go");
    let run = lab.start(&format!("run {POCL} --suite cts=cts"));
    lab.pid("pid");
    let pages = lab.start("serve --listen 127.0.0.1:0 --open-pages");
    pages.says("Serving");
    let page = |path: &str| {
        let url = format!("{}{path}", pages.stdout().trim());
        let curl =
            Command::new("curl").args(["--silent", "--fail", "--noproxy", "*", &url]).output();
        String::from_utf8(curl.unwrap().stdout).unwrap()
    };
    let assert_state = |state: &str| {
        let listed: Value = serde_json::from_str(&lab.farm("runs --json").exits(0).stdout).unwrap();
        assert_eq!(listed[0]["state"], state);
        lab.farm("runs").says(state);
        for path in ["runs", "runs/1"] {
            assert_eq!(page(path).contains("interrupted"), state == "interrupted", "{path}");
        }
        assert_eq!(page("").contains("Runs under way"), state == "running");
    };
    assert_state("running");
    drop(run);
    assert_state("interrupted");

    std::fs::remove_file(lab.path("pid")).unwrap();
    let resumed = lab.start("run --resume 1");
    lab.pid("pid");
    assert_state("running");
    lab.write("go", "");
    resumed.end().exits(0).says("Run 1 ").verdicts("a=pass");
}
