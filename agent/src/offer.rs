//! What the agent offers at one time: its suites with their builds, and its probed devices.

use crate::builtin::Builtin;
use crate::drivers::{self, Driver, Identities};
use crate::process::Supervisor;
use crate::pushed::WorkingCopy;
use crate::{Config, health, host};
use farm_model::{CommandLine, Device, DeviceId, DeviceInfo, DeviceType, target_name};
use farm_suites::{Adapter, SuiteConfig};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Drivers serialise the making of contexts, so more processes than this make a GPU slower.
const GPU_SLOTS: u32 = 4;
/// What a test process with its compiler commonly peaks at.
const MEMORY_PER_SLOT: u64 = 512 << 20;

pub type Suites = BTreeMap<String, Arc<Suite>>;

pub struct Suite {
    pub adapter: Box<dyn Adapter>,
    /// For what its tests keep between processes.
    pub cache: PathBuf,
    pub pushed: Option<Arc<WorkingCopy>>,
    /// Where a pushed suite has shared libraries. Its programs look for them where they were built.
    pub library_folders: Vec<String>,
}

impl Suite {
    /// Lets a command find the suite's libraries, after those of the driver that it runs on.
    pub fn link(&self, mut command: CommandLine, driver: &Driver) -> CommandLine {
        const VARIABLE: &str = "LD_LIBRARY_PATH";
        if !self.library_folders.is_empty() {
            let own = driver.environment.get(VARIABLE).filter(|path| !path.is_empty());
            let folders: Vec<_> = own.into_iter().chain(&self.library_folders).cloned().collect();
            command.environment.insert(VARIABLE.into(), folders.join(":"));
        }
        command
    }
}

pub fn open_suites(config: &Config, folder: &Path, own_program: &str) -> Result<Suites, String> {
    let mut suites = Suites::new();
    let cache_of = |name: &str| folder.join("suites").join(name);
    let mut add = |name: &str, adapter| {
        suites.insert(
            name.into(),
            Arc::new(Suite {
                adapter,
                cache: cache_of(name),
                pushed: None,
                library_folders: Vec::new(),
            }),
        );
    };
    add("builtin", Box::new(Builtin::new(own_program.into())));
    for (name, offer) in &config.suites {
        let path =
            std::path::absolute(&offer.path).map_err(|e| format!("the suite {name}: {e}"))?;
        let cache = cache_of(name);
        std::fs::create_dir_all(&cache)
            .map_err(|e| format!("cannot make {}: {e}", cache.display()))?;
        let suite = SuiteConfig { path, cache, allow_path_options: offer.allow_path_options };
        let adapter = farm_suites::open(offer.kind.as_ref().unwrap_or(name), suite);
        add(name, adapter.map_err(|error| error.to_string())?);
    }
    Ok(suites)
}

#[derive(Default)]
pub struct Offer {
    pub drivers: Vec<Arc<Driver>>,
    pub devices: Vec<Arc<LocalDevice>>,
    /// By suite name. A suite that cannot be read at present is left out.
    pub builds: BTreeMap<String, String>,
}

pub struct LocalDevice {
    pub device: Device,
    pub driver: Arc<Driver>,
    /// The first of its hardware's slot numbers, which are unique within the agent.
    pub first_slot: u32,
    /// The canary has passed with this very driver, so its failure would say something. A driver
    /// that cannot yet run any kernel must get its failures, not a quarantine.
    pub has_canary: bool,
}

pub struct Survey<'a> {
    pub name: &'a str,
    pub config: &'a Config,
    pub folder: &'a Path,
    pub suites: &'a Suites,
    pub supervisor: &'a Supervisor,
}

impl Survey<'_> {
    /// A new offer, or none if `old` still holds. Only drivers that have changed are probed again.
    pub fn run(&self, old: &Offer, retry_faults: bool) -> std::io::Result<Option<Offer>> {
        let probe = |declared: drivers::Declared| {
            let holds = |driver: &&Arc<Driver>| {
                let worth_keeping = driver.devices.is_ok() || !retry_faults;
                driver.declared == declared && worth_keeping && !driver.has_changed()
            };
            old.drivers.iter().find(holds).cloned().ok_or(declared)
        };
        let known: Vec<_> = drivers::declared(self.config).into_iter().map(probe).collect();
        let unchanged = known.len() == old.drivers.len() && known.iter().all(Result::is_ok);
        let (drivers, builds) = std::thread::scope(|scope| {
            let probes = known.into_iter().map(|known| {
                known.map_err(|declared| {
                    let folder = self.folder.join("drivers").join(&declared.name);
                    scope.spawn(move || Arc::new(Driver::probe(declared, &folder, self.supervisor)))
                })
            });
            let probes: Vec<_> = probes.collect();
            let builds = self.builds(old);
            let probed = probes.into_iter().map(|probe| probe.or_else(|thread| thread.join()));
            (probed.flatten().collect::<Vec<_>>(), builds)
        });
        if unchanged && builds == old.builds {
            return Ok(None);
        }
        let devices = if unchanged { old.devices.clone() } else { self.devices(&drivers)? };
        Ok(Some(Offer { drivers, devices, builds }))
    }

    fn builds(&self, old: &Offer) -> BTreeMap<String, String> {
        let build = |name: &String| match self.suites[name].adapter.build() {
            Ok(build) => Some((name.clone(), build)),
            Err(error) => {
                if old.builds.is_empty() || old.builds.contains_key(name) {
                    tracing::warn!("the suite {name} is not offered: {error}");
                }
                None
            }
        };
        self.suites.keys().filter_map(build).collect()
    }

    fn devices(&self, drivers: &[Arc<Driver>]) -> std::io::Result<Vec<Arc<LocalDevice>>> {
        let file = self.folder.join("devices.json");
        let remembered = Identities::load(&file)?;
        let mut identities = remembered.clone();
        let mut devices: Vec<LocalDevice> = Vec::new();
        for (place, driver) in drivers.iter().enumerate() {
            // One library is often registered under two names.
            let is_repeat = driver.declared.discovered
                && drivers[..place]
                    .iter()
                    .any(|d| d.library.is_some() && d.library == driver.library);
            let (Ok(infos), false) = (&driver.devices, is_repeat) else { continue };
            for (info, number) in infos.iter().zip(identities.number(&driver.declared.name, infos))
            {
                let device = self.describe(driver, info, number, &devices);
                devices.push(LocalDevice {
                    device,
                    driver: driver.clone(),
                    first_slot: 0,
                    has_canary: false,
                });
            }
        }
        self.share_slots(&mut devices);
        let key = |local: &LocalDevice| local.device.id.0[self.name.len() + 1..].to_owned();
        std::thread::scope(|scope| {
            for local in &mut devices {
                let proven =
                    identities.proven.get(&key(local)) == Some(&local.device.driver_fingerprint);
                scope.spawn(move || local.has_canary = proven || self.try_canary(local));
            }
        });
        let proven = devices.iter().filter(|local| local.has_canary);
        identities.proven.extend(proven.map(|l| (key(l), l.device.driver_fingerprint.clone())));
        if identities != remembered {
            identities.save(&file)?;
        }
        Ok(devices.into_iter().map(Arc::new).collect())
    }

    pub fn try_canary(&self, local: &LocalDevice) -> bool {
        let warn = |cause: &String| {
            let id = &local.device.id;
            tracing::warn!(
                "{id} gets no health checks: its driver fails the canary kernel ({cause})"
            );
        };
        health::canary(self.supervisor, local).inspect_err(warn).is_ok()
    }

    fn describe(
        &self,
        driver: &Driver,
        info: &DeviceInfo,
        number: u32,
        earlier: &[LocalDevice],
    ) -> Device {
        let name = &driver.declared.name;
        let id = DeviceId::new(self.name, name, number);
        let derived = target_name(name, &info.name);
        let aliases = &self.config.aliases;
        let target = aliases.get(&id.0).or(aliases.get(&derived)).cloned().unwrap_or(derived);
        let hardware = shared_hardware(name, info, earlier.iter().map(|local| &local.device));
        let hardware = hardware.unwrap_or(format!("{name}/{number}"));
        let (driver_fingerprint, driver, info) =
            (driver.fingerprint(info), name.clone(), info.clone());
        Device {
            id,
            driver,
            driver_fingerprint,
            target,
            hardware,
            slots: 1,
            info,
            ..Device::default()
        }
    }

    fn share_slots(&self, devices: &mut [LocalDevice]) {
        let hardware: BTreeSet<_> =
            devices.iter().map(|local| local.device.hardware.clone()).collect();
        let mut first_slot = 0;
        for name in &hardware {
            let slots = self.slots_for(name, &hardware);
            for local in devices.iter_mut().filter(|local| local.device.hardware == *name) {
                (local.device.slots, local.first_slot) = (slots, first_slot);
            }
            first_slot += slots;
        }
    }

    /// How many processes one of this machine's pieces of hardware runs at once.
    pub fn slots_for(&self, hardware: &str, all: &BTreeSet<String>) -> u32 {
        let gpus = all.iter().filter(|name| *name != "cpu").count() as u32;
        let by_memory = host::available_memory() / MEMORY_PER_SLOT / all.len() as u64;
        // Compiling, the larger part of most tests, takes a core whatever the device.
        let best = if hardware == "cpu" {
            host::cores()
        } else {
            (host::cores() / gpus).clamp(2, GPU_SLOTS)
        };
        self.config.jobs.unwrap_or(u64::from(best).min(by_memory).clamp(1, 1024) as u32)
    }
}

/// The name of a device's hardware, where that can be told from other devices' or its address.
/// `driver` is as device ids have it.
pub fn shared_hardware<'a>(
    driver: &str,
    info: &DeviceInfo,
    mut others: impl Iterator<Item = &'a Device>,
) -> Option<String> {
    let same = |a: &Option<String>, b: &Option<String>| a.is_some() && a == b;
    let shared = others.find(|other| {
        // Some drivers give all their devices one UUID.
        let is_sibling = other.id.0.split('/').nth(1) == Some(driver);
        (!is_sibling && same(&other.info.uuid, &info.uuid))
            || same(&other.info.pci_address, &info.pci_address)
    });
    match shared {
        _ if info.device_type == DeviceType::Cpu => Some("cpu".into()),
        Some(other) => Some(other.hardware.clone()),
        None => info.pci_address.clone(),
    }
}

impl Offer {
    pub fn device(&self, id: &DeviceId) -> Option<&Arc<LocalDevice>> {
        self.devices.iter().find(|local| local.device.id == *id)
    }
}
