//! Crashes and hangs in real libraries and drivers, and processes that must not be disturbed.

use super::clusters;
use crate::lab::{Lab, NOBODY, POCL, RUSTICL, attempts, is_root, text, through};
use serde_json::{Value, json};

fn functions(frames: &Value) -> Vec<&str> {
    frames.as_array().into_iter().flatten().map(|frame| text(&frame["function"])).collect()
}

const LIBRARY: &str = "#include <assert.h>
    #include <unistd.h>
    static void store(volatile int *place) { *place = 1; }
    void upload(void) { store(0); }
    void check(int size) { assert(size > 0); }
    void await_fence(void) { for (;;) pause(); }
    void serve_queue(void) { for (;;) pause(); }";

const CASES: &str = r#"#include <gtest/gtest.h>
    #include <csetjmp>
    #include <csignal>
    #include <thread>
    extern "C" void upload(), check(int), await_fence(), serve_queue();
    TEST(A, Asserts) { check(0); }
    TEST(A, Crashes) { upload(); }
    TEST(A, CrashesInAThread) { std::thread(upload).join(); }
    TEST(A, Hangs) { std::thread one(serve_queue), two(serve_queue); await_fence(); }
    sigjmp_buf back;
    TEST(A, HandlesItsSignals) {
        signal(SIGSEGV, [](int) { siglongjmp(back, 1); });
        for (volatile int n = 0; n < 3000; n++) if (!sigsetjmp(back, 1)) upload();
        signal(SIGSEGV, SIG_DFL);
    }
    TEST(A, HasAChildThatDies) { EXPECT_DEATH(upload(), ""); }"#;

#[test]
fn an_ordinary_user_gets_functions_and_lines_from_a_separate_debug_file() {
    let lab = Lab::new();
    lab.write("driver.c", LIBRARY);
    lab.write("unit.cc", CASES);
    lab.tool("cc -g -shared -fPIC driver.c -o libdriver.so");
    lab.tool("objcopy --only-keep-debug libdriver.so libdriver.debug");
    lab.tool("objcopy --strip-all --add-gnu-debuglink=libdriver.debug libdriver.so");
    lab.tool("g++ unit.cc -lgtest -lgtest_main -L. -ldriver -Wl,-rpath,$ORIGIN -pthread -o unit");
    let options = "--suite gtest=unit --retries 0 --timeout 5s --state home/state --out home/out";
    let mut command = lab.as_ordinary_user(lab.command(&format!("run {POCL} {options}")));
    lab.write("home/empty", "");
    if is_root() {
        std::os::unix::fs::chown(lab.path("home"), Some(NOBODY), None).unwrap();
    }
    command.env("HOME", lab.path("home"));
    let mut done = lab.spawn(command).end().exits(1);
    done.out = lab.path("home/out");
    let done = done.verdicts(
        "A.Asserts=crash A.Crashes=crash A.CrashesInAThread=crash A.HandlesItsSignals=pass \
         A.Hangs=timeout A.HasAChildThatDies=pass",
    );

    let crash = done.result("A.Crashes");
    let innermost = &crash["backtrace"][0];
    assert_eq!(
        functions(&crash["backtrace"])[..3],
        ["store", "upload", "A_Crashes_Test::TestBody"]
    );
    assert_eq!((&innermost["module"], &innermost["line"]), (&json!("libdriver.so"), &json!(3)));
    assert!(text(&innermost["file"]).ends_with("driver.c"), "{crash}");
    assert!(text(&crash["reason"]).contains("SIGSEGV"), "{crash}");

    let hang = done.result("A.Hangs");
    assert!(functions(&hang["backtrace"]).contains(&"await_fence"), "{hang}");
    let others = &hang["other_threads"][0];
    assert!(
        functions(&others["frames"]).contains(&"serve_queue") && others["count"] == 2,
        "{hang}"
    );

    let signatures = ["A.Crashes", "A.CrashesInAThread", "A.Asserts", "A.Hangs"]
        .map(|test| done.result(test)["signature"].clone());
    let assertion = "assertion `size > 0' failed in check (driver.c)";
    let stored = "SIGSEGV in store < upload";
    assert_eq!(signatures, [stored, stored, assertion, "hang in await_fence"]);
    assert!(done.file(&attempts(&crash, "log").concat()).contains("#0  store (libdriver.so) at "));
}

#[test]
fn real_drivers_crash_and_hang_in_their_own_libraries() {
    let lab = Lab::new();
    lab.googletest(
        r#"#define CL_TARGET_OPENCL_VERSION 120
        #include <CL/cl.h>
        #include <gtest/gtest.h>
        cl_context context;
        cl_command_queue queue() {
            cl_platform_id platform;
            cl_device_id device;
            clGetPlatformIDs(1, &platform, 0);
            clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, 0);
            context = clCreateContext(0, 1, &device, 0, 0, 0);
            return clCreateCommandQueue(context, device, 0, 0);
        }
        void write(void *from, bool waits) {
            auto commands = queue();
            auto buffer = clCreateBuffer(context, 0, 4096, 0, 0);
            auto never = clCreateUserEvent(context, 0);
            clEnqueueWriteBuffer(commands, buffer, 1, 0, 4096, from, waits, waits ? &never : 0, 0);
        }
        TEST(A, Crashes) { write((void *)8, false); }
        TEST(A, CrashesToo) { write((void *)4096, false); }
        TEST(A, Hangs) { write(calloc(1, 4096), true); }"#,
    );
    let done =
        lab.farm(&format!("run {POCL} {RUSTICL} --suite gtest=unit --retries 0 --timeout 8s"));
    for result in done.exits(1).results() {
        let library =
            if text(&result["target"]).starts_with("pocl") { "libpocl" } else { "libRusticl" };
        let mut frames = result["backtrace"].as_array().into_iter().flatten();
        assert!(frames.any(|frame| text(&frame["module"]).starts_with(library)), "{result}");
    }
    let tests = Vec::from_iter(clusters(&lab, "1").iter().map(|cluster| cluster["tests"].clone()));
    let (crashes, hang) = (json!(["A.Crashes", "A.CrashesToo"]), json!(["A.Hangs"]));
    assert_eq!(tests, [crashes.clone(), crashes, hang.clone(), hang]);
}

#[test]
fn a_leak_checker_that_traces_its_own_process_still_passes() {
    let lab = Lab::new();
    lab.write("unit.cc", "#include <gtest/gtest.h>\nTEST(A, Passes) {}");
    lab.tool("g++ -fsanitize=address unit.cc -lgtest -lgtest_main -pthread -o unit");
    lab.farm(&format!("run {POCL} --suite gtest=unit")).exits(0).verdicts("A.Passes=pass");
}

#[test]
fn a_crash_without_a_backtrace_says_why() {
    let lab = Lab::with("a: crash");
    let run = || lab.command(&format!("run {POCL} --suite cts=cts --retries 0"));
    let mut bare = run();
    bare.env("PATH", "");
    let crash = lab.spawn(bare).end().exits(1).says("install elfutils").result("api@a");
    assert!(crash["backtrace"].is_null() && crash["verdict"] == "crash", "{crash}");
    assert_eq!(crash["signature"], "api@a crashes without saying why");

    // A process has room for one tracer, so under this one nothing may be traced.
    let traced = through(&["strace", "-f", "-o/dev/null", "-enone", "--seccomp-bpf"], &run());
    lab.spawn(traced).end().exits(1).says("does not allow ptrace").verdicts("a=crash");
}
