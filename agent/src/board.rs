//! The agent's leases: which wait, which run, and in which slot.

use crate::offer::{LocalDevice, Suite};
use farm_model::{DeviceId, Lease, LeaseId};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

pub struct Job {
    pub lease: Lease,
    pub local: Arc<LocalDevice>,
    pub suite: Arc<Suite>,
}

/// What a running lease is to do. It only ever grows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wish {
    #[default]
    Continue,
    /// End after the test that is running.
    Shorten,
    Stop,
}

pub struct Active {
    pub job: Arc<Job>,
    pub slot: u32,
    pub wish: Wish,
    /// When its current test began.
    pub since: Instant,
    /// The leases that have shared the hardware since then.
    pub beside: BTreeSet<LeaseId>,
}

#[derive(Default)]
pub struct Board {
    waiting: BTreeMap<(Reverse<i32>, LeaseId), Job>,
    pub running: BTreeMap<LeaseId, Active>,
}

impl Job {
    pub fn hardware(&self) -> &str {
        &self.local.device.hardware
    }
}

impl Board {
    pub fn add(&mut self, job: Job) {
        self.waiting.insert((Reverse(job.lease.priority), job.lease.id), job);
    }

    /// Moves the next lease that can start into a slot. None overtakes another on its hardware,
    /// or an exclusive one would never get its turn.
    pub fn start_next(&mut self, memory_is_short: impl Fn() -> bool) -> Option<(Arc<Job>, u32)> {
        let mut seen = BTreeSet::new();
        let heads = self.waiting.iter().filter(|(_, job)| seen.insert(job.hardware()));
        let startable = |(key, job): (&(_, _), &Job)| {
            let others: Vec<_> = self.on_hardware(job.hardware()).collect();
            let blocked =
                others.iter().any(|other| job.lease.exclusive || other.job.lease.exclusive);
            let mut slots = (job.local.first_slot..).take(job.local.device.slots as usize);
            let slot = slots.find(|slot| others.iter().all(|other| other.slot != *slot));
            Some((*key, slot.filter(|_| !blocked && (others.is_empty() || !memory_is_short()))?))
        };
        let (key, slot) = heads.into_iter().find_map(startable)?;
        let job = Arc::new(self.waiting.remove(&key)?);
        let id = job.lease.id;
        for other in
            self.running.values_mut().filter(|other| other.job.hardware() == job.hardware())
        {
            other.beside.insert(id);
        }
        let (wish, beside) = Default::default();
        self.running
            .insert(id, Active { job: job.clone(), slot, wish, since: Instant::now(), beside });
        Some((job, slot))
    }

    /// Notes that a lease has gone on to another test. Returns the last test's neighbours.
    pub fn next_test(&mut self, id: LeaseId, since: Instant) -> Vec<LeaseId> {
        let Some(job) = self.running.get(&id).map(|active| active.job.clone()) else {
            return Vec::new();
        };
        let present = self.on_hardware(job.hardware()).map(|other| other.job.lease.id);
        let present = present.filter(|other| *other != id).collect();
        let Some(active) = self.running.get_mut(&id) else { return Vec::new() };
        active.since = since;
        // An hours-long test sees thousands come and go.
        std::mem::replace(&mut active.beside, present).into_iter().take(64).collect()
    }

    pub fn on_hardware(&self, hardware: &str) -> impl Iterator<Item = &Active> {
        self.running.values().filter(move |active| active.job.hardware() == hardware)
    }

    pub fn has_waiting(&self, device: &DeviceId) -> bool {
        self.waiting.values().any(|job| job.lease.device == *device)
    }

    /// Tells the running leases that `picks` what to do, and takes out and returns the waiting ones.
    pub fn withdraw(&mut self, wish: Wish, picks: impl Fn(&Lease) -> bool) -> Vec<LeaseId> {
        for active in self.running.values_mut().filter(|active| picks(&active.job.lease)) {
            active.wish = active.wish.max(wish);
        }
        self.waiting.extract_if(.., |_, job| picks(&job.lease)).map(|((_, id), _)| id).collect()
    }

    pub fn leases(&self) -> impl Iterator<Item = LeaseId> {
        self.waiting.keys().map(|(_, id)| *id).chain(self.running.keys().copied())
    }
}
