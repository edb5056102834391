//! Hides a driver's other devices, for the suites that pick a device by its name.

use crate::Context;
use farm_model::DeviceType;

/// The next step when a suite cannot be told which device to use.
pub const SHOW_IT_ALONE: &str = "declare a driver whose environment shows this device alone, with \
                                 CUDA_VISIBLE_DEVICES or the like";

/// The variable under which the driver shows only this device, if the driver is known to have one.
pub fn variable(context: &Context) -> Option<(String, String)> {
    let device = context.device;
    let (name, value) = match (device.platform_name.trim(), device.device_type) {
        ("NVIDIA CUDA", _) => ("CUDA_VISIBLE_DEVICES", format!("GPU-{}", device.uuid.as_ref()?)),
        // Two such devices are the same processor, so either stands for the other.
        ("Portable Computing Language", DeviceType::Cpu) => {
            let is_its_kind = |kind: &&str| device.name.starts_with(&format!("{kind}-"));
            let kind = ["basic", "pthread", "cpu-minimal", "cpu"].into_iter().find(is_its_kind)?;
            ("POCL_DEVICES", kind.to_owned())
        }
        ("AMD Accelerated Parallel Processing", DeviceType::Gpu) => {
            const NAME: &str = "GPU_DEVICE_ORDINAL";
            // The index counts the devices that an earlier setting has left in sight.
            let ordinal = match context.environment.get(NAME) {
                Some(shown) => shown.split(',').nth(device.index as usize)?.trim().to_owned(),
                None => device.index.to_string(),
            };
            (NAME, ordinal)
        }
        _ => return None,
    };
    Some((name.into(), value))
}
