//! The probe, the catalogue and the runner, as the agent uses them.

use crate::driver::{Driver, errors, messages, readings};
use farm_kernels::{Message, Probe, catalogue};
use farm_model::{DeviceType, Measurement, Outcome};
use std::collections::BTreeSet;

fn probe(driver: &Driver, environment: &[(&str, &str)]) -> Probe {
    let output = driver.command("probe").envs(environment.iter().copied()).output().unwrap();
    assert!(output.status.success(), "{}", errors(&output));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn the_probe_describes_each_device_and_finds_the_library() {
    let found = probe(&Driver::pocl(), &[("POCL_DEVICES", "pthread pthread")]);
    assert!(found.library_path.is_some_and(|path| path.is_absolute() && path.is_file()));
    let positions: Vec<_> = found.devices.iter().map(|d| (d.index, d.index_in_type)).collect();
    assert_eq!(positions, [(0, 0), (1, 1)]);
    let device = &found.devices[0];
    assert_eq!(device.platform_name, "Portable Computing Language");
    assert!(device.extensions.contains("cl_khr_fp64"));
    assert!(
        device.features.contains("__opencl_c_fp64")
            && device.features.contains("svm_coarse_grain_buffer")
    );
    assert_eq!(device.limits["address_bits"], u64::from(usize::BITS));
}

#[test]
fn a_device_that_claims_every_type_is_a_cpu() {
    assert_eq!(probe(&Driver::oclgrind(), &[]).devices[0].device_type, DeviceType::Cpu);
}

#[test]
fn a_platform_may_have_no_device() {
    assert_eq!(probe(&Driver::pocl(), &[("POCL_DEVICES", "none")]).devices, []);
}

#[test]
fn the_probe_says_why_a_library_is_no_driver() {
    for (library, words) in [
        ("libabsent.so", "does not load: libabsent.so: cannot open"),
        ("libm.so.6", "no OpenCL platform"),
    ] {
        let output = Driver::new(library).command("probe").output().unwrap();
        assert!(!output.status.success() && errors(&output).contains(words), "{output:?}");
    }
}

#[test]
fn names_are_unique() {
    let tests = catalogue();
    assert_eq!(
        tests.iter().map(|test| test.full_name()).collect::<BTreeSet<_>>().len(),
        tests.len()
    );
}

#[test]
fn tests_run_in_the_order_given_between_their_markers() {
    let names = ["svm@indirect_pointers", "no@such_test", "program@build"];
    let output = Driver::oclgrind().command("run").args(names).output().unwrap();
    let order = messages(&output).into_iter().map(|message| match message {
        Message::Started(name) => (name, None),
        Message::Ended(name, reading) => (name, Some(reading.outcome)),
    });
    let outcomes = names.iter().zip([Outcome::Skip, Outcome::NotRun, Outcome::Pass]);
    assert!(order.eq(outcomes.flat_map(|(name, end)| [None, Some(end)].map(|at| (name.to_string(), at)))), "{output:?}");
    let reason = readings(&output)[names[0]].reason.clone().unwrap();
    assert_eq!(reason, "the device does not advertise svm_coarse_grain_buffer");
}

#[test]
fn another_device_than_the_one_asked_for_is_not_tested() {
    for (variable, value, words) in
        [("BUILTIN_DEVICE_NAME", "H100", "not H100"), ("BUILTIN_DEVICE_INDEX", "7", "no device 7")]
    {
        let output = Driver::oclgrind()
            .command("run")
            .arg("buffer@copy")
            .env(variable, value)
            .output()
            .unwrap();
        let reading = &readings(&output)["buffer@copy"];
        assert!(
            reading.outcome == Outcome::NotRun && reading.reason.as_ref().unwrap().contains(words),
            "{reading:?}"
        );
    }
}

#[test]
fn compile_time_and_device_time_are_measured() {
    let readings = Driver::pocl().run(&["work_group@local_barrier"]);
    let measurements = &readings["work_group@local_barrier"].measurements;
    let positive: Vec<_> = measurements.iter().filter(|m| m.value > 0.0).map(|m| &m.name).collect();
    assert_eq!(positive, [Measurement::COMPILE_SECONDS, Measurement::DEVICE_SECONDS]);
}

#[test]
fn a_missing_loader_is_named_with_its_package() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("libOpenCL.so.1"), "hides the real one").unwrap();
    let output =
        Driver::pocl().command("probe").env("LD_LIBRARY_PATH", folder.path()).output().unwrap();
    assert!(errors(&output).contains("ocl-icd-libopencl1"), "{output:?}");
}
