//! Ends the leases that a connected agent sits on, and keeps work from the hardware meanwhile.
//!
//! An agent ends each test at its limit, so a lease that is silent for much longer is stuck.

use super::machines::HardwareId;
use super::{LeaseRecord, LeaseState, Scheduler};
use farm_model::{LeaseId, Release};
use std::time::Duration;

/// For what an agent does besides testing: canaries, killing a process, uploading a large log.
const GRACE: Duration = Duration::from_secs(300);
/// Ticks that are further apart mean that the coordinator itself has stood still.
const LONGEST_TICK: Duration = Duration::from_secs(1);

/// Why a piece of hardware gets no work.
#[derive(Clone, Copy)]
pub enum Stall {
    /// This lease was running, and has not let go of its slot.
    Running(LeaseId),
    /// The leases from the first to the last were not heard of at all.
    Silent(LeaseId, LeaseId),
}

impl Stall {
    fn is_ended_by(self, released: LeaseId, how: Release) -> bool {
        match self {
            Self::Running(id) => released == id,
            // Waiting leases come back at once, whatever it is that they wait behind.
            Self::Silent(first, last) => {
                released < first || (released <= last && how != Release::Returned)
            }
        }
    }

    pub fn describe(self) -> String {
        let (Self::Running(id) | Self::Silent(id, _)) = self;
        format!(
            "stuck: batch {id} of its tests is long overdue; restart the agent, or see farm resume"
        )
    }
}

impl Scheduler {
    /// The time since the last tick, less any for which the coordinator stood still.
    pub(super) fn take_tick(&mut self) -> Duration {
        self.now.since(std::mem::replace(&mut self.last_tick, self.now)).min(LONGEST_TICK)
    }

    /// Only the time in which an agent could have spoken counts as its silence.
    pub(super) fn end_overdue_leases(&mut self, passed: Duration) {
        let mut doubtful = Vec::new();
        for (id, hardware) in &mut self.hardware {
            if hardware.leases.is_empty() {
                hardware.silence = Duration::ZERO;
            } else if self.agents.get(&id.agent).is_some_and(|agent| agent.is_online()) {
                hardware.silence += passed;
                let mut longest = hardware.silence;
                for lease in &hardware.leases {
                    if let Some(lease) =
                        self.leases.get_mut(lease).filter(|lease| lease.has_begun())
                    {
                        lease.silence += passed;
                        longest = longest.max(lease.silence);
                    }
                }
                doubtful.extend((longest > GRACE).then(|| id.clone()));
            }
        }
        doubtful.iter().for_each(|hardware| self.check_deadlines(hardware));
    }

    /// A process has one limit to reach its first test, and that test has another.
    fn allowed_silence(&self, lease: &LeaseRecord) -> Duration {
        let column = &self.columns[&lease.column];
        let limits =
            lease.tests.iter().map(|test| column.time_limit(test, lease.replays.is_some()));
        limits.max().unwrap_or_default().saturating_mul(2).saturating_add(GRACE)
    }

    fn check_deadlines(&mut self, id: &HardwareId) {
        let hardware = &self.hardware[id];
        let leases = || hardware.leases.iter().map(|lease| &self.leases[lease]);
        let stuck = leases().filter(|lease| lease.silence > self.allowed_silence(lease));
        let mut overdue: Vec<_> = stuck.map(|lease| (lease.id, LeaseState::Lost)).collect();
        let mut stalls: Vec<_> = overdue.iter().map(|(lease, _)| Stall::Running(*lease)).collect();
        // A lease that waits has the deadline of those that it may be waiting for.
        if stalls.is_empty() && leases().all(|lease| hardware.silence > self.allowed_silence(lease))
        {
            overdue.extend(leases().map(|lease| (lease.id, LeaseState::Closed)));
            let ends = hardware.leases.first().zip(hardware.leases.last());
            stalls.extend(ends.map(|(first, last)| Stall::Silent(*first, *last)));
        }
        if stalls.is_empty() {
            return;
        }
        let hardware = self.hardware.entry(id.clone()).or_default();
        hardware.stalled_at = Some(self.now);
        hardware.stalls.extend(stalls);
        for (lease, state) in overdue {
            self.revoke(lease);
            self.end_lease(lease, state);
        }
        self.assign_devices(&id.agent);
    }

    pub(super) fn hear_of(&mut self, id: LeaseId) {
        let Some(lease) = self.leases.get_mut(&id) else { return };
        lease.silence = Duration::ZERO;
        self.hardware
            .get_mut(&lease.hardware_id())
            .into_iter()
            .for_each(|h| h.silence = Duration::ZERO);
    }

    /// The lease's run may have ended long ago.
    pub(super) fn end_stalls_of(&mut self, agent: &str, released: LeaseId, how: Release) {
        if self.end_stalls(agent, |_, stall| stall.is_ended_by(released, how)) {
            self.assign_devices(agent);
        }
    }

    /// Returns whether there were any.
    pub(super) fn end_stalls(&mut self, agent: &str, picks: impl Fn(&str, Stall) -> bool) -> bool {
        let first = HardwareId { agent: agent.into(), name: String::new() };
        let of_agent = self.hardware.range_mut(first..).take_while(|(id, _)| id.agent == agent);
        let ended = of_agent
            .map(|(id, h)| h.stalls.extract_if(.., |stall| picks(&id.name, *stall)).count());
        ended.sum::<usize>() > 0
    }
}
