//! What a piece of hardware and its host have been given, and whether another lease would start.

use crate::scheduler::machines::HardwareId;
use crate::scheduler::{LeaseRecord, Scheduler};
use farm_model::{LeaseId, Limits, Load, Needs, Shortage};
use std::time::Duration;

/// An agent holds about this much waiting work for each slot, to bridge a trip to the coordinator.
const QUEUED_WORK: Duration = Duration::from_millis(500);
const MOST_QUEUED_PER_SLOT: u32 = 16;

#[derive(Default)]
pub struct Room {
    pub limits: Limits,
    /// Of the leases that run, or are about to.
    hardware: Load,
    pub host: Load,
    /// The others wait on the agent: those that wait for the device, and the rest.
    queued: [(u32, Duration); 2],
    pub waiting: Vec<LeaseId>,
    /// One of them lets no other pass.
    is_held_up: bool,
    /// A retry has the hardware to itself.
    pub is_retrying: bool,
}

impl Room {
    pub fn is_idle(&self) -> bool {
        self.hardware.processes == 0
    }

    pub fn shortage(&self, more: &Load) -> Option<Shortage> {
        let shortage = self.limits.shortage(more, &self.hardware, &self.host);
        if self.is_held_up && shortage != Some(Shortage::Room) {
            Some(Shortage::Slot)
        } else {
            shortage
        }
    }

    pub fn add(&mut self, more: Load) {
        self.hardware += more;
        self.host += more;
    }

    /// Whether the agent should have another such lease in hand.
    pub fn may_queue(&self, more: &Load) -> bool {
        let (count, work) = self.queued[usize::from(more.waiting_for_device == 0)];
        let slots = if more.waiting_for_device > 0 {
            self.limits.device_slots
        } else {
            self.limits.cores()
        };
        work < QUEUED_WORK * slots && count < MOST_QUEUED_PER_SLOT * slots
    }

    /// How many more tests with these needs could start.
    pub fn free_slots(&self, needs: &Needs) -> u32 {
        let mut room = Self { waiting: Vec::new(), ..*self };
        let each = self.limits.load(needs, false);
        while room.shortage(&each).is_none() {
            room.add(each);
        }
        room.hardware.processes - self.hardware.processes
    }
}

impl Scheduler {
    /// Goes through the hardware's leases as its agent does.
    pub(super) fn room(&self, id: &HardwareId) -> Room {
        let Some(hardware) = self.hardware.get(id) else { return Room::default() };
        let mut room = Room { limits: hardware.limits, ..Room::default() };
        let load =
            |limits: &Limits, lease: &LeaseRecord| limits.load(&lease.needs, lease.exclusive);
        for other in hardware.neighbours.iter().filter_map(|other| self.hardware.get(other)) {
            // Those that have not started count only up to what could.
            let mut own = Load::default();
            for lease in other.leases.iter().map(|lease| &self.leases[lease]) {
                let (more, mut host) = (load(&other.limits, lease), room.host);
                host += own;
                if lease.started_at.is_some() || other.limits.shortage(&more, &own, &host).is_none()
                {
                    own += more;
                }
            }
            room.host += own;
        }
        let leases = hardware.leases.iter().map(|lease| &self.leases[lease]);
        let (started, others): (Vec<_>, Vec<_>) = leases.partition(|l| l.started_at.is_some());
        for lease in started.into_iter().chain(others) {
            let more = load(&hardware.limits, lease);
            room.is_retrying |= lease.exclusive && lease.tests.iter().any(|t| t.purpose.is_retry());
            match room.shortage(&more).filter(|_| lease.started_at.is_none()) {
                None => room.add(more),
                Some(shortage) => {
                    let (count, work) = &mut room.queued[usize::from(more.waiting_for_device == 0)];
                    *count += 1;
                    *work += self.columns[&lease.column].costs.calibrate(lease.estimate);
                    room.is_held_up |= shortage != Shortage::Share;
                    room.waiting.push(lease.id);
                }
            }
        }
        room
    }
}
