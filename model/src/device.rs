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
    /// By file name, the digest of each library that the driver loads to run a kernel, less the C
    /// runtime. Empty from an agent of the first release.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub libraries: BTreeMap<String, String>,
    /// By name, the version of each of the device's kernel modules that states one.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub modules: BTreeMap<String, String>,
}

/// Drivers work these out from the memory that was left at boot, so twins differ a little.
const ROUGH_LIMITS: &[&str] =
    &["global_mem_size", "max_mem_alloc_size", "max_constant_buffer_size"];

impl DeviceInfo {
    /// Whether a test's result on one can stand for the other: they report the same chip, limits
    /// and extensions.
    pub fn is_like(&self, other: &Self) -> bool {
        let same_limit = |((name, a), (other_name, b)): ((&String, &u64), (&String, &u64))| {
            let is_close = || ROUGH_LIMITS.contains(&&**name) && a.abs_diff(*b) <= a.max(b) / 20;
            // A CPU driver reports the clock of the moment.
            name == other_name && (a == b || name == "max_clock_frequency" || is_close())
        };
        let chip = crate::target::without_versions;
        (self.name == other.name || chip(&self.name) == chip(&other.name))
            && (self.device_type, &self.version) == (other.device_type, &other.version)
            && (&self.extensions, &self.features) == (&other.extensions, &other.features)
            && self.limits.len() == other.limits.len()
            && self.limits.iter().zip(&other.limits).all(same_limit)
    }

    /// Whether two probes of one driver speak of the same piece of hardware, as far as it can be told.
    pub fn is_same_hardware(&self, other: &Self) -> bool {
        (&self.name, &self.uuid, &self.pci_address)
            == (&other.name, &other.uuid, &other.pci_address)
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn twins_may_differ_only_in_what_varies_from_boot_to_boot() {
        let limits =
            [("global_mem_size", 1000), ("max_clock_frequency", 2400), ("max_compute_units", 100)];
        let first = DeviceInfo {
            name: "AMD Radeon Graphics (radeonsi, renoir, LLVM 17.0.6, DRM 3.57, 6.8.0-4)".into(),
            limits: limits.map(|(name, value)| (name.into(), value)).into(),
            ..DeviceInfo::default()
        };
        let is_like = |change: &dyn Fn(&mut DeviceInfo)| {
            let mut second = first.clone();
            change(&mut second);
            assert_eq!(first.is_like(&second), second.is_like(&first));
            first.is_like(&second)
        };
        let with_limit =
            |name: &str, value| is_like(&|info| _ = info.limits.insert(name.into(), value));
        let renamed = |from, to| is_like(&|info| info.name = info.name.replace(from, to));
        assert!(with_limit("global_mem_size", 990) && with_limit("max_clock_frequency", 800));
        assert!(renamed("3.57, 6.8.0-4", "3.59, 6.11.2"));
        assert!(is_like(&|info| (info.index, info.uuid) = (3, Some("other".into()))));
        assert!(!with_limit("global_mem_size", 800) && !with_limit("max_compute_units", 99));
        assert!(!with_limit("max_samplers", 16) && !renamed("renoir", "gfx1103_r1"));
        assert!(!is_like(&|info| _ = info.extensions.insert("cl_khr_fp16".into())));
        assert!(!is_like(&|info| _ = info.features.insert("__opencl_c_images".into())));
    }
}
