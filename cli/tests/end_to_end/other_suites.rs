//! Real piglit and GoogleTest binaries through the whole product.

use crate::lab::{Lab, OCLGRIND, POCL};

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
