//! Each fault of the layer is caught by the tests that are meant for it.

use crate::driver::{Driver, errors, messages, readings};
use farm_kernels::{Message, catalogue};
use farm_model::{Measurement, Outcome};
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

/// The layer's setting under which the tests pass or skip, the fault that is added to it, the
/// tests that must then fail, and words of the reason.
type Case = (&'static str, &'static str, &'static [&'static str], &'static str);

#[rustfmt::skip]
const ON_POCL: &[Case] = &[
    ("lazy", "hold_flush", &["flush@released_queue", "flush@event_of_released_queue"], "was released"),
    ("", "drop_svm_pointer", &["svm@indirect_pointers", "svm@indirect_pointers_through_buffers",
        "svm@indirect_set_replaced", "svm@indirect_interior_pointers"], "pointer 2: element"),
    ("", "reverse_time", &["profiling@time_between_events"], "before the one before it"),
    ("", "reverse_time", &["profiling@counters_in_order", "profiling@transfer_counters_in_order"], "out of order"),
    ("", "freeze_time", &["profiling@in_step_with_host"], "counted 0 ns"),
    ("", "jitter_time", &["profiling@same_when_asked_twice"], "asked again"),
    ("", "wrong_error", &["profiling@unfinished_event", "profiling@queue_without_profiling", "profiling@null_start_event",
        "profiling@null_end_event", "error@buffer_size", "error@unknown_query", "error@transfer_out_of_bounds"],
        "CL_OUT_OF_RESOURCES (-5), expected"),
    ("", "skip_barrier", &["named_barrier@twin_local_fence", "named_barrier@twin_global_fence",
        "named_barrier@twin_both_fences", "named_barrier@twin_sets_in_loop", "work_group@local_barrier"], "element"),
    ("gl_sharing", "gl_drop_properties", &["gl@properties_read_back"], "number of elements"),
    ("gl_sharing", "gl_foreign_device", &["gl@devices_belong_to_platform"], "the platform has no device"),
    ("gl_sharing", "gl_wrong_size", &["gl@sizes_agree"], "size of query"),
    ("gl_sharing", "gl_no_current_device", &["gl@current_device"], "the current device"),
    ("gl_sharing", "gl_no_function", &["gl@current_device"], "has no function"),
    ("gl_sharing", "wrong_error", &["gl@unknown_query"], "expected CL_INVALID_VALUE"),
    ("", "low_limit", &["device@memory_limits"], "CL_DEVICE_LOCAL_MEM_SIZE is 512"),
    ("", "wrong_device", &["context@queue_info"], "CL_QUEUE_DEVICE"),
    ("", "ignore_wait_list", &["event@user_event_holds_back", "event@out_of_order_barrier"], "before the user event"),
    ("", "mute_status", &["event@finish_completes_all", "event@wait_for_several"], "stored no answer"),
    ("", "drop_callback", &["event@callback_on_completion"], "callbacks"),
    ("", "racy_atomics", &["atomic@increment_returns_old_value"], "values that the word held"),
    ("", "mute_printf", &["printf@integers"], "no line starts with"),
    ("", "drop_options", &["program@macro_option"], "CL_BUILD_PROGRAM_FAILURE"),
    // A feature that is advertised and absent fails, where its absence alone is a skip.
    ("", "advertise=cl_khr_subgroup_named_barrier", &["named_barrier@count"], "clGetDeviceInfo"),
];

/// Rusticl compiles several times faster than PoCL.
#[rustfmt::skip]
const ON_RUSTICL: &[Case] = &[
    ("", "corrupt", &["buffer@copy", "buffer@sub_buffer_in_kernel", "image@write_2d", "image@read_3d", "event@in_order",
        "program@binary_round_trip", "kernel@arguments_by_value", "work_item@local_ids", "language@swizzles",
        "integer@rotate", "conversion@store_half_rounding", "math@float_exponential"], "expected"),
    ("sub_groups", "sub_group_wrong_count", &["sub_group@partition"], "number of sub-groups"),
    ("sub_groups", "sub_group_inclusive_scan", &["sub_group@scan"], "element"),
    ("", "advertise=cl_khr_subgroups", &["sub_group@partition", "sub_group@reduce"], "clBuildProgram"),
];

/// Oclgrind 21 takes no SPIR-V.
#[rustfmt::skip]
const ON_OCLGRIND: &[Case] = &[
    ("", "advertise=cl_khr_il_program", &["spirv@extension_entry_point"], ""),
];

fn check(driver: Driver, cases: &[Case]) {
    for &(base, fault, tests, words) in cases {
        let before = if fault.starts_with("advertise") { Outcome::Skip } else { Outcome::Pass };
        let sound = driver.clone().with_faults(base).run(tests);
        let faulty = driver.clone().with_faults(&format!("{base},{fault}")).run(tests);
        for test in tests {
            // On a busy machine a flush may be late, which is a warning.
            let late = test.starts_with("flush@") && sound[*test].outcome == Outcome::Warn;
            assert!(
                late || sound[*test].outcome == before,
                "{test} without {fault}: {:?}",
                sound[*test]
            );
            let reading = &faulty[*test];
            let caught = reading.outcome == Outcome::Fail
                && reading.reason.as_ref().unwrap().contains(words);
            assert!(caught, "{test} under {fault}: {reading:?}");
        }
    }
}

#[test]
fn faults_are_caught_on_pocl() {
    check(Driver::pocl(), ON_POCL);
}

#[test]
fn faults_are_caught_on_rusticl_and_oclgrind() {
    check(Driver::rusticl(), ON_RUSTICL);
    check(Driver::oclgrind(), ON_OCLGRIND);
}

#[test]
fn every_group_has_a_fault_that_it_catches() {
    let cases = [ON_POCL, ON_RUSTICL, ON_OCLGRIND].concat();
    let covered = |group| {
        cases.iter().flat_map(|case| case.2).any(|test| test.split('@').next() == Some(group))
    };
    for test in catalogue() {
        assert!(covered(test.group), "no fault is aimed at {}", test.group);
    }
}

#[test]
fn what_a_partial_sub_group_leaves_undefined_is_not_checked() {
    for faults in ["sub_groups", "sub_groups,sub_groups_partial"] {
        let reading =
            &Driver::rusticl().with_faults(faults).run(&["sub_group@rotate"])["sub_group@rotate"];
        assert_eq!(reading.outcome, Outcome::Pass, "{faults}: {reading:?}");
    }
}

#[test]
fn sharing_with_a_context_on_another_device_is_no_failure() {
    let mut command = Driver::pocl().with_faults("gl_sharing,gl_on_other_device").command("run");
    let output =
        command.arg("gl@current_device").env("POCL_DEVICES", "pthread pthread").output().unwrap();
    let reading = &readings(&output)["gl@current_device"];
    assert_eq!(reading.outcome, Outcome::Skip, "{reading:?}");
    assert!(reading.reason.as_ref().unwrap().contains("another of the platform's devices"));
}

#[test]
fn the_control_tells_an_eager_driver_from_a_lazy_one() {
    let control = |faults| {
        let readings = Driver::pocl().with_faults(faults).run(&["flush@released_queue"]);
        let measurements = &readings["flush@released_queue"].measurements;
        measurements.iter().find(|m| m.name == "starts_unflushed").unwrap().value
    };
    assert_eq!(control("lazy"), 0.0);
    // The control waits only briefly, so a busy machine can make an eager driver look lazy.
    assert!((0..20).any(|_| control("") == 1.0));
}

/// PoCL's square root is correctly rounded, and may be off by 3 ULP.
#[test]
fn a_few_ulp_pass_up_to_the_limit_and_are_measured() {
    for (steps, outcome) in [(2, Outcome::Pass), (3, Outcome::Fail)] {
        let readings =
            Driver::pocl().with_faults(&format!("ulp={steps}")).run(&["math@float_roots"]);
        let reading = &readings["math@float_roots"];
        assert_eq!(reading.outcome, outcome, "{reading:?}");
        for subtest in &reading.subtests {
            assert_eq!(
                subtest.outcome,
                if subtest.name == "sqrt" { outcome } else { Outcome::Pass }
            );
        }
        let worst = reading.measurements.iter().find(|m| m.name == Measurement::WORST_ULP).unwrap();
        assert!(worst.value > f64::from(steps) + 0.4, "{worst:?}");
        assert!(worst.detail.as_ref().unwrap().starts_with("sqrt(x) at x = "), "{worst:?}");
    }
}

const AROUND_A_KERNEL: [&str; 3] = ["buffer@copy", "program@build", "buffer@fill"];

#[test]
fn a_crash_falls_inside_the_test_that_caused_it() {
    let output =
        Driver::pocl().with_faults("crash").command("run").args(AROUND_A_KERNEL).output().unwrap();
    assert_eq!(output.status.signal(), Some(libc::SIGSEGV));
    assert_eq!(messages(&output)[2..], [Message::Started("program@build".into())]);
}

#[test]
fn a_hang_falls_inside_the_test_that_caused_it() {
    let mut command = Driver::pocl().with_faults("hang").command("run");
    let mut child = command
        .args(AROUND_A_KERNEL)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let hung = BufReader::new(child.stderr.take().unwrap())
        .lines()
        .any(|line| line.unwrap().contains("hangs"));
    child.kill().unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(hung);
    assert_eq!(messages(&output)[2..], [Message::Started("program@build".into())]);
}

#[test]
fn the_canary_tells_a_sick_device_from_a_sound_one() {
    let flag = tempfile::NamedTempFile::new().unwrap();
    let sick = format!("sick={}", flag.path().display());
    let canary =
        |faults: &str| Driver::pocl().with_faults(faults).command("canary").output().unwrap();
    for (faults, words) in [(&*sick, "CL_OUT_OF_RESOURCES"), ("corrupt", "element")] {
        let output = canary(faults);
        assert!(!output.status.success() && errors(&output).contains(words), "{output:?}");
    }
    drop(flag);
    assert!(canary(&sick).status.success());
}
