//! `farm backup` and `farm restore`.

use crate::lab::{Lab, POCL, many, noise};
use std::os::unix::fs::PermissionsExt;
use test_postgres::Postgres;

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

#[test]
fn a_lab_moves_to_postgres_and_back_with_its_agent_and_its_open_run() {
    let script = format!("big: {}; fail\ngate: pid ~/gate; await ~/go\nplain: say é", noise());
    let (lab, postgres) = (Lab::with(&script), Postgres::start());
    let coordinator = lab.coordinator();
    let _agent = lab.agent("box1", &format!("{POCL} --allow-pushed"));
    lab.program("pushed/api/test_api", "printf '\\tonly\\n'");
    lab.farm("push suite cts pushed --name theirs").exits(0);
    lab.farm("submit --suite cts --test big|plain --retries 0").exits(1);
    lab.farm("submit --suite cts --test gate --detach").exits(0);
    lab.pid("gate");
    lab.write("old.url", lab.create_token("viewer").reveal());
    let shown = || {
        let lines = ["log 1 api@big", "log 1 api@plain", "triage 1 --json", "builds --json"];
        let said = lines.map(|line| lab.farm(&format!("{line} --url old.url")).exits(0).stdout);
        (said, lab.farm("watch 1 --url old.url").exits(1).exported())
    };
    let before = shown();

    drop(coordinator);
    let there = format!("--state there --files shared --database {}", postgres.url());
    lab.farm("backup first").exits(0);
    lab.write("others/logs/1/precious", "kept");
    lab.farm(&format!("restore first {}", there.replace("shared", "others")))
        .exits(64)
        .says("another lab's files");
    lab.farm(&format!("restore first {there}")).exits(0).says("runs: 2");
    lab.farm(&format!("restore first {}", there.replace("shared", "new")))
        .exits(64)
        .says("is in use or not empty");
    let coordinator = lab.coordinator_with(&there);
    assert_eq!(shown(), before);
    lab.write("go", "");
    let second = lab.farm("watch 2 --url old.url").exits(0).verdicts("gate=pass").results();
    lab.farm("submit --suite cts --test plain --url farm/admin.url").exits(0);

    lab.farm(&format!("backup second {}", there.replace("shared", "others")))
        .exits(64)
        .says("is not the folder of");
    lab.farm(&format!("backup live {there}")).exits(0).says("runs: 3");
    drop(coordinator);
    lab.farm(&format!("backup second {there}")).exits(0);
    lab.farm("restore second --state back").exits(0).says("runs: 3");
    let _coordinator = lab.coordinator_with("--state back");
    assert_eq!(shown(), before);
    assert_eq!(lab.farm("watch 2 --url old.url").exits(0).results(), second);
    let next = lab.farm("submit --suite cts --test plain --url farm/admin.url").exits(0);
    assert_eq!(next.result("api@plain")["reference"]["run"], 3);

    // Row for row, in every table.
    let again = Postgres::start();
    lab.farm(&format!("restore second --state again --database {}", again.url())).exits(0);
    let tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'";
    for table in postgres.sql(tables).lines().filter(|table| *table != "_sqlx_migrations") {
        let rows = format!("SELECT CAST(t AS TEXT) FROM {table} t ORDER BY 1");
        assert_eq!(again.sql(&rows), postgres.sql(&rows), "{table}");
    }
}
