//! Seeded properties of the parsers. `Report::read` checks every reader's promises on the way.

use crate::fixture::Fixture;
use farm_model::{Outcome, TestList};
use farm_suites::Exit;
use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use std::collections::BTreeSet;
use std::time::Duration;

const HEADER: &str = "Compute Device Name = Card, Compute Device Vendor = V";

fn for_all<S: Strategy>(cases: u32, strategy: S, property: impl Fn(S::Value)) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        property(value);
        Ok(())
    });
    outcome.unwrap();
}

fn exits() -> impl Strategy<Value = Exit> {
    let timeout = Exit::TimedOut(Duration::from_secs(1));
    select(vec![Exit::Code(0), Exit::Code(1), Exit::Code(127), Exit::Signal(11), timeout])
}

/// Lines that mean something to a reader, in any order, among noise.
fn outputs(lines: &'static [&'static str]) -> impl Strategy<Value = String> {
    let line = prop_oneof![6 => select(lines).prop_map(String::from), 1 => ".{0,20}"];
    vec(line, 0..14).prop_map(|lines| lines.join("\n"))
}

#[test]
fn a_cts_test_passes_only_on_its_own_lines() {
    const LINES: &[&str] = &[
        HEADER,
        "a...",
        "b...",
        "a passed",
        "a FAILED",
        "b passed",
        "PASSED test.",
        "FAILED test.",
        "FAILED sub-test.",
        "clFinish failed",
        "Test skipped while initialization",
        "Usage: x",
    ];
    let fixture = Fixture::cts(&[("test_x", "")]);
    let batches = select(vec![&["a"][..], &["a", "b"], &["(whole)"]]);
    for_all(
        1500,
        (outputs(LINES), any::<bool>(), exits(), batches),
        |(output, start, exit, cases)| {
            let output = if start { format!("{HEADER}\na...\n{output}") } else { output };
            for (position, reading) in fixture.replay("test_x", cases, &output, exit).readings {
                if reading.outcome == Outcome::Pass {
                    let name =
                        reading.subtests.first().map_or(cases[position], |first| &first.name);
                    let evidence =
                        [HEADER.into(), format!("{name}...\n"), format!("{name} passed\n")];
                    assert!(evidence.iter().all(|line| output.contains(line)));
                }
            }
        },
    );
}

#[test]
fn a_cts_crash_blames_one_test_and_spares_those_before() {
    const RESULTS: [(&str, &str); 3] =
        [("passed", "pass"), ("FAILED", "fail"), ("test not supported", "skip")];
    let fixture = Fixture::cts(&[("test_x", "")]);
    let tests = vec((select(&RESULTS[..]), "[ -E]{0,20}"), 0..6);
    for_all(300, tests, |tests| {
        // Each name ends in all those before it.
        let names: Vec<_> = (1..=tests.len() + 2).map(|length| "t".repeat(length)).collect();
        let mut output = format!("{HEADER}\n");
        let mut expected = String::new();
        for (((result, outcome), noise), name) in tests.iter().zip(&names) {
            output += &format!("{name}...\n{noise}{name} {result}\n");
            expected += &format!("{outcome} ");
        }
        output += &format!("{}...\n", names[tests.len()]);
        let cases: Vec<_> = names.iter().map(String::as_str).collect();
        let report = fixture.replay("test_x", &cases, &output, Exit::Signal(11));
        assert_eq!(report.summary(cases.len()), expected + "crash -");
    });
}

#[test]
fn a_split_row_runs_what_the_row_runs() {
    let fixture = Fixture::cts(&[("test_x", "ab\nidle\naa\nb\npid_b\nba")]);
    let words =
        select(&["aa", "ab", "b", "ba", "a*", "b*", "*", "i*", "p*", "all", "-w", "7", "z"][..]);
    for_all(150, vec(words, 0..4), |words| {
        let started = |command: &str, case: &str| -> Vec<String> {
            let command = fixture.launch(command, &[case]).unwrap().command;
            let output = fixture.execute(&command).unwrap().output;
            output.lines().filter(|line| line.ends_with("...")).map(String::from).collect()
        };
        let row = format!("test_x {}", words.join(" "));
        let tests = fixture.list(Some(&format!("R,{row}")));
        let mut split: Vec<_> = tests.iter().flat_map(|t| started(&t.command, &t.case)).collect();
        let mut verbatim = started(&row, "(verbatim)");
        split.sort();
        verbatim.sort();
        assert_eq!(split, verbatim);
    });
}

#[test]
fn a_cts_listing_is_taken_whole_or_not_at_all() {
    let fixture = Fixture::new("cts");
    fixture.write_program("test_x", "cat test_x.script");
    for_all(60, vec("(\t[a-c]{1,3}|\t[a-c ]{2,3}|[A-Z]{0,5})", 0..6), |lines| {
        fixture.write("test_x.script", lines.join("\n"));
        let indented = lines.iter().filter(|line| line.starts_with('\t'));
        let mut all: Vec<_> = indented.map(|line| format!("x@{}", line.trim())).collect();
        all.sort();
        let names = fixture.names(None);
        assert!(names == all || names == ["x"], "{names:?}");
    });
}

#[test]
fn a_list_is_read_alike_however_it_is_saved() {
    let fixture = Fixture::cts(&[("test_x", "a")]);
    let names = btree_set("[A-Z]([a-zé ()/]{0,6}[a-z])?", 1..5);
    let form = (select(&[",", ";", "\t"][..]), "\"?", " {0,2}", 0..3usize, "\n|\r\n|\n\n");
    for_all(200, (names, form), |(names, (separator, quote, blanks, padding, end))| {
        let padding = separator.repeat(padding);
        let row =
            |name| format!("{quote}{name}{quote}{separator}{blanks}test_x{padding}{blanks}{end}");
        let text: String = names.iter().map(row).collect();
        let expected: Vec<_> = names.iter().map(|name| format!("{name}@a")).collect();
        assert_eq!(fixture.names(Some(&text)), expected);
    });
}

#[test]
fn no_list_leads_out_of_the_suite() {
    let fixture = Fixture::cts(&[("a/test_x", "a"), ("test_x", "a")]);
    let path = r"(/|\./|\.\./|a/|suite/){0,4}test_x";
    let rest = r#"( -w| \.| \.\.| /x| --compilation-program| x|[,;"$`é\n ]){0,3}"#;
    for_all(400, (path, rest), |(path, rest)| {
        let text = format!("R,{path}{rest}");
        let verdict =
            farm_suites::cts_rows(&TestList { file_name: "list.csv".into(), text: text.clone() })
                .map(drop);
        assert_eq!(verdict, fixture.ask(Some(&text), true).map(drop));
        if let Ok(launch) = fixture.launch(&format!("{path}{rest}"), &["a"]) {
            let program = std::fs::canonicalize(&launch.command.program).unwrap();
            assert!(program.starts_with(fixture.suite.canonicalize().unwrap()));
            let arguments = launch.command.arguments.join(" ");
            assert!(!arguments.contains(['/', '$', '`', ';']) && !arguments.contains("-program "));
        }
    });
}

#[test]
fn a_piglit_test_passes_only_on_its_result_and_names_each_subtest_once() {
    const PASS: &str = r#"PIGLIT: {"result": "pass" }"#;
    const LINES: &[&str] = &[
        PASS,
        r#"PIGLIT: {"result": "skip" }"#,
        r#"PIGLIT: {"subtest": {"a,b" : "pass"}}"#,
        r#"PIGLIT: {"subtest": {"a-b" : "odd"}}"#,
        r#"PIGLIT: {"subtest": {""#,
        "#   Device: Other",
    ];
    let fixture = crate::piglit::small();
    for_all(400, (outputs(LINES), exits()), |(output, exit)| {
        let reading = &fixture.replay("cl-a", &["api@a-b"], &output, exit).readings[&0];
        assert!(reading.subtests.len() <= 1);
        let has_evidence =
            output.contains(PASS) && !output.contains("Other") && exit == Exit::Code(0);
        assert!(reading.outcome != Outcome::Pass || has_evidence);
    });
}

#[test]
fn a_piglit_command_survives_pythons_quoting() {
    let fixture = crate::piglit::small();
    for_all(100, vec(r#"[a-z ,'"\\\[\]é]{0,6}"#, 0..4), |arguments| {
        let quoted =
            |word: &String| format!(", '{}'", word.replace('\\', r"\\").replace('\'', r"\'"));
        let list = arguments.iter().map(quoted).collect::<String>().replace('"', "&quot;");
        let option = format!(r#"<option name="command" value="['cl-a'{list}]"/>"#);
        fixture.write("tests/cl.xml", format!(r#"<Test type="cl" name="t">{option}</Test>"#));
        assert_eq!(fixture.launch("cl-a", &["t"]).unwrap().command.arguments, arguments);
    });
}

#[test]
fn a_googletest_case_passes_only_on_its_own_lines() {
    const LINES: &[&str] = &[
        "[ RUN      ] S.A",
        "[ RUN      ] S.AB",
        "[       OK ] S.A (0 ms)",
        "[       OK ] S.AB",
        "[  FAILED  ] S.A, where",
        "[  SKIPPED ] S.AB",
        "[----------] 2 tests from S",
        "x: Failure",
        "x: Skipped",
        "[  PASSED  ] 2 tests.",
    ];
    let fixture = crate::gtest::lister();
    std::fs::write(fixture.suite.with_file_name("listing"), "S.\n  A\n  AB\n").unwrap();
    for_all(200, (outputs(LINES), exits(), 1..=2usize), |(output, exit, count)| {
        let report = fixture.replay("unit", &["S.A", "S.AB"][..count], &output, exit);
        for (position, reading) in report.readings {
            let has_evidence =
                report.started.contains(&position) && output.contains(LINES[2 + position]);
            assert!(reading.outcome != Outcome::Pass || has_evidence);
        }
    });
}

#[test]
fn a_googletest_listing_gives_each_device_every_parameter_once() {
    let fixture = crate::gtest::lister();
    let others = btree_set("(CUDA|AMDGPU)_[D-F][a-z]{1,4}_[0-3]", 0..3);
    for_all(
        40,
        (btree_set("[a-b0-9]{1,3}", 1..4), others, 0..9),
        |(parameters, others, number)| {
            let mut listing = "Noise, at first\nS.  # TypeParam = int\n".to_owned();
            for device in others.iter().chain([&format!("CUDA_Card_{number}")]) {
                listing.extend(
                    parameters.iter().map(|p| format!("  C/{device}__{p}  # GetParam() = 1\n")),
                );
            }
            std::fs::write(fixture.suite.with_file_name("listing"), listing).unwrap();
            let expected: BTreeSet<_> = parameters.iter().map(|p| format!("S.C/{p}")).collect();
            assert_eq!(fixture.names(None), Vec::from_iter(expected));
        },
    );
}

#[test]
fn tap_passes_only_if_it_is_whole_and_nothing_in_it_failed() {
    const LINES: &[&str] =
        &["1..1", "1..2", "ok", "ok 2 - b", "ok # SKIP", "not ok", "  not ok", "Bail out!"];
    let fixture = crate::command::suite("[[test]]\nname = 't'\ncommand = ['true']\ntap = true");
    for_all(600, (vec(select(LINES), 0..5), exits()), |(lines, exit)| {
        let count = |start| lines.iter().filter(|line| line.starts_with(start)).count();
        let is_whole = count("1..") == 1 && lines.contains(&&*format!("1..{}", count("ok")));
        let passes = is_whole
            && exit == Exit::Code(0)
            && count("not ok") + count("Bail") == 0
            && count("ok") > count("ok # SKIP");
        let summary = fixture.replay("t", &[""], &lines.join("\n"), exit).summary(1);
        assert_eq!(summary == "pass", passes, "{lines:?}");
    });
}
