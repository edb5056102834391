//! Finds out what is installed: probes drivers, names their devices and digests suites.

use super::{LocalDevice, give_slots, shared_hardware};
use crate::drivers::{self, Driver, Identities};
use crate::machine::Machine;
use farm_model::{Device, DeviceId, model_target, same_driver, target_with_chip};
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
    let cache = farm_state::user_folder("XDG_CACHE_HOME", ".cache").map(|all| all.join("drivers"));
    let cache = cache.as_deref();
    let (drivers, builds) = std::thread::scope(|scope| {
        let probes = known.into_iter().map(|known| {
            known.map_err(|declared| {
                // An old run's reproduction names this folder, so no other library may take it.
                let library = blake3::hash(declared.library.as_bytes()).to_hex();
                let folder = format!("drivers/{}/{}", declared.name, &library[..12]);
                let folder = machine.folder.path().join(folder);
                scope.spawn(move || {
                    Arc::new(Driver::load(declared, &folder, cache, &machine.supervisor))
                })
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
        let built = machine.suites[name].build().inspect_err(|error| {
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
            let derived = model_target(name, &info.name);
            let with_chip = target_with_chip(&derived, name, &info.name);
            let names = [Some(&id.0), with_chip.as_ref(), Some(&derived)];
            let alias = names.into_iter().find_map(|name| aliases.get(name?));
            let target = alias.cloned().unwrap_or(derived);
            let hardware = shared_hardware(name, info, devices.iter().map(|local| &local.device));
            let hardware = hardware.unwrap_or(format!("{name}/{number}"));
            let device = Device { id, target, hardware, ..driver.device(info) };
            devices.push(LocalDevice::new(device, driver.clone()));
        }
    }
    give_slots(machine, &mut devices, &[]);
    let key = |local: &LocalDevice| local.device.id.0[machine.name.len() + 1..].to_owned();
    for local in &mut devices {
        let proven = identities.proven.get(&key(local));
        local.has_canary |= proven.is_some_and(|proven| same_driver(proven, &local.fingerprint));
        local.warn_if_unchecked();
    }
    let proven = devices.iter().filter(|local| local.has_canary);
    identities.proven.extend(proven.map(|local| (key(local), local.fingerprint.clone())));
    if identities != remembered {
        identities.save(&file)?;
    }
    Ok(devices.into_iter().map(Arc::new).collect())
}
