//! The state that the agent's threads share, and the inventory that tells the coordinator of it.

use crate::board::Board;
use crate::health::Chart;
use crate::idle::Errands;
use crate::offer::{LocalDevice, Offer, Suite, Suites, Survey, open_suites};
use crate::process::Supervisor;
use crate::pushed::Stock;
use crate::spool::Spool;
use crate::{Config, StartError, host, lock};
use farm_model::{CommandLine, DeviceId, Inventory, SuiteError};
use farm_state::Folder;
use farm_suites::Context;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use tokio::sync::watch;

pub struct Core {
    pub name: String,
    pub config: Config,
    pub folder: Folder,
    pub suites: Suites,
    pub stock: Stock,
    pub errands: Errands,
    pub supervisor: Supervisor,
    pub spool: Spool,
    pub board: Mutex<Board>,
    pub charts: Mutex<BTreeMap<DeviceId, Arc<Mutex<Chart>>>>,
    /// With the reason.
    pub quarantined: Mutex<BTreeMap<DeviceId, String>>,
    pub inventory: watch::Sender<Inventory>,
    /// Whether the coordinator has welcomed this agent.
    pub joined: watch::Sender<bool>,
    offer: Mutex<Arc<Offer>>,
    /// Held while probing, which must not keep others from reading the old offer.
    surveying: Mutex<()>,
    stopping: AtomicBool,
}

impl Core {
    /// Takes the state folder. Nothing is offered until the first survey.
    pub fn open(config: Config, state: &Path) -> Result<Self, StartError> {
        let name = config.name.clone().unwrap_or_else(host::name);
        let folder = Folder::lock(&state.join("agents").join(&name))?;
        let supervisor = Supervisor::new(folder.path().join("tmp"))?;
        let suites = open_suites(&config, folder.path(), &supervisor.own_program);
        let inventory = Inventory {
            agent: name.clone(),
            farm_version: env!("CARGO_PKG_VERSION").into(),
            host: host::describe(),
            labels: config.labels.clone(),
            allows_pushed: config.allow_pushed,
            borrowed: config.borrowed,
            ..Inventory::default()
        };
        let (board, charts, quarantined, joined, offer, surveying, stopping) = Default::default();
        Ok(Self {
            suites: suites.map_err(StartError::Config)?,
            spool: Spool::open(&folder.path().join("spool"), host::boot_id())?,
            inventory: watch::Sender::new(inventory),
            stock: Stock::default(),
            errands: Errands::default(),
            name,
            config,
            folder,
            supervisor,
            board,
            charts,
            quarantined,
            joined,
            offer,
            surveying,
            stopping,
        })
    }

    pub fn stop_taking_work(&self) {
        self.stopping.store(true, Ordering::SeqCst);
        self.publish();
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::SeqCst)
    }

    pub fn offer(&self) -> Arc<Offer> {
        lock(&self.offer).clone()
    }

    /// Of installed and pushed drivers.
    pub fn devices(&self) -> Vec<Arc<LocalDevice>> {
        [self.offer().devices.clone(), self.stock.describe().1].concat()
    }

    pub fn device(&self, id: &DeviceId) -> Option<Arc<LocalDevice>> {
        let installed = self.offer().device(id).cloned();
        installed.or_else(|| self.stock.find_device(|local| local.device.id == *id))
    }

    /// This very build of a suite, installed or pushed.
    pub fn suite(&self, name: &str, build: &str) -> Option<Arc<Suite>> {
        match self.offer().builds.get(name) {
            Some(installed) if installed == build => self.suites.get(name).cloned(),
            _ => self.stock.suite(name, build),
        }
    }

    pub fn surveyor(&self) -> Survey<'_> {
        let Self { name, config, suites, supervisor, .. } = self;
        Survey { name, config, folder: self.folder.path(), suites, supervisor }
    }

    pub fn survey(&self, retry_faults: bool) -> std::io::Result<()> {
        let _surveying = lock(&self.surveying);
        let surveyed = self.surveyor().run(&self.offer(), retry_faults);
        // What cannot be checked is not offered.
        let (new, surveyed) =
            surveyed.map_or_else(|error| (Some(Offer::default()), Err(error)), |new| (new, Ok(())));
        if let Some(offer) = new {
            *lock(&self.offer) = Arc::new(offer);
        }
        self.publish();
        surveyed
    }

    /// Notices changed drivers and suites, and tells the coordinator.
    pub fn refresh(&self, retry_faults: bool) {
        self.review_stock();
        if let Err(error) = self.survey(retry_faults) {
            tracing::error!("cannot look for changed drivers: {error}");
        }
    }

    /// Why no device here can take work.
    pub fn hindrance(&self) -> Option<String> {
        if self.is_stopping() {
            return Some("its agent is stopping".into());
        }
        self.disk_fault()
    }

    pub fn disk_fault(&self) -> Option<String> {
        let folder = self.folder.path();
        let full = || {
            host::disk_is_full(folder).then(|| format!("the disk of {} is full", folder.display()))
        };
        full().or_else(|| self.spool.fault())
    }

    /// Brings the inventory up to date. The link sends it if it has changed.
    pub fn publish(&self) {
        self.inventory.send_if_modified(|inventory| {
            let (offer, hindrance, quarantined) =
                (self.offer(), self.hindrance(), lock(&self.quarantined));
            let device = |local: &Arc<LocalDevice>| farm_model::Device {
                out_of_service: hindrance.clone().or(quarantined.get(&local.device.id).cloned()),
                ..local.device.clone()
            };
            let faults = offer.drivers.iter().filter_map(|driver| {
                Some((driver.declared.name.clone(), driver.devices.as_ref().err()?.clone()))
            });
            let (builds, pushed_devices) = self.stock.describe();
            let new = Inventory {
                suites: offer.builds.clone(),
                devices: offer.devices.iter().chain(&pushed_devices).map(device).collect(),
                builds,
                driver_faults: faults.collect(),
                ..inventory.clone()
            };
            std::mem::replace(inventory, new) != *inventory
        });
    }

    /// Lends an adapter what it needs to know of a device.
    pub fn at<T>(
        &self,
        local: &LocalDevice,
        suite: &Suite,
        build: &str,
        visit: impl FnOnce(&Context) -> T,
    ) -> T {
        let environment = &local.driver.environment;
        let capture = |command: &CommandLine, limit| {
            let command = suite.link(command.clone(), &local.driver);
            self.supervisor.capture(&command, environment, false, limit).map_err(SuiteError::Lab)
        };
        let device = &local.device;
        let owner = blake3::hash(
            format!("{} {} {build}", device.target, device.driver_fingerprint).as_bytes(),
        );
        let cache = suite.cache.join(&owner.to_hex()[..16]);
        visit(&Context {
            device: &device.info,
            siblings: local.driver.devices.as_deref().unwrap_or_default(),
            cache: &cache,
            search_path: environment.get("PATH").map_or("", String::as_str),
            capture: &capture,
        })
    }
}
