//! `farm devices`: the lab's agents and what they offer.

use crate::terminal::{Printout, Style, Table, TableCell, Tone, sentence};
use crate::wording::{count, minute, time_json};
use farm_model::{AgentStatus, Device, DeviceHold, HeldBuild, PowerCycle};
use serde_json::{Value, json};
use std::collections::BTreeSet;

pub fn devices(agents: &[AgentStatus], style: Style) -> String {
    if agents.is_empty() {
        return sentence(style, "No agent has joined; start one with `farm agent`.");
    }
    let mut table = Table::new(&["device", "target", "version", "jobs", "state"]);
    for (agent, device) in all_devices(agents) {
        let state = state(agent, device);
        table.row([
            (&device.id.0).into(),
            (&device.target).into(),
            (&device.info.driver_version).into(),
            device.slots.to_string().into(),
            TableCell::new(
                if state == READY { Tone::Good } else { Tone::Bad },
                state.replace('_', " "),
            ),
        ]);
    }
    let mut page = Printout::new(style);
    if all_devices(agents).next().is_some() {
        page.table(&table);
    }
    agents.iter().for_each(|agent| describe(&mut page, agent));
    let ready: Vec<_> =
        all_devices(agents).filter(|(agent, device)| state(agent, device) == READY).collect();
    let targets: BTreeSet<_> = ready.iter().map(|(_, device)| &device.target).collect();
    let (devices, targets) =
        (count(all_devices(agents).count(), "device"), count(targets.len(), "target"));
    page.heading(Tone::Strong, &format!("{} of {devices} ready, for {targets}.", ready.len()));
    page.finish()
}

fn describe(page: &mut Printout, agent: &AgentStatus) {
    let inventory = &agent.inventory;
    let mut facts = Vec::new();
    if !agent.online {
        facts.push(format!("offline since {} UTC", minute(agent.last_seen)));
    }
    facts.push(format!("farm {}", inventory.farm_version));
    let suites = inventory.suites.keys().cloned().collect::<Vec<_>>();
    let labels = inventory.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    for (title, list) in [("suites", suites), ("labels", labels)] {
        facts.extend((!list.is_empty()).then(|| format!("{title} {}", list.join(", "))));
    }
    facts.extend(inventory.allows_pushed.then(|| "allows pushed builds".into()));
    facts.extend(inventory.borrowed.then(|| "borrowed".into()));
    facts.extend(inventory.devices.is_empty().then(|| "no device".into()));
    page.heading(Tone::Plain, &format!("{}: {}", inventory.agent, facts.join("; ")));
    if let Some(cycle) = agent.power_cycles.last() {
        let tone = if agent.unanswered_power_cycle().is_some() { Tone::Bad } else { Tone::Faint };
        page.line(2, tone, &format!("last power cycle: {}", power_cycle(cycle)));
    }
    for device in &inventory.devices {
        if let Some(why) = &device.out_of_service {
            page.line(2, Tone::Bad, &format!("{} is out of service: {why}", device.id));
            let by = device.holds.first().and_then(|hold| hold.by.as_ref());
            let by = by.map(|name| format!(", by {name}")).unwrap_or_default();
            let since = device.out_since.map(|time| format!("since {} UTC{by}", minute(time)));
            since.inspect(|since| page.line(4, Tone::Faint, since));
        }
    }
    for (driver, why) in &inventory.driver_faults {
        page.line(2, Tone::Notable, &format!("driver {driver} gives no device: {why}"));
    }
    for HeldBuild { id, ready, fault } in &inventory.builds {
        match fault {
            Some(why) => page.line(2, Tone::Notable, &format!("{id} cannot be used: {why}")),
            None if *ready => page.line(2, Tone::Plain, &format!("{id} is ready")),
            None => page.line(2, Tone::Plain, &format!("{id} is being fetched")),
        }
    }
}

/// Why a drain or a reservation keeps a device out of service, and what ends that.
pub fn hold(DeviceHold { name, by, reason, until, .. }: &DeviceHold) -> String {
    let reason = reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    let Some(until) = until else { return format!("drained{reason}; see farm resume {name}") };
    let owner = by.as_ref().map(|by| format!(" for {by}")).unwrap_or_default();
    format!("reserved{owner} until {} UTC{reason}; see farm release {name}", minute(*until))
}

/// When it was, which try, and what became of its command.
pub fn power_cycle(cycle: &PowerCycle) -> String {
    let PowerCycle { number, most_tries, started_at, ended_at, fault, .. } = cycle;
    let end = if ended_at.is_some() { "succeeded" } else { "has not been seen to end" };
    let (start, end) = (minute(*started_at), fault.as_deref().unwrap_or(end));
    format!("{start} UTC, try {number} of {most_tries}; the command {end}")
}

/// `devices` has an object for each device, and `agents` one for each agent.
pub fn devices_json(agents: &[AgentStatus]) -> Value {
    let devices = all_devices(agents).map(|(agent, device)| {
        let mut object = json!(device);
        object["agent"] = json!(agent.inventory.agent);
        object["state"] = json!(state(agent, device));
        let holds = device.holds.iter().map(|hold| {
            let mut object = json!(hold);
            (object["since"], object["until"]) = (time_json(hold.since), time_json(hold.until));
            object
        });
        (object["out_since"], object["holds"]) = (time_json(device.out_since), holds.collect());
        object
    });
    let described =
        agents.iter().map(|AgentStatus { inventory, online, last_seen, power_cycles }| {
            let power_cycles = power_cycles.iter().map(|cycle| {
            json!({
                "try": cycle.number, "most_tries": cycle.most_tries, "fault": cycle.fault,
                "last_seen": time_json(cycle.last_seen),
                "started_at": time_json(cycle.started_at), "ended_at": time_json(cycle.ended_at),
            })
        });
            json!({
                "name": inventory.agent, "online": online, "last_seen": time_json(*last_seen),
                "farm_version": inventory.farm_version, "host": inventory.host,
                "labels": inventory.labels, "suites": inventory.suites,
                "driver_faults": inventory.driver_faults, "allows_pushed": inventory.allows_pushed,
                "builds": inventory.builds, "borrowed": inventory.borrowed,
                "power_cycles": power_cycles.collect::<Value>(),
            })
        });
    json!({ "devices": devices.collect::<Value>(), "agents": described.collect::<Value>() })
}

pub fn all_devices(agents: &[AgentStatus]) -> impl Iterator<Item = (&AgentStatus, &Device)> {
    agents
        .iter()
        .flat_map(|agent| agent.inventory.devices.iter().map(move |device| (agent, device)))
}

const READY: &str = "ready";

fn state(agent: &AgentStatus, device: &Device) -> &'static str {
    match (agent.online, &device.out_of_service) {
        (false, _) => "offline",
        (true, Some(_)) => "out_of_service",
        (true, None) => READY,
    }
}
