//! `farm backup` and `farm restore`.

use crate::lab::{Lab, POCL, many, noise};
use std::os::unix::fs::PermissionsExt;

#[test]
fn a_backup_of_a_running_lab_restores_it_with_its_open_run() {
    let lab = Lab::with(&format!(
        "big: {}; fail\ngate: pid ~/gate; await ~/go\n{}",
        noise(),
        many(20, "pass")
    ));
    let coordinator = lab.coordinator();
    let _agent = lab.agent("box1", &format!("{POCL} --jobs 2"));
    lab.farm("submit --suite cts --test big --retries 0").exits(1);
    let log = lab.farm("log 1 api@big").exits(0).stdout;
    assert!(lab.path("farm/coordinator/logs/1").exists(), "the log is large enough to be a file");
    lab.farm("submit --suite cts --test gate|t0 --detach").exits(0);
    lab.pid("gate");
    lab.farm("backup saved").exits(0).says("runs: 2");
    assert_eq!(lab.path("saved").metadata().unwrap().permissions().mode() & 0o077, 0);
    lab.write("go", "");
    let whole = lab.farm("watch 2").exits(0).results().len();
    lab.farm("submit --suite cts --test t0").exits(0);

    // The agent lives on, and knows of leases that the backup does not.
    drop(coordinator);
    let again = lab.coordinator_command("");
    lab.farm("restore saved").exits(64).says("holds a database");
    std::fs::remove_dir_all(lab.path("farm/coordinator")).unwrap();
    std::fs::remove_file(lab.path("farm/agent.url")).unwrap();
    lab.farm("restore saved").exits(0).says("runs: 2");
    let _coordinator = lab.listening(lab.spawn(again));
    assert_eq!(lab.farm("log 1 api@big").exits(0).stdout, log);
    assert_eq!((lab.farm("watch 2").exits(0).results().len(), whole), (21, 21));
    lab.farm("matrix 3").exits(64);
}

#[test]
fn what_cannot_be_backed_up_or_restored_is_refused_and_nothing_is_touched() {
    let lab = Lab::with("a");
    lab.farm("backup saved").exits(64).says("holds no database");
    lab.run("").exits(0);
    lab.write("taken/precious", "kept");
    lab.farm("backup taken").exits(64).says("exists");
    lab.farm("restore taken --state fresh").exits(64).says("no folder that farm backup wrote");
    assert_eq!(lab.read("taken/precious"), "kept");

    lab.farm("backup saved").exits(0);
    let database = std::fs::read(lab.path("saved/coordinator/farm.db")).unwrap();
    lab.write("saved/coordinator/farm.db", &database[..database.len() / 2]);
    lab.farm("restore saved --state fresh").exits(3).says("cannot copy the database");
    assert!(!lab.path("fresh/coordinator/farm.db").exists());

    drop(lab.coordinator_with("--database sqlite://other.db"));
    lab.farm("backup stale").exits(64).says("sqlite://other.db");
}
