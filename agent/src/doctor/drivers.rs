//! The loader, and each driver that an agent would use.

use super::icd_files::Registry;
use super::{Finding, library};
use crate::Config;
use crate::drivers::{self, Declared, Driver};
use crate::process::Supervisor;
use farm_model::DeviceInfo;
use std::path::Path;

/// Also returns the devices that were found.
pub fn examine(
    config: &Config,
    scratch: &Path,
    supervisor: &Supervisor,
) -> (Vec<Finding>, Vec<DeviceInfo>) {
    let probe = |declared: Declared| {
        let folder = scratch.join("drivers").join(&declared.name);
        Driver::probe(declared, &folder, supervisor)
    };
    if let Some(cause) = loader_fault(config, probe) {
        let next = "install one, such as Debian's ocl-icd-libopencl1, and check LD_LIBRARY_PATH";
        return (vec![Finding::problem("the OpenCL loader", cause, next)], Vec::new());
    }
    let mut findings = vec![Finding::ok("the OpenCL loader", "libOpenCL.so.1 loads")];
    let registry = Registry::read(config);
    findings.extend(registry.findings.clone());
    let drivers: Vec<_> = drivers::declared(config).into_iter().map(probe).collect();
    findings.extend(drivers.iter().map(|driver| judge(driver, &registry)));
    let is_absent = |name: &&String| drivers.iter().all(|driver| driver.declared.name != **name);
    findings.extend(config.drivers.keys().filter(is_absent).map(|name| {
        Finding::problem(
            format!("the driver {name}"),
            "is configured without a library, and no registered driver has this name",
            "install it, or give its library in the configuration",
        )
    }));
    let devices: Vec<_> = drivers.into_iter().flat_map(|driver| driver.devices).flatten().collect();
    if devices.is_empty() {
        findings.push(Finding::problem(
            "this machine",
            "has no OpenCL device",
            "mend the drivers above or install one, such as Debian's pocl-opencl-icd for the CPU; \
             --driver NAME=LIBRARY names one that is not registered",
        ));
    }
    (findings, devices)
}

/// A probe opens the loader first, so the probe of no driver at all tries only that.
fn loader_fault(config: &Config, probe: impl Fn(Declared) -> Driver) -> Option<String> {
    let (name, library) = (".loader".into(), "/dev/null".into());
    let nothing = Declared { name, library, env: config.env.clone(), discovered: false };
    let fault = probe(nothing).devices.err()?;
    if fault.starts_with("/dev/null does not load") {
        return None;
    }
    let missing =
        fault.strip_prefix("no OpenCL ICD loader (").and_then(|rest| rest.rsplit_once("): "));
    Some(format!("does not load: {}", missing.map_or(&fault[..], |(cause, _)| cause)))
}

fn judge(driver: &Driver, registry: &Registry) -> Finding {
    let Declared { name, library, .. } = &driver.declared;
    let thing = format!("the driver {name}");
    let fault = match &driver.devices {
        Ok(devices) => {
            let names: Vec<_> = devices.iter().map(|device| device.name.as_str()).collect();
            return Finding::ok(thing, format!("{library} has {}", names.join(", ")));
        }
        Err(fault) => fault,
    };
    let origin = match registry.file_of(library) {
        Some(file) => format!("correct or remove {}", file.display()),
        None if driver.declared.discovered => "correct OCL_ICD_FILENAMES or OCL_ICD_VENDORS".into(),
        None => "correct its library in --driver or the configuration".into(),
    };
    if let Some((_, linker_says)) = fault.split_once(" does not load: ") {
        let search_path = driver.environment.get("LD_LIBRARY_PATH").map_or("", String::as_str);
        let (cause, next) = library::explain(library, search_path, linker_says);
        return Finding::problem(thing, cause, format!("{next}; or {origin}"));
    }
    if fault.starts_with("no device") || fault.contains("offers no OpenCL platform") {
        let next =
            format!("if its hardware is here, check its device nodes and variables; or {origin}");
        // Distributions register drivers for hardware that a machine does not have.
        let finding = if driver.declared.discovered { Finding::warning } else { Finding::problem };
        return finding(thing, fault, next);
    }
    let next = format!("check that it fits the kernel's driver and reinstall it; or {origin}");
    Finding::problem(thing, format!("asking {library} for its devices failed: {fault}"), next)
}
