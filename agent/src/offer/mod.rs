//! What the agent offers now, installed or pushed, and the inventory that tells the coordinator.

mod device;
mod suites;
mod survey;
mod variants;

pub use device::{LocalDevice, give_slots, original_of, shared_hardware};
pub use suites::{Suite, Suites, open_suites};

use crate::board::Job;
use crate::drivers::{Declared, Driver};
use crate::machine::Machine;
use crate::pushed::PushedBuilds;
use crate::{host, lock};
use farm_model::{
    Device, DeviceId, Inventory, Lease, Limits, ListRequest, SuiteError, TestSpec, same_driver,
};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use survey::Installed;
use tokio::sync::watch;
use variants::Variants;

pub struct Offer {
    machine: Arc<Machine>,
    installed: Mutex<Arc<Installed>>,
    /// Held while probing, which must not keep others from reading what was installed before.
    surveying: Mutex<()>,
    /// The devices that take no work, with the reason.
    withheld: Mutex<BTreeMap<DeviceId, String>>,
    closed: AtomicBool,
    lacks_disk: AtomicBool,
    /// Each listing or fetch that is under way holds a clone.
    busy: Arc<()>,
    pub pushed: PushedBuilds,
    pub variants: Variants,
    pub inventory: watch::Sender<Inventory>,
}

impl Offer {
    /// Probes every driver, which blocks.
    pub fn open(machine: Arc<Machine>) -> std::io::Result<Self> {
        let wrappers = machine.config.wrappers.iter();
        let inventory = watch::Sender::new(Inventory {
            agent: machine.name.clone(),
            farm_version: env!("CARGO_PKG_VERSION").into(),
            host: host::describe(),
            labels: machine.config.labels.clone(),
            allows_pushed: machine.config.allow_pushed,
            borrowed: machine.config.borrowed,
            allow_env: machine.config.allow_env.clone(),
            wrappers: wrappers.map(|(name, wrapper)| (name.clone(), wrapper.slowdown())).collect(),
            ..Inventory::default()
        });
        let installed = survey::run(&machine, &Arc::default(), false)?;
        let is_found = |name: &str| installed.drivers.iter().any(|d| d.declared.name == name);
        if let Some(name) = machine.config.drivers.keys().find(|name| !is_found(name)) {
            tracing::warn!(
                "the driver {name} is configured without a library, and is not registered"
            );
        }
        let (installed, (surveying, withheld, closed, lacks_disk, busy, pushed, variants)) =
            (Mutex::new(installed), Default::default());
        let offer = Self {
            machine,
            installed,
            surveying,
            withheld,
            closed,
            lacks_disk,
            busy,
            pushed,
            variants,
            inventory,
        };
        offer.publish();
        Ok(offer)
    }

    /// Takes no more work.
    pub fn close(&self) {
        self.closed.store(true, Ordering::SeqCst);
        self.publish();
    }

    /// Takes devices out of service, or puts them back.
    pub fn edit_withheld<T>(&self, edit: impl FnOnce(&mut BTreeMap<DeviceId, String>) -> T) {
        edit(&mut lock(&self.withheld));
        self.publish();
    }

    /// Keeps the agent from being idle until the value is dropped.
    pub fn keep_busy(&self) -> Arc<()> {
        self.busy.clone()
    }

    pub fn is_busy(&self) -> bool {
        Arc::strong_count(&self.busy) > 1
    }

    fn installed(&self) -> Arc<Installed> {
        lock(&self.installed).clone()
    }

    /// Of installed and pushed drivers, and of their variants.
    pub fn devices(&self) -> Vec<Arc<LocalDevice>> {
        let (drivers, devices) = plain(&self.installed(), self.pushed.describe().1);
        [devices, self.variants.describe(&drivers).1].concat()
    }

    pub fn device(&self, id: &DeviceId) -> Option<Arc<LocalDevice>> {
        self.devices().into_iter().find(|local| local.device.id == *id)
    }

    /// The driver that is declared so, as it was last probed.
    pub fn driver(&self, declared: &Declared) -> Option<Arc<Driver>> {
        let others = self.devices().into_iter().map(|local| local.driver.clone());
        let installed = self.installed().drivers.clone();
        installed.into_iter().chain(others).find(|driver| driver.declared == *declared)
    }

    /// This very build of a suite, installed or pushed.
    fn suite(&self, name: &str, build: &str) -> Option<Arc<Suite>> {
        match self.installed().builds.get(name) {
            Some(installed) if installed == build => self.machine.suites.get(name).cloned(),
            _ => self.pushed.suite(name, build),
        }
    }

    /// None if the lease is not for what is on offer now.
    pub fn job(&self, lease: Lease) -> Option<Job> {
        let local = self.device(&lease.device).filter(|local| {
            same_driver(&local.fingerprint, &lease.driver_fingerprint)
                && !lock(&self.withheld).contains_key(&lease.device)
                && !self.closed.load(Ordering::SeqCst)
        })?;
        let limits = Limits::of(&local.device, self.inventory.borrow().capacity);
        let suite = self.suite(&lease.suite, &lease.suite_build)?;
        Some(Job { suite, local, lease, limits, live_log: Arc::default() })
    }

    /// The tests of a suite on a device, which blocks.
    pub fn list(
        &self,
        name: &str,
        pushed_build: Option<String>,
        device: &DeviceId,
        request: &ListRequest,
    ) -> Result<Vec<TestSpec>, SuiteError> {
        let _busy = self.keep_busy();
        self.refresh(false);
        let gone = || SuiteError::Lab("the device or the suite has gone".into());
        let build = pushed_build.or(self.installed().builds.get(name).cloned()).ok_or_else(gone)?;
        let (local, suite) = self.device(device).zip(self.suite(name, &build)).ok_or_else(gone)?;
        let list = |context: &farm_suites::Context| suite.adapter.list(request, context);
        local.with_context(&self.machine.supervisor, &suite, &build, list)
    }

    /// Notices changed drivers and suites, and tells the coordinator.
    pub fn refresh(&self, retry_faults: bool) {
        self.pushed.review();
        let surveying = lock(&self.surveying);
        let surveyed = survey::run(&self.machine, &self.installed(), retry_faults);
        let complain = |error: &_| tracing::error!("cannot look for changed drivers: {error}");
        // What cannot be checked is not offered.
        *lock(&self.installed) = surveyed.inspect_err(complain).unwrap_or_default();
        drop(surveying);
        self.refresh_variants();
    }

    /// Tries the wanted variants on the drivers that they have not been, which blocks.
    pub fn refresh_variants(&self) {
        if !self.variants.is_idle() {
            let (_surveying, _busy) = (lock(&self.surveying), self.keep_busy());
            let (drivers, devices) = plain(&self.installed(), self.pushed.describe().1);
            self.variants.refresh(&self.machine, &drivers, &devices);
        }
        self.publish();
    }

    /// Whether the inventory says that the disk is full.
    pub fn lacks_disk(&self) -> bool {
        self.lacks_disk.load(Ordering::SeqCst)
    }

    /// Brings the inventory up to date. The link sends it if it has changed.
    pub fn publish(&self) {
        self.inventory.send_if_modified(|inventory| {
            let closed =
                self.closed.load(Ordering::SeqCst).then(|| farm_model::AGENT_IS_STOPPING.into());
            let (installed, disk_fault) = (self.installed(), self.machine.disk_fault());
            self.lacks_disk.store(disk_fault.is_some(), Ordering::SeqCst);
            let for_all = closed.or(disk_fault);
            let withheld = lock(&self.withheld);
            let device = |local: &Arc<LocalDevice>| Device {
                out_of_service: for_all.as_ref().or(withheld.get(&local.device.id)).cloned(),
                ..local.device.clone()
            };
            let faults = installed.drivers.iter().filter_map(|driver| {
                Some((driver.declared.name.clone(), driver.devices.as_ref().err()?.clone()))
            });
            let (builds, pushed_devices) = self.pushed.describe();
            let (drivers, devices) = plain(&installed, pushed_devices);
            let (variants, varied) = self.variants.describe(&drivers);
            let devices: Vec<Device> = devices.iter().chain(&varied).map(device).collect();
            let hardware: BTreeSet<_> = devices.iter().map(|device| &device.hardware).collect();
            let new = Inventory {
                capacity: self.machine.resources.capacity(hardware.len()),
                suites: installed.builds.clone(),
                devices,
                builds,
                variants,
                driver_faults: faults.collect(),
                ..inventory.clone()
            };
            std::mem::replace(inventory, new) != *inventory
        });
    }
}

/// The drivers that a variant is tried on, and their devices. A variable can give a driver its first
/// device, but a second name for one library has none of its own.
fn plain(
    installed: &Installed,
    pushed: Vec<Arc<LocalDevice>>,
) -> (Vec<Arc<Driver>>, Vec<Arc<LocalDevice>>) {
    let devices = [installed.devices.clone(), pushed].concat();
    let empty = installed.drivers.iter().filter(|driver| driver.devices.is_err());
    let mut drivers: Vec<_> =
        devices.iter().map(|local| &local.driver).chain(empty).cloned().collect();
    drivers.dedup_by(|a, b| Arc::ptr_eq(a, b));
    (drivers, devices)
}
