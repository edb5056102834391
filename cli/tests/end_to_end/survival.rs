//! Processes that are killed, links that die and disks that fill.

use crate::lab::{Farm, Lab, POCL, attempts, is_alive, many, through, wait_until};
use crate::proxy::Proxy;
use rustix::process::{Resource, Rlimit, Signal, getrlimit, prlimit};
use std::os::unix::process::CommandExt;
use std::process::Command;

#[test]
fn agents_work_on_while_the_coordinator_is_dead_and_nothing_runs_twice() {
    let lab =
        Lab::with(&format!("a: pid ~/a; await ~/go; record ~/log\n{}", many(20, "record ~/log")));
    let coordinator = lab.coordinator();
    let _agent = lab.agent("box1", &format!("{POCL} --jobs 1"));
    let submit = lab.start("submit --suite cts");
    lab.pid("a");
    let watch = lab.start("watch latest");
    watch.says("done");
    drop(coordinator);
    lab.write("go", "");
    wait_until("work without a coordinator", || lab.read("log").lines().count() >= 2);
    let _coordinator = lab.coordinator();
    assert_eq!(submit.end().exits(0).says("reconnecting").results().len(), 21);
    watch.end().exits(0);
    assert_eq!(lab.read("log").lines().count(), 21);
}

#[test]
fn the_coordinator_stops_while_streams_are_open() {
    let lab = Lab::with("a: pid ~/a; hang");
    let coordinator = lab.coordinator();
    let proxy = Proxy::new(&lab, "proxy.url");
    let _agent = lab.agent("box1", &format!("{POCL} --url proxy.url"));
    let _submit = lab.start("submit --suite cts");
    lab.pid("a");
    proxy.freeze(true);
    coordinator.signal(Signal::TERM);
    coordinator.end().exits(0);
}

#[test]
fn a_killed_agent_takes_its_processes_along_and_its_work_moves_to_a_twin() {
    let lab = Lab::with("a: child ~/child; daemon ~/daemon; pid ~/a; await ~/go");
    let _coordinator = lab.coordinator();
    let first = lab.agent("box1", POCL);
    let submit = lab.start("submit --suite cts");
    let pids = ["a", "child", "daemon"].map(|file| lab.pid(file));
    drop(first);
    wait_until("the processes to die", || !pids.into_iter().any(is_alive));
    lab.write("go", "");
    let _twin = lab.agent("box2", POCL);
    assert_eq!(attempts(&submit.end().exits(0).result("api@a"), "device"), ["box2/pocl/0"]);
}

#[test]
fn without_a_device_tests_wait_and_then_end_as_not_run() {
    let lab = Lab::with("a: pid ~/a; hang");
    let _coordinator = lab.coordinator();
    let agent = lab.agent("box1", POCL);
    let submit = lab.start("submit --suite cts --device-wait 2s");
    lab.pid("a");
    drop(agent);
    submit.end().exits(3).verdicts("a=not_run").says("had no device in service for 2.00s");
}

/// Makes an agent's spool look as it does after a reboot.
fn reboot(lab: &Lab, agent: &str) {
    let file = format!("farm/agents/{agent}/spool/records");
    let bytes = std::fs::read(lab.path(&file)).unwrap();
    let (header, records) =
        bytes[8..].split_at(u32::from_le_bytes(bytes[..4].try_into().unwrap()) as usize);
    let mut header: serde_json::Value = serde_json::from_slice(header).unwrap();
    header["boot_id"] = "an earlier boot".into();
    let header = header.to_string().into_bytes();
    let (length, checksum) =
        ((header.len() as u32).to_le_bytes(), crc32fast::hash(&header).to_le_bytes());
    lab.write(&file, [&length[..], &checksum, &header, records].concat());
}

#[test]
fn a_test_that_takes_the_machine_down_is_a_crash_and_its_neighbour_is_not() {
    let lab = Lab::with("killer: pid ~/killer; hang\nneighbour: pid ~/neighbour; await ~/go");
    let _coordinator = lab.coordinator();
    let options = format!("{POCL} --jobs 2");
    let mut agent = lab.agent("box1", &options);
    let submit = lab.start("submit --suite cts");
    lab.pid("neighbour");
    for _ in 0..2 {
        lab.pid("killer");
        drop(agent);
        lab.write("killer", "");
        lab.write("go", "");
        reboot(&lab, "box1");
        agent = lab.agent("box1", &options);
    }
    submit.end().exits(1).verdicts("killer=crash neighbour=pass").says("machine went down");
    assert_eq!(lab.read("killer"), "", "it got no third machine");
}

#[test]
fn both_ends_notice_a_link_that_dies_without_a_word() {
    let lab = Lab::with("a: pid ~/a; await ~/go; record ~/log\nb: record ~/log");
    let coordinator = lab.coordinator();
    let proxy = Proxy::new(&lab, "proxy.url");
    let agent = lab.agent("box1", &format!("{POCL} --url proxy.url"));
    let submit = lab.start("submit --suite cts");
    lab.pid("a");
    proxy.freeze(true);
    lab.write("go", "");
    agent.says("no link to the coordinator");
    coordinator.says("agent box1 has left");
    proxy.freeze(false);
    submit.end().exits(0).verdicts("a=pass b=pass");
    assert_eq!(lab.read("log").lines().count(), 2);
}

/// Makes a write past the file size limit fail as on a full disk, instead of killing the process.
/// Standard error goes through `cat`, which the limit does not bind.
fn with_limitable_disk(lab: &Lab, farm: Command, ready: &str) -> Farm {
    let mut shell = through(&["bash", "-c", "exec \"$0\" \"$@\" 2> >(cat >&2)"], &farm);
    // The limit would not bind a database in another process.
    shell.env_remove("FARM_DATABASE");
    // SAFETY: signal is safe to call between fork and exec.
    unsafe {
        shell.pre_exec(|| {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            Ok(())
        });
    }
    let farm = lab.spawn(shell);
    farm.says(ready);
    farm
}

fn set_disk_full(farm: &Farm, full: bool) {
    let maximum = getrlimit(Resource::Fsize).maximum;
    let current = if full { Some(0) } else { maximum };
    prlimit(Some(farm.pid()), Resource::Fsize, Rlimit { current, maximum }).unwrap();
}

#[test]
fn a_full_disk_on_either_side_is_told_and_loses_nothing() {
    for on_coordinator in [true, false] {
        let lab = Lab::with(&format!("a: pid ~/a; await ~/go\n{}", many(20, "pass")));
        let coordinator = with_limitable_disk(&lab, lab.coordinator_command(""), "listening at");
        let agent = with_limitable_disk(
            &lab,
            lab.agent_command("box1", &format!("{POCL} --jobs 1")),
            "has joined",
        );
        let submit = lab.start("submit --suite cts");
        lab.pid("a");
        let victim = if on_coordinator { &coordinator } else { &agent };
        set_disk_full(victim, true);
        lab.write("go", "");
        if on_coordinator {
            submit.says("cannot store results");
        } else {
            wait_until("the agent's complaint", || {
                lab.farm("devices").stdout.contains("disk full")
            });
        }
        set_disk_full(victim, false);
        let results = submit.end().exits(0).results();
        assert!(results.len() == 21 && results.iter().all(|result| result["verdict"] == "pass"));
    }
}

#[test]
fn an_agents_wrong_clock_changes_nothing() {
    let lab = Lab::with("a");
    let _coordinator = lab.coordinator();
    let mut command = lab.agent_command("box1", POCL);
    let library =
        format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
    assert!(std::path::Path::new(&library).exists(), "install libfaketime");
    command
        .env("LD_PRELOAD", library)
        .env("FAKETIME", "-3000d")
        .env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    let agent = lab.spawn(command);
    agent.says("has joined");
    let done = lab.farm("submit --suite cts").exits(0);
    let submitted = done.exported()["run"]["submitted_at"].as_str().unwrap().to_owned();
    assert!(!agent.stderr().starts_with(&submitted[..4]), "the agent lives in another year");
    assert_eq!(attempts(&done.result("api@a"), "started_at")[0][..4], submitted[..4]);
}

#[test]
fn a_test_that_kills_its_agent_each_time_is_given_up() {
    for wiped in [false, true] {
        let lab = Lab::with("a: sleep 300; pid ~/a; hang");
        let _coordinator = lab.coordinator();
        let mut agent = lab.agent("box1", POCL);
        let submit = lab.start("submit --suite cts");
        for _ in 0..4 {
            lab.pid("a");
            drop(agent);
            lab.write("a", "");
            if wiped {
                std::fs::remove_dir_all(lab.path("farm/agents/box1/spool")).unwrap();
            }
            agent = lab.agent("box1", POCL);
        }
        submit.end().exits(3).says("its agent died each of the 4 times");
    }
}

#[test]
fn a_shutdown_that_signals_the_tests_too_is_no_crash() {
    let lab = Lab::with("a: pid ~/a; await ~/go");
    let _coordinator = lab.coordinator();
    let agent = lab.agent("box1", POCL);
    let submit = lab.start("submit --suite cts --retries 0");
    let test = rustix::process::Pid::from_raw(lab.pid("a")).unwrap();
    rustix::process::kill_process(test, Signal::TERM).unwrap();
    agent.signal(Signal::TERM);
    agent.end().exits(0);
    lab.write("go", "");
    let _agent = lab.agent("box1", POCL);
    submit.end().exits(0).verdicts("a=pass");
}
