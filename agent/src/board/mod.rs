//! Decides which of the agent's leases wait and which run, and knows what each runs beside.

#[cfg(test)]
mod tests;

use crate::live_log::LiveLog;
use crate::offer::{LocalDevice, Suite};
use crate::slots::Slots;
use farm_model::{DeviceId, Lease, LeaseId, Limits, Shortage};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Instant;

/// An hours-long test sees thousands come and go.
const MOST_NEIGHBOURS: usize = 64;

/// A lease, with the device and the suite that it was accepted for.
pub struct Job {
    pub lease: Lease,
    pub local: Arc<LocalDevice>,
    pub suite: Arc<Suite>,
    pub limits: Limits,
    pub live_log: Arc<Mutex<LiveLog>>,
}

/// What a running lease is to do. A later one never gives way to an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Directive {
    Continue,
    /// End after the test that is running.
    Shorten,
    Stop,
}

struct RunningJob {
    job: Arc<Job>,
    slot: u32,
    directive: Directive,
    /// When its current test began.
    since: Instant,
    /// The leases that have shared the hardware since then.
    beside: BTreeSet<LeaseId>,
}

#[derive(Default)]
pub struct Board {
    waiting: BTreeMap<(Reverse<i32>, LeaseId), Job>,
    running: BTreeMap<LeaseId, RunningJob>,
    slots: Slots,
}

impl Job {
    fn hardware(&self) -> &str {
        &self.local.device.hardware
    }
}

impl Board {
    pub fn new(cores: Vec<usize>) -> Self {
        Self { slots: Slots::new(cores), ..Self::default() }
    }

    /// A lease that is here already stays as it is.
    pub fn add(&mut self, job: Job) {
        if self.leases().all(|held| held != job.lease.id) {
            self.waiting.insert((Reverse(job.lease.priority), job.lease.id), job);
        }
    }

    /// Moves the next lease that can start into a slot. One is overtaken on its hardware only
    /// by the other kind of test, or a large or exclusive one would never start.
    pub fn start_next(&mut self, now: Instant, memory: fn() -> u64) -> Option<(Arc<Job>, u32)> {
        let mut held_up = BTreeSet::new();
        let (key, slot) = self.waiting.iter().find_map(|(key, job)| {
            let (hardware, numbers) = (job.hardware(), job.local.slots.clone());
            if held_up.contains(hardware) {
                return None;
            }
            let slot = self.slots.take(hardware, numbers, &job.limits, &job.lease, memory);
            held_up.extend(slot.is_err_and(|lack| lack != Shortage::Share).then_some(hardware));
            Some((*key, slot.ok()?))
        })?;
        let job = Arc::new(self.waiting.remove(&key)?);
        for other in self.running.values_mut().filter(|r| r.job.hardware() == job.hardware()) {
            other.beside.insert(job.lease.id);
        }
        let (directive, beside) = (Directive::Continue, BTreeSet::new());
        let running = RunningJob { job: job.clone(), slot, directive, since: now, beside };
        self.running.insert(job.lease.id, running);
        Some((job, slot))
    }

    /// Notes that a lease has gone on to another test. Returns the last test's neighbours.
    pub fn next_test(&mut self, job: &Job, since: Instant) -> Vec<LeaseId> {
        let present = self.neighbours(job).map(|(id, _)| id).collect();
        let Some(running) = self.running.get_mut(&job.lease.id) else { return Vec::new() };
        running.since = since;
        std::mem::replace(&mut running.beside, present).into_iter().take(MOST_NEIGHBOURS).collect()
    }

    pub fn finish(&mut self, id: LeaseId) {
        if let Some(running) = self.running.remove(&id) {
            self.slots.free(running.job.hardware(), running.slot);
        }
    }

    /// The other leases that run on a job's hardware, with when the current test of each began.
    pub fn neighbours(&self, job: &Job) -> impl Iterator<Item = (LeaseId, Instant)> {
        let shares = |r: &&RunningJob| r.job.hardware() == job.hardware();
        let all = self.running.values().filter(shares).map(|r| (r.job.lease.id, r.since));
        all.filter(|(id, _)| *id != job.lease.id)
    }

    /// The cores that a running job's processes are kept to. None means all.
    pub fn cores(&self, job: &Job, slot: u32) -> Vec<usize> {
        self.slots.cores(job.hardware(), slot).to_vec()
    }

    pub fn running(&self, id: LeaseId) -> Option<Arc<Job>> {
        self.running.get(&id).map(|running| running.job.clone())
    }

    pub fn directive(&self, id: LeaseId) -> Directive {
        self.running.get(&id).map_or(Directive::Stop, |running| running.directive)
    }

    /// Directs the running leases that `picks`, and takes out and returns the waiting ones.
    pub fn withdraw(&mut self, to: Directive, picks: impl Fn(&Lease) -> bool) -> Vec<LeaseId> {
        for running in self.running.values_mut().filter(|running| picks(&running.job.lease)) {
            running.directive = running.directive.max(to);
        }
        self.waiting.extract_if(.., |_, job| picks(&job.lease)).map(|((_, id), _)| id).collect()
    }

    /// Stops the leases whose current test began on this device at `onset` or later.
    pub fn stop_tests_since(&mut self, device: &DeviceId, onset: Instant) {
        let late = self.running.values_mut().filter(|running| running.since >= onset);
        late.filter(|r| r.job.lease.device == *device).for_each(|r| r.directive = Directive::Stop);
    }

    pub fn has_waiting(&self, device: &DeviceId) -> bool {
        self.waiting.values().any(|job| job.lease.device == *device)
    }

    pub fn has_running(&self, picks: impl Fn(&Lease) -> bool) -> bool {
        self.running.values().any(|running| picks(&running.job.lease))
    }

    pub fn leases(&self) -> impl Iterator<Item = LeaseId> {
        self.waiting.keys().map(|(_, id)| *id).chain(self.running.keys().copied())
    }
}
