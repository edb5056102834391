//! Agents that leave when there is no work.

use crate::lab::{Farm, Lab, POCL, attempts, many, wait_until};
use crate::proxy::Proxy;
use std::net::TcpListener;

const BORROWED: &str = "--exit-when-idle 2s --jobs 1";
const HELD: &str = "a: pid ~/a; await ~/go";

/// Starts a run whose only agent is held in the first test, and is given no other.
fn open_run(lab: &Lab) -> Farm {
    let agent = lab.agent("box", &format!("{POCL} --jobs 1"));
    lab.farm("submit --suite cts --detach").exits(0);
    lab.pid("a");
    lab.farm("drain box").exits(0);
    agent
}

#[test]
fn a_late_agent_works_through_what_is_left_and_leaves() {
    // The slow test outlasts the agent's patience.
    let lab = Lab::with(&format!("{HELD}\nslow: sleep 2500\n{}", many(20, "sleep 20")));
    let (coordinator, _agent) = (lab.coordinator(), open_run(&lab));
    let node = lab.spawn(lab.agent_command("node", &format!("{POCL} {BORROWED}")));
    node.end().exits(0).says("no more work");
    // The coordinator was told, and did not merely lose it.
    lab.farm("devices --json").says("its agent is stopping");
    lab.write("go", "");
    let results = lab.farm("watch 1").exits(0).results();
    assert_eq!(results.len(), 22);
    for result in &results[1..] {
        assert_eq!(attempts(result, "device"), ["node/pocl/0"], "{result}");
    }
    let lists_the_node = || lab.farm("devices").exits(0).stdout.contains("node");
    wait_until("the node is dropped from the list", || !lists_the_node());
    drop(coordinator);
    assert!(!lists_the_node(), "the database still has it");
    lab.farm("devices").says("box/pocl/0");
}

#[test]
fn an_agent_stays_until_its_results_are_acknowledged() {
    let lab = Lab::with(&format!("{HELD}\nb: pid ~/b; await ~/go"));
    let _lab = (lab.coordinator(), open_run(&lab));
    let proxy = Proxy::new(&lab, "proxy.url");
    let node = lab.agent("node", &format!("{POCL} {BORROWED} --url proxy.url"));
    lab.pid("b");
    proxy.freeze(true);
    lab.write("go", "");
    // A silent link is noticed only after longer than the agent's patience.
    node.says("no link to the coordinator");
    proxy.freeze(false);
    node.end().exits(0);
    let result = lab.farm("watch 1").exits(0).result("api@b");
    assert_eq!(attempts(&result, "device"), ["node/pocl/0"]);
}

#[test]
fn listing_tests_counts_as_work() {
    let lab = Lab::with(&format!("{HELD}\nb: pid ~/b; await ~/go"));
    lab.binary("slow", "@start: pid ~/listing; sleep 4000 if first 1 ~/count\nc");
    std::fs::rename(lab.path("cts/slow"), lab.path("slow")).unwrap();
    let _lab = (lab.coordinator(), open_run(&lab));
    let node = lab.agent("node", &format!("{POCL} {BORROWED} --suite slow:cts=slow"));
    lab.pid("b");
    let submit = lab.start("submit --suite slow");
    lab.pid("listing");
    lab.write("go", "");
    node.end().exits(0);
    submit.end().exits(0).verdicts("slow@c=pass");
}

#[test]
fn an_agent_gives_up_on_a_coordinator_that_stays_away() {
    let lab = Lab::with(&format!("{HELD}\nb: pid ~/b; await ~/go"));
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let nowhere = format!("{POCL} {BORROWED} --url http://t@{}", silent.local_addr().unwrap());
    let never_joined = lab.spawn(lab.agent_command("early", &nowhere));

    let (coordinator, _agent) = (lab.coordinator(), open_run(&lab));
    let node = lab.agent("node", &format!("{POCL} {BORROWED}"));
    lab.pid("b");
    drop(coordinator);
    lab.write("go", "");
    node.end().exits(3).says("no coordinator has taken the last results").says("agents/node");
    never_joined.end().exits(3).says("there has been no coordinator");
}
