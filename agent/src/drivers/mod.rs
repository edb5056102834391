//! Drivers: finding them, probing each in a process of its own, and noticing when one changes.

mod discovery;
mod environment;
mod identity;

pub use discovery::{Declared, Registration, declared, is_icd, library_in};
pub use identity::Identities;

use crate::internal;
use crate::process::{Environment, Supervisor};
use crate::pushed::WorkingCopy;
use farm_kernels::Probe;
use farm_model::{Device, DeviceInfo};
use farm_state::Stamp;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// A GPU without a persistence daemon takes seconds to wake, and a host may have eight.
const PROBE_LIMIT: Duration = Duration::from_secs(30);

pub struct Driver {
    pub declared: Declared,
    /// All that its processes get.
    pub environment: Environment,
    /// The part of that which is stored with attempts.
    pub recorded_environment: Environment,
    /// Its devices, or why it has none.
    pub devices: Result<Vec<DeviceInfo>, String>,
    /// The file that the library's name resolved to, and its digest.
    pub library: Option<(PathBuf, String)>,
    pub pushed: Option<Arc<WorkingCopy>>,
    stamps: Vec<(PathBuf, Option<Stamp>)>,
}

impl Driver {
    /// `folder` is for the ICD file that makes a loader see this driver alone.
    pub fn unprobed(declared: Declared, folder: &Path) -> Self {
        let (environment, recorded_environment) = environment::of(&declared, folder);
        let (devices, (library, pushed, stamps)) = (Ok(Vec::new()), Default::default());
        Self { declared, environment, recorded_environment, devices, library, pushed, stamps }
    }

    pub fn probe(declared: Declared, folder: &Path, supervisor: &Supervisor) -> Self {
        let named = Some(PathBuf::from(&declared.library)).filter(|path| path.is_absolute());
        let stamps = named.into_iter().map(|path| (path.clone(), Stamp::of(&path))).collect();
        let mut driver = Self { stamps, ..Self::unprobed(declared, folder) };
        driver.devices = driver.find_devices(folder, supervisor);
        driver
    }

    pub fn pushed_as(self, copy: Arc<WorkingCopy>) -> Self {
        Self { pushed: Some(copy), ..self }
    }

    fn find_devices(
        &mut self,
        folder: &Path,
        supervisor: &Supervisor,
    ) -> Result<Vec<DeviceInfo>, String> {
        let library = &self.declared.library;
        register(folder, library).map_err(|error| format!("cannot write its ICD file: {error}"))?;
        let command = internal::command(&supervisor.own_program, &["probe", library]);
        let captured = supervisor.capture(&command, &self.environment, false, PROBE_LIMIT)?;
        let Probe { library_path, devices } = internal::read_answer(&captured)?;
        if let Some(path) = library_path {
            self.stamps.push((path.clone(), Stamp::of(&path)));
            let mut hasher = blake3::Hasher::new();
            std::fs::File::open(&path)
                .and_then(|file| hasher.update_reader(file).map(drop))
                .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
            let path = path.canonicalize().unwrap_or(path);
            self.library = Some((path, hasher.finalize().to_string()));
        }
        match self.declared.name.as_str() {
            _ if !devices.is_empty() => Ok(devices),
            "rusticl" => {
                Err("no device; it shows only those in RUSTICL_ENABLE, such as llvmpipe".into())
            }
            _ => Err("no device".into()),
        }
    }

    /// Whether the library is no longer the file that was probed.
    pub fn has_changed(&self) -> bool {
        self.stamps.iter().any(|(path, old)| Stamp::of(path) != *old)
            || self.pushed.as_ref().is_some_and(|copy| copy.damage().is_some())
    }

    /// What the driver alone says of one of its devices.
    pub fn device(&self, info: &DeviceInfo) -> Device {
        let (driver, driver_fingerprint) = (self.declared.name.clone(), self.fingerprint(info));
        Device { driver, driver_fingerprint, info: info.clone(), ..Device::default() }
    }

    /// A rebuilt driver keeps its version, and its environment can switch whole code paths.
    fn fingerprint(&self, device: &DeviceInfo) -> String {
        let mut digest = self.library.as_ref().map(|(_, digest)| digest);
        let mut env = self.declared.env.clone();
        if let Some(copy) = &self.pushed {
            // Each agent has it in another folder.
            let folder = copy.folder.to_string_lossy();
            env.values_mut().for_each(|value| *value = value.replace(&*folder, ""));
            digest = Some(&copy.digest);
        }
        let parts = (&device.driver_version, &device.platform_version, digest, env);
        blake3::hash(serde_json::json!(parts).to_string().as_bytes()).to_string()
    }
}

fn register(folder: &Path, library: &str) -> std::io::Result<()> {
    let (file, line) = (folder.join("driver.icd"), format!("{library}\n"));
    // Running tests may be reading it.
    if std::fs::read_to_string(&file).is_ok_and(|old| old == line) {
        return Ok(());
    }
    std::fs::create_dir_all(folder)?;
    std::fs::write(file, line)
}
