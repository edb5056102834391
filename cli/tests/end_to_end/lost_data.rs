//! Mishaps and commands that must cost a lab none of what it has stored.

use crate::lab::{Lab, POCL, noise};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use test_postgres::Postgres;

/// Each file in the folder, with its content.
fn files_in(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let of_entry = |path: PathBuf| match path.is_dir() {
        true => files_in(&path),
        false => [(path.clone(), fs::read(path).unwrap())].into(),
    };
    fs::read_dir(folder).unwrap().flat_map(|entry| of_entry(entry.unwrap().path())).collect()
}

fn remove_database(lab: &Lab) {
    for file in ["farm.db", "farm.db-wal", "farm.db-shm"] {
        let _ = fs::remove_file(lab.path("farm/coordinator").join(file));
    }
}

#[test]
fn no_lab_starts_among_the_logs_of_one_whose_database_is_missing_or_empty() {
    let lab = Lab::with(&format!("big: {}", noise()));
    lab.run("").exits(0);
    lab.farm("backup saved").exits(0);
    remove_database(&lab);
    for fault in ["farm.db is missing", "farm.db is empty"] {
        let before = files_in(&lab.path("farm"));
        let mut coordinator = lab.coordinator_command("");
        coordinator.env_remove("FARM_DATABASE");
        lab.spawn(coordinator).end().exits(3).says(fault);
        lab.run("").exits(3).says(fault);
        lab.farm("runs").exits(3).says(fault);
        assert!(files_in(&lab.path("farm")) == before, "the state folder has changed");
        lab.write("farm/coordinator/farm.db", "");
    }
    lab.farm("restore saved").exits(0);
    lab.farm("log 1 api@big").exits(0);
}

#[test]
fn uploads_outlast_a_start_on_the_wrong_database() {
    let (lab, postgres) = (Lab::new(), Postgres::start());
    let on = |url: &str| lab.coordinator_command(&format!("--database {url}"));
    lab.build_suite("a");
    let coordinator = lab.listening(lab.spawn(on(&postgres.url())));
    lab.push_suite("").exits(0);
    drop(coordinator);
    let before = files_in(&lab.path("farm/coordinator/uploads"));

    let mut forgetful = lab.coordinator_command("");
    forgetful.env_remove("FARM_DATABASE");
    lab.spawn(forgetful).end().exits(3).says("kept its database in postgres://");
    postgres.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public");
    lab.spawn(on(&postgres.url())).end().exits(3).says("is empty");
    assert_eq!(postgres.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"), "0");
    assert!(files_in(&lab.path("farm/coordinator/uploads")) == before);
}

#[test]
fn numbers_go_on_after_an_older_backup_is_restored() {
    let lab = Lab::with(&format!("big: {}", noise()));
    let last_log =
        |run: &str| files_in(&lab.path("farm/coordinator/logs").join(run)).pop_last().unwrap().0;
    let lease_of =
        |run| -> u32 { last_log(run).file_prefix().unwrap().to_str().unwrap().parse().unwrap() };
    lab.run("").exits(0);
    lab.farm("backup saved").exits(0);
    lab.run("").exits(0).says("Run 2 ");
    let lease = lease_of("2");
    fs::remove_dir_all(lab.path("farm/coordinator")).unwrap();
    lab.farm("restore saved").exits(0);
    lab.run("").exits(0).says("Run 3 ");
    assert!(lease_of("3") > lease);
    lab.farm("matrix 2").exits(64).says("newer than a backup that was restored");

    // An earlier farm noted no numbers, but its logs tell.
    remove_database(&lab);
    fs::remove_file(lab.path("farm/last-numbers")).unwrap();
    lab.farm("restore saved").exits(0);
    lab.run("").exits(0).says("Run 4 ");
}

#[test]
fn a_dry_run_changes_nothing_and_an_interrupted_run_goes_on_after_it() {
    let lab = Lab::with("a: record ~/log\nb: pid ~/pid; await ~/go; record ~/log");
    lab.run("--dry-run").exits(0).says("2 tests would run");
    assert!(!lab.path("farm").exists());

    let run = lab.start(&format!("run {POCL} --suite cts=cts --jobs 1"));
    lab.pid("pid");
    drop(run);
    // The first reader moves the killed process's journal into the file.
    let runs = lab.farm("runs --json").exits(0).stdout;
    let stored = || fs::read(lab.path("farm/coordinator/farm.db")).unwrap();
    let before = stored();
    lab.write("go", "");
    let ran = lab.read("log");
    lab.run("--dry-run").exits(0).says("2 tests would run");
    assert_eq!((lab.farm("runs --json").exits(0).stdout, lab.read("log")), (runs, ran));
    assert!(stored() == before, "the database has changed");
    lab.farm("run --resume 1").exits(0).says("Run 1 ").verdicts("a=pass b=pass");
}

/// The library that makes a process's time of day wrong.
fn faketime() -> PathBuf {
    let folders = fs::read_dir("/usr/lib").unwrap().flatten();
    let mut libraries = folders.map(|folder| folder.path().join("faketime/libfaketimeMT.so.1"));
    libraries.find(|library| library.exists()).expect("install libfaketime")
}

#[test]
fn a_clock_that_is_wrong_by_a_year_either_way_removes_nothing() {
    let lab = Lab::new();
    lab.build_suite("a");
    lab.binary("api", &format!("big: {}", noise()));
    // Each start makes a pass over runs and builds at once.
    let start = |offset: &str| {
        let mut command =
            lab.coordinator_command("--keep-runs 30d --keep-passing-logs 9d --keep-builds 9d");
        command
            .env("LD_PRELOAD", faketime())
            .env("FAKETIME", offset)
            .env("DONT_FAKE_MONOTONIC", "1");
        lab.listening(lab.spawn(command))
    };
    let coordinator = start("-1y");
    let _agent = lab.agent("box", POCL);
    lab.push_suite("").exits(0);
    lab.farm("submit --suite cts").exits(0);
    lab.farm("submit --suite cts").exits(0);
    let uploads = files_in(&lab.path("farm/coordinator/uploads"));
    drop(coordinator);
    for offset in ["+0", "+1y"] {
        let coordinator = start(offset);
        coordinator.says("has joined");
        lab.farm("submit --suite cts").exits(0);
        lab.farm("log 1 api@big").exits(0);
        lab.farm("builds").exits(0).says("nightly");
        assert!(files_in(&lab.path("farm/coordinator/uploads")) == uploads);
    }
}
