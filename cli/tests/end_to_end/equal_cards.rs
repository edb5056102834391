//! Suites that pick a device by its name, on a machine where two devices have one name.

use crate::lab::{Lab, POCL};

const TWO: &str = "--env POCL_DEVICES=pthread·pthread --each-device --retries 0";

#[test]
fn piglit_runs_on_each() {
    let piglit = format!("/usr/lib/{}-linux-gnu/piglit", std::env::consts::ARCH);
    let test = "api@clgetplatformids";
    let done =
        Lab::new().farm(&format!("run {POCL} {TWO} --suite piglit={piglit} --test ^{test}$"));
    done.exits(0).verdicts("clgetplatformids=pass clgetplatformids=pass");
}

#[test]
fn googletest_runs_on_each() {
    let lab = Lab::new();
    lab.googletest(
        r#"#include <gtest/gtest.h>
        extern "C" int clGetPlatformIDs(unsigned, void **, unsigned *);
        extern "C" int clGetDeviceIDs(void *, uint64_t, unsigned, void **, unsigned *);
        extern "C" int clGetDeviceInfo(void *, unsigned, size_t, void *, size_t *);
        const unsigned CL_DEVICE_TYPE_ALL = 0xffffffff, CL_DEVICE_NAME = 0x102b;
        std::vector<std::string> devices() {
            void *platform, *ids[8]; unsigned count; char name[256];
            clGetPlatformIDs(1, &platform, nullptr);
            clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 8, ids, &count);
            std::vector<std::string> names;
            for (unsigned i = 0; i < count; i++) {
                clGetDeviceInfo(ids[i], CL_DEVICE_NAME, sizeof name, name, nullptr);
                names.push_back(name);
            }
            return names;
        }
        struct B : testing::TestWithParam<std::string> {};
        TEST_P(B, SeesOne) { EXPECT_EQ(devices().size(), 1u); }
        INSTANTIATE_TEST_SUITE_P(, B, testing::ValuesIn(devices()));"#,
    );
    let done = lab.farm(&format!("run {POCL} {TWO} --suite gtest=unit"));
    done.exits(0).verdicts("B.SeesOne=pass B.SeesOne=pass");
}
