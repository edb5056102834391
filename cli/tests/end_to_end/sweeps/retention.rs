//! Retention and pins, as users meet them.

use crate::lab::{Lab, OCLGRIND, POCL, noise, wait_until};

#[test]
fn logs_and_then_runs_expire_and_say_so_while_a_pinned_run_stays_whole() {
    let lab = Lab::with(&format!("small: say hello\nlarge: {0}\nbad: {0}; fail", noise()));
    let coordinator = lab.coordinator();
    let _agent = lab.agent("box", POCL);
    for _ in 1..=3 {
        lab.farm("submit --suite cts --retries 0").exits(1);
    }
    lab.farm("pin 1 --note the·release").exits(0).says("run 1 is pinned");
    lab.farm("pin 1").exits(0);
    lab.farm("pin 4").exits(64).says("there is no run 4");
    lab.farm("pin").exits(0).says("the release");

    drop(coordinator);
    let coordinator = lab.coordinator_with("--keep-passing-logs 1s");
    wait_until("logs to expire", || lab.farm("log 2 api@small").status != Some(0));
    lab.farm("log 2 api@large").exits(3).says("the logs of run 2's passing tests have expired");
    for kept in ["2 api@bad", "1 api@small", "1 api@large"] {
        lab.farm(&format!("log {kept}")).exits(0);
    }
    assert!(lab.path("farm/coordinator/logs/2").exists());

    drop(coordinator);
    let _coordinator = lab.coordinator_with("--keep-runs 1s");
    wait_until("files to go", || !lab.path("farm/coordinator/logs/2").exists());
    lab.farm("matrix 2").exits(64).says("run 2 has expired");
    lab.farm("log 1 api@large").exits(0);
    lab.farm("unpin 1").exits(0);
    wait_until("run 1 to expire", || lab.farm("matrix 1").status == Some(64));
    assert_eq!(lab.farm("submit --suite cts --detach").exits(0).stdout, "4\n");
}

#[test]
fn an_expired_log_does_not_hide_that_of_another_target() {
    let lab = Lab::with("a: fail wrong sum if env BROKEN");
    let _coordinator = lab.coordinator_with("--keep-passing-logs 1s");
    let _agents = [lab.agent("one", OCLGRIND), lab.agent("two", &format!("{POCL} --env BROKEN=1"))];
    // The latest run keeps its logs.
    for _ in 1..=2 {
        lab.farm("submit --suite cts --retries 0").exits(1).verdicts("a=pass a=fail");
    }
    wait_until("the log to expire", || lab.farm("log 1 api@a").status != Some(0));
    lab.farm("log 1 api@a").exits(3).says("have expired").says("wrong sum");
}
