//! One test across runs.

use farm_model::{Column, DeviceId, Measurement, Outcome, RunId, Timestamp, Verdict};
use std::collections::HashMap;
use std::time::Duration;

/// One past result of a test.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct HistoryEntry {
    pub run: RunId,
    pub submitted_at: Timestamp,
    pub suite: String,
    /// The column's name.
    pub column: String,
    pub driver_version: String,
    pub driver_fingerprint: String,
    /// See [`DriverChanges`].
    pub driver_change: Option<String>,
    pub outcome: Outcome,
    pub verdict: Verdict,
    pub duration: Duration,
    pub weakened: bool,
    pub measurements: Vec<Measurement>,
}

impl HistoryEntry {
    pub fn worst_ulp(&self) -> Option<f64> {
        Some(self.measurements.iter().find(|m| m.name == Measurement::WORST_ULP)?.value)
    }
}

/// One of each measurement that the suite itself defines, in the order in which they come.
pub fn own_measurements<'a>(entries: impl Iterator<Item = &'a HistoryEntry>) -> Vec<Measurement> {
    let mut found = Vec::new();
    for measurement in entries.flat_map(|entry| &entry.measurements) {
        if measurement.higher_is_better.is_some() && measurement.like(&found).is_none() {
            found.push(measurement.clone());
        }
    }
    found
}

/// How often a test has been a flake on a target.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Flakiness {
    pub suite: String,
    pub test: String,
    pub target: String,
    /// Results with the verdict `flake` or `known_flake`.
    pub flakes: u64,
    pub results: u64,
    pub last_flake: RunId,
}

/// Finds where a target's driver changed. Twin machines may have different drivers for long, and a
/// run's going to one or the other changes nothing.
#[derive(Default)]
pub struct DriverChanges<'a> {
    /// The column that each device last served.
    devices: HashMap<&'a DeviceId, &'a Column>,
    /// Each target's drivers, in the order in which they came.
    targets: HashMap<&'a str, Vec<(RunId, &'a Column)>>,
}

impl<'a> DriverChanges<'a> {
    /// Takes columns from the oldest on. A driver is a change where a device had another before. On
    /// devices that are all new, it is one unless the target has had it.
    pub fn next(&mut self, run: RunId, column: &'a Column) -> Option<String> {
        if column.imported.is_some() {
            return None;
        }
        let differs = |other: &&Column| !other.has_driver_of(column);
        let served = column.devices.iter().filter_map(|id| self.devices.insert(id, column));
        let served: Vec<_> = served.collect();
        let drivers = self.targets.entry(&column.target).or_default();
        let mut before = served.iter().copied().find(differs);
        if drivers.iter().all(|(_, other)| differs(other)) {
            let latest = drivers.iter().rfind(|(since, _)| *since < run);
            before = before.or(latest.map(|(_, other)| *other));
            drivers.push((run, column));
        }
        if let Some((old, new)) =
            before?.pushed_driver().zip(column.pushed_driver()).filter(|(old, new)| old != new)
        {
            return Some(format!("driver build {old} → {new}"));
        }
        let (old, new) = (&before?.info.driver_version, &column.info.driver_version);
        Some(match old == new {
            true => format!("another build of driver {new}"),
            false => format!("driver {old} → {new}"),
        })
    }
}
