//! The variants that runs want: each driver probed again with their variables, which can change
//! what its devices report.

use super::{LocalDevice, give_slots, original_of, shared_hardware};
use crate::drivers::{Declared, Driver};
use crate::lock;
use crate::machine::Machine;
use crate::process::cache_in;
use farm_model::{
    Device, DeviceId, Inventory, PUSHED_TARGET, VARIANT_MARK, Variant, check_name, model_target,
};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

#[derive(Default)]
pub struct Variants {
    wanted: Mutex<Vec<Variant>>,
    probed: Mutex<Vec<Arc<Probed>>>,
}

/// One driver in one variant.
struct Probed {
    variant: Variant,
    plain: Arc<Driver>,
    driver: Arc<Driver>,
    devices: Vec<Arc<LocalDevice>>,
    /// Its compiler's.
    cache: PathBuf,
}

impl Probed {
    fn is_of(&self, variant: &Variant, plain: &Arc<Driver>) -> bool {
        self.variant == *variant && Arc::ptr_eq(&self.plain, plain)
    }

    /// Present if the variant has taken the driver's devices away.
    fn fault(&self) -> Option<String> {
        let fault = self.driver.devices.as_ref().err().filter(|_| self.plain.devices.is_ok())?;
        Some(format!("{}: {fault}", self.driver.declared.name))
    }
}

impl Variants {
    /// Takes the coordinator's word for which are needed, as far as the owner consents.
    pub fn want(&self, own: &Inventory, mut wanted: Vec<Variant>) {
        wanted.retain(|variant| {
            let is_sound = |(name, value)| farm_builds::check_variable(name, value).is_ok();
            check_name("", &variant.name).is_ok()
                && variant.env.iter().map(|(name, value)| (&**name, &**value)).all(is_sound)
                && variant.refusal(own).is_none()
        });
        *lock(&self.wanted) = wanted;
    }

    pub fn is_idle(&self) -> bool {
        lock(&self.wanted).is_empty() && lock(&self.probed).is_empty()
    }

    /// What the inventory says: the variants that all these drivers have been tried in, and the
    /// devices found so far.
    pub fn describe(
        &self,
        drivers: &[Arc<Driver>],
    ) -> (BTreeMap<String, String>, Vec<Arc<LocalDevice>>) {
        let (probed, mut tried, mut devices) =
            (lock(&self.probed).clone(), BTreeMap::new(), vec![]);
        for variant in lock(&self.wanted).iter() {
            let find = |plain| probed.iter().find(|one| one.is_of(variant, plain));
            let found: Vec<_> = drivers.iter().filter_map(find).collect();
            devices.extend(found.iter().flat_map(|one| one.devices.clone()));
            let faults: Vec<_> = found.iter().filter_map(|one| one.fault()).collect();
            tried.extend((found.len() == drivers.len()).then(|| (variant.id(), faults.join("; "))));
        }
        (tried, devices)
    }

    /// Probes what is wanted and new or changed, which blocks. `others` are the plain devices.
    pub fn refresh(&self, machine: &Machine, drivers: &[Arc<Driver>], others: &[Arc<LocalDevice>]) {
        let (wanted, old) = (lock(&self.wanted).clone(), lock(&self.probed).clone());
        let mut new = Vec::new();
        for (variant, plain) in wanted.iter().flat_map(|v| drivers.iter().map(move |d| (v, d))) {
            let known =
                old.iter().find(|one| one.is_of(variant, plain) && !one.driver.has_changed());
            new.push(
                known.cloned().unwrap_or_else(|| probe(machine, variant, plain, others).into()),
            );
        }
        for unused in old.iter().filter(|one| new.iter().all(|kept| kept.cache != one.cache)) {
            let _ = std::fs::remove_dir_all(&unused.cache);
        }
        *lock(&self.probed) = new;
    }
}

fn probe(
    machine: &Machine,
    variant: &Variant,
    plain: &Arc<Driver>,
    others: &[Arc<LocalDevice>],
) -> Probed {
    let Declared { name, library, .. } = &plain.declared;
    let key = blake3::hash(format!("{name} {library}").as_bytes()).to_hex();
    let folder = machine.folder.path().join(format!("variants/{}/{}", variant.id(), &key[..12]));
    // A compiler's cache may not go by the variables, and would answer with the plain driver's code.
    let (mut declared, cache) = (plain.declared.clone(), folder.join("compiled"));
    declared.env.extend(cache_in(&cache).chain(variant.env.clone()));
    let mut driver = Driver::load(declared, &folder, None, &machine.supervisor);
    driver.pushed = plain.pushed.clone();
    let driver = Arc::new(driver);

    let all = || others.iter().map(|local| &local.device);
    let own = || others.iter().filter(|l| Arc::ptr_eq(&l.driver, plain)).map(|local| &local.device);
    let build = plain.pushed.as_ref().map(|copy| copy.digest.clone());
    let (label, prefix) = match &build {
        Some(digest) => (format!("{name}@{}", farm_model::short_digest(digest)), PUSHED_TARGET),
        None => (name.clone(), ""),
    };
    let label = format!("{label}{VARIANT_MARK}{}", variant.id());
    let mut devices = Vec::new();
    for (number, info) in (0..).zip(driver.devices.iter().flatten()) {
        let usual = original_of(info, own());
        let target = usual.map_or(format!("{prefix}{}", model_target(name, &info.name)), |usual| {
            usual.target.clone()
        });
        let hardware = usual.map(|usual| usual.hardware.clone());
        let hardware = hardware.or_else(|| shared_hardware(&label, info, all()));
        // Its own fingerprint would cover this machine's path to the cache.
        let fingerprint = format!("{} {}", plain.device(info).driver_fingerprint, variant.id());
        let device = Device {
            id: DeviceId::new(&machine.name, &label, number),
            driver_fingerprint: blake3::hash(fingerprint.as_bytes()).to_string(),
            target: format!("{target}{VARIANT_MARK}{}", variant.name),
            hardware: hardware.unwrap_or(format!("{}/{}", info.platform_name, info.index)),
            build: build.clone(),
            stands_for: usual
                .and_then(|d| if d.is_installed() { Some(&d.id) } else { d.stands_for.as_ref() })
                .cloned(),
            variant: Some(variant.id()),
            ..driver.device(info)
        };
        let wrapper = variant.wrapper.as_ref().and_then(|name| machine.config.wrappers.get(name));
        devices.push(LocalDevice {
            wrapper: wrapper.cloned(),
            ..LocalDevice::new(device, driver.clone())
        });
    }
    give_slots(machine, &mut devices, others);
    let devices = devices.into_iter().map(Arc::new).collect();
    Probed { variant: variant.clone(), plain: plain.clone(), driver, devices, cache }
}
