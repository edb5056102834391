//! Drivers: finding them, probing each in a process of its own, and noticing when one changes.

mod canary;
mod discovery;
mod environment;
mod identity;
mod libraries;
mod modules;

pub use canary::CanaryFault;
pub use discovery::{Declared, Registration, declared, is_icd, library_in};
pub use identity::Identities;

use crate::process::{CACHE_VARIABLES, Environment, POLL_INTERVAL, Supervisor};
use crate::pushed::WorkingCopy;
use crate::{internal, lock};
use farm_kernels::Probe;
use farm_model::{Device, DeviceInfo};
use farm_state::Stamp;
use libraries::{Libraries, traced};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// A GPU without a persistence daemon takes seconds to wake, and a host may have eight.
const PROBE_LIMIT: Duration = Duration::from_secs(30);
const SYS: &str = "/sys";

pub struct Driver {
    pub declared: Declared,
    /// All that its processes get.
    pub environment: Environment,
    /// The part of that which is stored with attempts.
    pub recorded_environment: Environment,
    /// Its devices, or why it has none.
    pub devices: Result<Vec<DeviceInfo>, String>,
    /// The file that the library's name resolved to.
    pub library: Option<PathBuf>,
    pub pushed: Option<Arc<WorkingCopy>>,
    /// For each device, when it passed the canary. Empty if all did so in an earlier start.
    pub canaries: Vec<Result<Instant, CanaryFault>>,
    /// Holds the ICD file that makes a loader see this driver alone.
    folder: PathBuf,
    libraries: Libraries,
    /// Of the ICD file, and of a library that is named by its path and may not load.
    stamps: Vec<(PathBuf, Option<Stamp>)>,
    devices_have_moved: AtomicBool,
    seen_unchanged: Mutex<Option<Instant>>,
}

impl Driver {
    pub fn unprobed(declared: Declared, folder: &Path) -> Self {
        let (environment, recorded_environment) = environment::of(&declared, folder);
        Self {
            declared,
            environment,
            recorded_environment,
            devices: Ok(Vec::new()),
            library: None,
            pushed: None,
            canaries: Vec::new(),
            folder: folder.into(),
            libraries: Libraries::default(),
            stamps: Vec::new(),
            devices_have_moved: AtomicBool::new(false),
            seen_unchanged: Mutex::default(),
        }
    }

    /// Finds the driver's devices, and runs no kernel.
    pub fn probe(declared: Declared, folder: &Path, supervisor: &Supervisor) -> Self {
        let driver = Self::unprobed(declared, folder);
        let probe = driver.ask_for_devices(supervisor, &driver.environment);
        Self { devices: probe.map(|probe| probe.devices), ..driver }
    }

    /// Finds the driver's devices, and what it loads to run a kernel on them. Through `cache`, other
    /// agents of this user need not find that out again.
    pub fn load(
        declared: Declared,
        folder: &Path,
        cache: Option<&Path>,
        supervisor: &Supervisor,
    ) -> Self {
        let mut driver = Self::unprobed(declared, folder);
        let named = Some(PathBuf::from(&driver.declared.library)).filter(|path| path.is_absolute());
        let stamped = |path: PathBuf| (path.clone(), Stamp::of(&path));
        driver.stamps.extend(named.map(stamped));
        driver.devices = driver.describe_devices(supervisor, cache);
        driver.stamps.push(stamped(driver.icd_file()));
        driver
    }

    fn icd_file(&self) -> PathBuf {
        self.folder.join("driver.icd")
    }

    fn ask_for_devices(
        &self,
        supervisor: &Supervisor,
        environment: &Environment,
    ) -> Result<Probe, String> {
        let (library, file) = (&self.declared.library, self.icd_file());
        // Running tests may be reading it.
        if !std::fs::read_to_string(&file).is_ok_and(|old| old == format!("{library}\n")) {
            std::fs::create_dir_all(&self.folder)
                .and_then(|()| std::fs::write(file, format!("{library}\n")))
                .map_err(|error| format!("cannot write its ICD file: {error}"))?;
        }
        let command = internal::command(&supervisor.own_program, &["probe", library]);
        let probe: Probe = internal::read_answer(&supervisor.capture(
            &command,
            environment,
            false,
            PROBE_LIMIT,
        )?)?;
        match self.declared.name.as_str() {
            _ if !probe.devices.is_empty() => Ok(probe),
            "rusticl" => {
                Err("no device; it shows only those in RUSTICL_ENABLE, such as llvmpipe".into())
            }
            _ => Err("no device".into()),
        }
    }

    fn describe_devices(
        &mut self,
        supervisor: &Supervisor,
        cache: Option<&Path>,
    ) -> Result<Vec<DeviceInfo>, String> {
        let ask = |environment: &_| self.ask_for_devices(supervisor, environment);
        let (probe, mut paths) =
            traced(supervisor, &self.environment, ask).map_err(|e| e.to_string())?;
        // A driver that is rebuilt may well come to have a device.
        let watched = paths.iter().filter(|_| probe.is_err());
        self.stamps.extend(watched.map(|path| (path.clone(), Stamp::of(path))));
        let Probe { library_path, mut devices } = probe?;
        paths.extend(library_path.clone());
        self.library = library_path;
        self.find_libraries(supervisor, cache, &devices, paths)?;
        for device in &mut devices {
            device.modules = modules::of(Path::new(SYS), device);
            device.libraries = self.libraries.by_name();
        }
        Ok(devices)
    }

    /// Adds to the probe's libraries those that a kernel takes. That needs an empty compiler cache,
    /// which is slow, so they are remembered for as long as nothing changes.
    fn find_libraries(
        &mut self,
        supervisor: &Supervisor,
        cache: Option<&Path>,
        devices: &[DeviceInfo],
        mut paths: BTreeSet<PathBuf>,
    ) -> Result<(), String> {
        let mut variables = self.recorded_environment.clone();
        variables.retain(|name, _| !CACHE_VARIABLES.contains(&name.as_str()));
        // It only names the agent's own folder.
        variables.remove("OCL_ICD_VENDORS");
        let names: Vec<_> =
            devices.iter().map(|device| (&device.name, &device.driver_version)).collect();
        let key = serde_json::json!((variables, names, &paths)).to_string();
        let key = blake3::hash(key.as_bytes()).to_string();
        let own = self.folder.join("libraries.json");
        let (mut libraries, is_known) = Libraries::recall(&own, &key);
        if is_known {
            self.libraries = libraries;
            return Ok(());
        }
        let shared = cache.map(|folder| folder.join(format!("{key}.json")));
        if let Some((cached, true)) = shared.as_ref().map(|file| Libraries::recall(file, &key)) {
            // Even with the list at hand, these devices have yet to show that they are well.
            self.canaries = on_each(devices, |device| self.canary(supervisor, device), || Ok(()))?;
            libraries = cached;
        } else {
            let (canaries, more) = traced(supervisor, &self.environment, |environment| {
                let canary = |device: &_| canary::run(supervisor, environment, device, true);
                on_each(devices, canary, || libraries.add(&paths))
            })
            .map_err(|error| error.to_string())?;
            self.canaries = canaries?;
            paths.extend(more);
            libraries.add(&paths)?;
            libraries.keep_only(&paths);
            shared
                .filter(|_| self.passed_canaries())
                .inspect(|file| libraries.remember(file, &key));
        }
        libraries.remember(&own, if self.passed_canaries() { &key } else { "" });
        self.libraries = libraries;
        Ok(())
    }

    /// A canary that failed may not have come to load everything, so its list is not to be trusted.
    fn passed_canaries(&self) -> bool {
        self.canaries.iter().all(Result::is_ok)
    }

    /// A second try with an empty cache keeps a damaged cache from condemning the device.
    pub fn canary(&self, supervisor: &Supervisor, device: &DeviceInfo) -> Result<(), CanaryFault> {
        match canary::run(supervisor, &self.environment, device, false) {
            Err(CanaryFault::Failed(_)) => canary::run(supervisor, &self.environment, device, true),
            result => result,
        }
    }

    /// Asks for the devices again. If they are no longer where they were, the driver counts as
    /// changed, and they are returned as they are now.
    pub fn moved_devices(&self, supervisor: &Supervisor) -> Option<Vec<DeviceInfo>> {
        let new = self.ask_for_devices(supervisor, &self.environment).ok()?.devices;
        let old = self.devices.as_deref().unwrap_or_default();
        let stays = |(old, new): (&DeviceInfo, &DeviceInfo)| {
            old.is_same_hardware(new) && old.platform_index == new.platform_index
        };
        let have_moved = old.len() != new.len() || !old.iter().zip(&new).all(stays);
        self.devices_have_moved.fetch_or(have_moved, Ordering::SeqCst);
        have_moved.then_some(new)
    }

    /// Whether its files or kernel modules are no longer the ones that were probed.
    pub fn is_replaced(&self) -> bool {
        let has_other_modules =
            |device: &DeviceInfo| modules::of(Path::new(SYS), device) != device.modules;
        self.libraries.have_changed()
            || self.stamps.iter().any(|(path, old)| Stamp::of(path) != *old)
            || self.pushed.as_ref().is_some_and(|copy| copy.damage().is_some())
            || self.devices.iter().flatten().any(has_other_modules)
    }

    /// Whether it must be probed again.
    pub fn has_changed(&self) -> bool {
        let has_changed = self.devices_have_moved.load(Ordering::SeqCst) || self.is_replaced();
        *lock(&self.seen_unchanged) = (!has_changed).then(Instant::now);
        has_changed
    }

    /// Trusts a look at its many files that was taken a moment ago. That will do before a test,
    /// since no result counts without another look after it.
    pub fn seems_changed(&self) -> bool {
        let is_recent = lock(&self.seen_unchanged).is_some_and(|at| at.elapsed() < POLL_INTERVAL);
        !is_recent && self.has_changed()
    }

    /// What the driver alone says of one of its devices.
    pub fn device(&self, info: &DeviceInfo) -> Device {
        let (driver, driver_fingerprint) = (self.declared.name.clone(), self.fingerprint(info));
        Device { driver, driver_fingerprint, info: info.clone(), ..Device::default() }
    }

    /// A rebuilt driver keeps its version, and its environment can switch whole code paths.
    /// [`Device::whole_fingerprint`] adds the other libraries.
    fn fingerprint(&self, device: &DeviceInfo) -> String {
        let mut digest = self.library.as_ref().and_then(|path| self.libraries.digest(path));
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

/// Runs a canary on all devices at once, and `meanwhile` beside them. Says when each one passed.
fn on_each(
    devices: &[DeviceInfo],
    canary: impl Fn(&DeviceInfo) -> Result<(), CanaryFault> + Sync,
    meanwhile: impl FnOnce() -> Result<(), String>,
) -> Result<Vec<Result<Instant, CanaryFault>>, String> {
    let canary = &canary;
    std::thread::scope(|scope| {
        let start = |device| scope.spawn(move || canary(device).map(|()| Instant::now()));
        let threads: Vec<_> = devices.iter().map(start).collect();
        meanwhile()?;
        Ok(threads.into_iter().flat_map(|thread| thread.join()).collect())
    })
}
