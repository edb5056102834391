//! Drains and reservations.

use crate::lab::{Lab, POCL, RUSTICL, wait_until};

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

#[test]
fn a_reservation_has_one_owner_covers_the_hardware_and_ends_by_itself() {
    let lab = Lab::with("a");
    let coordinator = lab.coordinator();
    let _agent = lab.agent("box", &format!("{POCL} {RUSTICL}"));
    for role in ["submitter", "pusher"] {
        lab.write(role, lab.create_token(role).reveal());
    }
    let reserve = "reserve box/pocl/0 --for 1h --reason a·race --url submitter";
    lab.farm(reserve).exits(0).says("reserved for my-submitter until");
    lab.farm("reserve box/rusticl/0 --for 1h --url pusher").exits(3).says("for my-submitter");
    lab.farm("release box/pocl/0 --url pusher").exits(64).says("only that token or an admin's");
    lab.farm("reserve box --for 31days").exits(64).says("up to 30 days");
    lab.farm("drain box/pocl/0 --reason a·new·fan").exits(0);

    drop(coordinator);
    let _coordinator = lab.coordinator();
    lab.farm("submit --suite cts --device rusticl").exits(3).says("(a race)");
    lab.farm("reserve box/pocl/0 --for 1s --url submitter").exits(0);
    wait_until("its end", || !lab.farm("devices").stdout.contains("reserved"));
    lab.farm("submit --suite cts --device rusticl").exits(0);
    lab.farm("devices").exits(0).says("drained (a new fan)").says("UTC, by admin");

    lab.farm(reserve).exits(0);
    lab.farm("release box/rusticl/0").exits(0).says("no longer reserved");
    lab.farm("release box").exits(3).says("is not reserved");
}
