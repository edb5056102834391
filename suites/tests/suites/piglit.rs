//! The piglit adapter, on Debian's piglit and on output that is hard to provoke.

use crate::fixture::{Fixture, Readings};
use farm_model::{DeviceInfo, SuiteError};
use farm_suites::{Batch, Exit};
use std::time::Duration;

const PROFILE: &str = r#"<PiglitTestList>
<Test type="cl" name="api@a,b"><option name="command" value="['cl-a', &quot;it's, so&quot;]"/></Test>
<Test type="cl_prog" name="program@p"><option name="filename" value="'tests/cl/p.cl'"/></Test>
</PiglitTestList>"#;

pub fn small() -> Fixture {
    let fixture = Fixture::new("piglit");
    fixture.write("tests/cl.xml", PROFILE);
    fixture.write_program("bin/cl-a", "");
    fixture
}

/// In `output`, `|` ends a line, `=x` is a result and `name=x` a subtest's.
#[track_caller]
fn check(output: &str, exit: Exit, expected: &str) -> Readings {
    let line = |line: &str| match line.rsplit_once('=') {
        Some(("", result)) => format!("PIGLIT: {{\"result\": \"{result}\" }}\n"),
        Some((name, result)) => format!("PIGLIT: {{\"subtest\": {{\"{name}\" : \"{result}\"}}}}\n"),
        None => format!("{line}\n"),
    };
    let output: String = output.split('|').map(line).collect();
    let report = small().replay("cl-a", &["api@a-b"], &output, exit);
    assert_eq!(report.summary(1), expected, "{report:?}");
    report
}

#[test]
fn debians_piglit_runs_on_oclgrind() {
    let mut fixture = Fixture::new("piglit");
    fixture.suite = format!("/usr/lib/{}-linux-gnu/piglit", std::env::consts::ARCH).into();
    let driver = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";
    assert!(
        fixture.suite.exists() && std::fs::exists(driver).unwrap(),
        "install piglit and oclgrind"
    );
    fixture.environment.insert("OCL_ICD_VENDORS".into(), driver.into());
    fixture.devices[0].platform_name = "Oclgrind".into();
    fixture.devices[0].name = "Oclgrind Simulator".into();

    let tests = fixture.list(None);
    let test = |name: &str| tests.iter().find(|test| test.name == name).unwrap();
    let ids = test("program@execute@get-global-id");
    let report = fixture.run_test(ids);
    assert_eq!(report.summary(1), "pass");
    assert_eq!(report.subtests()[0], "1D- global_size 4 0 0- local_size 1 0 0=pass");
    assert_eq!(
        fixture.run_test(test("program@execute@amdgcn-f16-inline-immediates")).summary(1),
        "skip"
    );

    for name in ["Absent", "Oclgrind"] {
        fixture.devices[0].name = name.into();
        assert_eq!(fixture.run_test(ids).summary(1), "not_run", "{name}");
    }
}

#[test]
fn the_profile_gives_names_and_commands() {
    let fixture = small();
    let tests = fixture.list(None);
    assert_eq!(fixture.names(None), ["api@a-b", "program@p"]);
    assert!(tests[1].obstacle.as_ref().unwrap().contains("cl-program-tester is missing"));
    let command = fixture.launch(&tests[0].command, &[&tests[0].case]).unwrap().command;
    assert_eq!(command.arguments, ["it's, so"]);
    assert_eq!(command.directory, fixture.suite.to_str().unwrap());
    for (command, case) in [("/bin/true", "api@a-b"), ("cl-a", "/etc/passwd")] {
        assert!(matches!(fixture.launch(command, &[case]), Err(SuiteError::BadInput(_))));
    }
}

#[test]
fn a_folder_without_a_sound_profile_is_refused() {
    let fixture = Fixture::new("piglit");
    let complaint = || fixture.open().err().unwrap().to_string();
    assert!(complaint().contains("no tests/cl.xml.gz"));
    fixture.write("tests/cl.xml", PROFILE.replace("cl_prog", "gl"));
    assert!(complaint().contains("\"program@p\" has no command"));
}

#[test]
fn the_digest_covers_opencl_tests_only() {
    let fixture = small();
    let adapter = fixture.open().unwrap();
    let first = adapter.build().unwrap();
    fixture.write("bin/gl-a", "");
    assert_eq!(adapter.build().unwrap(), first);
    fixture.write("tests/cl/p.cl", "");
    assert_ne!(adapter.build().unwrap(), first);
}

#[test]
fn a_test_notices_any_change_but_one_to_a_file_that_only_others_name() {
    const FILES: [&str; 5] =
        ["bin/cl-a", "bin/cl-program-tester", "tests/cl/p.cl", "tests/cl/p.inc", "tests/cl.xml"];
    let batch = Batch { command: "cl-program-tester", cases: &["program@p"], seed: 0 };
    for changed in FILES.into_iter().chain(["tests/cl/new.cl"]) {
        let fixture = small();
        FILES.iter().for_each(|file| drop(fixture.write(file, PROFILE)));
        // Files that have only just been written are all read again.
        std::thread::sleep(Duration::from_millis(50));
        let adapter = fixture.open().unwrap();
        let first = adapter.build().unwrap();
        assert_eq!(adapter.build_for(&batch).unwrap(), first);
        fixture.write(changed, format!("{PROFILE}\n"));
        let overlooked = adapter.build_for(&batch).unwrap() == first;
        assert_eq!(overlooked, changed == "bin/cl-a", "{changed}");
        assert_ne!(adapter.build().unwrap(), first, "{changed}");
    }
}

#[test]
fn subtests_are_named_and_judged_as_by_deqp_runner() {
    let report =
        check("a, \"b\"=pass|twice=pass|twice=pass|Error: 3|c=fail|=fail", Exit::Code(1), "fail");
    assert_eq!(report.subtests(), ["a- \"b\"=pass", "twice=fail", "c=fail"]);
    assert_eq!(report.readings[&0].subtests[2].reason.as_deref(), Some("Error: 3"));
    assert_eq!(check("a=pass", Exit::Signal(11), "crash").subtests(), ["a=pass"]);
}

#[test]
fn only_a_printed_pass_with_a_clean_exit_passes() {
    check("=pass", Exit::Code(0), "pass");
    check("=warn", Exit::Code(1), "warn");
    check("", Exit::Code(0), "crash");
    check("=pass", Exit::Signal(6), "crash");
    check("Usage:|=warn", Exit::Code(1), "not_run");
    assert!(
        check("#   Device: Other|a=pass|=pass", Exit::Code(0), "not_run").subtests().is_empty()
    );
}

#[test]
fn only_a_program_that_never_ran_is_the_labs_fault() {
    check("libOpenCL.so.1: cannot open", Exit::Code(127), "not_run");
    check("version `GLIBC_2.38' not found (required by cl-a)", Exit::Code(1), "not_run");
    check("#   Device: Card|libdriver.so: undefined symbol: f", Exit::Code(127), "crash");
}

#[test]
fn the_second_of_two_equal_cards_of_an_unknown_driver_cannot_be_picked() {
    let mut fixture = small();
    fixture.devices.push(DeviceInfo { index: 1, ..fixture.devices[0].clone() });
    assert!(fixture.launch("cl-a", &["api@a-b"]).is_ok());
    fixture.devices.reverse();
    let error = fixture.launch("cl-a", &["api@a-b"]).err();
    assert!(
        matches!(error, Some(SuiteError::Lab(text)) if text.contains("shows this device alone"))
    );
}
