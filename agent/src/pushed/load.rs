//! Makes a suite, or a driver's devices, of a working copy.

use super::copy::PushedSuite;
use super::{BuildFault, WorkingCopy};
use crate::drivers::{Declared, Driver, Identities};
use crate::machine::Machine;
use crate::offer::{LocalDevice, Offer, Suite, give_slots, original_of, shared_hardware};
use crate::process::cache_in;
use farm_model::{BUILD_FOLDER, BuildId, BuildRole, Device, DeviceId};
use farm_model::{PUSHED_TARGET, model_target, text};
use farm_suites::SuiteConfig;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

const CAUSE_CHARACTERS: usize = 1000;
/// Keeps their list within what a variable can hold.
const MOST_LIBRARY_FOLDERS: usize = 100;

#[derive(Clone)]
pub struct Loaded {
    pub copy: Arc<WorkingCopy>,
    pub suite: Option<Arc<Suite>>,
    pub devices: Vec<Arc<LocalDevice>>,
}

impl Loaded {
    /// Whether a driver's devices have moved, or it loads other libraries of this machine's.
    pub fn is_outdated(&self) -> bool {
        self.devices.first().is_some_and(|local| local.driver.has_changed())
    }

    pub fn inspect(&self) {
        self.copy.inspect();
        // Only the adapter knows which other files are inputs.
        self.suite.iter().for_each(|suite| drop(suite.adapter.build()));
    }
}

pub(super) fn load(
    machine: &Machine,
    offer: &Offer,
    id: &BuildId,
    copy: Arc<WorkingCopy>,
) -> Result<Loaded, BuildFault> {
    let loaded = match &copy.role {
        BuildRole::Suite { kind } => suite(kind, &copy).map(|suite| (Some(suite), Vec::new())),
        BuildRole::Driver { icd, env } => {
            let driver = probe(machine, id, icd, env, &copy);
            devices(machine, offer, id, driver, &copy.folder.join("devices.json"))
                .map(|devices| (None, devices))
        }
    };
    // Without this machine's path, those with the same fault say the same.
    let root = copy.files.root().to_string_lossy().into_owned();
    let fault = |cause: String| {
        BuildFault::lasting(text::shorten(&cause.replace(&root, BUILD_FOLDER), CAUSE_CHARACTERS))
    };
    loaded.map(|(suite, devices)| Loaded { copy, suite, devices }).map_err(fault)
}

fn suite(kind: &str, copy: &Arc<WorkingCopy>) -> Result<Arc<Suite>, String> {
    let cache = copy.folder.join("suite");
    // Lists come from submitters, who are trusted with less than whoever pushed this.
    let config = SuiteConfig {
        path: copy.files.root().into(),
        cache: cache.clone(),
        allow_path_options: false,
    };
    let adapter =
        farm_suites::open(kind, config).and_then(|adapter| PushedSuite::new(adapter, copy.clone()));
    let adapter = Box::new(adapter.map_err(|error| error.to_string())?);
    let folders = copy.files.library_folders().into_iter().take(MOST_LIBRARY_FOLDERS);
    let library_folders = folders.map(|folder| folder.to_string_lossy().into()).collect();
    let (pushed, env) = (Some(copy.clone()), Default::default());
    Ok(Arc::new(Suite { adapter, cache, pushed, library_folders, env }))
}

fn probe(
    machine: &Machine,
    id: &BuildId,
    icd: &str,
    own: &BTreeMap<String, String>,
    copy: &Arc<WorkingCopy>,
) -> Driver {
    let root = copy.files.root().to_string_lossy();
    let mut env = machine.config.env.clone();
    // A patched compiler keeps its version, and must not be answered from another's cache.
    env.extend(cache_in(&copy.folder.join("compiled")));
    env.extend(own.iter().map(|(name, value)| (name.clone(), value.replace(BUILD_FOLDER, &root))));
    let declared = Declared {
        name: id.name.clone(),
        library: format!("{root}/{icd}"),
        env,
        discovered: false,
    };
    let mut driver = Driver::load(declared, &copy.folder.join("icd"), None, &machine.supervisor);
    driver.pushed = Some(copy.clone());
    driver
}

fn devices(
    machine: &Machine,
    offer: &Offer,
    id: &BuildId,
    driver: Driver,
    numbers_file: &Path,
) -> Result<Vec<Arc<LocalDevice>>, String> {
    let (infos, driver) = (driver.devices.clone()?, Arc::new(driver));
    let (others, mut devices) = (offer.devices(), Vec::new());
    let mut identities = Identities::load(numbers_file).unwrap_or_default();
    let numbers = identities.number(&id.name, &infos);
    identities.save(numbers_file).map_err(|error| error.to_string())?;
    for (info, number) in infos.iter().zip(numbers) {
        let earlier = || others.iter().map(Arc::as_ref).chain(&devices).map(|local| &local.device);
        let original = original_of(info, earlier().filter(|device| device.is_installed()));
        let model = match original {
            Some(original) => original.target.clone(),
            None => model_target(&id.name, &info.name),
        };
        let model = model.split_once('/').map_or(&*model, |(_driver, model)| model);
        let known = original.map(|original| original.hardware.clone());
        let known = known.or_else(|| shared_hardware(&id.to_string(), info, earlier()));
        // By its place, so that two builds of a driver share a GPU that has no other identity.
        let hardware = known.unwrap_or(format!("{}/{}", info.platform_name, info.index));
        let device = Device {
            id: DeviceId::new(&machine.name, &id.to_string(), number),
            target: format!("{PUSHED_TARGET}{}/{model}", id.name),
            hardware,
            build: Some(id.digest.clone()),
            stands_for: original.map(|original| original.id.clone()),
            ..driver.device(info)
        };
        devices.push(LocalDevice::new(device, driver.clone()));
    }
    give_slots(machine, &mut devices, &others);
    devices.iter().for_each(LocalDevice::warn_if_unchecked);
    Ok(devices.into_iter().map(Arc::new).collect())
}
