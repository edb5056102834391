//! Test binaries that lie, crash, hang and litter.

use crate::lab::{Lab, POCL, attempts, is_alive, many, text};
use std::process::Command;

#[test]
fn only_what_a_binary_prints_counts_not_its_exit_status() {
    Lab::with("x: fail; status 0\ny").run("--retries 0").exits(1).verdicts("x=fail y=pass");
    Lab::with("x: skip\ny: skip").run("").exits(0).verdicts("x=skip y=skip");
    Lab::with("@init: skip\nx\ny").run("").exits(0).verdicts("x=skip y=skip");
    Lab::with("@init: usage\nx\ny").run("").exits(3).verdicts("x=not_run y=not_run").says("usage");
    Lab::with("@init: exit 0\nx").run("").exits(3).verdicts("x=not_run");
}

#[test]
fn a_crash_or_hang_costs_only_its_own_test() {
    for (action, verdict) in [("crash", "crash"), ("hang", "timeout")] {
        let lab = Lab::with(
            &many(30, "record ~/log").replace("t0002: record ~/log", &format!("t0002: {action}")),
        );
        let done = lab.run("--timeout 3s --retries 0 --jobs 1").exits(1);
        for result in done.results() {
            let expected = if result["test"] == "api@t0002" { verdict } else { "pass" };
            assert_eq!(result["verdict"], expected, "{result}");
        }
        assert_eq!(attempts(&done.result("api@t0002"), "purpose"), ["scheduled", "confirm"]);
        assert_eq!(lab.read("log").lines().count(), 29, "each of the others ran once");
    }
}

#[test]
fn a_crash_at_exit_belongs_to_the_row_and_the_passes_stand() {
    let lab = Lab::with("a\nb: crash-at-exit");
    lab.run("").exits(1).verdicts("api=crash a=pass b=pass");
    lab.farm("log latest api").exits(0).says("SIGSEGV");
    lab.farm("history api").exits(0).says("CRASH");
    lab.farm("run --failed-in latest").exits(1).verdicts("api=crash a=pass b=pass");
}

#[test]
fn results_from_another_device_do_not_count() {
    let lab = Lab::with("@start: device Some Other GPU\na\nb: fail");
    lab.run("").exits(3).verdicts("a=not_run b=not_run").says("Some Other GPU");
}

#[test]
fn inherited_variables_steer_nothing_and_no_token_gets_through() {
    let lab = Lab::with("a: environment");
    let mut command = lab.command(&format!("run {POCL} --suite cts=cts --env DECLARED=1"));
    let steering = [("CL_WIMPY_MODE", "1"), ("CL_DEVICE_INDEX", "7"), ("GTEST_FILTER", "x")];
    command.envs(steering).env("FARM_URL", "http://s3cret@localhost:1").env("UNRELATED", "private");
    lab.spawn(command).end().exits(0).verdicts("a=pass");
    let log = lab
        .farm("log latest api@a")
        .says("DECLARED=1")
        .says("UNRELATED=private")
        .says("CL_DEVICE_INDEX=0");
    assert!(
        !["WIMPY", "GTEST", "s3cret"].iter().any(|word| log.stdout.contains(word)),
        "{}",
        log.stdout
    );
    assert!(!lab.farm("repro latest api@a").says("DECLARED=1").stdout.contains("UNRELATED"));
}

#[test]
fn each_process_has_a_temporary_folder_that_is_removed() {
    let lab = Lab::with("a: scratch same; environment");
    lab.run("--repeat 4").exits(0).verdicts("a=pass");
    let log = lab.farm("log latest api@a").stdout;
    let folder = log.lines().find_map(|line| line.strip_prefix("TMPDIR=")).unwrap();
    assert!(
        folder.starts_with(lab.path("").to_str().unwrap())
            && !std::path::Path::new(folder).exists()
    );
}

#[test]
fn wild_output_is_read_and_kept_harmless() {
    let lab = Lab::new();
    lab.binary("bytes", "a: invalid-utf8; escapes; fail \x1b[2J=cmd()");
    lab.binary("line", "a: say head; print-line 300000000; say tail; pid ~/printed; await ~/go");
    lab.binary("lines", "a: print 6000000");
    let run = lab.start(&format!("run {POCL} --suite cts=cts --retries 0"));
    lab.pid("printed");
    let status =
        std::fs::read_to_string(format!("/proc/{}/status", run.pid().as_raw_pid())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    assert!(peak.trim_end_matches("kB").trim().parse::<u32>().unwrap() < 150_000, "{peak}");
    lab.write("go", "");
    let done = run.end().exits(1).verdicts("bytes@a=fail line@a=pass lines@a=pass");
    let log = lab.farm("log latest bytes@a").exits(0);
    assert!(![&done.stdout, &done.stderr, &log.stdout].iter().any(|text| text.contains('\x1b')));
    assert!(lab.farm("log latest bytes@a --raw").stdout.contains('\x1b'));
    let cut = lab.farm("log latest line@a").exits(0).stdout;
    assert!(
        cut.len() < 18 << 20
            && ["head", "bytes are left out", "tail"].iter().all(|w| cut.contains(w))
    );
    assert!(lab.farm("log latest lines@a").exits(0).stdout.len() > 6_000_000);
    let well_formed =
        Command::new("xmllint").arg("--noout").arg(done.out.join("junit.xml")).status();
    assert!(well_formed.expect("xmllint is installed").success());
}

#[test]
fn a_listing_larger_than_four_mebibytes_arrives() {
    let name = "n".repeat(400);
    let lab = Lab::with(&(0..6000).map(|number| format!("{name}{number}\n")).collect::<String>());
    assert_eq!(lab.run("--test n5999$").exits(0).results().len(), 1);
}

#[test]
fn a_log_that_is_larger_than_four_mebibytes_when_compressed_arrives() {
    let lab = Lab::new();
    let noise = "head -c 5000000 /dev/urandom | base64 | tee ../../printed";
    lab.program("cts/api/test_api", &format!("[ $1 = --list ] && exec printf '\\ta\\n'\n{noise}"));
    lab.run("").exits(3);
    let (log, printed) = (lab.farm("log latest api@a").exits(0).stdout, lab.read("printed"));
    assert!(
        printed.len() > 6_000_000 && log == printed,
        "{} bytes of {}",
        log.len(),
        printed.len()
    );
}

#[test]
fn children_that_hold_the_pipe_delay_nothing_and_are_killed() {
    let lab = Lab::with("a: child ~/child; daemon ~/daemon");
    lab.run("").exits(0).verdicts("a=pass");
    assert!(!is_alive(lab.pid("child")) && !is_alive(lab.pid("daemon")));
}

#[test]
fn a_retry_has_a_fresh_compiler_cache() {
    let lab = Lab::with("a: crash if env POCL_CACHE_DIR=~/damaged");
    let done = lab.run(&format!("--env POCL_CACHE_DIR={}", lab.path("damaged").display())).exits(0);
    assert_eq!(
        attempts(&done.verdicts("a=flake").result("api@a"), "outcome")[..2],
        ["crash", "pass"]
    );
}

#[test]
fn a_driver_that_aborts_or_hangs_while_enumerating_spares_the_others() {
    let lab = Lab::with("a");
    for (name, statement) in [("aborts", "abort()"), ("hangs", "for (;;) pause()")] {
        let includes = "#include <stdlib.h>\n#include <unistd.h>\n";
        lab.write(
            "icd.c",
            format!("{includes}__attribute__((constructor)) void f() {{ {statement}; }}"),
        );
        let library = format!("{name}.so");
        let compiled = Command::new("cc")
            .args(["-shared", "-fPIC", "icd.c", "-o", &library])
            .current_dir(lab.path(""))
            .status();
        assert!(compiled.unwrap().success());
    }
    let done = lab
        .run("--driver aborts=./aborts.so --driver hangs=./hangs.so")
        .exits(0)
        .verdicts("a=pass");
    assert!(text(&done.result("api@a")["target"]).starts_with("pocl/"));
    lab.farm("devices").exits(0).says("SIGABRT").says("timed out");
}
