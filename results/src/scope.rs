//! Which columns of earlier runs a column is compared with.

use farm_model::{Column, DeviceId, Run};
use std::cmp::Reverse;
use std::collections::BTreeSet;

/// Where last known results are looked for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Scope {
    /// In every run. A trial looks at the installed target that it stands for.
    Lab,
    /// In one sweep's runs. A sweep that names a pushed driver has no other, so it follows that
    /// driver from push to push.
    Sweep { name: String, each_device: bool },
    /// In every run of the same driver build.
    Build,
}

impl Scope {
    /// The targets whose columns can hold this one's references: a name, and then its former one.
    pub fn targets<'a>(&self, column: &'a Column) -> Vec<&'a str> {
        match self {
            Self::Lab if column.is_trial() => column.original_names().collect(),
            _ => column.own_names().collect(),
        }
    }

    /// Those columns of an earlier run, the one that is most like this one first.
    pub fn sources(&self, column: &Column, earlier: &Run) -> Vec<usize> {
        let targets = self.targets(column);
        let fits = |other: &Column| match self {
            _ if !is_named(other, &targets) => false,
            Self::Sweep { each_device: true, .. } => self.place(other) == self.place(column),
            Self::Build => other.has_driver_of(column),
            _ => true,
        };
        by_likeness(column, earlier, fits)
    }

    /// What a column is the same as from run to run: its target, or its one device.
    pub fn place(&self, column: &Column) -> String {
        match (self, column.devices.first()) {
            (Self::Sweep { each_device: true, .. }, Some(device)) => {
                // A pushed driver is named with its digest, `box1/mine@1a2b/0`.
                let parts = device.0.split('/').filter_map(|part| part.split('@').next());
                parts.collect::<Vec<_>>().join("/")
            }
            _ => column.target.clone(),
        }
    }
}

/// `names` are a target's, and then its former one.
fn is_named(column: &Column, names: &[&str]) -> bool {
    let place = names.iter().position(|name| *name == column.target);
    place.is_some_and(|place| place == 0 || column.has_former_naming())
}

/// Whether an earlier column is of the same target, under its name of the time.
pub fn is_same_target(earlier: &Column, now: &Column) -> bool {
    is_named(earlier, &Vec::from_iter(now.own_names()))
}

fn by_likeness(column: &Column, earlier: &Run, fits: impl Fn(&Column) -> bool) -> Vec<usize> {
    let mut found: Vec<_> = earlier.columns.iter().zip(0..).filter(|(c, _)| fits(c)).collect();
    found.sort_by_key(|(other, _)| {
        let same_driver = other.has_driver_of(column);
        let same_variant = other.variant == column.variant;
        Reverse((
            same_variant,
            other.devices == column.devices,
            same_driver,
            other.name == column.name,
        ))
    });
    found.into_iter().map(|(_, index)| index).collect()
}

/// For each column of a run, its like in a run that was named outright: the same target.
///
/// Failing that, a pushed driver goes with the installed one that it stands for, or if it stands for
/// none, with the only other driver on its hardware.
pub fn counterparts(before: &Run, after: &Run) -> Vec<Option<usize>> {
    let counterpart = |column: &Column| {
        let all = |fits: &dyn Fn(&Column) -> bool| by_likeness(column, before, fits);
        let stands_for = |a: &Column, b: &Column| is_named(b, &Vec::from_iter(a.original_names()));
        let is_same_driver = |other: &Column| {
            stands_for(column, other)
                || stands_for(other, column)
                || (column.stands_for.is_some() && column.stands_for == other.stands_for)
        };
        let is_alone = |c: &Column| c.is_trial() && c.stands_for.is_none();
        let mut neighbours =
            all(&|other| (is_alone(other) || is_alone(column)) && share_hardware(other, column));
        if neighbours
            .iter()
            .any(|n| before.columns[*n].target != before.columns[neighbours[0]].target)
        {
            neighbours.clear();
        }
        let same_target =
            all(&|other| is_same_target(other, column) || is_same_target(column, other));
        same_target.into_iter().chain(all(&is_same_driver)).chain(neighbours).next()
    };
    after.columns.iter().map(counterpart).collect()
}

/// Whether a column on a base driver has the hardware and the variant of a gated run's. Among the
/// installed drivers, another platform's failures would excuse the wrong tests.
pub fn is_base_of(base: &Column, gated: &Column) -> bool {
    let alone = |column: &Column| Run { columns: vec![column.clone()], ..Run::default() };
    let share_agent = |id: &DeviceId| gated.devices.iter().any(|own| own.agent() == id.agent());
    let is_meant =
        base.pushed_driver().is_some() || base.info.platform_name == gated.info.platform_name;
    base.variant == gated.variant
        && base.builds == gated.builds
        && base.devices.iter().any(share_agent)
        && is_meant
        && counterparts(&alone(base), &alone(gated))[0].is_some()
}

fn share_hardware(a: &Column, b: &Column) -> bool {
    let share_agent = a.devices.iter().any(|a| b.devices.iter().any(|b| a.agent() == b.agent()));
    let (a, b) = (&a.info, &b.info);
    let same_address =
        a.pci_address.is_none() || b.pci_address.is_none() || a.pci_address == b.pci_address;
    share_agent && a.device_type == b.device_type && same_address
}

/// What differs in two columns' drivers, suite builds, kernels and targets.
pub fn setup_changes(earlier: &Column, now: &Column) -> Vec<String> {
    let shared = now.builds.keys().filter(|suite| earlier.builds.contains_key(*suite));
    let target = (!is_same_target(earlier, now) && !is_same_target(now, earlier))
        .then(|| format!("target {} → {}", earlier.target, now.target));
    let changes = shared.flat_map(|suite| now.changes_since(earlier, suite)).chain(target);
    BTreeSet::from_iter(changes).into_iter().collect()
}
