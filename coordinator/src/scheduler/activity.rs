//! What each device is running.

use super::runs::columns_of;
use super::{PlannedColumn, Scheduler};
use farm_model::{AttemptId, DeviceId, RunId, Timestamp};
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Default)]
pub struct DeviceActivity {
    /// One for each slot in use.
    pub running: Vec<RunningTest>,
    /// Tests that it holds and has not begun.
    pub queued: usize,
}

pub struct RunningTest {
    pub run: RunId,
    /// Its column's name.
    pub target: String,
    pub suite: String,
    pub test: String,
    pub since: Timestamp,
}

impl Scheduler {
    /// Of the devices that hold work. A batch is taken to be at its first test without a result.
    pub fn activity(&self) -> BTreeMap<DeviceId, DeviceActivity> {
        let mut devices: BTreeMap<_, DeviceActivity> = BTreeMap::new();
        for id in self.hardware.values().flat_map(|hardware| &hardware.leases) {
            let lease = &self.leases[id];
            let activity = devices.entry(lease.device.clone()).or_default();
            let mut pending = lease.tests.iter().filter(|test| test.is_pending());
            if let Some(since) = lease.current_test_since()
                && let Some(first) = pending.next()
            {
                let column = &self.columns[&lease.column];
                let test = column.test(first.cell);
                activity.running.push(RunningTest {
                    run: lease.column.run,
                    target: column.summary.name.clone(),
                    suite: test.suite.to_string(),
                    test: test.spec.name.clone(),
                    since,
                });
            }
            activity.queued += pending.count();
        }
        devices
    }

    /// An agent that is gone keeps its leases, but nothing says that it still runs them.
    pub fn connected_activity(&self) -> BTreeMap<DeviceId, DeviceActivity> {
        let mut devices = self.activity();
        devices.retain(|id, _| self.is_online(id.agent()));
        devices
    }

    /// A test's attempts that are leased and have no result yet, each with its column's number.
    pub fn attempts_under_way(&self, run: RunId, name: &str) -> Vec<(u32, AttemptId, DeviceId)> {
        let mut attempts = Vec::new();
        for (id, column) in self.columns.range(columns_of(run)) {
            for lease in column.leases.iter().map(|lease| &self.leases[lease]) {
                let tests = (0..).zip(&lease.tests).filter(|(_, test)| test.is_pending());
                for (position, _) in tests.filter(|(_, t)| column.test(t.cell).spec.name == name) {
                    let attempt = AttemptId { lease: lease.id, position };
                    attempts.push((id.number, attempt, lease.device.clone()));
                }
            }
        }
        attempts
    }

    /// Of an open run's columns.
    pub fn plans(&self, run: RunId) -> Vec<Arc<PlannedColumn>> {
        self.columns.range(columns_of(run)).map(|(_, column)| column.plan.clone()).collect()
    }
}
