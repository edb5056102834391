//! What a driver says about a device, and the machine that it sits in.

use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

words! {
    /// A device that claims several types has the first of these that it claims.
    #[derive(Default)]
    DeviceType {
        #[default]
        Cpu,
        Gpu,
        Accelerator,
        Custom,
    }
}

/// One device, as its driver describes it when no other driver is loaded.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeviceInfo {
    /// Position among the driver's platforms.
    pub platform_index: u32,
    /// Position among all devices of the platform.
    pub index: u32,
    /// Position among the platform's devices of `device_type`.
    pub index_in_type: u32,
    pub device_type: DeviceType,
    pub name: String,
    pub vendor: String,
    /// `CL_DEVICE_VERSION`.
    pub version: String,
    /// `CL_DEVICE_OPENCL_C_VERSION`.
    pub c_version: String,
    pub driver_version: String,
    pub profile: String,
    pub platform_name: String,
    pub platform_version: String,
    pub platform_profile: String,
    pub uuid: Option<String>,
    /// `0000:00:06.0`.
    pub pci_address: Option<String>,
    pub extensions: BTreeSet<String>,
    /// Optional features: OpenCL C's (`__opencl_c_fp64`) and the API's (`svm_coarse_grain_buffer`).
    pub features: BTreeSet<String>,
    /// By query name, lower case and less `CL_DEVICE_`: `global_mem_size`.
    pub limits: BTreeMap<String, u64>,
}

/// The machine that an agent runs on.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Host {
    pub os: String,
    pub kernel: String,
    pub arch: String,
    pub cpu: String,
}
