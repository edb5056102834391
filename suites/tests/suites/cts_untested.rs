//! CTS tests that print `passed` having tested nothing, and their neighbours that really pass.

use crate::fixture::Fixture;
use farm_suites::Exit;

/// In `lines`, `|` ends a line. The harness then prints `TEST passed`.
#[track_caller]
fn check_on(fixture: &Fixture, row: &str, test: &str, lines: &str, expected: &str) {
    let printed = if row.starts_with("conversions") { "conversions" } else { test };
    let output = format!(
        "Compute Device Name = Card, Compute Device Vendor = V|{printed}...|{lines}{printed} \
         passed|PASSED test.|"
    );
    for cases in [[test], ["(whole)"]] {
        let readings = fixture.replay(
            &format!("test_{row}"),
            &cases,
            &output.replace('|', "\n"),
            Exit::Code(0),
        );
        assert_eq!(readings.summary(1), expected, "{row} {test}: {readings:?}");
    }
}

fn fixture(row: &str) -> Fixture {
    Fixture::cts(&[(&format!("test_{}", row.split(' ').next().unwrap()), "")])
}

#[track_caller]
fn check(row: &str, test: &str, lines: &str, expected: &str) {
    check_on(&fixture(row), row, test, lines, expected);
}

#[test]
fn a_test_that_gives_up_before_any_work_is_a_skip() {
    for (row, test, lines) in [
        (
            "select",
            "select_half_short",
            "Skipping half because cl_khr_fp16 extension is not supported.|",
        ),
        ("select", "select_long_long", "Long types unsupported, skipping."),
        ("contractions", "contractions_double_0", "Double is not supported, test not run.|"),
        ("api", "native_kernel", "Device does not support CL_EXEC_NATIVE_KERNEL.|"),
        (
            "svm",
            "svm_fine_grain_sync_buffers",
            "memory_scope_all_svm_devices not supported, test not executed.|",
        ),
        (
            "events",
            "waitlists",
            "WARNING: Device does not support out-of-order exec mode; skipping test.|",
        ),
        (
            "pipes",
            "pipe_readwrite_half",
            "cl_khr_fp16 is not supported on this platoform. Skipping test.|",
        ),
        (
            "spirv_new",
            "op_neg_double",
            "Extension cl_khr_fp64 not supported; skipping double tests.|",
        ),
        ("integer_ops -w", "int_math", "Running in wimpy mode, skipping long test|"),
        ("thread_dimensions -w", "full_1d_explicit_local", "Wimpy mode enabled, skipping test|"),
        (
            "bruteforce",
            "sqrt_cr",
            "Correctly rounded divide and sqrt are not supported, skipping function.|",
        ),
    ] {
        check(row, test, lines, "skip");
    }
}

#[test]
fn a_test_that_leaves_out_only_a_part_passes() {
    let no_longs = "WARNING: 64 bit integers are not supported on this device. Skipping long|";
    let no_doubles = "Extension cl_khr_fp64 not supported; skipping double tests.|";
    check("integer_ops", "quick_long_math", no_longs, "skip");
    check("integer_ops", "integer_clz", no_longs, "pass");
    check("geometrics", "geom_cross", no_doubles, "pass");
    check("basic", "vec_type_hint", no_doubles, "pass");
    check("printf", "vector", "Long is not supported, test not run.|", "pass");
    check(
        "events",
        "callbacks",
        "Note: device does not support images. Skipping remainder|",
        "pass",
    );
}

#[test]
fn a_line_of_work_outweighs_every_notice() {
    let format = "[CL_RGBA CL_FLOAT                 4]|";
    let mipmaps =
        "This device does not support cl_khr_mipmap_image.|Skipping mipmapped image test. |";
    for (row, test, notice, work) in [
        ("image_streams test_mipmaps", "2D", mipmaps, format),
        ("image_streams", "3D", "Skipping 3d image write test. |", format),
        ("cl_copy_images CL_A", "2D", "Running 2D -> 2D tests...|", format),
        ("cl_get_info CL_A", "2D", "NOT RUNNING: [CL_R    CL_FLOAT    1]|", format),
        (
            "api",
            "queue_hint",
            "cl_khr_throttle_hints is not supported.|",
            "Testing cl_khr_priority_hints...|",
        ),
        (
            "c11_atomics",
            "svm_atomic_load",
            "\tatomic_int - SVM_ATOMICS not supported|",
            "\tglobal atomic_int...|",
        ),
        ("atomics", "atomic_min", "\tGlobal int32 not supported|", "\tlocal int32  ...|"),
        (
            "device_partition",
            "partition_all",
            "Maximal number of sub-devices on device 0x1 is 0.|",
            "Testing on all devices in context|",
        ),
        ("bruteforce -f", "half_cos", "", "  1:            cos  fp64 |"),
        ("conversions", "int_double", "", "Testing... ..done.|"),
        ("conversions -l", "int_double", "", "Building convert_int( double ) test|"),
    ] {
        check(row, test, notice, "skip");
        check(row, test, &format!("{notice}{work}{notice}"), "pass");
    }
}

#[test]
fn a_test_that_gives_up_in_silence_is_known_by_its_row_or_device() {
    let format = "[CL_RGBA CL_FLOAT 4]|";
    check("cl_copy_images test_mipmaps", "1DTo1Dbuffer", format, "skip");
    check("cl_copy_images", "1DTo1Dbuffer", format, "pass");
    let mut api = fixture("api");
    check_on(&api, "api", "min_max_double_fp_config", "", "skip");
    api.devices[0].extensions.insert("cl_khr_fp64".into());
    check_on(&api, "api", "min_max_double_fp_config", "", "pass");
}

#[test]
fn a_notice_hides_no_failure() {
    let (fixture, notice) = (fixture("contractions"), "Double is not supported, test not run.");
    let read = |rest: &str, exit| {
        let output = format!("Compute Device Name = Card\na...\n{notice}\n{rest}");
        fixture.replay("test_contractions", &["a"], &output, exit)
    };
    let skipped = read("a passed\nPASSED test.", Exit::Code(0));
    assert_eq!(skipped.reason(0), format!("nothing was tested: {notice}"));
    assert_eq!(read("a FAILED\nFAILED test.", Exit::Code(1)).summary(1), "fail");
    assert_eq!(read("inner FAILED\na passed\nPASSED test.", Exit::Code(0)).summary(1), "warn");
    assert_eq!(read("a passed", Exit::Signal(11)).summary(1), "crash");
    assert_eq!(read("a passed", Exit::Code(0)).summary(1), "crash");
}
