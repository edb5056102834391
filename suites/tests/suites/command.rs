//! Suites of commands, run for real.

use crate::fixture::{Fixture, POCL, assert_reason, outcomes};
use farm_model::{Isolation, SuiteError};
use farm_suites::Exit;
use std::time::Duration;

pub fn suite(toml: &str) -> Fixture {
    let fixture = Fixture::new("command");
    fixture.write("tests.toml", toml);
    fixture
}

/// One test for each name and script, all under the same rules.
fn scripts(rules: &str, tests: &[(&str, &str)]) -> Fixture {
    let table = |(name, script): &(&str, &str)| {
        format!("[[test]]\nname = '{name}'\ncommand = ['sh', '-c', '''{script}''']\n")
    };
    suite(&format!("[defaults]\n{rules}\n{}", tests.iter().map(table).collect::<String>()))
}

#[test]
fn the_exit_status_decides_by_default() {
    let readings = scripts(
        "",
        &[
            ("a", "echo FAILED"),
            ("b", "echo ERROR: 1 is not 2; echo bye; exit 77"),
            ("c", "kill -SEGV $$"),
            ("d", "no-such-tool"),
            ("e", "exit 127"),
        ],
    )
    .run_each();
    assert_eq!(outcomes(&readings), "a=pass b=fail c=crash d=not_run e=fail");
    assert_reason(&readings["b"], "exited with status 77: ERROR: 1 is not 2");
    assert_reason(&readings["c"], "SIGSEGV");
    assert_reason(&readings["d"], "no-such-tool: not found");
}

#[test]
fn any_sign_of_a_failure_outranks_a_skip_and_a_pass() {
    let rules = "pass_status = [0, 3]\nskip_status = 77\npass_pattern = '^OK$'\n\
                 skip_pattern = '^SKIP'\nfail_pattern = 'BAD'";
    let readings = scripts(
        rules,
        &[
            ("a", r"printf 'x\r\nOK\r\n'; exit 3"),
            ("b", "echo NOT OK"),
            ("c", "echo OK; exit 1"),
            ("d", "echo OK; echo too BAD >&2"),
            ("e", "echo no fp64; exit 77"),
            ("f", "echo SKIP: no fp16"),
            ("g", "echo SKIP; exit 1"),
            ("h", "echo BAD; exit 77"),
            ("i", "echo OK; kill -ABRT $$"),
        ],
    )
    .run_each();
    let expected = "a=pass b=fail c=fail d=fail e=skip f=skip g=fail h=fail i=crash";
    assert_eq!(outcomes(&readings), expected);
    for (name, part) in [("b", "matches ^OK$"), ("d", "too BAD"), ("e", "fp64"), ("f", "fp16")] {
        assert_reason(&readings[name], part);
    }
}

#[test]
fn tap_gives_subtests() {
    let fixture = scripts("tap = true", &[("t", "")]);
    let read = |output, exit| fixture.replay("t", &[""], output, exit);
    let all = read(
        "TAP version 14\n1..7\nok 1 - a\nnot ok 2 b\n  ---\n  ok: no\n  ...\nok 3 - c # SKIP no \
         images\nnot ok 4 - d # TODO bug\nok 5 - e # todo\n    not ok 1 - inner\nok 6\n\
         not ok 7 - f \\# TODO",
        Exit::Code(1),
    );
    let expected = "a=pass b=fail c=skip d=skip e=pass 6=pass f # TODO=fail";
    assert_eq!(all.subtests().join(" "), expected);
    assert_eq!(all.reason(0), "2 of 7 failed, first b: not ok");

    for (output, exit, outcome, reason) in [
        ("ok 1\nok 2\n1..2", Exit::Code(0), "pass", ""),
        ("1..0 # SKIP no device", Exit::Code(0), "skip", "no device"),
        ("1..1\nok 1 # skipped: old", Exit::Code(0), "skip", "old"),
        ("1..3\nok 1", Exit::Code(0), "fail", "planned 3 tests, and ran 1"),
        ("ok 1", Exit::Code(0), "fail", "no TAP plan"),
        ("", Exit::Code(0), "fail", "no TAP plan"),
        ("1..1\nok 1\nBail out! lost", Exit::Code(0), "fail", "lost"),
        ("1..1\nok 1\nnot ok: 2", Exit::Code(0), "fail", "not ok: 2"),
        ("1..2\nnot ok - a\nok - a", Exit::Code(0), "fail", "first a"),
        ("1..1\nok 1", Exit::Code(2), "fail", "status 2"),
        ("1..1\nok 1", Exit::Signal(11), "crash", "SIGSEGV"),
    ] {
        let report = read(output, exit);
        assert_eq!(report.summary(1), outcome, "{output}");
        assert!(report.reason(0).contains(reason), "{}", report.reason(0));
    }
}

#[test]
fn a_pass_gives_the_measurements_that_it_prints() {
    let rules = r"measure = [
        { name = 'memory', after = 'Memory', pattern = 'float +: (\S+)', unit = 'GB/s', better = 'higher' },
        { name = 'latency', pattern = 'latency: (\S+)', better = 'lower' }]";
    let fixture = scripts(rules, &[("t", "")]);
    assert_eq!(fixture.list(None)[0].isolation, Isolation::Hardware);
    let read = |output, status| fixture.replay("t", &[""], output, Exit::Code(status));
    let figures = |output, status| -> Vec<_> {
        let found = read(output, status).readings.remove(&0).unwrap().measurements;
        found.into_iter().map(|m| (m.value, m.unit, m.higher_is_better)).collect()
    };
    let output = "Compute\nfloat : 1\nMemory\nfloat : 2.5\nfloat : 3\nlatency: 4e-2";
    assert_eq!(
        figures(output, 0),
        [(2.5, Some("GB/s".into()), Some(true)), (0.04, None, Some(false))]
    );
    assert_eq!([figures(output, 1), figures("float : 1", 0)], [[], []]);
    assert!(read("float : 1", 0).reason(0).contains("printed none of its measurements"));
    for output in ["latency: 1,234", "latency: inf"] {
        assert!(read(output, 0).reason(0).contains("which is no number"));
    }
}

#[test]
fn a_command_lists_tests_whose_names_stay_text() {
    let fixture = suite(
        r#"[[test]]
        name = "all"
        list = ["./list"]
        list_pattern = '^ *test: (.*)'
        command = ["sh", "-c", 'test="$1"; [ "${test}" != b ]', "sh", "{test}"]

        [[test]]
        name = "broken"
        list = ["sh", "-c", "echo a; echo no lit >&2; exit 2"]
        command = ["true", "{test}"]"#,
    );
    let list =
        "echo Tests:; echo test: noise >&2; printf '  test: %s\\r\\n' b '$(touch x) {seed}' b";
    fixture.write_program("list", list);
    let readings = fixture.run_each();
    assert_eq!(outcomes(&readings), "all@$(touch x) {seed}=pass all@b=fail broken=not_run");
    assert_reason(&readings["broken"], "exited with status 2: no lit");
    assert!(!fixture.suite.join("x").exists());

    assert!(matches!(fixture.launch("all", &["unlisted"]), Err(SuiteError::Lab(_))));
    assert!(matches!(fixture.launch("./list", &[""]), Err(SuiteError::BadInput(_))));
}

#[test]
fn a_test_gets_its_folder_variables_and_limit() {
    let mut fixture = suite(
        r#"defaults = { timeout = 90, env = { A = "1", B = "1" } }
        [[test]]
        name = "a"
        command = ["./run", "{seed}", "{build}/x", "{print}"]
        directory = "sub"
        env = { B = "{device_name}", LD_LIBRARY_PATH = "/own" }
        timeout = "2m"
        alone = true
        [[test]]
        name = "b"
        command = ["./absent"]"#,
    );
    fixture.write_program("sub/run", "");
    fixture.environment.insert("LD_LIBRARY_PATH".into(), "/drivers".into());
    let limits: Vec<_> = fixture.list(None).iter().map(|t| (t.time_limit, t.isolation)).collect();
    let seconds = Duration::from_secs;
    assert_eq!(limits, [(seconds(120), Isolation::Hardware), (seconds(90), Isolation::Process)]);

    let (command, root) = (fixture.launch("a", &[""]).unwrap().command, fixture.suite.display());
    assert_eq!(command.program, format!("{root}/sub/run"));
    assert_eq!(command.directory, format!("{root}/sub"));
    assert_eq!(command.arguments, ["77", &format!("{root}/x"), "{print}"]);
    let variables: Vec<_> = command.environment.values().collect();
    assert_eq!(variables, ["1", "Card", "/drivers:/own"]);
    assert_reason(&fixture.run_each()["b"], "there is no executable ./absent");
}

#[test]
fn a_test_sees_only_its_device_or_is_told_which_or_does_not_run() {
    let mut fixture = suite(
        r#"[[test]]
        name = "any"
        command = ["sh", "-c", '[ $POCL_DEVICES = pthread ]']
        [[test]]
        name = "own"
        command = ["true"]
        env.OCL_ICD_VENDORS = "/other"
        [[test]]
        name = "told"
        command = ["sh", "-c", 'exit {device_index}']"#,
    );
    fixture.add_equal_card(POCL);
    let readings = fixture.run_each();
    assert_eq!(outcomes(&readings), "any=pass own=not_run told=pass");
    assert_reason(&readings["own"], "the test sets OCL_ICD_VENDORS");

    fixture.add_equal_card("Unknown");
    let readings = fixture.run_each();
    assert_reason(&readings["any"], "has 2 devices, and farm cannot hide the others");
    assert_reason(&readings["told"], "exited with status 1");
}

#[test]
fn a_malformed_file_gets_its_line_and_cause() {
    const START: &str = "# Tests\n[[test]]\nname = 'a'\ncommand = ['true']\n";
    for (rest, expected) in [
        ("timeuot = 1", "5: unknown field `timeuot`"),
        ("timeout = 'soon'", "5: write a time"),
        ("timeout = 0", "5: write a time"),
        ("\nfail_pattern = '('", "6: bad regular expression \"(\""),
        ("pass_pattern = ''", "5: an empty pattern"),
        ("skip_status = [256]", "5: write exit statuses"),
        ("skip_status = 0", "2: the status 0 is in both"),
        (
            "measure = [{ name = 'm', pattern = 'x', better = 'lower' }]",
            "2: the measurement \"m\" needs a group",
        ),
        (
            "measure = [{ name = 'm', pattern = '(x)', better = 'more' }]",
            "5: unknown variant `more`",
        ),
        ("measure = [{ name = ' ', pattern = '(x)', better = 'lower' }]", "5: write 1 to 200"),
        ("list = ['ls']", "2: with a list, the command needs {test}"),
        ("env.'A=B' = ''", "2: no process can have"),
        ("[[test]]\nname = 'b'\ncommand = 'ls -l'", "7: write a program and its arguments"),
        ("[[test]]\nname = 'b'\ncommand = []", "7: write a program"),
        ("[[test]]\nname = 'b'", "5: this test has no command"),
        ("[[test]]\ncommand = ['true']", "5: this test has no name"),
        ("[[test]]\nname = 'a'\ncommand = ['true']", "5: the test in line 2 is named \"a\" too"),
        ("[[test]]\nname = 'a@b'\ncommand = ['true']", "5: a name can hold no @"),
        ("[[test]]\nname = 'b'\ncommand = ['bash', '-ec', 'x {test}']", "5: a shell would run"),
        ("[[test]\n", "5: "),
    ] {
        let error = suite(&format!("{START}{rest}")).open().err().unwrap().to_string();
        assert!(error.contains(&format!("tests.toml:{expected}")), "{error}");
    }
    for (content, expected) in [("", "no [[test]] table"), (&"#".repeat(9 << 20), "than 8 MiB")] {
        assert!(suite(content).open().err().unwrap().to_string().contains(expected));
    }
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let clean = "[[test]]\nname = 'é'\ncommand = ['sh', '-c', '''\ncd .\nexit 0\n''']\n";
    let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16: Vec<_> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [saved.into_bytes(), utf16] {
        let fixture = suite("");
        fixture.write("tests.toml", content);
        assert_eq!(outcomes(&fixture.run_each()), "é=pass");
    }
}

#[test]
fn a_folder_needs_one_file_that_is_meant() {
    let fixture = scripts("", &[("a", "")]);
    fixture.write("pyproject.toml", "");
    assert_eq!(fixture.names(None), ["a"]);
    fixture.write("other.toml", "");
    assert!(fixture.open().err().unwrap().to_string().contains("name one farm.toml"));
    fixture.write("farm.toml", "[[test]]\nname = 'b'\ncommand = ['true']");
    assert_eq!(fixture.names(None), ["b"]);
}

#[test]
fn the_build_covers_programs_and_inputs_but_not_what_tests_write() {
    let fixture =
        suite("inputs = ['data']\n[[test]]\nname = 'a'\ncommand = ['./run', 'x.sh', 'out.txt']");
    fixture.assert_build_covers(&["run", "x.sh", "data/k.cl"], &["out.txt"]);
}
