//! Coordinators that share a PostgreSQL server and a folder.

use crate::lab::{Farm, Lab, POCL, many, noise, wait_until};
use rustix::process::Signal;
use test_postgres::{PgBouncer, Postgres};

fn lab_with_gate() -> Lab {
    let gate = "gate: pid ~/gate; await ~/go; record ~/log";
    Lab::with(&format!("big: {}\n{gate}\n{}", noise(), many(20, "record ~/log")))
}

fn coordinator(lab: &Lab, postgres: &Postgres, state: &str, options: &str) -> Farm {
    lab.start(&format!(
        "coordinator --state {state} --listen 0.0.0.0:0 --advertise 127.0.0.1 --database {} {options}",
        postgres.url()
    ))
}

fn probe(address: &str, route: &str) -> u16 {
    let mut request = std::process::Command::new("curl");
    request.args([
        "--silent",
        "--insecure",
        "--http1.1",
        "--noproxy",
        "*",
        "--output",
        "/dev/null",
    ]);
    request.args(["--write-out", "%{http_code}", &format!("https://{address}/{route}")]);
    String::from_utf8(request.output().unwrap().stdout).unwrap().parse().unwrap()
}

/// The first coordinator is lost while a test runs. The agent and the submitter have URLs from
/// before there was a standby.
fn standby_takes_over(loss: Signal) -> (Lab, Postgres, [Farm; 3]) {
    let (lab, postgres) = (lab_with_gate(), Postgres::start());
    let first = lab.listening(coordinator(&lab, &postgres, "farm", "--files shared"));
    let first_address = lab.address();
    let agent = lab.agent("box1", &format!("{POCL} --jobs 1"));
    lab.farm("submit --suite cts --test big").exits(0);
    let log = lab.farm("log 1 api@big").exits(0).stdout;
    let submit = lab.start("submit --suite cts --url farm/admin.url");
    lab.pid("gate");

    let second = coordinator(&lab, &postgres, "second", "--files shared");
    second.says("standing by");
    wait_until("the standby in the URL", || lab.read("farm/admin.url").contains(','));
    let standby = lab.url("farm/admin.url").each().last().unwrap().address;
    wait_until("the agent to learn of it", || {
        lab.read("farm/agents/box1/coordinators").contains(&standby)
    });
    assert_eq!([probe(&standby, "healthz"), probe(&standby, "readyz")], [200, 503]);
    assert_eq!(probe(&first_address, "readyz"), 200);
    lab.farm("runs --url farm/admin.url").exits(0);

    first.signal(loss);
    lab.write("go", "");
    assert_eq!(submit.end().exits(0).results().len(), 22);
    assert_eq!(lab.read("log").lines().count(), 21, "nothing ran twice");
    assert_eq!(probe(&standby, "readyz"), 200);
    assert_eq!(lab.farm("log 1 api@big --url farm/admin.url").exits(0).stdout, log);
    (lab, postgres, [first, second, agent])
}

#[test]
fn a_standby_takes_over_from_a_killed_coordinator_and_a_restarted_agent_finds_it() {
    let (lab, _postgres, [_, _second, agent]) = standby_takes_over(Signal::KILL);
    drop(agent);
    let first_only = lab.url("farm/agent.url").each().next().unwrap();
    lab.write("farm/agent.url", first_only.reveal());
    lab.agent("box1", POCL);
}

#[test]
fn a_frozen_coordinator_is_deposed_and_stands_by_when_it_wakes() {
    let (lab, postgres, [first, second, _agent]) = standby_takes_over(Signal::STOP);
    let stored = || postgres.sql("SELECT epoch, (SELECT count(*) FROM results) FROM lab");
    assert_eq!(stored(), "2|23");
    first.signal(Signal::CONT);
    first.says("standing by");
    assert_eq!(stored(), "2|23");
    second.signal(Signal::TERM);
    second.end().exits(0);
    lab.farm("submit --suite cts --test big --url second/admin.url").exits(0);
}

#[test]
fn a_database_that_goes_away_loses_nothing() {
    let (lab, mut postgres) = (lab_with_gate(), Postgres::start());
    let coordinator = lab.listening(coordinator(&lab, &postgres, "farm", ""));
    let _agent = lab.agent("box1", &format!("{POCL} --jobs 1"));
    let submit = lab.start("submit --suite cts");
    lab.pid("gate");
    postgres.crash();
    coordinator.says("trying again");
    assert_eq!(probe(&lab.address(), "readyz"), 503);
    lab.farm("runs").exits(3).says("cannot use its database");
    let before = lab.read("log").lines().count();
    lab.write("go", "");
    wait_until("work without a database", || lab.read("log").lines().count() > before);
    postgres.recover();
    assert_eq!(submit.end().exits(0).results().len(), 22);
    assert_eq!(lab.read("log").lines().count(), 21);
}

#[test]
fn mistakes_are_named_and_the_password_is_not() {
    let (lab, postgres) = (Lab::new(), Postgres::start());
    let good = postgres.url();
    postgres.sql("CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0");
    let first =
        lab.listening(coordinator(&lab, &postgres, "farm", "--files shared --log-format json"));
    let elsewhere = coordinator(&lab, &postgres, "second", "").end();
    let mut said = elsewhere.exits(64).says("is not the folder that holds").stderr;
    for (database, status, cause) in [
        (good.replace("@", "x@"), 3, "password authentication failed"),
        (format!("{good}x"), 3, "does not exist"),
        (good.replace("/postgres", "/latin"), 3, "its encoding is LATIN1"),
        (good.replace("@", "/@"), 64, "percent-encode"),
        (good.replace("postgres:", "mysql:"), 64, "--database takes"),
    ] {
        let line = format!("coordinator --state third --listen 127.0.0.1:0 --database {database}");
        said += &lab.farm(&line).exits(status).says(cause).stderr;
    }
    for line in first.stderr().lines() {
        let event: serde_json::Value = serde_json::from_str(line).unwrap();
        assert!(
            event["timestamp"].is_string()
                && event["level"].is_string()
                && event["message"].is_string()
        );
    }
    said +=
        &(first.stderr() + &lab.farm("backup saved").exits(64).says("postgres://127.0.0.1").stderr);
    assert!(!said.contains("s3cret"), "{said}");
}

#[test]
fn coordinators_take_turns_behind_pgbouncer_and_refuse_a_pool_that_shares_sessions() {
    let (lab, postgres) = (lab_with_gate(), Postgres::start());
    let behind = |pool: &PgBouncer, state: &str| {
        let place = format!("--state {state} --files shared --listen 127.0.0.1:0");
        lab.start(&format!("coordinator {place} --database {}", pool.url()))
    };
    let sharing = PgBouncer::start(&postgres, "transaction");
    behind(&sharing, "farm").end().exits(3).says("set pool_mode = session");

    let pool = PgBouncer::start(&postgres, "session");
    let first = lab.listening(behind(&pool, "farm"));
    let _agent = lab.agent("box1", POCL);
    lab.farm("submit --suite cts --test big").exits(0);
    let second = behind(&pool, "second");
    second.says("standing by");
    first.signal(Signal::STOP);
    second.says("listening at");
    first.signal(Signal::CONT);
    first.says("standing by");
    drop(second);
    wait_until("the first to lead again", || first.stderr().matches("listening at").count() == 2);
    lab.farm("log 1 api@big").exits(0);
    assert_eq!(postgres.sql("SELECT epoch FROM lab"), "3");
}
