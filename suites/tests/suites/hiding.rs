//! The variables that hide a driver's other devices from a suite that picks one by name.

use farm_model::{DeviceInfo, DeviceType};

/// What piglit gets to run on the second of two equal devices, beyond its own variables.
fn variables(device: DeviceInfo, environment: &[(&str, &str)]) -> Vec<String> {
    let mut fixture = crate::piglit::small();
    fixture.environment.extend(environment.iter().map(|(n, v)| (n.to_string(), v.to_string())));
    fixture.devices = vec![DeviceInfo { index: 1, ..device.clone() }, device];
    let all = fixture.launch("cl-a", &["api@a-b"]).unwrap().command.environment;
    let others = all.iter().filter(|(name, _)| !name.starts_with("PIGLIT_"));
    others.map(|(name, value)| format!("{name}={value}")).collect()
}

#[test]
fn each_known_driver_shows_the_second_card_alone() {
    let gpu = |platform: &str| DeviceInfo {
        platform_name: platform.into(),
        device_type: DeviceType::Gpu,
        uuid: Some("12-34".into()),
        ..DeviceInfo::default()
    };
    assert_eq!(variables(gpu("NVIDIA CUDA"), &[]), ["CUDA_VISIBLE_DEVICES=GPU-12-34"]);
    let amd = gpu("AMD Accelerated Parallel Processing");
    assert_eq!(variables(amd.clone(), &[]), ["GPU_DEVICE_ORDINAL=1"]);
    assert_eq!(variables(amd, &[("GPU_DEVICE_ORDINAL", "2,5")]), ["GPU_DEVICE_ORDINAL=5"]);
}
