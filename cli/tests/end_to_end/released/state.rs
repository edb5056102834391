//! A lab's database, logs, uploads and spool, stored with what the commands then showed of them.

use crate::lab::{Farm, Lab, POCL, noise};
use rustix::process::Signal;
use serde_json::{Map, Value};
use std::path::Path;
use std::process::Command;
use test_postgres::Postgres;

const LISTINGS: [&str; 3] = ["sweep show nightly --json", "builds --json", "pin --json"];
const LOGS: [&str; 3] = ["log 1 api@loud", "log 1 api@wrong", "log 2 api@fine"];

/// Asked of what version 1 could not store. A fixture holds its own questions, so later versions
/// can add to these.
const QUESTIONS: [&str; 6] = [
    "export 4 --out out",
    "export 5 --out out",
    "export 6 --out out",
    "triage 1 --json",
    "diff 1 4 --json",
    "devices --json#/devices/1/holds",
];
const ANSWERS: &str = "answers.json";

pub fn coordinator(lab: &Lab, postgres: Option<&Postgres>) -> Farm {
    let database = postgres.map(|server| format!("--database {}", server.url()));
    let line = format!("coordinator --listen 127.0.0.1:0 {}", database.unwrap_or_default());
    lab.listening(lab.start(&line))
}

fn archive(folder: &Path, postgres: Option<&Postgres>) -> std::path::PathBuf {
    folder.join(postgres.map_or("sqlite.tar.gz", |_| "postgres.tar.gz"))
}

fn tar(lab: &Lab, mode: &str, archive: &Path, members: &str) {
    let mut tar = Command::new("tar");
    tar.current_dir(lab.path("")).args([mode, "--no-same-owner", "-zf"]).arg(archive);
    assert!(tar.args(members.split_whitespace()).status().unwrap().success());
}

/// A command's JSON, or the part of it that the pointer after `#` names.
fn answer(lab: &Lab, question: &str) -> Value {
    let (line, pointer) = question.split_once('#').unwrap_or((question, ""));
    let printed = lab.farm(line).exits(0).stdout;
    let json = if line.starts_with("export") { lab.read("out/results.json") } else { printed };
    json.parse::<Value>().unwrap().pointer(pointer).unwrap().clone()
}

/// All that users can see of the first two runs and the rest.
fn shown(lab: &Lab) -> Value {
    let questions = ["export 1 --out out", "export 2 --out out"].into_iter().chain(LISTINGS);
    let digest = |line| blake3::hash(lab.farm(line).exits(0).stdout.as_bytes()).to_string().into();
    let json = questions.map(|question| answer(lab, question));
    json.chain(LOGS.map(digest)).collect::<Vec<Value>>().into()
}

/// Runs 4 to 6: one gated and labelled with a variant, one under a wrapper, and one imported. Their
/// agent is then drained.
fn record_answers(lab: &Lab) {
    lab.program("tool", r#"echo kept > "$FARM_FILES/report.txt"; exec "$@""#);
    lab.write("agent.toml", "[wrappers.tool]\ncommand = ['./tool']");
    lab.write("results.csv", "api@fine,Pass,0.5\napi@wrong,Fail,0.2\n");
    let _agent = lab.agent("box2", &format!("{POCL} --config agent.toml --allow-env MODE"));
    let submit = "submit --suite cts --device agent=box2 --retries 0";
    let gated = "--against 1 --title a·patch --tag mr=7 --variant fast:MODE=1 --baseline fails.txt";
    for line in [
        &format!("{submit} --test fine|wrong|excused {gated}"),
        &format!("{submit} --test fine --wrapper tool"),
        "import results.csv --target other/gpu --suite cts",
        "pin 4",
        "pin 5",
        "pin 6",
        "drain box2 --reason new·fan",
    ] {
        lab.farm(line).exits(0);
    }
    let answers = QUESTIONS.map(|question| (question.into(), answer(lab, question)));
    lab.write(ANSWERS, Value::from(Map::from_iter(answers)).to_string());
}

pub fn record(folder: &Path) {
    for postgres in [None, Some(&Postgres::start())] {
        let lab = Lab::with(&format!(
            "fine: say é\nloud: {}\nwrong: fail wrong sum\nflaky: fail if every 2 ~/count\n\
             excused: crash\nskipped: skip\nlate: pid ~/late; await ~/go",
            noise()
        ));
        lab.binary("basic", "dirty: crash-at-exit");
        lab.write("fails.txt", "# https://bugs.example/1\napi@excused,Crash\n");
        lab.program("pushed/api/test_api", "printf '\\tonly\\n'");
        let coordinator = coordinator(&lab, postgres);
        let agent = lab.agent("box1", POCL);
        let tests = "--suite cts --test fine|loud|wrong|flaky|excused|skipped|dirty --retries 2";
        lab.farm(&format!("submit {tests} --baseline fails.txt")).exits(1);
        lab.farm("sweep add nightly --schedule 0·2·1·1·* --suite cts --test fine|wrong").exits(0);
        lab.farm("sweep run nightly").exits(1);
        let rest = [
            "sweep pause nightly",
            "pin 1 --note kept",
            "pin 2",
            "push suite cts pushed --name theirs",
        ];
        for line in rest {
            lab.farm(line).exits(0);
        }
        crate::lab::wait_until("the comparison", || {
            lab.farm("sweep show nightly --json").stdout.contains("\"finished\"")
        });

        // Run 3 stays open, with its result only in the spool.
        lab.farm("submit --suite cts --test late --detach").exits(0);
        lab.pid("late");
        record_answers(&lab);
        lab.write("shown.json", shown(&lab).to_string());
        drop(coordinator);
        lab.write("go", "");
        agent.signal(Signal::TERM);
        agent.end().exits(0);
        lab.write("dump.sql", postgres.map(Postgres::dump).unwrap_or_default());
        let members = "shown.json answers.json dump.sql farm/admin.url farm/agent.url farm/coordinator farm/agents/box1/spool";
        tar(&lab, "-c", &archive(folder, postgres), members);
    }
}

/// Later versions may add fields, and change none.
fn assert_holds(new: &Value, old: &Value, place: &str) {
    match (new, old) {
        (Value::Object(_), Value::Object(old)) => {
            old.iter()
                .for_each(|(key, old)| assert_holds(&new[key], old, &format!("{place}.{key}")));
        }
        (Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            for (index, (new, old)) in new.iter().zip(old).enumerate() {
                assert_holds(new, old, &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(new, old, "{place}"),
    }
}

/// The lab as that version left it.
pub fn unpack(version: &Path, postgres: Option<&Postgres>) -> Lab {
    let lab = Lab::new();
    tar(&lab, "-x", &archive(version, postgres), "");
    postgres.inspect(|server| server.load(&lab.read("dump.sql")));
    lab
}

pub fn assert_shows_the_same(lab: &Lab) {
    assert_holds(&shown(lab), &serde_json::from_str(&lab.read("shown.json")).unwrap(), "");
    if lab.path(ANSWERS).exists() {
        for (question, old) in lab.read(ANSWERS).parse::<Map<_, _>>().unwrap() {
            assert_holds(&answer(lab, &question), &old, &question);
        }
        lab.farm("export 5 --out out").exits(0);
        lab.tool("grep -rqx kept out");
    }
}

fn check(version: &Path, postgres: Option<&Postgres>) {
    let lab = unpack(version, postgres);
    let token = || lab.url("farm/admin.url").token;
    let old_token = token();
    let _coordinator = coordinator(&lab, postgres);
    assert_eq!(token(), old_token);
    assert_shows_the_same(&lab);

    // This agent lacks the suite, so the result can come only from its spool.
    let _agent = lab.agent("box1", POCL);
    lab.farm("watch 3").exits(0).verdicts("late=pass");
}

#[test]
fn stored_labs_open_whole_on_sqlite() {
    super::versions().iter().for_each(|version| check(version, None));
}

#[test]
fn stored_labs_open_whole_on_postgres() {
    super::versions().iter().for_each(|version| check(version, Some(&Postgres::start())));
}
