//! The readers of tests' output, held to the promises of their trait and to positive evidence.

use crate::builtin::Builtin;
use crate::fixture::{Fixture, with_context};
use crate::input::{pick, text};
use farm_model::Outcome;
use farm_suites::{Adapter, Batch, Event, Exit};
use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

const EXITS: &[Exit] = &[
    Exit::Code(0),
    Exit::Code(1),
    Exit::Code(127),
    Exit::Signal(11),
    Exit::TimedOut(Duration::from_secs(1)),
];

/// Nothing may pass unless the output holds `evidence`, in any letter case.
fn check(adapter: &dyn Adapter, batch: Batch, bytes: &[u8], phrases: &[&str], evidence: &str) {
    check_listed(adapter, "S.\n  A\n  AB\n", batch, bytes, phrases, evidence);
}

fn check_listed(
    adapter: &dyn Adapter,
    listing: &str,
    batch: Batch,
    mut bytes: &[u8],
    phrases: &[&str],
    evidence: &str,
) {
    let (exit, output) = (pick(&mut bytes, EXITS), text(bytes, phrases));
    let launch = with_context(listing, Exit::Code(0), |context| adapter.launch(&batch, context));
    let mut reader = launch.unwrap().reader;
    let mut events: Vec<_> = output.lines().flat_map(|line| reader.line(line)).collect();
    events.extend(reader.finish(exit));

    let mut readings = BTreeMap::new();
    for event in events {
        let (Event::Started(position) | Event::Ended(position, _)) = event else { continue };
        assert!(position < batch.cases.len());
        assert!(!readings.contains_key(&position), "{event:?} follows the test's end");
        if let Event::Ended(_, reading) = event {
            assert!(reading.outcome != Outcome::Pass || output.to_lowercase().contains(evidence));
            assert!(reading.measurements.iter().all(|figure| figure.value.is_finite()));
            readings.insert(position, reading);
        }
    }
    assert!(batch.cases.len() > 1 || readings.len() == 1, "a test alone must get a reading");
}

pub fn cts(mut bytes: &[u8]) {
    static CTS: LazyLock<(Box<dyn Adapter>, Fixture)> = LazyLock::new(|| {
        let fixture = Fixture::new(&["test_x", "test_bruteforce", "test_spir"]);
        (fixture.open("cts").unwrap(), fixture)
    });
    let commands = ["test_x", "test_bruteforce", "test_spir", "test_x --num-worker-threads 2"];
    let command = pick(&mut bytes, &commands);
    let cases = pick(&mut bytes, &[&["a"][..], &["a", "b"], &["(whole)"]]);
    let phrases = [
        "Compute Device Name = Card, Compute Device Vendor = V\n",
        "a...\n",
        "b...\n",
        "a passed\n",
        "b passed\n",
        "a FAILED\n",
        "a test not supported\n",
        "PASSED test.\n",
        "FAILED 1 of 2 tests.\n",
        "FAILED sub-test.\n",
        "PASSED 1 of 1 test suites.\n",
        "clFinish failed\n",
        "Test skipped while initialization\n",
        "Usage: ",
        "Requesting any device ",
        "ERROR: ",
        "passed\t 1.5 @ 0x1p0",
        "1e999",
    ];
    check(&*CTS.0, Batch { command, cases, seed: 0 }, bytes, &phrases, "passed");
}

pub fn gtest(mut bytes: &[u8]) {
    static GTEST: LazyLock<(Box<dyn Adapter>, Fixture)> = LazyLock::new(|| {
        let fixture = Fixture::new(&["unit"]);
        (fixture.open("gtest").unwrap(), fixture)
    });
    let cases = pick(&mut bytes, &[&["S.A"][..], &["S.A", "S.AB"], &["S.Unlisted", "S.A"]]);
    let phrases = [
        "\n[ RUN      ] S.A",
        "\n[ RUN      ] S.AB",
        "\n[       OK ] S.A",
        "\n[       OK ] S.AB",
        "\n[  FAILED  ] S.A",
        "\n[  SKIPPED ] S.A",
        "\n[----------] 2 tests from S",
        "\n[----------] Global test environment tear-down",
        "\n[==========] 2 tests from 1 test suite ran.",
        "\n[  PASSED  ] 2 tests.",
        "\nx: Failure",
        "\nx: Skipped",
        " (0 ms)",
    ];
    check(&*GTEST.0, Batch { command: "unit", cases, seed: 0 }, bytes, &phrases, "ok ] s.a");
}

pub fn piglit(bytes: &[u8]) {
    static PIGLIT: LazyLock<(Box<dyn Adapter>, Fixture)> = LazyLock::new(|| {
        let fixture = Fixture::new(&["bin/cl-a"]);
        let test = r#"<Test type="cl" name="t"><option name="command" value="['cl-a']"/></Test>"#;
        fixture.write("tests/cl.xml", test);
        (fixture.open("piglit").unwrap(), fixture)
    });
    let phrases = [
        "\nPIGLIT: {\"result",
        "\nPIGLIT: {\"subtest\": {\"",
        "\": \"pass\" }",
        "\": \"fail\" }",
        "\": \"warn\" }",
        "\": \"skip\" }",
        "\n#   Device: ",
        "Card",
        "Could not find device: ",
        "\nUsage:",
    ];
    check(&*PIGLIT.0, Batch { command: "cl-a", cases: &["t"], seed: 0 }, bytes, &phrases, "pass");
}

pub fn command(bytes: &[u8]) {
    static COMMAND: LazyLock<(Box<dyn Adapter>, Fixture)> = LazyLock::new(|| {
        let fixture = Fixture::new(&["run"]);
        let measure = "measure = [{ name = 'm', pattern = '=(.*)', better = 'lower' }]";
        fixture.write(
            "farm.toml",
            format!("[[test]]\nname = 't'\ncommand = ['./run']\ntap = true\n{measure}"),
        );
        (fixture.open("command").unwrap(), fixture)
    });
    let phrases = ["\n1..1", "\n1..", "\nok", "\nnot ok", " # SKIP", " # TODO", "\nBail out!"];
    check(&*COMMAND.0, Batch { command: "t", cases: &[""], seed: 0 }, bytes, &phrases, "ok");
}

pub fn ctest(mut bytes: &[u8]) {
    static CTEST: LazyLock<(Box<dyn Adapter>, Fixture)> = LazyLock::new(|| {
        let fixture = Fixture::new(&["CTestTestfile.cmake"]);
        (fixture.open("ctest").unwrap(), fixture)
    });
    let test = |name, property| {
        format!(
            r#"{{"name":"{name}","command":["/bin/sh"],"properties":[{{"name":"{property}","value":["f"]}},
            {{"name":"WORKING_DIRECTORY","value":"/"}},{{"name":"DEPENDS","value":["setup"]}},
            {{"name":"PASS_REGULAR_EXPRESSION","value":["^.*ok.$"]}}]}}"#
        )
    };
    let tests = [test("user", "FIXTURES_REQUIRED"), test("setup", "FIXTURES_SETUP")];
    let listing = format!(r#"{{"tests":[{}]}}"#, tests.join(","));
    let batch = Batch { command: pick(&mut bytes, &["user", "setup"]), cases: &[""], seed: 0 };
    let phrases = ["\n@@farm-ctest starts ", "@@farm-ctest ends ", "0\n", "139\n", "ok"];
    check_listed(&*CTEST.0, &listing, batch, bytes, &phrases, "ok");
}

pub fn pytest(mut bytes: &[u8]) {
    static PYTEST: LazyLock<(Box<dyn Adapter>, Fixture)> = LazyLock::new(|| {
        let fixture = Fixture::new(&["a.py"]);
        (fixture.open("pytest").unwrap(), fixture)
    });
    let listing = r#"[{"name":"a","file":"a.py","state":"collected"},
        {"name":"b","file":"a.py","state":"collected"}]"#;
    let cases = pick(&mut bytes, &[&["a"][..], &["a", "b"]]);
    let phrases = [
        "\n@@farm-pytest {\"started\":\"a\"}",
        "\n@@farm-pytest {\"started\":\"b\"}",
        "\n@@farm-pytest {\"ended\":[\"a\",{",
        "\n@@farm-pytest {\"ended\":[\"b\",{",
        r#""outcome":"pass"}]}"#,
        r#""outcome":"fail"}]}"#,
        "\nFatal Python error: ",
        "\n  File \"",
    ];
    let batch = Batch { command: "a.py", cases, seed: 0 };
    check_listed(&*PYTEST.0, listing, batch, bytes, &phrases, "pass");
}

pub fn builtin(mut bytes: &[u8]) {
    static BUILTIN: LazyLock<(Builtin, [String; 2])> = LazyLock::new(|| {
        let tests = farm_kernels::catalogue();
        (
            Builtin::new(String::new()),
            [0, 1].map(|n| format!("{}@{}", tests[n].group, tests[n].name)),
        )
    });
    let (adapter, [a, b]) = &*BUILTIN;
    let cases = &[a.as_str(), b][..pick(&mut bytes, &[1, 2])];
    let started = |name| format!("\n@@farm-builtin {{\"started\":\"{name}\"}}");
    let ended = |name| format!("\n@@farm-builtin {{\"ended\":[\"{name}\",{{");
    let phrases = [
        &started(a),
        &started(b),
        &ended(a),
        &ended(b),
        r#""outcome":"pass"}]}"#,
        r#""outcome":"fail"}]}"#,
        r#""measurements":[{"name":"n","value":1"#,
        "}],",
    ];
    check(adapter, Batch { command: "", cases, seed: 0 }, bytes, &phrases, "pass");
}
