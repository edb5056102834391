//! `farm drain` and `farm resume`, where an agent and its device are both named.

use crate::lab::{Lab, POCL};

#[test]
fn resuming_says_what_still_keeps_a_device_out() {
    let lab = Lab::with("a");
    let _coordinator = lab.coordinator();
    let _agent = lab.agent("box", POCL);
    lab.farm("drain box").exits(0);
    let refused = lab.farm("resume box/pocl/0").exits(3).says("because box is drained");
    assert!(!refused.stderr.contains("no longer drained"), "{}", refused.stderr);

    lab.farm("drain box/pocl/0").exits(0);
    lab.farm("resume box")
        .exits(0)
        .says("still out of service: drained; see farm resume box/pocl/0");
    let resumed = lab.farm("resume box/pocl/0").exits(0).says("no longer drained");
    assert!(!resumed.stderr.contains("still"), "{}", resumed.stderr);
    lab.farm("submit --suite cts").exits(0);
}
