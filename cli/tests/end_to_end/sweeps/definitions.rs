//! `farm sweep add` and `apply`, and who may use them.

use super::hook::SECRET;
use super::{NEVER, show};
use crate::lab::Lab;
use serde_json::json;

const FILE: &str = r#"
[sweep.nightly]
schedule = "30 2 * * mon-fri"
time_zone = "Europe/Berlin"
deadline = "5h"
suites = ["cts", "builtin"]
device = "type=gpu"
with-driver = ["mesa"]
baseline = "expected/fails.txt"
each_device = true
priority = -1

[sweep.weekly]
schedule = "@weekly"
"#;

fn lab_with_file() -> Lab {
    let lab = Lab::new();
    lab.write("ci/sweeps.toml", FILE);
    lab.write("ci/expected/fails.txt", "api@a,Fail\n");
    lab
}

#[test]
fn a_file_is_applied_as_the_same_options_would_be_and_again_changes_nothing() {
    let lab = lab_with_file();
    let mut without_zones = lab.coordinator_command("");
    without_zones.env("TZDIR", lab.path("ci/expected"));
    let _coordinator = lab.listening(lab.spawn(without_zones));
    lab.farm("sweep apply ci/sweeps.toml --dry-run").exits(0).says("nightly added");
    lab.farm("sweep list").exits(0).says("no sweep yet");
    lab.farm("sweep apply ci/sweeps.toml").exits(0).says("nightly added").says("02:30 CE");
    let options = "--schedule 30·2·*·*·mon-fri --time-zone Europe/Berlin --deadline 5h --suite cts \
         --suite builtin --device type=gpu --with-driver mesa --baseline ci/expected/fails.txt \
         --each-device --priority -1";
    lab.farm(&format!("sweep add nightly {options}")).exits(64).says("add --replace");
    lab.farm(&format!("sweep add nightly {options} --replace")).exits(0).says("nightly unchanged");

    let windows = format!("\u{feff}{}", FILE.replace('\n', "\r\n"));
    lab.write(
        "ci/sweeps.toml",
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    lab.farm("sweep pause weekly").exits(0);
    lab.farm(&format!("sweep add other {NEVER}")).exits(0);
    lab.farm("sweep apply ci/sweeps.toml")
        .exits(0)
        .says("nightly unchanged")
        .says("weekly unchanged paused");
    lab.write("ci/expected/fails.txt", "api@a,Fail\napi@b,Crash\n");
    lab.farm("sweep apply ci/sweeps.toml --prune")
        .exits(0)
        .says("nightly changed")
        .says("other removed");
    lab.farm("sweep show nightly").exits(0).says("2 baseline lines");
    assert_eq!(show(&lab, "nightly")["with_drivers"], json!(["mesa"]));
}

#[test]
fn a_fault_in_a_file_names_its_line_and_nothing_is_applied() {
    let lab = lab_with_file();
    let _coordinator = lab.coordinator();
    let (unquoted, ftp) =
        (format!("webhook = https://h/{SECRET}"), format!("webhook = 'ftp://h/{SECRET}'"));
    for (line, expected) in [
        ("time_zone = 'Mars/Olympus'", "sweep weekly: \"Mars/Olympus\" is no time zone"),
        ("deadline = 'soon'", "sweep weekly: deadline: write a time like"),
        ("deadline = 0", "sweep weekly: the deadline must be more than 0"),
        ("suit = 'cts'", "sweep weekly: suit is no option"),
        ("out = 'results'", "sweep weekly: --out is not for a sweep"),
        ("resume = true", "sweep weekly: --resume is not for a sweep"),
        ("each_device = 'yes'", "sweep weekly: each_device takes true or false"),
        ("retries = [1, 2]", "sweep weekly: retries takes one string or number"),
        ("devices = ['gpu', 'vendor=']", "sweep weekly: bad device selector"),
        ("tests = '('", "sweep weekly:"),
        ("skips = 'absent.txt'", "sweep weekly: cannot read absent.txt"),
        ("webhook_env = 'FARM_TEST_UNSET'", "sweep weekly: the variable FARM_TEST_UNSET"),
        (&ftp, "sweep weekly: the webhook is no http"),
        (&unquoted, ""),
        ("[sweep.third]", "sweep third: the key schedule is missing"),
        ("[sweep.'a b']\nschedule = '@daily'", "sweep a b: \"a b\" cannot be the name"),
        ("[sweeps.third]", "each sweep is a table"),
        ("[sweep.nightly]", "duplicate"),
    ] {
        lab.write("ci/sweeps.toml", format!("{FILE}{line}\n"));
        let refused = lab.farm("sweep apply ci/sweeps.toml").exits(64);
        assert!(
            !refused.says(format!("ci/sweeps.toml:15: {expected}").trim()).stderr.contains(SECRET)
        );
    }
    lab.write("ci/sweeps.toml", FILE.replace("@weekly", "0 25 * * *"));
    lab.farm("sweep apply ci/sweeps.toml")
        .exits(64)
        .says("toml:14: sweep weekly: \"0 25 * * *\" is no schedule");
    lab.write("ci/sweeps.toml", "# nothing\n");
    lab.farm("sweep apply ci/sweeps.toml --prune").exits(64).says("has no sweep");
    for option in ["--out=x", "--dry-run", "--failed-in=1", "--resume"] {
        let name = option.split('=').next().unwrap();
        lab.farm(&format!("sweep add x {NEVER} {option}"))
            .exits(64)
            .says(&format!("{name} is not for a sweep"));
    }
    lab.farm("sweep list").exits(0).says("no sweep yet");
}

#[test]
fn only_an_admin_sets_changes_or_drops_a_webhook() {
    let lab = lab_with_file();
    let _coordinator = lab.coordinator();
    lab.write("ci.url", lab.farm("token create ci --role submitter").exits(0).stdout);
    let add = |options: &str| lab.farm(&format!("sweep add told {NEVER} --replace {options}"));
    let hook = "--webhook http://127.0.0.1:9/never-called";
    add(&format!("{hook} --url ci.url")).exits(64).says("needs the role admin");
    add(hook).exits(0);
    add(&format!("{hook} --seed 1 --url ci.url")).exits(0).says("told changed");
    add(&format!("{hook}2 --url ci.url")).exits(64).says("needs the role admin");
    add("--url ci.url").exits(64).says("needs the role admin");
    lab.farm("sweep remove told --url ci.url").exits(64).says("needs the role admin");
    lab.farm("sweep apply ci/sweeps.toml --prune --url ci.url")
        .exits(64)
        .says("needs the role admin");
    lab.farm("sweep show weekly").exits(64);
    assert_eq!(show(&lab, "told")["has_webhook"], true);
}
