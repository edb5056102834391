//! Uploads and downloads that break off or are damaged.

use super::{UPLOADS, random};
use crate::lab::{Lab, attempts, wait_until};
use crate::proxy::{Mishap, Proxy};
use rustix::process::Signal;
use std::fs;
use std::path::Path;
use test_postgres::Postgres;

const MARK: &str = "the place where it goes wrong";
const LARGE: usize = 16 << 20;

/// A suite with a large file, in which a mishap strikes three quarters of the way.
fn lab_with_large_file() -> Lab {
    let lab = Lab::new();
    lab.build_suite("a");
    let mut content = random(LARGE);
    // A read may split a mark, so there are several. Each is in a piece of its own.
    for piece in 0..3 {
        content[LARGE / 4 * 3 + piece * (256 << 10) + 1000..][..MARK.len()]
            .copy_from_slice(MARK.as_bytes());
    }
    lab.write("suite/large", content);
    lab
}

fn spoil(file: &Path) {
    let mut content = fs::read(file).unwrap();
    let middle = content.len() / 2;
    content[middle] ^= 1;
    fs::write(file, content).unwrap();
}

/// Writes the admin's URL through a new proxy to `proxy.url`.
fn pushers_proxy(lab: &Lab) -> Proxy {
    let proxy = Proxy::new(lab, "proxy.url");
    let token = |file| lab.url(file).token;
    lab.write(
        "proxy.url",
        lab.read("proxy.url").replace(&token("proxy.url"), &token("farm/admin.url")),
    );
    proxy
}

fn wait_for_half_of_the_file(lab: &Lab) {
    wait_until("half of the file to arrive", || {
        let partial =
            fs::read_dir(lab.path(UPLOADS).join("partial")).into_iter().flatten().flatten();
        partial.flat_map(|file| file.metadata()).any(|file| file.len() as usize > LARGE / 2)
    });
}

#[test]
fn an_interrupted_push_goes_on_where_it_was_and_unchanged_files_stay_home() {
    let lab = lab_with_large_file();
    let coordinator = lab.coordinator();
    let proxy = pushers_proxy(&lab);
    let push = "push suite cts suite --name nightly --url proxy.url";
    proxy.arrange(Mishap::Freeze, MARK);
    let first = lab.start(push);
    wait_for_half_of_the_file(&lab);
    drop((first, coordinator));
    let _coordinator = lab.coordinator();
    assert!(lab.builds().is_empty());

    let proxy = pushers_proxy(&lab);
    lab.farm(push).exits(0).says("sent 1 of its 3 files");
    let sent = proxy.heard()[0].len();
    assert!((LARGE / 5..LARGE / 5 * 3).contains(&sent), "{sent}");

    let proxy = pushers_proxy(&lab);
    lab.build_suite("b");
    lab.farm(push).exits(0).says("sent 1 of its 3 files");
    let sent = proxy.heard()[0].len();
    assert!(sent < 10_000, "{sent}");
}

/// The pusher's URL names only the coordinator that is lost.
#[test]
fn a_push_goes_on_with_the_standby_of_a_killed_or_frozen_coordinator() {
    for loss in [Signal::KILL, Signal::STOP] {
        let (lab, postgres) = (lab_with_large_file(), Postgres::start());
        let shared = format!("--files farm/coordinator --database {}", postgres.url());
        let first = lab.coordinator_with(&shared);
        let proxy = pushers_proxy(&lab);
        let _second =
            lab.start(&format!("coordinator --state second --listen 127.0.0.1:0 {shared}"));
        wait_until("the standby in the URL", || lab.read("farm/admin.url").contains(','));
        proxy.arrange(Mishap::Freeze, MARK);
        let push = lab.start("push suite cts suite --name nightly --url proxy.url");
        wait_for_half_of_the_file(&lab);
        first.signal(loss);
        proxy.freeze(false);
        let digest = push.end().says("the upload broke off").digest();

        let _agent = lab.willing_agent("box1", "");
        lab.farm("submit --suite nightly --url farm/admin.url").exits(0);
        let arrived = fs::read(lab.working_copy("box1", &digest).join("large")).unwrap();
        assert!(arrived == fs::read(lab.path("suite/large")).unwrap());
    }
}

#[test]
fn a_push_outlasts_a_cut_link_and_damage_on_the_way() {
    for mishap in [Mishap::Cut, Mishap::Spoil] {
        let lab = lab_with_large_file();
        let _coordinator = lab.coordinator();
        pushers_proxy(&lab).arrange(mishap, MARK);
        let digest = lab.push_suite("--url proxy.url").says("the upload broke off").digest();
        let _agent = lab.willing_agent("box1", "");
        lab.farm("submit --suite nightly").exits(0);
        let arrived = fs::read(lab.working_copy("box1", &digest).join("large")).unwrap();
        assert!(arrived == fs::read(lab.path("suite/large")).unwrap());
    }
}

#[test]
fn a_damaged_or_broken_download_is_fetched_again() {
    let lab = lab_with_large_file();
    let _coordinator = lab.coordinator();
    let digest = lab.push_suite("").digest();
    for (name, mishap, cause) in
        [("box1", Mishap::Spoil, "is damaged"), ("box2", Mishap::Cut, "broke off")]
    {
        Proxy::new(&lab, "proxy.url").arrange(mishap, MARK);
        let agent = lab.willing_agent(name, "--url proxy.url");
        let run = lab.farm(&format!("submit --suite nightly --device {name}")).exits(0);
        assert_eq!(attempts(&run.result("api@a"), "outcome"), ["pass"]);
        agent.says(cause);
        let arrived = fs::read(lab.working_copy(name, &digest).join("large")).unwrap();
        assert!(arrived == fs::read(lab.path("suite/large")).unwrap());
    }
}

#[test]
fn a_damaged_cache_is_fetched_again_and_a_damaged_upload_is_pushed_again() {
    let lab = Lab::new();
    lab.build_suite("a");
    lab.write("suite/data", random(100_000));
    let _coordinator = lab.coordinator();
    let digest = lab.push_suite("").digest();
    let spoil_the_cache = || {
        lab.vault("farm/agents/box1/builds").iter().for_each(|file| spoil(file));
        ["api/test_api", "data"]
            .iter()
            .for_each(|file| spoil(&lab.working_copy("box1", &digest).join(file)));
    };
    let agent = lab.willing_agent("box1", "");
    lab.farm("submit --suite nightly").exits(0);
    drop(agent);
    spoil_the_cache();
    let agent = lab.willing_agent("box1", "");
    lab.farm("submit --suite nightly").exits(0);
    assert!(
        fs::read(lab.working_copy("box1", &digest).join("data")).unwrap()
            == fs::read(lab.path("suite/data")).unwrap()
    );

    drop(agent);
    spoil_the_cache();
    lab.vault(UPLOADS)[..2].iter().for_each(|file| spoil(file));
    let _agent = lab.willing_agent("box1", "");
    lab.farm("submit --suite nightly")
        .exits(3)
        .says("the coordinator's copy is damaged or gone; push the build again");
    lab.push_suite("").exits(0).says("sent 2 of its 3 files");
    lab.farm("submit --suite nightly").exits(0);
}
