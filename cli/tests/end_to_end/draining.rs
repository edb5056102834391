//! Drains, reservations and retirement.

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

#[test]
fn a_retired_agent_leaves_the_lists_for_good_and_its_results_stay() {
    let lab = Lab::with("a: say hello\ngate: pid ~/gate; await ~/never");
    let coordinator = lab.coordinator();
    let (old, _other) = (lab.agent("old", POCL), lab.agent("other", POCL));
    let results = lab.farm("submit --suite cts --test @a --device old").exits(0).results();
    lab.farm("retire nobody").exits(64).says("is no agent");
    lab.farm("retire old/pocl/0").exits(64).says("is a device");
    lab.farm("retire old").exits(3).says("is connected");

    lab.farm("submit --suite cts --test gate --device old --detach").exits(0);
    lab.pid("gate");
    lab.farm("drain old --reason for·sale").exits(0);
    drop(old);
    wait_until("its silence", || lab.farm("devices").stdout.contains("offline since"));
    lab.farm("retire old").exits(3).says("takes part in run 2");
    lab.farm("cancel 2").exits(0);
    lab.farm("watch 2").exits(3);
    lab.farm("retire old").exits(0).says("its results stay");

    let is_listed = || lab.farm("devices").exits(0).says("other:").stdout.contains("old");
    assert!(!is_listed());
    drop(coordinator);
    let _coordinator = lab.coordinator();
    assert!(!is_listed());
    assert_eq!(lab.farm("watch 1").exits(0).results(), results);
    lab.farm("log 1 api@a").exits(0).says("hello");

    // A new machine of that name does not inherit the drain.
    let _new = lab.agent("old", POCL);
    lab.farm("submit --suite cts --test @a --device old").exits(0);
}
