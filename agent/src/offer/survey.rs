//! Finds out what is installed: probes drivers, names their devices and digests suites.

use super::{LocalDevice, give_slots, shared_hardware};
use crate::drivers::{self, Driver, Identities};
use crate::machine::Machine;
use farm_model::{Device, DeviceId, target_name};
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

#[derive(Default)]
pub struct Installed {
    pub drivers: Vec<Arc<Driver>>,
    pub devices: Vec<Arc<LocalDevice>>,
    /// By suite name. A suite that cannot be read at present is left out.
    pub builds: BTreeMap<String, String>,
}

/// Only the drivers that have changed since `old` are probed again.
pub fn run(machine: &Machine, old: &Installed, retry_faults: bool) -> io::Result<Arc<Installed>> {
    let probe = |declared: drivers::Declared| {
        let holds = |driver: &&Arc<Driver>| {
            let worth_keeping = driver.devices.is_ok() || !retry_faults;
            driver.declared == declared && worth_keeping && !driver.has_changed()
        };
        old.drivers.iter().find(holds).cloned().ok_or(declared)
    };
    let known: Vec<_> = drivers::declared(&machine.config).into_iter().map(probe).collect();
    let unchanged = known.len() == old.drivers.len() && known.iter().all(Result::is_ok);
    let (drivers, builds) = std::thread::scope(|scope| {
        let probes = known.into_iter().map(|known| {
            known.map_err(|declared| {
                let folder = machine.folder.path().join("drivers").join(&declared.name);
                scope.spawn(move || Arc::new(Driver::probe(declared, &folder, &machine.supervisor)))
            })
        });
        let probes: Vec<_> = probes.collect();
        let builds = builds(machine, old);
        let probed = probes.into_iter().map(|probe| probe.or_else(|thread| thread.join()));
        (probed.flatten().collect::<Vec<_>>(), builds)
    });
    let devices = if unchanged { old.devices.clone() } else { devices(machine, &drivers)? };
    Ok(Arc::new(Installed { drivers, devices, builds }))
}

fn builds(machine: &Machine, old: &Installed) -> BTreeMap<String, String> {
    let build = |name: &String| {
        let built = machine.suites[name].adapter.build().inspect_err(|error| {
            if old.builds.is_empty() || old.builds.contains_key(name) {
                tracing::warn!("the suite {name} is not offered: {error}");
            }
        });
        Some((name.clone(), built.ok()?))
    };
    machine.suites.keys().filter_map(build).collect()
}

fn devices(machine: &Machine, drivers: &[Arc<Driver>]) -> io::Result<Vec<Arc<LocalDevice>>> {
    let file = machine.folder.path().join("devices.json");
    let remembered = Identities::load(&file)?;
    let (mut identities, mut devices) = (remembered.clone(), Vec::<LocalDevice>::new());
    for (place, driver) in drivers.iter().enumerate() {
        // One library is often registered under two names.
        let is_repeat = driver.declared.discovered
            && drivers[..place].iter().any(|d| d.library.is_some() && d.library == driver.library);
        let (Ok(infos), false) = (&driver.devices, is_repeat) else { continue };
        let (name, aliases) = (&driver.declared.name, &machine.config.aliases);
        for (info, number) in infos.iter().zip(identities.number(name, infos)) {
            let id = DeviceId::new(&machine.name, name, number);
            let derived = target_name(name, &info.name);
            let target = aliases.get(&id.0).or(aliases.get(&derived)).cloned().unwrap_or(derived);
            let hardware = shared_hardware(name, info, devices.iter().map(|local| &local.device));
            let hardware = hardware.unwrap_or(format!("{name}/{number}"));
            let device = Device { id, target, hardware, ..driver.device(info) };
            devices.push(LocalDevice::new(device, driver.clone()));
        }
    }
    give_slots(machine, &mut devices, &[]);
    let key = |local: &LocalDevice| local.device.id.0[machine.name.len() + 1..].to_owned();
    std::thread::scope(|scope| {
        for local in &mut devices {
            local.has_canary =
                identities.proven.get(&key(local)) == Some(&local.device.driver_fingerprint);
            if !local.has_canary {
                scope.spawn(|| local.try_canary(&machine.supervisor));
            }
        }
    });
    let proven = devices.iter().filter(|local| local.has_canary);
    identities.proven.extend(proven.map(|l| (key(l), l.device.driver_fingerprint.clone())));
    if identities != remembered {
        identities.save(&file)?;
    }
    Ok(devices.into_iter().map(Arc::new).collect())
}
