//! The commands that the coordinator's configuration names for silent machines.

use crate::lab::{Lab, POCL, text, wait_for};
use rustix::process::Signal;
use serde_json::Value;

const CONFIG: &str = r#"
[[power_cycle]]
agents = ["dead", "stopped", "interrupted"]
command = ["./pdu", "--password", "s3cret"]
after = "1s"
tries = 2

[[power_cycle]]
agents = ["slow"]
command = ["sleep", "1000"]
after = "1s"
tries = 2
timeout = "100ms"
"#;

/// Waits until this many have ended, and gives each one's number and fault.
fn power_cycles(lab: &Lab, agent: &str, count: usize) -> Vec<String> {
    wait_for("power cycles", || {
        let listing: Value = lab.farm("devices --json").exits(0).stdout.parse().unwrap();
        let agent = listing["agents"].as_array()?.iter().find(|one| one["name"] == agent)?;
        let ended = agent["power_cycles"].as_array()?.iter().filter(|c| !c["ended_at"].is_null());
        let ended = Vec::from_iter(ended.map(|c| format!("{}:{}", c["try"], text(&c["fault"]))));
        (ended.len() >= count).then_some(ended)
    })
}

#[test]
fn a_silent_machine_is_power_cycled_a_limited_number_of_times_and_each_is_recorded() {
    let lab = Lab::new();
    lab.write("etc/lab.toml", CONFIG);
    lab.program("etc/pdu", r#"echo "$FARM_AGENT $*" | tee -a calls; test ! -e broken"#);
    let coordinator = lab.coordinator_with("--config etc/lab.toml");
    for (name, signal) in [("stopped", Signal::TERM), ("interrupted", Signal::INT)] {
        let agent = lab.agent(name, POCL);
        agent.signal(signal);
        agent.end().exits(0);
    }
    let [dead, slow] = ["dead", "slow"].map(|name| lab.agent(name, POCL));
    drop(dead);
    assert_eq!(power_cycles(&lab, "dead", 2), ["1:", "2:"]);

    // A new coordinator gives no new tries, in the time that it takes for two on another machine.
    drop((coordinator, slow));
    let _coordinator = lab.coordinator_with("--config etc/lab.toml");
    assert!(power_cycles(&lab, "slow", 2)[1].starts_with("2:was killed after"));
    assert_eq!(lab.read("calls"), "dead --password s3cret\n".repeat(2));
    let listed = lab.farm("devices").exits(0).says("try 2 of 2; the command succeeded");
    assert!(!listed.stdout.contains("s3cret"));

    lab.write("broken", "");
    drop(lab.agent("dead", POCL));
    assert_eq!(power_cycles(&lab, "dead", 3)[..3], ["1:", "2:", "1:failed (exit status: 1)"]);
}

#[test]
fn mistakes_in_the_configuration_show_at_the_start() {
    let lab = Lab::new();
    lab.write("lab.toml", CONFIG.replace("timeout", "timeuot"));
    let refused = lab.farm("coordinator --listen 127.0.0.1:0 --config lab.toml");
    refused.exits(64).says("lab.toml:13: unknown field `timeuot`");
    assert!(!lab.path("farm/coordinator/farm.db").exists());

    lab.write("lab.toml", CONFIG);
    let coordinator = lab.coordinator_with("--config lab.toml");
    coordinator.says("names slow, but no such agent has joined");
    coordinator.says("pdu, which is to power-cycle dead, is missing");
}
