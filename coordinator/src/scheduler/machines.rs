//! Agents and their hardware: who is there, and which columns each device serves.

use super::deadlines::Stall;
use super::queue::Subqueue;
use super::workload::Width;
use super::{ColumnId, Scheduler, Write};
use farm_model::{AgentStatus, Device, DeviceId, Inventory, LeaseId, Limits, Selector, Timestamp};
use farm_model::{PowerCycle, RunId};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// Agents try to reconnect at least this often.
const RECONNECTION_TIME: Duration = Duration::from_millis(2500);
/// Of each agent. The database has them all.
const POWER_CYCLES_LISTED: usize = 20;

pub struct KnownAgent {
    pub inventory: Inventory,
    pub presence: Presence,
    pub last_seen: Timestamp,
}

impl KnownAgent {
    pub(super) fn is_online(&self) -> bool {
        self.presence == Presence::Online
    }

    pub(super) fn is_expected_back(&self, now: Timestamp) -> bool {
        let just_left =
            matches!(self.presence, Presence::Away(since) if now.since(since) < RECONNECTION_TIME);
        // One that took its leave has no device in service.
        just_left && self.inventory.devices.iter().any(|device| device.out_of_service.is_none())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Online,
    /// Its stream is down, and its leases still hold.
    Away(Timestamp),
    Gone,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct HardwareId {
    pub agent: String,
    pub name: String,
}

#[derive(Default)]
pub struct Hardware {
    pub limits: Limits,
    /// The other hardware of its agent, which shares its cores and memory.
    pub neighbours: Vec<HardwareId>,
    /// Open leases, in the order in which the agent starts them.
    pub leases: BTreeSet<LeaseId>,
    /// The columns that it can take work from now, each through one of its devices.
    pub serves: Vec<(ColumnId, DeviceId)>,
    /// How long it has held leases without a word on any.
    pub silence: Duration,
    pub stalls: Vec<Stall>,
    pub stalled_at: Option<Timestamp>,
}

/// A device that serves a column.
#[derive(Debug, Clone)]
pub struct Member {
    pub hardware: HardwareId,
    pub limits: Limits,
}

/// Of one agent's members. Hardware that several share counts once.
fn width_of(members: impl Iterator<Item = Member>) -> Width {
    let by_hardware: BTreeMap<_, _> = members.map(|m| (m.hardware, m.limits)).collect();
    Width::of_agent(by_hardware.into_values())
}

impl Scheduler {
    pub(super) fn connect(&mut self, inventory: Inventory) {
        let (name, mut inventory) = (inventory.agent.clone(), inventory.completed());
        for device in &mut inventory.devices {
            let since = || self.devices_named(&device.id.0).first().and_then(|was| was.out_since);
            device.out_since = device.out_of_service.as_ref().map(|_| since().unwrap_or(self.now));
        }
        self.decisions.writes.push(Write::Agent(inventory.clone().into(), self.now));
        self.note_build_faults(&inventory);
        let agent = KnownAgent { inventory, presence: Presence::Online, last_seen: self.now };
        self.agents.insert(name.clone(), agent);
        self.assign_devices(&name);
    }

    pub(super) fn disconnect(&mut self, name: &str) {
        let Some(agent) = self.agents.get_mut(name) else { return };
        (agent.presence, agent.last_seen) = (Presence::Away(self.now), self.now);
        self.decisions.writes.push(Write::Agent(agent.inventory.clone().into(), self.now));
        self.assign_devices(name);
    }

    pub(super) fn expire_agents(&mut self) {
        let overdue = |presence| match presence {
            Presence::Away(since) => self.now.since(since) >= self.lease_time,
            Presence::Online | Presence::Gone => false,
        };
        let expired = self.agents.iter_mut().filter(|(_, agent)| overdue(agent.presence));
        let expired: Vec<_> = expired
            .map(|(name, agent)| {
                agent.presence = Presence::Gone;
                name.clone()
            })
            .collect();
        expired.iter().for_each(|name| self.assign_devices(name));
        self.move_leases_of_gone_agents();
    }

    /// Each of a cluster's jobs has a name of its own, and they would pile up.
    pub(super) fn forget_borrowed_agents(&mut self) {
        let has_left =
            |agent: &KnownAgent| agent.inventory.borrowed && agent.presence == Presence::Gone;
        if !self.agents.values().any(has_left) {
            return;
        }
        let in_open_runs = self.agents_in_open_runs();
        let left = (self.agents.iter())
            .filter(|(name, agent)| has_left(agent) && !in_open_runs.contains_key(name.as_str()));
        let left: Vec<_> = left.map(|(name, _)| name.clone()).collect();
        left.into_iter().for_each(|name| self.forget(name));
    }

    /// Each with the latest open run that it takes part in.
    pub fn agents_in_open_runs(&self) -> BTreeMap<&str, RunId> {
        let columns = self.columns.iter();
        columns.flat_map(|(id, c)| c.summary.devices.iter().map(|d| (d.agent(), id.run))).collect()
    }

    pub(super) fn retire(&mut self, name: String) {
        let Some(agent) = self.agents.get_mut(&name) else { return };
        // While it is only away, columns count on it though it has taken none of their work.
        agent.presence = Presence::Gone;
        self.assign_devices(&name);
        let is_on_it = |held: &str| DeviceId(held.into()).agent() == name;
        let holds = self.holds.extract_if(.., |hold| is_on_it(&hold.name));
        self.decisions.writes.extend(holds.map(|hold| Write::HoldEnded(hold.kind, hold.name)));
        self.forget(name);
    }

    fn forget(&mut self, name: String) {
        self.agents.remove(&name);
        for id in self.hardware_of(&name) {
            self.hardware.remove(&id);
            self.to_fill.remove(&id);
        }
        self.builds.tell_again(&name);
        self.decisions.writes.push(Write::Forgotten(name));
    }

    pub(super) fn remember_power_cycle(&mut self, agent: String, cycle: PowerCycle) {
        let cycles = self.power_cycles.entry(agent).or_default();
        cycles.retain(|other| other.started_at != cycle.started_at);
        cycles.push(cycle);
        cycles.drain(..cycles.len().saturating_sub(POWER_CYCLES_LISTED));
    }

    pub(super) fn hardware_of(&self, agent: &str) -> Vec<HardwareId> {
        let first = HardwareId { agent: agent.into(), name: String::new() };
        let ids = self.hardware.range(first..).map(|(id, _)| id);
        ids.take_while(|id| id.agent == agent).cloned().collect()
    }

    /// Why the coordinator gives no work to a device that its agent offers, and since when.
    fn obstacle(&self, device: &Device) -> Option<(String, Option<Timestamp>)> {
        if let Some(hold) = self.holds_on(device).first() {
            return Some((farm_report::hold(hold), hold.since));
        }
        let hardware =
            HardwareId { agent: device.id.agent().into(), name: device.hardware.clone() };
        let hardware = self.hardware.get(&hardware)?;
        Some((hardware.stalls.first()?.describe(), hardware.stalled_at))
    }

    /// An agent's devices, or the one with this id.
    pub(super) fn devices_named(&self, name: &str) -> Vec<&Device> {
        let id = DeviceId(name.into());
        let devices = self.agents.get(id.agent()).into_iter().flat_map(|a| &a.inventory.devices);
        devices.filter(|device| id.agent() == name || device.id == id).collect()
    }

    /// Works out anew which columns an agent's devices serve.
    pub(super) fn assign_devices(&mut self, name: &str) {
        self.builds.reconsider(name);
        for id in self.hardware_of(name) {
            self.hardware.entry(id).or_default().serves.clear();
        }
        let Some(agent) = self.agents.get(name) else { return };
        let in_service = |device: &&Device| {
            let present = agent.presence != Presence::Gone;
            present && device.out_of_service.is_none() && self.obstacle(device).is_none()
        };
        let devices: Vec<_> = agent.inventory.devices.iter().filter(in_service).collect();
        let prefix = format!("{name}/");
        for (id, column) in &mut self.columns {
            let mine = column.members.range(DeviceId(prefix.clone())..).map(|(device, _)| device);
            let before: Vec<_> = mine.take_while(|d| d.0.starts_with(&prefix)).cloned().collect();
            let left = before.iter().filter_map(|device| column.members.remove(device));
            let old_width = width_of(left);
            let mut joined = Vec::new();
            let has_builds = (column.summary.builds.iter())
                .all(|(suite, build)| agent.inventory.has_suite(suite, build));
            let selectors = &self.runs[&id.run].selectors;
            for device in devices.iter().filter(|_| has_builds) {
                if !column.summary.is_served_by(device)
                    || column.plan.only_device.as_ref().is_some_and(|only| *only != device.id)
                    || !Selector::any_matches(selectors, &agent.inventory, device)
                {
                    continue;
                }
                let hardware = HardwareId { agent: name.into(), name: device.hardware.clone() };
                let limits = Limits::of(device, agent.inventory.capacity);
                if agent.presence == Presence::Online {
                    let entry = self.hardware.entry(hardware.clone()).or_default();
                    entry.limits = limits;
                    entry.serves.push((*id, device.id.clone()));
                    self.to_fill.insert(hardware.clone());
                }
                joined.push((device.id.clone(), Member { hardware, limits }));
            }
            let new_width = width_of(joined.iter().map(|(_, member)| member.clone()));
            column.width = column.width.replace(old_width, new_width);
            column.members.extend(joined);
            let deserted = column.members.is_empty();
            column.deserted_since = deserted.then(|| column.deserted_since.unwrap_or(self.now));
            for device in before {
                if !column.members.contains_key(&device) {
                    let stranded: Vec<_> =
                        column.queue.subqueue(&Subqueue::Device(device.into())).collect();
                    stranded.iter().for_each(|rank| column.advance(rank.cell, &mut self.decisions));
                }
            }
        }
        let all = self.hardware_of(name);
        for id in &all {
            let others = all.iter().filter(|other| *other != id).cloned();
            self.hardware.entry(id.clone()).or_default().neighbours = others.collect();
        }
        for id in self.leases_of(name) {
            let lease = &self.leases[&id];
            if !self.columns[&lease.column].members.contains_key(&lease.device) {
                self.recall(id);
            }
        }
    }

    /// An agent's open leases.
    pub(super) fn leases_of(&self, agent: &str) -> Vec<LeaseId> {
        let hardware = self.hardware_of(agent);
        hardware.iter().flat_map(|id| &self.hardware[id].leases).copied().collect()
    }

    pub fn is_online(&self, agent: &str) -> bool {
        self.agents.get(agent).is_some_and(KnownAgent::is_online)
    }

    /// The run that an agent may store a log of this lease for.
    pub fn run_of_lease(&self, agent: &str, lease: LeaseId) -> Option<RunId> {
        let lease = self.leases.get(&lease)?;
        let owned = lease.device.agent() == agent && !lease.disowned;
        owned.then_some(lease.column.run)
    }

    /// Whether a run that is planned now would miss an agent that is about to be back.
    pub fn expects_reconnections(&self, now: Timestamp) -> bool {
        self.agents.values().any(|agent| agent.is_expected_back(now))
    }

    /// Whether this is an agent's name or a device's id.
    pub fn knows(&self, name: &str) -> bool {
        self.agents.contains_key(name) || !self.devices_named(name).is_empty()
    }

    pub fn agents(&self) -> Vec<AgentStatus> {
        self.agents.keys().filter_map(|name| self.agent(name)).collect()
    }

    pub fn agent(&self, name: &str) -> Option<AgentStatus> {
        let agent = self.agents.get(name)?;
        let (mut inventory, online) = (agent.inventory.clone(), agent.is_online());
        for device in &mut inventory.devices {
            device.holds = self.holds_on(device).into_iter().cloned().collect();
            let obstacle = self.obstacle(device).filter(|_| device.out_of_service.is_none());
            if let Some((why, since)) = obstacle {
                (device.out_of_service, device.out_since) = (Some(why), since);
            }
        }
        let last_seen = if online { self.now } else { agent.last_seen };
        let power_cycles = self.power_cycles.get(name).cloned().unwrap_or_default();
        Some(AgentStatus { inventory, online, last_seen, power_cycles })
    }
}
