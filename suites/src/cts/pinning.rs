//! Holds a binary to the device that was asked for.

use super::invocation::Invocation;
use super::listing;
use crate::Context;
use crate::hiding::SHOW_IT_ALONE;
use farm_model::{DeviceInfo, SuiteError};
use std::path::Path;

/// The variables by which the harness finds the device.
pub fn variables(device: &DeviceInfo, index: u32) -> [(String, String); 3] {
    let device_type = format!("CL_DEVICE_TYPE_{}", device.device_type).to_ascii_uppercase();
    [
        ("CL_PLATFORM_INDEX".into(), device.platform_index.to_string()),
        ("CL_DEVICE_TYPE".into(), device_type),
        ("CL_DEVICE_INDEX".into(), index.to_string()),
    ]
}

/// A last `all` can override the device type, and the index then counts devices of every type.
pub fn index_for_whole_row(
    row: &Invocation,
    path: &Path,
    context: &Context,
) -> Result<u32, SuiteError> {
    let DeviceInfo { index, index_in_type, .. } = *context.device;
    let counts_all =
        index != index_in_type && row.ends_in_all() && listing::knows_type_all(path, context)?;
    Ok(if counts_all { index } else { index_in_type })
}

/// Refuses the binaries that would use another device without the header showing it.
pub fn check(row: &Invocation, computeinfo: bool, context: &Context) -> Result<(), SuiteError> {
    let cause = match row.binary() {
        "gl" | "gles" if context.shares_its_name() => {
            "takes the display's device, and two have this name"
        }
        "computeinfo" if computeinfo && context.device.platform_index > 0 => {
            "reads only the driver's first platform"
        }
        _ => return Ok(()),
    };
    Err(SuiteError::Lab(format!("{} {cause}; {SHOW_IT_ALONE}", row.file_name())))
}
