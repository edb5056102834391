//! The parsers that say which tests there are. What they list must be distinct, and launchable.

use crate::fixture::{Fixture, with_context};
use crate::input::{expand, pick, text};
use farm_model::{ListRequest, SuiteError, TestList};
use farm_suites::{Adapter, Batch, Context, Exit};
use serde_json::json;
use std::collections::HashSet;
use std::sync::LazyLock;

static CTS: LazyLock<(Box<dyn Adapter>, Fixture)> = LazyLock::new(|| {
    let fixture = Fixture::new(&["test_x", "test_conversions", "test_bruteforce", "test_printf"]);
    (fixture.open("cts").unwrap(), fixture)
});

fn check(adapter: &dyn Adapter, list: Option<String>, context: &Context) {
    let list = list.map(|text| TestList { file_name: "list.csv".into(), text });
    let tests = match adapter.list(&ListRequest { list, conformance: false }, context) {
        Ok(tests) => tests,
        Err(SuiteError::Lab(cause)) if cause.contains("test gave no list of tests") => return,
        Err(error) => return assert!(error.to_string().starts_with("list.csv:"), "{error}"),
    };
    let mut names = HashSet::new();
    for test in &tests {
        assert!(names.insert(&test.name), "{:?} is listed twice", test.name);
    }
    for test in tests.iter().filter(|test| test.obstacle.is_none()).take(4) {
        let batch = Batch { command: &test.command, cases: &[&test.case], seed: 0 };
        if let Err(SuiteError::BadInput(cause)) = adapter.launch(&batch, context) {
            panic!("{:?} is listed, but refused: {cause}", test.name);
        }
    }
}

pub fn cts_list(bytes: &[u8]) {
    let phrases = [
        "R,test_x ",
        "test_x",
        "test_conversions ",
        "test_bruteforce ",
        "CL_DEVICE_TYPE_CPU,",
        "CL_DEVICE_TYPE_",
        " --compilation-mode ",
        " --compilation-cache-path ",
        " --num-worker-threads ",
        " all",
        " -w",
        "sep=",
        "\u{feff}",
    ];
    let list = text(bytes, &phrases);
    with_context("\ta\n\tab\n\tb\n", Exit::Code(0), |context| check(&*CTS.0, Some(list), context));
}

pub fn cts_listing(mut bytes: &[u8]) {
    let binary = pick(&mut bytes, &["x", "conversions", "bruteforce", "printf"]);
    let exit = pick(&mut bytes, &[Exit::Code(0), Exit::Code(1), Exit::Signal(11)]);
    let phrases = [
        "Test names:\n",
        "Math function names:\n",
        "Possible format types are:\n",
        "Possible rounding values are:\n",
        "(empty), ",
        "float, ",
        "\n\t",
    ];
    let list = Some(format!("R,test_{binary}"));
    with_context(&text(bytes, &phrases), exit, |context| check(&*CTS.0, list, context));
}

pub fn gtest_listing(bytes: &[u8]) {
    static GTEST: LazyLock<(Box<dyn Adapter>, Fixture)> = LazyLock::new(|| {
        let fixture = Fixture::new(&["unit"]);
        (fixture.open("gtest").unwrap(), fixture)
    });
    let phrases = [
        "\nS.",
        "\n  A",
        "\n  A/",
        "  # GetParam() = ",
        "CUDA_",
        "Card",
        "Other",
        "_0",
        "__",
        "0",
        r#"{"testsuites":[{"name":"S","testsuite":[{"name":"A"#,
        r#"","value_param":""#,
        r#""},{"name":"A"#,
        r#""}]}]}"#,
    ];
    with_context(&text(bytes, &phrases), Exit::Code(0), |context| check(&*GTEST.0, None, context));
}

pub fn piglit_profile(bytes: &[u8]) {
    let phrases = [
        r#"<Test type="cl" name=""#,
        r#"<Test type="cl_prog" name=""#,
        r#""><option name="command" value="['cl-a'"#,
        r#""><option name="filename" value="'"#,
        r#"']"/></Test>"#,
        r#"<Test type="cl" name="t"><option name="command" value="['cl-a']"/></Test>"#,
        "&quot;",
    ];
    static FIXTURE: LazyLock<Fixture> =
        LazyLock::new(|| Fixture::new(&["bin/cl-a", "bin/cl-program-tester"]));
    FIXTURE.write("tests/cl.xml", [b"<L>", &expand(bytes, &phrases)[..], b"</L>"].concat());
    if let Ok(adapter) = FIXTURE.open("piglit") {
        with_context("", Exit::Code(0), |context| check(&*adapter, None, context));
    }
}

pub fn command_file(bytes: &[u8]) {
    let phrases = [
        "\n[[test]]\nname = 'a'\ncommand = ['./run']",
        "\n[[test]]\nname = '",
        "\n[defaults]",
        "\ncommand = ['./run', '{test}']",
        "\nlist = ['./run']",
        "\npass_pattern = '",
        "\nskip_status = ",
        "\ntimeout = ",
        "\nenv.",
    ];
    static FIXTURE: LazyLock<Fixture> = LazyLock::new(|| Fixture::new(&["run"]));
    FIXTURE.write("farm.toml", expand(bytes, &phrases));
    match FIXTURE.open("command") {
        Ok(adapter) => with_context("a\nb", Exit::Code(0), |c| check(&*adapter, None, c)),
        Err(error) => assert!(error.to_string().contains("farm.toml:"), "{error}"),
    }
}

/// Each line is a test: a byte picks each of its properties, and the rest of the line is their value.
pub fn ctest_listing(bytes: &[u8]) {
    static CTEST: LazyLock<(Box<dyn Adapter>, Fixture)> = LazyLock::new(|| {
        let fixture = Fixture::new(&["CTestTestfile.cmake"]);
        (fixture.open("ctest").unwrap(), fixture)
    });
    let lists = [
        "DEPENDS",
        "ENVIRONMENT",
        "ENVIRONMENT_MODIFICATION",
        "FIXTURES_CLEANUP",
        "FIXTURES_REQUIRED",
        "FIXTURES_SETUP",
        "PASS_REGULAR_EXPRESSION",
        "RESOURCE_LOCK",
    ];
    let test = |mut line: &[u8]| {
        let name = pick(&mut line, &["a", "b", "c", "a#2"]);
        let timeout = pick(&mut line, &[1.0, 0.0, -1.0, 1e300]);
        let properties = line.split(|byte| *byte == b';').map(|mut part| {
            let name = pick(&mut part, &lists);
            json!({ "name": name, "value": [text(part, &["=set:", "=unset:", "=reset:"])] })
        });
        let fixed = [("TIMEOUT", json!(timeout)), ("WORKING_DIRECTORY", json!("/"))];
        let fixed = fixed.map(|(name, value)| json!({ "name": name, "value": value }));
        json!({ "name": name, "command": ["/bin/sh"], "properties": Vec::from_iter(properties.chain(fixed)) })
    };
    let tests: Vec<_> = bytes.split(|byte| *byte == b'\n').map(test).collect();
    for output in [json!({ "tests": tests }).to_string(), text(bytes, &[])] {
        with_context(&output, Exit::Code(0), |context| check(&*CTEST.0, None, context));
    }
}

pub fn ctest_folder(bytes: &[u8]) {
    static FIXTURE: LazyLock<Fixture> = LazyLock::new(|| Fixture::new(&["run"]));
    let phrases =
        ["\n# Build directory: ", "\n# Source directory: ", "\nsubdirs(\"", "/old", "run"];
    FIXTURE.write("CTestTestfile.cmake", expand(bytes, &phrases));
    let adapter = FIXTURE.open("ctest").unwrap();
    assert!(adapter.build().is_ok());
    with_context("", Exit::Code(0), |context| check(&*adapter, None, context));
}

pub fn pytest_listing(bytes: &[u8]) {
    static PYTEST: LazyLock<(Box<dyn Adapter>, Fixture)> = LazyLock::new(|| {
        let fixture = Fixture::new(&["a.py"]);
        (fixture.open("pytest").unwrap(), fixture)
    });
    let phrases = [
        r#"{"file":"a.py","name":""#,
        r#"","state":"collected"}"#,
        r#"","state":{"skipped":"x"}}"#,
        r#"","state":{"broken":"x"}}"#,
    ];
    let output = format!("[{}]", text(bytes, &phrases));
    with_context(&output, Exit::Code(0), |context| check(&*PYTEST.0, None, context));
}
