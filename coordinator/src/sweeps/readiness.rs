//! Whether a firing should wait for agents. Pure: the time is passed in.

use super::Clock;
use farm_model::{AgentStatus, Column, Firing, Run, SweepSpec, Timestamp, Trigger};
use std::time::Duration;

/// After a coordinator starts, every agent that it knows gets this long to come back.
const RECONNECTION: Duration = Duration::from_secs(30);

/// From when a firing's waiting and its deadline count. A restart begins them anew, so that a night
/// which had not started is not lost to the downtime.
pub fn begun(firing: &Firing, clock: Clock) -> Timestamp {
    firing.fired_at.max(clock.active_since)
}

/// What is still worth waiting for. `previous` is the sweep's last run.
pub fn awaited(
    spec: &SweepSpec,
    firing: &Firing,
    previous: Option<&Run>,
    agents: &[AgentStatus],
    clock: Clock,
) -> Option<String> {
    let waited = clock.now.since(begun(firing, clock));
    if spec.deadline.is_some_and(|deadline| waited >= deadline / 2) {
        return None;
    }
    let unheard = |agent: &&AgentStatus| !agent.online && agent.last_seen < clock.active_since;
    let just_started = clock.now.since(clock.active_since) < RECONNECTION;
    if let Some(agent) = agents.iter().find(unheard).filter(|_| just_started) {
        return Some(format!("waiting for {} to reconnect", agent.inventory.agent));
    }
    if firing.trigger == Trigger::Manual || waited >= spec.run.device_wait {
        return None;
    }
    let online = || agents.iter().filter(|agent| agent.online).map(|agent| &agent.inventory);
    let is_there = |column: &&Column| {
        online().any(|agent| {
            let offers = |name: &str| {
                agent.devices.iter().flat_map(|d| d.target_names()).any(|own| own == name)
            };
            let has_twin = column.target_names().any(offers);
            column.devices.iter().any(|device| device.agent() == agent.agent)
                || (has_twin && !spec.run.each_device)
        })
    };
    match previous.iter().flat_map(|run| &run.columns).find(|column| !is_there(column)) {
        Some(column) => Some(format!("waiting for an agent with {}", column.name)),
        None => online().next().is_none().then(|| "waiting for an agent".into()),
    }
}
