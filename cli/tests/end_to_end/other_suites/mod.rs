//! The suites besides the CTS, with their real programs, through the whole product.

mod command;
mod ctest;
mod pytest;

use crate::lab::{Done, Lab, OCLGRIND, POCL};
use std::process::Command;

/// Two devices that only hiding can tell apart, each with a column of its own.
const EQUAL_CARDS: &str = "--env POCL_DEVICES=pthread·pthread --each-device";
/// A shell's test that it sees exactly one device.
const SEES_ONE: &str = "[ $(clinfo --list | grep -c Device) = 1 ]";

impl Lab {
    /// Pushes the folder `suite`, removes it, and runs it on an agent that never had it.
    fn run_pushed(&self, kind: &str) -> Done {
        let _coordinator = self.coordinator();
        let _agent = self.agent("box1", &format!("{POCL} --allow-pushed"));
        self.farm(&format!("push suite {kind} suite --name mine")).exits(0);
        std::fs::remove_dir_all(self.path("suite")).unwrap();
        self.farm("submit --suite mine --retries 0")
    }

    /// What the commands that `farm repro` gives for a test of the last run print.
    fn reproduce(&self, test: &str) -> String {
        let script = self.farm(&format!("repro latest {test}")).exits(0).stdout;
        let output = Command::new("sh").args(["-c", &script]).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    }
}

#[test]
fn piglit_runs_with_its_subtests() {
    let piglit = format!("/usr/lib/{}-linux-gnu/piglit", std::env::consts::ARCH);
    let tests = "--test builtin-char-abs-1 --test ^api@clgetplatformids$";
    let done = Lab::new().farm(&format!("run {OCLGRIND} --suite piglit={piglit} {tests}")).exits(0);
    let subtest = "program@execute@builtin@builtin-char-abs-1.0.generated@abs char2";
    for test in [subtest, "api@clgetplatformids"] {
        assert_eq!(done.result(test)["verdict"], "pass");
    }
}

#[test]
fn googletest_cases_of_two_devices_land_in_one_row() {
    let lab = Lab::new();
    let mut pocl = lab.command("devices --json");
    pocl.env("OCL_ICD_VENDORS", "libpocl.so.2").env_remove("OCL_ICD_FILENAMES");
    let devices: serde_json::Value = lab.spawn(pocl).end().stdout.parse().unwrap();
    let pocl_name = &devices["devices"][0]["info"]["name"];
    let source = format!(
        r#"#include <gtest/gtest.h>
        TEST(A, Crashes) {{ abort(); }}
        TEST(A, DISABLED_Off) {{ FAIL(); }}
        TEST(A, Fails) {{ EXPECT_EQ(1, 2); }}
        TEST(A, Passes) {{}}
        TEST(A, Skips) {{ GTEST_SKIP(); }}
        struct B : testing::TestWithParam<std::string> {{}};
        TEST_P(B, OnDevice) {{ EXPECT_NE(GetParam(), "Oclgrind Simulator"); }}
        INSTANTIATE_TEST_SUITE_P(, B, testing::Values({pocl_name}, "Oclgrind Simulator"), [](auto &info) {{
            auto name = info.param;
            for (auto &c : name) c = isalnum(c) ? c : '_';
            return name;
        }});"#
    );
    lab.googletest(&source);
    lab.farm(&format!("run {POCL} {OCLGRIND} --suite gtest=unit --retries 0")).exits(1).verdicts(
        "A.Crashes=crash A.Crashes=crash A.DISABLED_Off=skip A.DISABLED_Off=skip A.Fails=fail \
         A.Fails=fail A.Passes=pass A.Passes=pass A.Skips=skip A.Skips=skip \
         B.OnDevice=fail B.OnDevice=pass",
    );
}
