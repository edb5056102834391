//! CTS lists as people save them, and what is refused in one.

use crate::fixture::Fixture;
use farm_model::{DeviceType, SuiteError, TestList};

const CLEAN: &str =
    "# Two rows\nFirst one,a/test_a x\n\nCL_DEVICE_TYPE_CPU, Second (b),a/test_a -w y\n";

#[test]
fn saved_forms_read_like_the_clean_one() {
    let fixture = Fixture::cts(&[("a/test_a", "x\ny")]);
    assert_eq!(fixture.names(Some(CLEAN)), ["First one@x", "CL_DEVICE_TYPE_CPU, Second (b)@y"]);
    let forms = [
        format!("\u{feff}{}", CLEAN.replace('\n', " \t\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace(',', "\t"),
        format!("sep=;\n{}", CLEAN.replace(',', ";").replace('\n', ";;\n")),
        CLEAN.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\""))).collect(),
        CLEAN.lines().map(|line| format!("\"{line}\"\n")).collect(),
        CLEAN.lines().map(|line| format!(",{line},,\n")).collect(),
        CLEAN.replace(",a/", " , ./a/").replace(" -w", "   -w").replace("CL_DEVICE", "cl_device"),
    ];
    for form in forms {
        assert_eq!(fixture.list(Some(&form)), fixture.list(Some(CLEAN)), "{form:?}");
    }
}

#[test]
fn what_a_shell_or_windows_would_take_is_read() {
    let fixture = Fixture::cts(&[("a/test_a", "x1\nx2\ny")]);
    for command in [r"a/test_a x\*", "a/test_a 'x*'", "a/test_a \"x*\"", r".\a\test_a x*"] {
        assert_eq!(fixture.names(Some(&format!("R,{command}"))), ["R@x1", "R@x2"], "{command}");
    }
}

#[test]
fn a_repeated_name_gets_a_number_that_no_row_has() {
    let fixture = Fixture::cts(&[("test_a", "x\ny")]);
    let list = "R,test_a x\nR,test_a x\nR,test_a y\nR#3,test_a x";
    assert_eq!(fixture.names(Some(list)), ["R@x", "R#2@x", "R#4@y", "R#3@x"]);
}

#[test]
fn a_row_for_one_type_is_listed_for_that_type_alone() {
    let mut fixture = Fixture::cts(&[("a/test_a", "x\ny")]);
    fixture.devices[0].device_type = DeviceType::Gpu;
    assert_eq!(fixture.names(Some(CLEAN)), ["First one@x"]);
}

#[test]
fn what_is_ambiguous_gets_file_line_and_cause() {
    let cases = [
        (r"B,..\test_b", "inside the suite"),
        ("Only a title", "is no row"),
        ("B,with comma,test_b", "is no row"),
        ("CL_DEVICE_TYPE_CPU,test_b", "is no row"),
        ("CL_DEVICE_TYPE_FPGA,B,test_b", "is no device type"),
        ("\"B,test_b", "not closed"),
        ("B@x,test_b", "holds @"),
        ("B,../test_b", "inside the suite"),
        ("B,a/../../test_b", "inside the suite"),
        ("B,/bin/true", "inside the suite"),
        ("B,run_conformance.py", "inside the suite"),
        ("B,test_b; true", "a shell could act on"),
        ("B,test_b id1", "picks a device"),
        ("B,test_b gpu", "picks a device"),
        ("B,test_b --compilation-cache-path", "has no value"),
    ];
    let check =
        |text| farm_suites::cts_rows(&TestList { file_name: "my.csv".into(), text }).map(drop);
    for (line, cause) in cases {
        let Err(SuiteError::BadInput(message)) = check(format!("#\r\nA,test_a\r\n{line}")) else {
            panic!("{line} is accepted");
        };
        assert!(message.starts_with("my.csv:3: ") && message.contains(cause), "{message}");
    }
    assert!(check("# nothing\n".into()).unwrap_err().to_string().contains("no rows"));
}
