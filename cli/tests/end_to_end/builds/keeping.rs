//! How long the coordinator and the agents keep builds.

use super::{UPLOADS, random};
use crate::lab::{Lab, wait_until};
use serde_json::json;

#[test]
fn builds_are_listed_and_removed_with_the_files_that_only_they_have() {
    let lab = Lab::new();
    lab.build_suite("a");
    let _coordinator = lab.coordinator();
    let other = lab.farm("push suite cts suite --name other").digest();
    let its_files = lab.vault(UPLOADS);
    for script in ["b", "c"] {
        lab.build_suite(script);
        lab.push_suite("").exits(0);
    }
    lab.push_suite("--arch arm64").exits(0).says("sent 0 of its 2 files");
    let current: Vec<_> = lab.builds().iter().map(|build| build["current"] == true).collect();
    assert_eq!((current.len(), current.iter().filter(|current| **current).count()), (4, 3));
    lab.farm("builds")
        .exits(0)
        .says(&other[..12])
        .says("replaced, expires")
        .says("cts suite aarch64");
    lab.farm("builds remove nightly --arch riscv64").exits(64).says("no build is named");
    lab.farm("builds remove nightly").exits(0);
    assert_eq!((lab.builds().len(), lab.vault(UPLOADS)), (1, its_files));
}

#[test]
fn builds_expire_once_no_run_or_sweep_refers_to_them() {
    let lab = Lab::new();
    lab.build_suite("a: await ~/go");
    let coordinator = lab.coordinator();
    let _agent = lab.willing_agent("box1", "");
    let running = lab.push_suite("").digest();
    lab.farm("submit --suite nightly --detach").exits(0);
    lab.build_suite("a: skip");
    lab.push_suite("").exits(0);
    lab.build_suite("a");
    let latest = lab.push_suite("").digest();
    lab.farm("sweep add night --schedule 0·0·29·2·* --suite nightly").exits(0);
    drop(coordinator);

    let _coordinator = lab.coordinator_with("--keep-builds 1s");
    let kept = || {
        lab.builds()
            .iter()
            .map(|build| json!([build["digest"], build["used_by"]]))
            .collect::<Vec<_>>()
    };
    let for_the_sweep = json!([latest, ["sweep night"]]);
    wait_until("the unused build to expire", || kept().len() < 3);
    assert_eq!(kept(), [for_the_sweep.clone(), json!([running, ["run 1"]])]);
    lab.farm("cancel 1").exits(0);
    wait_until("the run's build to expire", || kept().len() < 2);
    assert_eq!(kept(), [for_the_sweep]);
    lab.farm("submit --resume 1").exits(3).says("has expired or was removed");
    lab.farm("sweep run night").exits(0);
    assert_eq!(lab.farm("watch latest").exits(0).columns("builds"), [json!({ "nightly": latest })]);
    lab.farm("sweep remove night").exits(0);
    wait_until("every file to go", || lab.vault(UPLOADS).is_empty());
}

#[test]
fn an_agents_cache_is_bounded_and_keeps_what_is_in_use() {
    let lab = Lab::new();
    lab.build_suite("quick\nlong: pid ~/long; await ~/go");
    let program = lab.path("suite/api/test_api").metadata().unwrap().len() as usize;
    let push = |bytes| {
        lab.write("suite/data", random(bytes));
        lab.push_suite("").digest()
    };
    let _coordinator = lab.coordinator();
    // Room for two builds, packed and unpacked, and not for three.
    let (data, limit) = (2 * program, 12 * program);
    let _agent = lab.willing_agent("box1", &format!("-j 2 --build-cache {limit}B"));
    let in_use = push(data);
    let long = lab.start("submit --suite nightly --test long");
    lab.pid("long");
    let later = [(); 2].map(|()| {
        let digest = push(data);
        lab.farm("submit --suite nightly --test quick").exits(0);
        digest
    });
    let has = |digest| lab.working_copy("box1", digest).exists();
    assert_eq!([&in_use, &later[0], &later[1]].map(|digest| has(digest)), [true, false, true]);
    push(limit / 2);
    lab.farm("submit --suite nightly").exits(3).says("raise build_cache");
    lab.write("go", "");
    long.end().exits(0);
}
