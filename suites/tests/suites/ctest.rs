//! CMake projects, configured by the real `cmake` and compared with the real `ctest`.

use crate::fixture::{Fixture, POCL, assert_reason, outcomes};
use farm_model::{Isolation, Outcome, Reading};
use regex::Regex;
use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

/// In `tests`, `t(NAME SCRIPT PROPERTY VALUE…)` adds a test. The build is `suite/build`.
fn project(tests: &str) -> Fixture {
    let fixture = Fixture::new("ctest");
    let start = "cmake_minimum_required(VERSION 3.22)\nproject(p NONE)\nenable_testing()
        function(t name script)
          cmake_parse_arguments(PARSE_ARGV 2 t \"\" \"\" \"\")
          add_test(NAME ${name} COMMAND sh -c \"${script}\")
          set_tests_properties(${name} PROPERTIES LABELS t ${t_UNPARSED_ARGUMENTS})
        endfunction()\n";
    fixture.write("CMakeLists.txt", format!("{start}{tests}"));
    fixture.write("sub/CMakeLists.txt", "t(twice false)");
    let made = Command::new("cmake").arg("-Bbuild").current_dir(&fixture.suite).output();
    let made = made.expect("install cmake");
    assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
    fixture
}

/// Runs each test alone, and holds its outcome to that of a whole run of `ctest`.
#[track_caller]
fn like_ctest(fixture: &Fixture) -> BTreeMap<String, Reading> {
    let readings = fixture.run_each();
    let mut ctest = Command::new("ctest");
    ctest.env_clear().envs(&fixture.environment).current_dir(fixture.suite.join("build"));
    let output = String::from_utf8(ctest.output().unwrap().stdout).unwrap();
    let result = Regex::new(r"Test +#\d+: (\S+) \.+[ *]*(Not Run \(|\w+)").unwrap();
    let theirs = result.captures_iter(&output).map(|found| {
        let outcome = match &found[2] {
            "Passed" => Outcome::Pass,
            "Failed" => Outcome::Fail,
            "Skipped" | "Not Run (" => Outcome::Skip,
            "Not" => Outcome::NotRun,
            _ => Outcome::Crash,
        };
        (found[1].to_owned(), Reading::new(outcome, ""))
    });
    assert_eq!(outcomes(&readings), outcomes(&theirs.collect()), "{readings:#?}");
    readings
}

#[test]
fn every_mix_of_status_and_properties_ends_as_under_ctest() {
    let properties = [
        "WILL_FAIL ON",
        "PASS_REGULAR_EXPRESSION \"never;good\"",
        "FAIL_REGULAR_EXPRESSION bad",
        "SKIP_REGULAR_EXPRESSION old SKIP_RETURN_CODE 77",
        "FIXTURES_REQUIRED f",
    ];
    let scripts = [
        "true",
        "printf good; exit 3",
        "echo good; echo bad >&2",
        "echo bad old; exit 1",
        "exit 77",
        "echo good; kill -TERM $$",
    ];
    let mut tests = String::from("t(setup true FIXTURES_SETUP f)\n");
    for mix in 0..1 << properties.len() {
        let chosen = properties.iter().enumerate().filter(|(bit, _)| mix >> bit & 1 == 1);
        let chosen: String = chosen.map(|(_, property)| format!(" {property}")).collect();
        for (number, script) in scripts.iter().enumerate() {
            tests += &format!("t(m{mix}s{number} [[{script}]]{chosen})\n");
        }
    }
    let readings = like_ctest(&project(&tests));
    assert_eq!(readings.len(), 193);
    assert_reason(&readings["m1s0"], "although WILL_FAIL");
    assert_reason(&readings["m4s2"], "its output matches bad: bad");
    assert_reason(&readings["m18s5"], "SIGTERM");
}

#[test]
fn expressions_are_in_cmakes_dialect_and_see_the_whole_output() {
    let expressions = [
        "^one",
        "^two",
        "1$",
        "end.$",
        "end$",
        "1.two",
        r"\d",
        r"one \w",
        "x{2}",
        "o{1}",
        r"[\]",
        "[]x]{",
        "[^a-z]two",
        "[a-c-e]nd",
        "[z-]",
        "(q|)t+w?o",
        "é",
        "^[^é]*$",
        r"\.",
        "[[:digit:]]",
    ];
    let tests = expressions.iter().enumerate().map(|(number, expression)| {
        format!(
            "t(e{number} [[printf 'one 1\\r\\ntwo xx{{2}} é\\nend']])
             set_property(TEST e{number} PROPERTY PASS_REGULAR_EXPRESSION [=[{expression}]=])\n"
        )
    });
    let readings = like_ctest(&project(&tests.collect::<String>()));
    assert_eq!(readings.values().filter(|reading| reading.outcome == Outcome::Pass).count(), 10);
}

#[test]
fn a_test_gets_its_folder_and_variables_or_does_not_run() {
    let mut fixture = project(
        r#"t(folder "test -f CMakeLists.txt" WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/sub)
        t(set [[test "$A $B $C $OLD" = "1=2 x:2:y 3 old-new"]] ENVIRONMENT "A=1=2;B=2;C=3"
          ENVIRONMENT_MODIFICATION "B=path_list_prepend:x;B=path_list_append:y;C=set:4;C=reset:;OLD=string_append:-new")
        t(unset [[test "${OLD-none} $A" = "none it's"]] ENVIRONMENT "A=it's" ENVIRONMENT_MODIFICATION OLD=unset:)
        t(disabled false DISABLED ON)
        t(no_file true REQUIRED_FILES absent WILL_FAIL ON)
        t(no_folder true WORKING_DIRECTORY /absent WILL_FAIL ON)
        add_test(no_program absent)"#,
    );
    fixture.environment.insert("OLD".into(), "old".into());
    let expected = "disabled=skip folder=pass no_file=not_run no_folder=not_run \
                    no_program=not_run set=pass unset=pass";
    assert_eq!(outcomes(&like_ctest(&fixture)), expected);
}

#[test]
fn each_test_brings_its_fixtures_and_what_it_depends_on() {
    let fixture = project(
        r#"t(a_drop "rmdir db" FIXTURES_CLEANUP db)
        t(b_query "test -f db/rows" FIXTURES_REQUIRED rows)
        t(c_fill "touch db/rows" FIXTURES_SETUP rows FIXTURES_REQUIRED db)
        t(d_empty "rm db/rows" FIXTURES_CLEANUP rows FIXTURES_REQUIRED db)
        t(e_create "mkdir db" FIXTURES_SETUP db)
        t(f_read "rm made" DEPENDS g_write)
        t(g_write "touch made; exit 1")
        t(h_broken "echo no server; exit 1" FIXTURES_SETUP h)
        t(h_user "touch ran" FIXTURES_REQUIRED h)
        t(i_broken "echo bad" FIXTURES_SETUP i FAIL_REGULAR_EXPRESSION bad)
        t(i_user true FIXTURES_REQUIRED i)
        t(j_disabled false FIXTURES_SETUP j DISABLED ON)
        t(j_skips "exit 77" FIXTURES_SETUP j SKIP_RETURN_CODE 77)
        t(j_sloppy false FIXTURES_CLEANUP j)
        t(j_user true FIXTURES_REQUIRED j)
        t(k_no_signal "exit 139" DEPENDS g_write WILL_FAIL ON)"#,
    );
    let readings = like_ctest(&fixture);
    let passes = readings.iter().filter(|(_, reading)| reading.outcome == Outcome::Pass);
    let passes: Vec<_> = passes.map(|(name, _)| name).collect();
    assert_eq!(
        passes,
        ["a_drop", "b_query", "c_fill", "d_empty", "e_create", "f_read", "j_user", "k_no_signal"]
    );
    assert_reason(
        &readings["h_user"],
        "h_broken must run before it, and failed: exited with status 1: no server",
    );
    assert!(!fixture.suite.join("build/ran").exists());
}

#[test]
fn a_cleanup_that_a_killed_test_left_out_runs_before_the_next_setup() {
    let fixture = project(
        r#"t(create "mkdir db" FIXTURES_SETUP db)
        t(drop "rmdir db; echo >>drops" FIXTURES_CLEANUP db)
        t(killed [[kill -KILL $PPID]] FIXTURES_REQUIRED db)"#,
    );
    fixture.run("killed", &[""]);
    assert!(fixture.suite.join("build/db").exists());
    for drops in ["\n\n", "\n\n\n"] {
        assert_eq!(fixture.run("create", &[""]).summary(1), "pass");
        assert_eq!(fs::read_to_string(fixture.suite.join("build/drops")).unwrap(), drops);
    }
}

#[test]
fn what_many_tests_depend_on_runs_once_for_all_of_them_if_it_can() {
    let users = (0..9).map(|n| format!("t(user{n} \"test -f made\" DEPENDS \"make;version\")\n"));
    let mut fixture = project(&format!(
        r#"{}t(make "cat first >>made" DEPENDS write)
        t(write "echo >first")
        t(version true ENVIRONMENT POCL_DEVICES=basic)"#,
        users.collect::<String>()
    ));
    fixture.add_equal_card(POCL);
    let mut others = fixture.run_each();
    others.retain(|_, reading| reading.outcome != Outcome::Pass);
    assert_eq!(outcomes(&others), "version=not_run");
    // The second line is from its own turn.
    assert_eq!(fs::read_to_string(fixture.suite.join("build/made")).unwrap(), "\n\n");
}

#[test]
fn the_listing_gives_limits_isolation_and_distinct_names() {
    let checked = (0..9).map(|number| format!("t(user{number} true DEPENDS check)\n"));
    let fixture = project(&format!(
        "t(twice true TIMEOUT 90)\nt(lock true RESOURCE_LOCK port)\nt(serial true RUN_SERIAL ON)
         t(check true)\n{}add_subdirectory(sub)",
        checked.collect::<String>()
    ));
    let tests = fixture.list(None);
    let alone = tests.iter().filter(|test| test.isolation == Isolation::Hardware);
    assert_eq!(alone.map(|test| &test.name).collect::<Vec<_>>(), ["lock", "serial", "check"]);
    assert_eq!([0, 1].map(|at| tests[at].time_limit.as_secs()), [90, 1500]);
    assert_eq!(fixture.run("twice", &[""]).summary(1), "pass");
    assert_eq!(fixture.run("twice#2", &[""]).summary(1), "fail");
    assert!(fixture.launch("sh", &[""]).is_err());
}

#[test]
fn what_may_not_have_run_on_the_device_is_no_pass() {
    let mut fixture = project(
        r#"t(alone [[test $POCL_DEVICES = pthread]])
        t(bad_expression true FAIL_REGULAR_EXPRESSION "a**")
        t(missing_tool no-such-tool WILL_FAIL ON)
        t(other_device true ENVIRONMENT POCL_DEVICES=basic)
        t(other_driver true ENVIRONMENT_MODIFICATION OCL_ICD_VENDORS=set:/other)"#,
    );
    fixture.add_equal_card(POCL);
    let expected = "alone=pass bad_expression=not_run missing_tool=not_run other_device=not_run \
                    other_driver=not_run";
    assert_eq!(outcomes(&fixture.run_each()), expected);
    fixture.add_equal_card("Unknown");
    assert_reason(&fixture.run_each()["alone"], "cannot hide the others");
}

#[test]
fn a_build_runs_after_it_has_moved_with_or_without_its_sources() {
    let mut fixture = project(
        r#"file(WRITE ${CMAKE_BINARY_DIR}/more.cmake "add_test(included ${CMAKE_BINARY_DIR}/run)")
        set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${CMAKE_BINARY_DIR}/more.cmake)
        add_test(relative run)
        t(source "test -f ${CMAKE_SOURCE_DIR}/CMakeLists.txt")"#,
    );
    fixture.write_program("build/run", "test -f CMakeCache.txt");
    let elsewhere = fixture.scratch().join("elsewhere");
    fs::rename(std::mem::replace(&mut fixture.suite, elsewhere.clone()), &elsewhere).unwrap();
    assert_eq!(outcomes(&fixture.run_each()), "included=pass relative=pass source=pass");

    fs::remove_dir_all(fixture.scratch().join("target-cache")).unwrap();
    fixture.suite.push("build");
    let readings = fixture.run_each();
    assert_eq!(outcomes(&readings), "included=pass relative=pass source=not_run");
    assert_reason(&readings["source"], "which this machine lacks");
}

#[test]
fn the_build_covers_programs_and_libraries_but_not_what_tests_write() {
    let fixture = project("t(a \"${CMAKE_BINARY_DIR}/bin/a -v\")\nadd_subdirectory(sub)");
    fixture.assert_build_covers(
        &["build/bin/a", "build/sub/libx.so"],
        &["build/out", "build/cache/k.so"],
    );
}

#[test]
fn a_folder_without_tests_or_with_a_malformed_file_is_refused() {
    let fixture = Fixture::new("ctest");
    assert!(fixture.open().err().unwrap().to_string().contains("has no CTestTestfile.cmake"));
    for (content, expected) in [("", "it found none"), ("\nadd_tset(a b)", "CTestTestfile.cmake:2")]
    {
        fixture.write("CTestTestfile.cmake", content);
        let error = fixture.ask(None, false).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
