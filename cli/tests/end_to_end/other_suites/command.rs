//! Suites of commands.

use super::{EQUAL_CARDS, SEES_ONE};
use crate::lab::{Lab, POCL};
use crate::web::site::{Site, each};

#[test]
fn commands_are_retried_reproduced_and_kept_in_a_baseline() {
    let lab = Lab::new();
    lab.write(
        "tests.toml",
        r#"[[test]]
        name = "flaky"
        command = ["sh", "-c", "[ -e tried ] || { touch tried; exit 1; }"]
        [[test]]
        name = "listed"
        list = ["printf", 'good\nbad\n']
        command = ["sh", "-c", 'echo "it is $1"; [ "$1" = good ]', "sh", "{test}"]
        [[test]]
        name = "slow"
        command = ["sleep", "60"]
        timeout = 0.2
        [[test]]
        name = "tap"
        command = ["printf", '1..2\nok - a\nnot ok - b\n']
        tap = true"#,
    );
    let run = format!("run {POCL} --suite command=tests.toml --retries 1");
    lab.farm(&run).exits(1).verdicts(
        "flaky=flake listed@bad=fail listed@good=pass slow=timeout tap@a=pass tap@b=fail",
    );
    assert_eq!(lab.reproduce("listed@bad"), "it is bad\n");
    lab.write("expect/fails.txt", "");
    lab.farm("baseline latest --expectations expect").exits(0);
    lab.farm(&format!("{run} --expectations expect")).exits(0).verdicts(
        "flaky=pass listed@bad=expected_fail listed@good=pass slow=expected_fail tap@a=pass \
         tap@b=expected_fail",
    );
}

#[test]
fn a_pushed_command_runs_and_each_of_two_devices_is_seen_alone() {
    let lab = Lab::new();
    lab.write("suite/tests.toml", "[[test]]\nname = 'one'\ncommand = ['./check']");
    lab.program("suite/check", SEES_ONE);
    let both = lab.farm(&format!("run {POCL} {EQUAL_CARDS} --suite command=suite/tests.toml"));
    both.exits(0).verdicts("one=pass one=pass");
    lab.run_pushed("command").exits(0).verdicts("one=pass");
}

#[test]
fn a_measurement_is_plotted_and_is_listed_once_it_has_worsened_beyond_its_noise() {
    let lab = Lab::new();
    lab.write(
        "suite/tests.toml",
        r#"[defaults]
        command = ["cat", "../{test}"]
        measure = [{ name = "rate", pattern = '(\S+)', unit = "GB/s", better = "higher" }]
        [[test]]
        name = "noisy"
        [[test]]
        name = "steady""#,
    );
    let site = Site::without_agents(lab);
    let lab = &site.lab;
    let _agent = lab.agent("box1", &format!("{POCL} --suite command=suite/tests.toml"));
    for (noisy, steady) in [(100, 100), (80, 101), (120, 99), (90, 100), (100, 100), (75, 75)] {
        lab.write("noisy", noisy.to_string());
        lab.write("steady", steady.to_string());
        lab.farm("submit --suite command").exits(0);
    }
    let diff: serde_json::Value = lab.farm("diff 5 6 --json").exits(0).stdout.parse().unwrap();
    let [worse] = &diff["worse_measurements"].as_array().unwrap()[..] else { panic!("{diff}") };
    assert_eq!(worse["test"], "steady");
    assert_eq!(worse["detail"], "rate 100 → 75 GB/s (was 99 to 101 in 5 runs)");
    assert_eq!(
        each(&site.json("/compare?after=6")["lists"]["worse_measurements"], "test"),
        "steady"
    );

    let history = lab.farm("history steady").exits(0).stdout;
    let row = history.lines().find(|line| line.contains("GB/s")).unwrap().split_whitespace();
    assert_eq!(Vec::from_iter(row), ["rate", "GB/s", "75", "100", "100", "99", "101", "100"]);
    let browser = site.browse("/history?test=steady");
    assert_eq!(browser.texts("h2"), ["rate (higher is better)", "Duration"]);
    assert_eq!(browser.texts(".plots figcaption b")[0], "75 GB/s");
    assert_eq!(browser.texts(".plot svg a").len(), 12);
}

#[test]
fn a_malformed_file_is_refused_with_its_line() {
    let lab = Lab::new();
    lab.write("suite/tests.toml", "[[test]]\nname = 'a'\ncomand = ['true']");
    for line in ["run --suite command=suite/tests.toml", "push suite command suite --name mine"] {
        lab.farm(line).exits(64).says("tests.toml:3: unknown field `comand`");
    }
}
