//! Notes how busy each device is, and how long runs wait for one. No decision depends on it.

use super::runs::columns_of;
use super::{ColumnId, Scheduler, Write};
use farm_model::{DeviceId, RunId, Timestamp};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

const STORE_EVERY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Utilization {
    /// Since they were last stored.
    busy_times: BTreeMap<DeviceId, Duration>,
    stored_at: Timestamp,
    /// The columns in which no test is known to have begun.
    pub waiting: BTreeSet<ColumnId>,
}

impl Scheduler {
    /// A device that is at work now is taken to have been so since the last tick.
    pub(super) fn note_utilization(&mut self, passed: Duration) {
        let connected = self.hardware.iter().filter(|(id, _)| self.is_online(&id.agent));
        let leases =
            connected.flat_map(|(_, hardware)| &hardware.leases).map(|id| &self.leases[id]);
        let at_work: BTreeSet<_> =
            leases.filter(|lease| lease.has_begun()).map(|lease| &lease.device).collect();
        // A pushed driver or a variant keeps the installed device busy.
        let installed = |id: &DeviceId| {
            let devices = self.devices_named(&id.0);
            devices.first().and_then(|device| device.stands_for.as_ref()).unwrap_or(id).clone()
        };
        for device in at_work.into_iter().map(installed).collect::<BTreeSet<_>>() {
            *self.utilization.busy_times.entry(device).or_default() += passed;
        }
        if self.now.since(self.utilization.stored_at) >= STORE_EVERY {
            self.store_busy_times();
        }
        let waiting = self.utilization.waiting.iter().copied();
        let given_up: Vec<_> = waiting.filter(|id| self.columns[id].unsettled == 0).collect();
        given_up.into_iter().for_each(|column| self.end_wait(column));
    }

    fn store_busy_times(&mut self) {
        let devices = std::mem::take(&mut self.utilization.busy_times);
        if !devices.is_empty() {
            self.utilization.stored_at = self.now;
            self.decisions.writes.push(Write::Busy(self.now, devices));
        }
    }

    pub(super) fn begin_waits(&mut self, run: RunId) {
        for (id, column) in self.columns.range(columns_of(run)).filter(|(_, c)| c.unsettled > 0) {
            let target = column.summary.stands_for.as_ref().unwrap_or(&column.summary.target);
            self.decisions.writes.push(Write::WaitBegun(*id, target.clone(), self.now));
        }
    }

    pub(super) fn end_wait(&mut self, column: ColumnId) {
        if self.utilization.waiting.remove(&column) {
            self.decisions.writes.push(Write::WaitEnded(column, self.now));
        }
    }

    /// At a run's end, after which `farm run` has no further tick.
    pub(super) fn close_utilization(&mut self, run: RunId) {
        let waiting: Vec<_> = self.utilization.waiting.range(columns_of(run)).copied().collect();
        waiting.into_iter().for_each(|column| self.end_wait(column));
        self.store_busy_times();
    }
}
