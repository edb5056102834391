//! Finds out what there is to offer: probes drivers, names their devices and digests suites.

use super::{LocalDevice, Offer, Suites, shared_hardware};
use crate::drivers::{self, Driver, Identities};
use crate::process::Supervisor;
use crate::{Config, health};
use farm_model::{Device, DeviceId, DeviceInfo, target_name};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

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
}
