//! The tests of a CMake project.

use super::{EQUAL_CARDS, SEES_ONE};
use crate::lab::{Lab, POCL};

/// A project in `suite`, with its build folder inside.
fn project(tests: &str) -> Lab {
    let lab = Lab::new();
    let start = "cmake_minimum_required(VERSION 3.22)\nproject(p NONE)\nenable_testing()";
    lab.write("suite/CMakeLists.txt", format!("{start}\n{tests}"));
    lab.tool("cmake -Ssuite -Bsuite/build");
    lab
}

#[test]
fn tests_with_fixtures_are_retried_reproduced_and_kept_in_a_baseline() {
    let lab = project(
        r#"add_test(NAME make COMMAND mkdir db)
        add_test(NAME drop COMMAND rmdir db)
        add_test(NAME good COMMAND test -d db)
        add_test(NAME bad COMMAND sh -c "ls -d db; exit 1")
        add_test(NAME flaky COMMAND sh -c "[ -e tried ] || { touch tried; exit 1; }")
        add_test(NAME slow COMMAND sleep 60)
        set_tests_properties(make PROPERTIES FIXTURES_SETUP db)
        set_tests_properties(drop PROPERTIES FIXTURES_CLEANUP db)
        set_tests_properties(good bad PROPERTIES FIXTURES_REQUIRED db)
        set_tests_properties(slow PROPERTIES TIMEOUT 0.2)"#,
    );
    let run = format!("run {POCL} --suite ctest=suite/build --retries 1");
    let done = lab.farm(&run).exits(1);
    done.verdicts("bad=fail drop=pass flaky=flake good=pass make=pass slow=timeout");
    assert!(lab.reproduce("bad").contains("starts bad\ndb\n"));
    lab.write("expect/fails.txt", "");
    lab.farm("baseline latest --expectations expect").exits(0);
    let done = lab.farm(&format!("{run} --expectations expect --test bad --test good")).exits(0);
    done.verdicts("bad=expected_fail good=pass");
}

#[test]
fn a_pushed_project_runs_and_each_of_two_devices_is_seen_alone() {
    let lab = project("add_test(NAME one COMMAND ${CMAKE_SOURCE_DIR}/check)");
    lab.program("suite/check", SEES_ONE);
    let both = lab.farm(&format!("run {POCL} {EQUAL_CARDS} --suite ctest=suite/build"));
    both.exits(0).verdicts("one=pass one=pass");
    lab.run_pushed("ctest").exits(0).verdicts("one=pass");
}
