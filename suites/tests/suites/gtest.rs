//! The GoogleTest adapter, on a real binary and on the names that real suites use.

use crate::fixture::{Fixture, Readings};
use farm_model::{DeviceInfo, SuiteError};
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

const SOURCE: &str = r#"
#include <gtest/gtest.h>
#include <sstream>
using namespace testing;
bool asked(const char *fault) { return getenv("FAULT") && std::string(getenv("FAULT")) == fault; }

TEST(Plain, Passes) { printf("no line ending"); }
TEST(Plain, Fails) { puts("[       OK ] Plain.Passes (0 ms)"); EXPECT_EQ(1 + 1, 3); }
TEST(Plain, Skips) { GTEST_SKIP() << "no images"; }
TEST(Plain, DISABLED_Off) { abort(); }
TEST(Plain, Crashes) { abort(); }
TEST(Plain, Last) { if (asked("exit")) atexit(abort); }

struct Fixture : Test {
  static void SetUpTestSuite() { ASSERT_FALSE(asked("set-up")); }
  static void TearDownTestSuite() { ASSERT_FALSE(asked("tear-down")); }
};
TEST_F(Fixture, Case) {}
struct World : Environment {
  void SetUp() override { ASSERT_FALSE(asked("world")); if (asked("absent")) GTEST_SKIP() << "none"; }
};
auto *world = AddGlobalTestEnvironment(new World);

struct Sizes : TestWithParam<int> {};
TEST_P(Sizes, Fit) {}
INSTANTIATE_TEST_SUITE_P(Some, Sizes, Values(4, 8));

template <class T> struct Typed : Test {};
struct Spelled {
  template <class T> static std::string GetName(int n) { return n ? "std::vec<unsigned int>" : "i-8"; }
};
using Both = Types<char, unsigned>;
TYPED_TEST_SUITE(Typed, Both, Spelled);
TYPED_TEST(Typed, Narrow) { EXPECT_EQ(sizeof(TypeParam), 1u); }
struct Made : Test { void TestBody() override { FAIL(); } };
auto *made = RegisterTest("Made", "conv-2d", nullptr, nullptr, "", 0, []() -> Made * { return new Made; });
auto *blank = RegisterTest("Made", "größe 2", nullptr, nullptr, "", 0, []() -> Made * { return new Made; });
int noise = asked("noise") && printf("Using the first card") && atexit([] { puts("Leaked.\n  buffer"); });

std::vector<std::string> devices() {
  std::istringstream words(getenv("DEVICES"));
  return {std::istream_iterator<std::string>(words), {}};
}
struct OnDevice : TestWithParam<std::string> {};
TEST_P(OnDevice, Works) { EXPECT_EQ(GetParam().find("Bad"), std::string::npos); }
INSTANTIATE_TEST_SUITE_P(, OnDevice, ValuesIn(devices()), [](auto &info) { return info.param; });
"#;

static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR"));
    let binary = folder.join(format!("gtest-{}", &blake3::hash(SOURCE.as_bytes()).to_hex()[..16]));
    if !binary.exists() {
        let draft = tempfile::tempdir_in(folder).unwrap();
        std::fs::write(draft.path().join("cases.cpp"), SOURCE).unwrap();
        let mut compiler = Command::new("c++");
        compiler.args(["-std=c++17", "cases.cpp", "-lgtest_main", "-lgtest", "-pthread"]);
        let status = compiler.current_dir(draft.path()).status();
        assert!(status.is_ok_and(|status| status.success()), "install g++ and libgtest-dev");
        std::fs::rename(draft.path().join("a.out"), &binary).unwrap();
    }
    binary
});

fn folder() -> Fixture {
    let mut fixture = Fixture::new("gtest");
    std::fs::hard_link(&*BINARY, fixture.suite.join("unit")).unwrap();
    fixture.environment.insert("DEVICES".into(), "AMDGPU_Bad_Card2_0 CUDA_Card_1".into());
    fixture
}

#[track_caller]
fn check(fault: &str, cases: &[&str], expected: &str) -> Readings {
    let mut fixture = folder();
    fixture.environment.insert("FAULT".into(), fault.into());
    let report = fixture.run("unit", cases);
    assert_eq!(report.summary(cases.len()), expected, "{report:?}");
    report
}

#[test]
fn every_kind_of_case_is_listed_and_read() {
    let mut fixture = folder();
    fixture.suite.push("unit");
    let tests = fixture.list(None);
    let results =
        tests.iter().map(|test| format!("{}={}", test.name, fixture.run_test(test).summary(1)));
    let expected = "Fixture.Case=pass Made.conv-2d=fail Made.größe 2=fail \
                    OnDevice.Works=pass Plain.Crashes=crash \
                    Plain.DISABLED_Off=skip Plain.Fails=fail Plain.Last=pass Plain.Passes=pass \
                    Plain.Skips=skip Some/Sizes.Fit/0=pass Some/Sizes.Fit/1=pass \
                    Typed/i-8.Narrow=pass Typed/std::vec<unsigned int>.Narrow=fail";
    assert_eq!(results.collect::<Vec<_>>().join(" "), expected);
}

#[test]
fn what_a_binary_prints_around_its_list_changes_nothing() {
    let mut noisy = folder();
    noisy.environment.insert("FAULT".into(), "noise".into());
    assert_eq!(noisy.names(None), folder().names(None));
}

#[test]
fn a_batch_keeps_its_results_up_to_a_crash() {
    let cases = ["Last", "Crashes", "Skips", "Fails", "Passes"].map(|case| format!("Plain.{case}"));
    let report = check("", &cases.each_ref().map(String::as_str), "- crash skip fail pass");
    assert_eq!(report.reason(2), "no images");
    assert!(report.reason(3).starts_with("cases.cpp:8: Expected equality"), "{report:?}");
    check("", &["Plain.Fails", "Plain.Skips"], "fail skip");
}

#[test]
fn faults_around_the_tests_are_not_lost() {
    check("exit", &["Plain.Last"], "pass +crash");
    check("set-up", &["Plain.Skips", "Fixture.Case"], "skip fail");
    check("tear-down", &["Fixture.Case", "Some/Sizes.Fit/0"], "pass pass +fail");
    check("set-up", &["Fixture.Case", "Some/Sizes.Fit/0"], "fail pass");
    check("world", &["Plain.Passes"], "fail");
    check("world", &["Plain.Passes", "Fixture.Case", "Some/Sizes.Fit/0"], "fail fail fail");
    check("absent", &["Plain.Passes", "Plain.Crashes"], "skip skip");
}

#[test]
fn a_case_that_is_not_listed_never_reaches_the_filter() {
    check("", &["*"], "not_run");
    check("", &["Plain.Passes:Plain.Crashes", "Plain.Last"], "not_run pass");
}

#[test]
fn two_vendors_share_a_row_and_each_runs_its_own_instance() {
    let mut fixture = folder();
    let names = fixture.names(None);
    assert!(names.contains(&"unit@OnDevice.Works".into()));
    fixture.devices[0].name = "Bad Card2 (driver 1.0)".into();
    assert_eq!(fixture.names(None), names);
    assert_eq!(fixture.run("unit", &["OnDevice.Works"]).summary(1), "fail");
}

#[test]
fn equal_cards_are_not_guessed_at() {
    let mut fixture = folder();
    fixture.devices.push(DeviceInfo { index: 1, ..fixture.devices[0].clone() });
    let report = fixture.run("unit", &["OnDevice.Works", "Plain.Passes"]);
    assert_eq!(report.summary(2), "not_run pass");
    assert!(report.reason(0).contains("shows this device alone"));
}

#[test]
fn only_googletest_binaries_inside_the_suite_are_started() {
    let mut fixture = folder();
    fixture.write_program("clean", "touch cleaned # gtest_list_tests");
    std::os::unix::fs::symlink("/bin/true", fixture.suite.join("tool")).unwrap();
    assert!(fixture.names(None).iter().all(|name| name.starts_with("unit@")));
    for command in ["clean", "tool", "../suite/unit", BINARY.to_str().unwrap()] {
        assert!(matches!(fixture.launch(command, &["A.B"]), Err(SuiteError::BadInput(_))));
    }
    assert!(!fixture.suite.join("cleaned").exists());
    assert!(matches!(fixture.ask(Some("A,unit"), false), Err(SuiteError::BadInput(_))));
    fixture.suite.push("tool");
    assert!(fixture.open().err().unwrap().to_string().contains("is no GoogleTest suite"));
}

/// A suite that is one script, which lists whatever the file `listing` holds.
pub fn lister() -> Fixture {
    let mut fixture = Fixture::new("gtest");
    fixture.write_program("unit", "cat listing");
    fixture.suite.push("unit");
    fixture
}

#[test]
fn a_binary_that_cannot_list_says_why() {
    let tests = lister().list(None);
    assert!(tests[0].obstacle.as_ref().unwrap().contains("listing: No such file"), "{tests:?}");
}

#[test]
fn what_a_driver_prints_in_a_listing_is_no_test() {
    let fixture = lister();
    let listing = "Loading...\nS.\n  A\nFound a card.\n  Devices:\n  name: Card\n  ----\n  B\n";
    std::fs::write(fixture.suite.with_file_name("listing"), listing).unwrap();
    assert_eq!(fixture.names(None), ["S.A", "S.B"]);
}

#[test]
fn a_printed_list_whose_first_suite_is_spoiled_is_not_used() {
    let fixture = lister();
    let listing = "Using the first cardS.\n  A\nT.\n  B\n";
    std::fs::write(fixture.suite.with_file_name("listing"), listing).unwrap();
    let tests = fixture.list(None);
    assert!(tests[0].obstacle.as_ref().unwrap().contains("the first suite's name"), "{tests:?}");
}

/// Each test's name, and the instance that it runs or `!`. The first device is under test.
#[track_caller]
fn check_names(devices: &[&str], instances: &[&str], expected: &[&str]) {
    let mut fixture = lister();
    let device = fixture.devices.remove(0);
    let named = |name: &&str| DeviceInfo { name: name.to_string(), ..device.clone() };
    fixture.devices = devices.iter().map(named).collect();
    let lines: String = instances.iter().map(|instance| format!("  C/{instance}\n")).collect();
    std::fs::write(fixture.suite.with_file_name("listing"), format!("Hello.\nS.\n{lines}"))
        .unwrap();
    let describe = |test: &farm_model::TestSpec| {
        let filter = &fixture.launch("unit", &[&test.case]).unwrap().command.arguments[0];
        format!("{} {}", test.name, filter.strip_prefix("--gtest_filter=S.C/").unwrap_or("!"))
    };
    assert_eq!(fixture.list(None).iter().map(describe).collect::<Vec<_>>(), expected);
}

#[test]
fn offloads_names_lose_their_platform_and_number() {
    let instances = ["CUDA_Big_X_0__4", "CUDA_Big_X_0__8", "CUDA_Big_X_Ti_1__4", "AMDGPU_Y_0__4"];
    let expected = ["S.C/4 CUDA_Big_X_0__4", "S.C/8 CUDA_Big_X_0__8"];
    check_names(&["Big X", "Big X Ti"], &instances, &expected);
    check_names(&["Big X Ti", "Big X"], &instances, &["S.C/4 CUDA_Big_X_Ti_1__4"]);
    check_names(&["gfx90a:xnack-"], &["AMDGPU_gfx90a"], &["S.C AMDGPU_gfx90a"]);
    check_names(&["Big X"], &["CUDA_Big_X_0", "CUDA_Big_X_1"], &["S.C !"]);
    check_names(&["A CPU"], &instances, &["S.C !"]);
}

#[test]
fn unified_runtimes_names_lose_their_platform_and_serial() {
    let ours = "UR_BACKEND_OPENCL__Platform_ID0__Big_R__X__ID0ID____V___a__________Wide";
    let other_driver = ours.replace("OPENCL__Platform", "LEVEL_ZERO__Zero");
    check_names(&["Big(R) X"], &[&other_driver, ours], &[&format!("S.C/Wide {ours}")]);
    let platforms = ["UR_BACKEND_OPENCL__Platform_ID0__Wide", "UR_BACKEND_CUDA__Cuda_ID0__Wide"];
    check_names(&["Big X"], &platforms, &[&format!("S.C/Wide {}", platforms[0])]);
}

#[test]
fn other_suites_keep_their_parameters() {
    check_names(&["X"], &["int_X", "long_X", "int_Y"], &["S.C/int int_X", "S.C/long long_X"]);
    check_names(&["X"], &["X_1", "X_2"], &["S.C/1 X_1", "S.C/2 X_2"]);
    check_names(&["X 1"], &[r#"0  # GetParam() = "Y""#, r#"1  # GetParam() = "X 1""#], &["S.C 1"]);
    check_names(&["X"], &["Xor", "CUDA_style"], &["S.C/CUDA_style CUDA_style", "S.C/Xor Xor"]);
}
