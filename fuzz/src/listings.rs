//! The parsers that say which tests there are. What they list must be distinct, and launchable.

use crate::bench::{Bench, at_place};
use crate::input::{expand, pick, text};
use farm_model::{ListRequest, SuiteError, TestList};
use farm_suites::{Adapter, Batch, Exit, Place};
use std::collections::HashSet;
use std::sync::LazyLock;

static CTS: LazyLock<(Box<dyn Adapter>, Bench)> = LazyLock::new(|| {
    let bench = Bench::new(&["test_x", "test_conversions", "test_bruteforce", "test_printf"]);
    (bench.open("cts").unwrap(), bench)
});

fn check(adapter: &dyn Adapter, list: Option<String>, place: &Place) {
    let list = list.map(|text| TestList { file_name: "list.csv".into(), text });
    let tests = match adapter.list(&ListRequest { list, conformance: false }, place) {
        Ok(tests) => tests,
        Err(error) => return assert!(error.to_string().starts_with("list.csv:"), "{error}"),
    };
    let mut names = HashSet::new();
    for test in &tests {
        assert!(names.insert(&test.name), "{:?} is listed twice", test.name);
    }
    for test in tests.iter().filter(|test| test.obstacle.is_none()).take(4) {
        let batch = Batch { command: &test.command, cases: &[&test.case], seed: 0 };
        if let Err(SuiteError::BadInput(cause)) = adapter.launch(&batch, place) {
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
    at_place("\ta\n\tab\n\tb\n", Exit::Code(0), |place| check(&*CTS.0, Some(list), place));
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
    at_place(&text(bytes, &phrases), exit, |place| check(&*CTS.0, list, place));
}

pub fn gtest_listing(bytes: &[u8]) {
    static GTEST: LazyLock<(Box<dyn Adapter>, Bench)> = LazyLock::new(|| {
        let bench = Bench::new(&["unit"]);
        (bench.open("gtest").unwrap(), bench)
    });
    let phrases =
        ["\nS.", "\n  A", "\n  A/", "  # GetParam() = ", "CUDA_", "Card", "Other", "_0", "__", "0"];
    at_place(&text(bytes, &phrases), Exit::Code(0), |place| check(&*GTEST.0, None, place));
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
    static BENCH: LazyLock<Bench> =
        LazyLock::new(|| Bench::new(&["bin/cl-a", "bin/cl-program-tester"]));
    BENCH.write("tests/cl.xml", [b"<L>", &expand(bytes, &phrases)[..], b"</L>"].concat());
    if let Ok(adapter) = BENCH.open("piglit") {
        at_place("", Exit::Code(0), |place| check(&*adapter, None, place));
    }
}
