//! The lab: its agents' and devices' health and load, and what each device is running.

mod state;
mod utilization;

use super::prelude::*;
use crate::scheduler::{DeviceActivity, RunningTest};
use farm_model::{AgentStatus, Device, DeviceHold, DeviceId, HoldKind, text};
use farm_report::all_devices;
use farm_report::wording::time_json;
use state::{Absence, DeviceState, absences};
use std::collections::BTreeMap;
use utilization::Utilization;

/// In minutes and in words.
const RESERVATION_TIMES: [(u32, &str); 5] =
    [(60, "1 hour"), (240, "4 hours"), (480, "8 hours"), (1440, "1 day"), (10_080, "1 week")];

#[derive(Template)]
#[template(path = "lab.html")]
pub struct LabPage {
    visitor: Visitor,
    /// Those that need attention first.
    agents: Vec<AgentStatus>,
    activity: BTreeMap<DeviceId, DeviceActivity>,
    utilization: Utilization,
    is_scheduled: bool,
    trouble: Option<String>,
}

/// A drain or a reservation needs no attention, and must not move what someone is pointing at.
fn is_well(agent: &AgentStatus) -> bool {
    let inventory = &agent.inventory;
    let is_sound = inventory.devices.iter().all(|device| state::fault(device).is_none());
    agent.online && is_sound && inventory.driver_faults.is_empty()
}

impl Page for LabPage {
    type Query = NoQuery;
    const SECTION: &'static str = "/lab";

    async fn load(site: &Site, visitor: &Visitor, _: &str, _: NoQuery) -> Result<Self> {
        let engine = &site.lab.engine;
        let state =
            engine.call(|core| (core.scheduler.agents(), core.scheduler.connected_activity()));
        let (mut agents, mut activity) = state.await?;
        agents.sort_by_key(is_well);
        activity.retain(|_, _| engine.schedules);
        let (visitor, trouble) = (visitor.clone(), engine.trouble.borrow().clone());
        let utilization = Utilization::load(&site.lab.store).await?;
        Ok(Self { visitor, agents, activity, utilization, is_scheduled: engine.schedules, trouble })
    }

    fn title(&self) -> String {
        "Lab".into()
    }

    fn json(&self) -> Value {
        let running = |RunningTest { run, target, suite, test, since }: &RunningTest| {
            let since = since.rfc3339();
            json!({ "run": run, "target": target, "suite": suite, "test": test, "since": since })
        };
        let absence = |Absence { why, since, until }: &Absence| json!({ "why": why, "since": time_json(*since), "until": time_json(*until) });
        let Utilization { day, week, waits } = &self.utilization;
        let mut lab = farm_report::devices_json(&self.agents);
        for (place, (agent, device)) in all_devices(&self.agents).enumerate() {
            let object = &mut lab["devices"][place];
            object["running"] = self.running(device).iter().map(running).collect();
            object["queued"] = json!(self.queued(device));
            object["absences"] = absences(agent, device).iter().map(absence).collect();
            object["busy"] = json!({ "day": day.json(&device.id), "week": week.json(&device.id) });
        }
        lab["waits"] = waits.iter().map(|waits| waits.json()).collect();
        lab["trouble"] = json!(self.trouble);
        lab
    }

    fn refresh(&self) -> Option<u32> {
        self.is_scheduled.then_some(if self.activity.is_empty() { IDLE } else { BUSY })
    }
}

impl LabPage {
    fn running(&self, device: &Device) -> &[RunningTest] {
        self.activity.get(&device.id).map_or(&[], |activity| &activity.running)
    }

    fn queued(&self, device: &Device) -> usize {
        self.activity.get(&device.id).map_or(0, |activity| activity.queued)
    }

    fn state(&self, agent: &AgentStatus, device: &Device) -> DeviceState {
        DeviceState::of(agent, device, !self.running(device).is_empty())
    }

    fn census(&self) -> [(DeviceState, usize); 4] {
        let count =
            |state| all_devices(&self.agents).filter(|(a, d)| self.state(a, d) == state).count();
        DeviceState::ALL.map(|state| (state, count(state)))
    }

    fn tests_running(&self) -> usize {
        all_devices(&self.agents).map(|(_, device)| self.running(device).len()).sum()
    }

    fn elapsed(&self, running: &RunningTest) -> String {
        text::duration(farm_state::now().since(running.since))
    }

    fn busy_time(&self, device: &Device) -> String {
        let Utilization { day, week, .. } = &self.utilization;
        let [day, week] = [day, week].map(|times| {
            let (time, percent) = (times.of(&device.id), times.percent(&device.id));
            if time.is_zero() {
                "0 %".into()
            } else {
                format!("{percent:.0} % ({})", text::duration(time))
            }
        });
        format!("Busy for {day} of the last day, and {week} of the last week")
    }

    /// Whether the agent, or one of its devices, was drained under this very name.
    fn is_drained(&self, agent: &AgentStatus, name: &str) -> bool {
        let mut holds = agent.inventory.devices.iter().flat_map(|device| &device.holds);
        holds.any(|hold| hold.kind == HoldKind::Drain && hold.name == name)
    }

    fn reservation<'a>(&self, device: &'a Device) -> Option<&'a DeviceHold> {
        device.holds.iter().find(|hold| hold.kind == HoldKind::Reservation)
    }

    fn may_release(&self, hold: &DeviceHold) -> bool {
        let is_own = self.visitor.may(Action::Reserve) && hold.by == self.visitor.name;
        is_own || self.visitor.may(Action::EndAnyReservation)
    }

    fn action_link(&self, action: &str, name: &str) -> String {
        links::with_query(&format!("/lab/{action}"), [("name", name)])
    }
}
