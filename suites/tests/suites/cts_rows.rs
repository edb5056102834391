//! How rows are split, and the commands that their tests get.

use crate::fixture::{Fixture, SEED};
use farm_model::{DeviceInfo, DeviceType, Isolation, SuiteError};

fn arguments(fixture: &Fixture, command: &str, cases: &[&str]) -> String {
    fixture.launch(command, cases).unwrap().command.arguments.join(" ")
}

/// The row's options and then its cases, or `whole`.
#[track_caller]
fn check(binary: &str, row: &str, expected: &str) {
    let path = format!("test_{binary}");
    let fixture = Fixture::cts(&[(&path, "int_a\nint_b\nquick_a")]);
    let tests = fixture.list(Some(&format!("Row,{path} {row}")));
    if expected == "whole" {
        assert_eq!((tests.len(), tests[0].name.as_str()), (1, "Row"));
        return assert_eq!(arguments(&fixture, &tests[0].command, &[&tests[0].case]), row);
    }
    let cases: Vec<_> = tests.iter().map(|test| test.name.trim_start_matches("Row@")).collect();
    let options = tests[0].command.trim_start_matches(&path);
    assert_eq!(format!("{options}: {}", cases.join(" ")).trim(), expected);
}

#[test]
fn names_and_wildcards_select_and_options_stay() {
    check("basic", "", ": int_a int_b quick_a");
    check("basic", "quick_* -w int_b", "-w: int_b quick_a");
    check("basic", "int_* --compilation-mode online", "--compilation-mode online: int_a int_b");
    check("allocations", "single 5 all", "single 5: int_a int_b quick_a");
    check("image_streams", "max_images CL_RGBA int int_a", "max_images CL_RGBA int: int_a");
    check("thread_dimensions", "-n 4 quick*", "-n 4: quick_a");
    check("half", "-t 4 int_a", "-t 4: int_a");
    check("bruteforce", "-a -t 4 quick_a", "-a -t 4: quick_a");
}

#[test]
fn a_row_in_doubt_runs_whole_and_unchanged() {
    for row in ["gone", "int_* int_a", "none*", "int_a all", "1024", "randomize", "-x", "*_a"] {
        check("basic", row, "whole");
    }
    check("basic", "max_images", "whole");
    check("basic", "--num-worker-threads 2", "whole");
    check("bruteforce", "10 5", "whole");
    check("bruteforce", "-s", "whole");
    check("half", "-t int_a", "whole");
    check("gl", "int_a", "whole");
}

#[test]
fn older_builds_are_listed_from_their_usage_or_run_whole() {
    let fixture = Fixture::cts(&[
        ("a/test_old", "@start: old\nx\ny"),
        ("b/test_older", "@start: unlisted\nx\ny: fail bad\nz: skip"),
    ]);
    let tests = fixture.list(None);
    assert_eq!(fixture.names(None), ["old@x", "old@y", "older"]);
    let report = fixture.run_test(&tests[2]);
    assert_eq!(report.subtests(), ["x=pass", "y=fail", "z=skip"]);
    assert_eq!(
        (&*report.summary(1), report.reason(0)),
        ("fail", "1 of 3 failed, first y: ERROR: bad")
    );
}

#[test]
fn a_listing_that_may_be_incomplete_is_not_used() {
    let fixture = Fixture::new("cts");
    fixture.write_program("test_cut", r"printf 'Test names:\n\ta\n'; kill -9 $$");
    fixture.write_program("test_odd", r"printf 'Test names:\n\ta\n\tb c\n'");
    fixture.write_program("test_twice", r"printf 'Test names:\n\ta\n\ta\n'");
    assert_eq!(fixture.names(None), ["cut", "odd", "twice"]);
}

#[test]
fn conversions_splits_by_the_types_in_its_usage() {
    let fixture = Fixture::new("cts");
    let usage =
        "Possible format types are:\n\tint, float, \nPossible rounding values are:\n(empty), _rtz,";
    fixture.write_program("test_conversions", &format!("echo '{usage}'"));
    let names = fixture.names(None);
    assert_eq!(names.len(), (2 + 1) * 2 * 2);
    assert!(names.contains(&"conversions@int_sat_rtz_float".into()));
    assert_eq!(fixture.names(Some("C,test_conversions -w float_int")), ["C@float_int"]);
    assert_eq!(fixture.names(Some("C,test_conversions -l -t 4 int_int")), ["C@int_int"]);
    assert_eq!(fixture.names(Some("C,test_conversions int_*")), ["C"]);
    assert!(fixture.launch("test_conversions", &["int_int", "float_int"]).is_err());
}

#[test]
fn a_submission_runs_rows_whole_with_nothing_added() {
    let fixture = Fixture::cts(&[("test_contractions", "a\nb: crash\nc")]);
    let tests = fixture.ask(Some("Row,test_contractions"), true).unwrap();
    assert_eq!((tests.len(), tests[0].isolation), (1, Isolation::Hardware));
    assert_eq!(arguments(&fixture, &tests[0].command, &[&tests[0].case]), "");
    let report = fixture.run_test(&tests[0]);
    assert_eq!(
        (report.summary(1), report.subtests()),
        ("crash".into(), vec!["a=pass".into(), "b=crash".into()])
    );

    assert_eq!(arguments(&fixture, "test_contractions", &["a"]), format!("a -s{SEED}"));
    assert_eq!(arguments(&fixture, "test_contractions -s5", &["a"]), "a -s5");
}

#[test]
fn a_binary_that_loses_its_first_argument_gets_one_to_spare() {
    let (fixture, binary) = (Fixture::new("cts"), "test_non_uniform_work_group");
    fixture.write_program(binary, "echo platform 0 and device index ${1#id}");
    assert_eq!(arguments(&fixture, binary, &["a"]), "a");
    fixture.write_program(binary, "shift; echo platform 0 and device index ${1#id}");
    assert_eq!(arguments(&fixture, binary, &["a"]), format!("{binary} a"));
    assert_eq!(arguments(&fixture, binary, &["(verbatim)"]), "");
    assert_eq!(arguments(&fixture, binary, &["b"]), format!("{binary} b"));
    assert_eq!(fixture.captures.get(), 2);
}

#[test]
fn the_device_index_counts_as_the_harness_will() {
    let mut fixture =
        Fixture::cts(&[("new/test_allocations", "a"), ("old/test_allocations", "@start: old\na")]);
    let device =
        DeviceInfo { index: 3, index_in_type: 1, platform_index: 2, ..DeviceInfo::default() };
    fixture.devices = vec![DeviceInfo { device_type: DeviceType::Gpu, ..device }];
    let choice = |list, conformance| {
        let test = &fixture.ask(Some(list), conformance).unwrap()[0];
        let environment = fixture.launch(&test.command, &[&test.case]).unwrap().command.environment;
        ["CL_PLATFORM_INDEX", "CL_DEVICE_TYPE", "CL_DEVICE_INDEX"]
            .map(|name| &*environment[name])
            .join(" ")
    };
    assert_eq!(choice("R,new/test_allocations single 5 all", false), "2 CL_DEVICE_TYPE_GPU 1");
    assert_eq!(choice("R,new/test_allocations single 5 all", true), "2 CL_DEVICE_TYPE_GPU 3");
    assert_eq!(choice("R,old/test_allocations single 5 all", true), "2 CL_DEVICE_TYPE_GPU 1");
}

#[test]
fn what_cannot_be_pinned_to_the_device_is_refused() {
    let mut fixture = Fixture::cts(&[("test_gl", "a"), ("test_computeinfo", "computeinfo\nb")]);
    assert!(fixture.launch("test_gl", &["(whole)"]).is_ok());
    fixture.devices.push(DeviceInfo { index: 1, ..fixture.devices[0].clone() });
    fixture.devices[0].platform_index = 1;
    assert!(matches!(fixture.launch("test_gl", &["(whole)"]), Err(SuiteError::Lab(_))));
    assert!(matches!(
        fixture.launch("test_computeinfo", &["computeinfo"]),
        Err(SuiteError::Lab(_))
    ));
    assert!(fixture.launch("test_computeinfo", &["b"]).is_ok());
}

#[test]
fn tests_say_what_they_need() {
    let binaries = ["test_api", "test_printf", "test_bruteforce", "test_cl_copy_images"];
    let fixture = Fixture::cts(&binaries.map(|path| (path, "a")));
    let list = "A,test_api\nP,test_printf\nM,test_bruteforce\nW,test_bruteforce -vw\n\
                I,test_cl_copy_images\nX,test_cl_copy_images max_images";
    let tests = fixture.list(Some(list));
    let isolation: Vec<_> = tests.iter().map(|test| test.isolation.to_string()).collect();
    assert_eq!(isolation, ["none", "process", "process", "process", "none", "none"]);
    let needs = tests.iter().map(|test| test.needs);
    assert_eq!(
        Vec::from_iter(needs.clone().map(|needs| u8::from(needs.threaded))),
        [0, 0, 1, 1, 0, 0]
    );
    assert_eq!(Vec::from_iter(needs.map(|needs| needs.device_memory_mib)), [0, 0, 0, 0, 0, 1024]);
    let weakened: Vec<_> =
        tests.iter().filter(|test| test.weakened).map(|test| &test.name).collect();
    assert_eq!(weakened, ["W@a"]);
    assert!(tests[0].time_limit.as_secs() <= 300 && tests[2].time_limit.as_secs() > 48 * 3600);
}

#[test]
fn offline_compilation_needs_its_programs_and_caches_outside_the_suite() {
    let mut fixture = Fixture::cts(&[("test_basic", "a")]);
    fixture.environment.insert("PATH".into(), format!("{}/tools:/none", fixture.suite.display()));
    let row = "test_basic --compilation-mode spir-v --compilation-cache-path .";
    for program in ["cl_offline_compiler", "spirv-val"] {
        let error = fixture.launch(row, &["a"]).err();
        assert!(matches!(error, Some(SuiteError::Lab(text)) if text.contains(program)));
        fixture.write_program(&format!("tools/{program}"), "");
    }
    let cache = fixture.scratch().join("target-cache/test_basic");
    let option = format!("--compilation-cache-path {}", cache.display());
    assert_eq!(arguments(&fixture, row, &["a"]), format!("a --compilation-mode spir-v {option}"));
    assert!(arguments(&fixture, "test_basic --compilation-mode binary", &["a"]).contains(&option));
    assert!(cache.is_dir());
}

#[test]
fn options_with_paths_need_consent() {
    let mut fixture = Fixture::cts(&[("test_basic", "a")]);
    let options = [
        "--compilation-program true",
        "--compilation-cache-path x",
        "-t --spirv-validator true",
        "--spirv-binaries-path /x",
        "--spirv-binaries-path a/../../x",
        "--spirv-binaries-path --compilation-program true",
        "-p /x",
        "-p ..",
    ];
    for allowed in [false, true] {
        fixture.allow_path_options = allowed;
        for command in options.map(|option| format!("test_basic {option}")) {
            let test = &fixture.list(Some(&format!("R,{command}")))[0];
            assert_eq!(test.obstacle.is_none(), allowed, "{command}");
            assert_eq!(fixture.launch(&command, &["a"]).is_ok(), allowed, "{command}");
        }
    }
}

#[test]
fn an_input_folder_inside_the_suite_needs_no_consent() {
    for folder in ["spirv_bin", "./spirv_bin/", "data/spirv", "."] {
        let option = format!("--spirv-binaries-path {folder}");
        check("spirv_new", &format!("{option} int_a"), &format!("{option}: int_a"));
    }
}

#[test]
fn spir_unpacks_outside_the_suite() {
    let fixture = Fixture::cts(&[("test_spir", "@init: say ready")]);
    let directory = |row| fixture.launch(row, &["(whole)"]).unwrap().command.directory;
    assert_eq!(directory("test_spir"), "");
    assert_eq!(directory("test_spir no-unzip"), fixture.suite.to_str().unwrap());
}

#[test]
fn a_row_is_weakened_by_what_makes_its_tests_check_less() {
    let weakened = "thread_dimensions -n 1,thread_dimensions -x 2,c11_atomics -host,\
                    c11_atomics -internalIterations 5,allocations single 50%,basic 16,\
                    bruteforce -[8]w,bruteforce -z,conversions 5 2,conversions -l,contractions -z,\
                    device_execution -kernelName k,image_streams CL_RGBA,image_streams read,\
                    samplerless_reads float,api --invalid-object-scenarios=valid_object_wrong_type";
    let full = "thread_dimensions -b 4096,c11_atomics -debug,allocations single 5 all,basic 65536,\
                allocations 100%,bruteforce -a -t 4,bruteforce -[8],bruteforce 10 5,half -t 4,\
                contractions -s8,image_streams max_images CL_FILTER_NEAREST,\
                samplerless_reads read_write,cl_copy_images small_images";
    let fixture = Fixture::cts(&[("test_other", "")]);
    for (rows, expected) in [(weakened, true), (full, false)] {
        for row in rows.split(',') {
            assert_eq!(fixture.list(Some(&format!("R,test_{row}")))[0].weakened, expected, "{row}");
        }
    }
}

#[test]
fn a_batch_is_checked_again() {
    let fixture = Fixture::cts(&[("test_basic", "a")]);
    let batches: [(&str, &[&str]); 7] = [
        ("../suite/test_basic", &["a"]),
        ("/bin/true", &["a"]),
        ("test_basic $(x)", &["a"]),
        ("test_basic", &["--compilation-program", "true"]),
        ("test_basic", &["all"]),
        ("test_basic", &["a", "(whole)"]),
        ("test_basic", &[]),
    ];
    for (command, cases) in batches {
        assert!(
            matches!(fixture.launch(command, cases), Err(SuiteError::BadInput(_))),
            "{command} {cases:?}"
        );
    }
}
