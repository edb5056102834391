use super::*;
use farm_model::{Backtrace, Frame, Thread};

/// Frames are `MODULE:FUNCTION`, innermost first, with `|` between threads. The test's own module
/// is `test`.
fn reading(outcome: Outcome, reason: &str, clue: Option<&str>, frames: &str) -> Reading {
    let named = |name: &str| (!name.is_empty()).then(|| name.to_owned());
    let frame = |(module, function)| Frame {
        module: named(module),
        function: named(function),
        ..Frame::default()
    };
    let threads = Vec::from_iter(frames.split('|').map(|thread| {
        let frames = thread.split_whitespace().filter_map(|frame| frame.split_once(':'));
        Thread { frames: frames.map(frame).collect(), count: 1 }
    }));
    Reading {
        clue: clue.map(String::from),
        backtrace: Some(Box::new(Backtrace { program: "test".into(), threads, missing: None })),
        reason: Some(reason.into()),
        outcome,
        subtests: Vec::new(),
        measurements: Vec::new(),
        files: Vec::new(),
    }
}

fn of(reading: Reading) -> String {
    signature(&reading, "api@copy", "api")
}

#[test]
fn a_message_loses_what_changes_from_test_to_test() {
    let alone = "api@copy fails without saying why";
    for (reason, expected) in [
        (
            "ERROR: clCreateBuffer failed! (CL_INVALID_VALUE from /src/api/copy.cpp:88)",
            "clCreateBuffer returns CL_INVALID_VALUE",
        ),
        (
            "clCreateContext should return CL_INVALID_PROPERTY for property 0x1084",
            "clCreateContext should return CL_INVALID_PROPERTY for property #",
        ),
        (
            "test_copy: pixel 3,17 differs by 1.5e-3 in channel 2",
            "api: pixel # differs by # in channel #",
        ),
        ("test copy failed with 3 errors", alone),
        ("verifyOutputBuffer failed with kernel:", alone),
        ("clBuildProgram failed (CL_BUILD_PROGRAM_FAILURE)", alone),
        ("", alone),
    ] {
        assert_eq!(of(reading(Outcome::Fail, reason, None, "")), expected);
    }
}

#[test]
fn a_failed_build_goes_by_its_compilers_message() {
    let clue = Some("/tmp/a1b2.cl:12:5: error: use of undeclared identifier 'half4'");
    let of = |reason| of(reading(Outcome::Fail, reason, clue, ""));
    assert_eq!(of("clBuildProgram failed"), "compiler error: use of undeclared identifier 'half4'");
    // The test may have wanted that build to fail.
    assert_eq!(of("the sum is wrong"), "api: the sum is wrong");
    let said = |line| signature(&reading(Outcome::Fail, line, Some(line), ""), "api@copy", "api");
    assert_eq!(said("a.cl:1:9: fatal error: no such type"), "compiler error: no such type");
    assert_eq!(said("error: /tmp/a.cl:1:9: no such type"), "compiler error: no such type");
    assert_eq!(said("error: wrong sum"), "api: error: wrong sum");
}

#[test]
fn a_crash_goes_by_its_assertion_or_its_innermost_telling_frames() {
    let crash = |clue, frames| of(reading(Outcome::Crash, "killed by SIGABRT", clue, frames));
    let frames = "libc.so.6:raise libc.so.6:abort d:a d:b d:c d:d libOpenCL.so.1:clFlush test:main";
    assert_eq!(crash(None, frames), "SIGABRT in a < b < c");
    assert_eq!(crash(None, "libc.so.6:memcpy test:fill test:main"), "SIGABRT in fill");
    assert_eq!(crash(None, ": d:run_kernel d:worker"), "api@copy crashes without saying why");
    assert_eq!(crash(None, ":null test:set test:main"), "SIGABRT in null < set");
    assert_eq!(
        crash(Some("test: /src/mem.c:40: int map(void *): Assertion `n > 0' failed."), frames),
        "assertion `n > 0' failed in map (mem.c)"
    );
    assert_eq!(
        crash(Some("thread 'main' panicked at 'index 7 is too large', ../core/queue.rs:31:9"), ""),
        "panic at queue.rs:31: index # is too large"
    );
}

#[test]
fn a_hang_goes_by_its_outermost_calls() {
    let hang = |frames| of(reading(Outcome::Timeout, "", None, frames));
    assert_eq!(hang("d:spin d:poll d:wait d:finish test:main"), "hang in poll < wait < finish");
    assert_eq!(hang("d:yield d:poll d:wait d:finish test:main"), "hang in poll < wait < finish");
    assert_eq!(hang("test:verify test:main"), "api@copy hangs without saying why");
}

#[test]
fn hangs_in_one_wait_go_by_what_is_waited_for() {
    let hang = |others: &str| {
        let idle = "libc.so.6:pthread_cond_wait d:worker";
        let threads = format!("libc.so.6:pthread_cond_wait d:finish test:main | {idle} | {others}");
        of(reading(Outcome::Timeout, "", None, &threads))
    };
    assert_eq!(hang("libc.so.6:__poll d:listen"), "hang in finish");
    assert_eq!(
        hang("libc.so.6:malloc llvm:pass d:compile d:prepare d:worker libc.so.6:start_thread"),
        "hang in finish, with a thread in compile < prepare < worker"
    );
    assert_eq!(hang(": d:run d:prepare d:worker"), "api@copy hangs without saying why");
}

#[test]
fn long_messages_that_differ_only_at_their_end_stay_apart() {
    let of =
        |end| of(reading(Outcome::Fail, &format!("{}{end}", "wrong sum ".repeat(99)), None, ""));
    assert_ne!(of("here"), of("there"));
    assert!(of("here").len() < LONGEST + 20);
}

#[test]
fn a_rebuilt_driver_keeps_its_signatures() {
    let now = Signature::new("SIGSEGV in libd.so+0x1f0 < flush".into());
    assert!(!now.differs_from("SIGSEGV in libd.so+0x2a4 < flush"));
    assert!(now.differs_from("SIGSEGV in libd.so+0x1f0 < finish"));
}

#[test]
fn an_earlier_failure_without_evidence_is_of_no_other_cause() {
    let now = Signature::new("api: wrong sum".into());
    assert!(!now.differs_from("api@copy fails without saying why"));
}
