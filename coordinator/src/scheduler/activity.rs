//! What each device is running.

use super::Scheduler;
use farm_model::{DeviceId, RunId, Timestamp};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct DeviceActivity {
    /// One for each slot in use.
    pub running: Vec<RunningTest>,
    /// Tests that it holds and has not begun.
    pub queued: usize,
}

pub struct RunningTest {
    pub run: RunId,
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
                let test = self.columns[&lease.column].test(first.cell);

                activity.running.push(RunningTest {
                    run: lease.column.run,
                    suite: test.suite.to_string(),
                    test: test.spec.name.clone(),
                    since,
                });
            }
            activity.queued += pending.count();
        }
        devices
    }
}
