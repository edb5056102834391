//! Hides a driver's other devices, for the suites that pick a device by its name or cannot be told.

use crate::Context;
use crate::program::LIBRARY_PATH;
use farm_model::{DeviceType, SuiteError};

/// The next step when a suite cannot be told which device to use.
pub const SHOW_IT_ALONE: &str = "declare a driver whose environment shows this device alone, with \
                                 CUDA_VISIBLE_DEVICES or the like";

const PICK_A_DRIVER: &[&str] = &["OCL_ICD_FILENAMES", "OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"];

fn picks_a_device(name: &str) -> bool {
    const NAMES: &[&str] =
        &["GPU_DEVICE_ORDINAL", "POCL_DEVICES", "RUSTICL_ENABLE", "ZE_AFFINITY_MASK"];
    NAMES.contains(&name) || name.ends_with("_VISIBLE_DEVICES")
}

/// Whether a variable can lead a test to another driver or device than the agent has probed.
pub fn leads_elsewhere(name: &str) -> bool {
    // The loader's other settings reorder its platforms.
    let steers_loader = PICK_A_DRIVER.contains(&name) || name.starts_with("OCL_ICD_");
    steers_loader || picks_a_device(name) || name == LIBRARY_PATH
}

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

/// For a test that takes whichever device it sees: the variable, if one is needed, that leaves it
/// no other.
pub fn show_alone(context: &Context) -> Result<Option<(String, String)>, SuiteError> {
    let Context { device, siblings, .. } = context;
    if siblings.len() < 2 {
        return Ok(None);
    }
    let has_one_platform = siblings.iter().all(|d| d.platform_index == device.platform_index);
    variable(context).filter(|_| has_one_platform).map(Some).ok_or_else(|| {
        SuiteError::Lab(format!(
            "the driver has {} devices, and farm cannot hide the others from a test that picks \
             its own; {SHOW_IT_ALONE}",
            siblings.len()
        ))
    })
}

/// Refuses a variable of a test's own with which it might see another driver or device.
pub fn check_variable(
    name: &str,
    value: Option<&str>,
    context: &Context,
) -> Result<(), SuiteError> {
    let hiding = variable(context).filter(|(own, _)| own == name).map(|(_, alone)| alone);
    let declared = context.environment.get(name).filter(|_| picks_a_device(name));
    let shows_another = hiding.as_ref().or(declared).is_some_and(|wanted| value != Some(wanted));
    if !PICK_A_DRIVER.contains(&name) && !shows_another {
        return Ok(());
    }
    Err(SuiteError::Lab(format!(
        "the test sets {name}, so it might run on another device than this; leave that variable \
         to the agent"
    )))
}
