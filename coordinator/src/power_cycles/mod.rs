//! Brings hung machines back, with the commands that the coordinator's own configuration names.

mod command;

use crate::error::Result;
use crate::lab::Lab;
use crate::scheduler::Event;
use crate::tasks::PAUSE_AFTER_ERROR;
use farm_model::{AgentStatus, DeviceHold, HoldKind, PowerCycle, text};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_secs(1);

/// By agent name. Nothing that a client sends can add to these or change them.
pub type Settings = BTreeMap<String, Rule>;

#[derive(Debug, Clone, PartialEq)]
pub struct Rule {
    pub program: std::path::PathBuf,
    pub arguments: Vec<String>,
    /// The silence before the first try, and after each.
    pub after: Duration,
    /// For one silence.
    pub tries: u32,
    /// For the command.
    pub timeout: Duration,
}

/// Runs while this coordinator schedules a lab, and may be dropped at any await.
pub async fn watch(lab: Lab, agent: String, rule: Rule) {
    // A mistake would otherwise show only when the machine hangs.
    let name = agent.clone();
    if matches!(lab.engine.call(move |state| state.scheduler.knows(&name)).await, Ok(false)) {
        tracing::warn!("the configuration names {agent}, but no such agent has joined so far");
    }
    if rule.program.is_absolute() && !rule.program.is_file() {
        tracing::warn!("{}, which is to power-cycle {agent}, is missing", rule.program.display());
    }
    loop {
        if let Err(error) = cycle_once_due(&lab, &agent, &rule).await {
            tracing::error!("cannot watch {agent} for silence: {}", error.message);
            tokio::time::sleep(PAUSE_AFTER_ERROR).await;
        }
    }
}

/// Only silence that this coordinator has witnessed counts, so that no machine pays for a time in
/// which the coordinator was down or could store nothing.
async fn cycle_once_due(lab: &Lab, agent: &str, rule: &Rule) -> Result<()> {
    let mut silence = None;
    let mut cycle = loop {
        tokio::time::sleep(POLL).await;
        silence = silence.filter(|_| lab.engine.trouble.borrow().is_none());
        let (agent, after, tries) = (agent.to_owned(), rule.after, rule.tries);
        // One job looks and records, so that the agent cannot come back between the two.
        let look = lab.engine.call(move |state| {
            let next = next_try(&state.scheduler.agent(&agent)?, tries)?;
            let same = silence.filter(|(last_seen, _)| *last_seen == next.last_seen);
            let since: Instant = same.map_or_else(Instant::now, |(_, since)| since);
            let is_due = since.elapsed() >= after;
            if is_due {
                state.handle(Event::PowerCycled(agent, next.clone()));
            }
            Some((next, since, is_due))
        });
        match look.await? {
            Some((cycle, _, true)) => break cycle,
            other => silence = other.map(|(next, since, _)| (next.last_seen, since)),
        }
    };
    let (number, tries, after) = (cycle.number, rule.tries, text::duration(rule.after));
    tracing::warn!("{agent} has been silent for {after}; power cycle {number} of {tries}");
    cycle.fault = command::run(agent, rule).await.err();
    cycle.ended_at = Some(farm_state::now());
    if let Some(fault) = &cycle.fault {
        tracing::error!("the command that power-cycles {agent} {fault}");
    }
    let agent = agent.to_owned();
    lab.engine.call(move |state| state.handle(Event::PowerCycled(agent, cycle))).await
}

/// None unless the agent is silent for no known reason, and has tries left.
fn next_try(agent: &AgentStatus, most_tries: u32) -> Option<PowerCycle> {
    let devices = || agent.inventory.installed();
    let is_reserved = |hold: &DeviceHold| hold.kind == HoldKind::Reservation;
    // Someone may be at work on the machine, or have turned it off. That holds too for an agent
    // without devices, which cannot say that it stops.
    let is_left_alone = agent.was_stopped()
        || devices().all(|device| !device.holds.is_empty())
        || devices().any(|device| device.holds.iter().any(is_reserved));
    let number = agent.unanswered_power_cycle().map_or(0, |last| last.number) + 1;
    (!agent.online && !is_left_alone && number <= most_tries).then(|| PowerCycle {
        last_seen: agent.last_seen,
        number,
        most_tries,
        started_at: farm_state::now(),
        ..PowerCycle::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use farm_model::{AGENT_IS_STOPPING, Device, Timestamp};

    /// For a silent agent with two devices, after this change.
    fn next_number(change: impl FnOnce(&mut AgentStatus)) -> Option<u32> {
        let mut agent = AgentStatus { last_seen: Timestamp(7), ..AgentStatus::default() };
        agent.inventory.devices = vec![Device::default(); 2];
        change(&mut agent);
        next_try(&agent, 2).map(|cycle| cycle.number)
    }

    #[test]
    fn tries_are_counted_for_each_silence() {
        let after = |last_seen, number| {
            let last = PowerCycle { last_seen, number, ..PowerCycle::default() };
            next_number(|agent| agent.power_cycles.push(last))
        };
        assert_eq!(next_number(|_| ()), Some(1));
        assert_eq!(after(Timestamp(7), 1), Some(2));
        assert_eq!(after(Timestamp(7), 2), None);
        assert_eq!(after(Timestamp(3), 2), Some(1));
    }

    #[test]
    fn a_machine_that_someone_may_be_working_on_is_left_alone() {
        let held = |kind, count| {
            next_number(|agent| {
                for device in &mut agent.inventory.devices[..count] {
                    device.holds.push(DeviceHold { kind, ..DeviceHold::default() });
                }
            })
        };
        assert_eq!(held(HoldKind::Drain, 1), Some(1));
        assert_eq!(held(HoldKind::Drain, 2), None);
        assert_eq!(held(HoldKind::Reservation, 1), None);
        let stopping = Some(AGENT_IS_STOPPING.into());
        assert_eq!(next_number(|agent| agent.inventory.devices[0].out_of_service = stopping), None);
        assert_eq!(next_number(|agent| agent.inventory.devices.clear()), None);
        assert_eq!(next_number(|agent| agent.online = true), None);
    }
}
