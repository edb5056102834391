//! The GPUs that the kernel knows of, and whether this user may open their device nodes.

use super::{Finding, user};
use farm_model::{DeviceInfo, DeviceType};
use farm_suites::file_name;
use rustix::fs::Access;
use rustix::io::Errno;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use sysinfo::Groups;

/// The nodes that OpenCL drivers open: a folder under `/dev`, and a name less its number.
const NODES: &[(&str, &str)] = &[
    ("dri", "renderD"),
    ("accel", "accel"),
    ("", "kfd"),
    ("", "nvidia"),
    ("", "nvidiactl"),
    ("", "nvidia-uvm"),
    ("", "mali"),
    ("", "kgsl-3d"),
    ("", "galcore"),
    ("", "dxg"),
];

struct GpuVendor {
    pci_id: &'static str,
    name: &'static str,
    /// One of these is in `CL_DEVICE_VENDOR`, in lower case.
    spellings: &'static [&'static str],
    drivers: &'static str,
}

const VENDORS: &[GpuVendor] = &[
    GpuVendor {
        pci_id: "0x10de",
        name: "NVIDIA",
        spellings: &["nvidia"],
        drivers: "NVIDIA's (Debian's nvidia-opencl-icd)",
    },
    GpuVendor {
        pci_id: "0x1002",
        name: "AMD",
        spellings: &["amd", "advanced micro"],
        drivers: "ROCm's, or Rusticl with RUSTICL_ENABLE=radeonsi",
    },
    GpuVendor {
        pci_id: "0x8086",
        name: "Intel",
        spellings: &["intel"],
        drivers: "Intel's (Debian's intel-opencl-icd), or Rusticl with RUSTICL_ENABLE=iris",
    },
];

pub fn examine(system: &Path, devices: &[DeviceInfo]) -> Vec<Finding> {
    let entries = |folder: &Path| crate::host::entries(folder).unwrap_or_default();
    let dev = system.join("dev");
    let cards = entries(&system.join("sys/bus/pci/devices"));
    let mut findings: Vec<_> = cards.iter().filter_map(|card| unserved(card, devices)).collect();
    for (folder, stem) in NODES {
        let is_node = |node: &PathBuf| file_name(node).trim_end_matches(char::is_numeric) == *stem;
        findings.extend(entries(&dev.join(folder)).into_iter().filter(is_node).map(|n| access(&n)));
    }
    if dev.join("nvidiactl").exists() && !dev.join("nvidia-uvm").exists() {
        findings.push(Finding::problem(
            dev.join("nvidia-uvm").display(),
            "does not exist, and NVIDIA's OpenCL needs it",
            "as root, run nvidia-modprobe -c 0 -u; a container must be given the node",
        ));
    }
    findings
}

/// A GPU on the PCI bus whose vendor has no OpenCL device here.
fn unserved(card: &Path, devices: &[DeviceInfo]) -> Option<Finding> {
    let attribute = |name| fs::read_to_string(card.join(name)).unwrap_or_default();
    let vendor = VENDORS.iter().find(|vendor| vendor.pci_id == attribute("vendor").trim())?;
    let serves = |device: &DeviceInfo| {
        let made_by = |spelling: &&str| device.vendor.to_lowercase().contains(spelling);
        device.device_type != DeviceType::Cpu && vendor.spellings.iter().any(made_by)
    };
    // Display controllers, and the accelerators among AMD's.
    let class = attribute("class");
    let is_gpu = class.starts_with("0x03") || class.starts_with("0x12") && vendor.name == "AMD";
    if !is_gpu || devices.iter().any(serves) {
        return None;
    }
    let thing = format!("the {} GPU at {}", vendor.name, file_name(card));
    Some(match fs::read_link(card.join("driver")) {
        Ok(module) => Finding::warning(
            thing,
            format!("has the kernel driver {}, but no OpenCL driver shows it", file_name(&module)),
            format!("use {}; a container or job must also be given the GPU", vendor.drivers),
        ),
        Err(_) => Finding::warning(
            thing,
            "has no kernel driver",
            "install and load its kernel module; dmesg says why one has failed",
        ),
    })
}

/// Asks the kernel rather than opening the node, which would wake its GPU.
fn access(node: &Path) -> Finding {
    let (thing, user) = (node.display(), user());
    let allowed = rustix::fs::access(node, Access::READ_OK | Access::WRITE_OK);
    match (allowed, fs::metadata(node)) {
        (Ok(()), _) => Finding::ok(thing, format!("the user {user} may open it")),
        (Err(Errno::PERM), _) => Finding::warning(
            thing,
            "is withheld from this process's control group",
            "if it is wanted, have the container, job or service given that device",
        ),
        (Err(Errno::ACCESS), Ok(file)) if file.mode() & 0o060 == 0o060 && file.gid() != 0 => {
            let groups = Groups::new_with_refreshed_list();
            let group = groups.iter().flatten().find(|group| **group.id() == file.gid());
            let group = group.map_or(file.gid().to_string(), |group| group.name().into());
            Finding::problem(
                thing,
                format!("is for the group {group}, which this process of {user} is not in"),
                format!("as root, run usermod -aG {group} {user}; then log in or start it again"),
            )
        }
        (Err(Errno::ACCESS), Ok(file)) => Finding::problem(
            thing,
            format!("has the mode {:04o}, so the user {user} may not open it", file.mode() & 0o777),
            "have a udev rule give it the group render and the mode 0660, and join that group",
        ),
        (Err(error), _) => Finding::problem(
            thing,
            format!("cannot be opened: {error}"),
            "reload its kernel module, or restart the machine",
        ),
    }
}
