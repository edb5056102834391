//! The lab: its agents' and devices' health and load, and what each device is running.

use super::Badge;
use super::prelude::*;
use crate::scheduler::{DeviceActivity, RunningTest};
use farm_model::{AgentStatus, Device, DeviceId, text};
use std::collections::BTreeMap;

#[derive(Template)]
#[template(path = "lab.html")]
pub struct LabPage {
    /// Those that need attention first.
    agents: Vec<AgentStatus>,
    activity: BTreeMap<DeviceId, DeviceActivity>,
    is_scheduled: bool,
    trouble: Option<String>,
}

/// How the lab's devices stand.
#[derive(Default)]
struct Census {
    ready: usize,
    out_of_service: usize,
    offline: usize,
    slots: u64,
    running: usize,
}

fn is_well(agent: &AgentStatus) -> bool {
    let inventory = &agent.inventory;
    let in_service = inventory.devices.iter().all(|device| device.out_of_service.is_none());
    agent.online && in_service && inventory.driver_faults.is_empty()
}

impl Page for LabPage {
    type Query = NoQuery;
    const SECTION: &'static str = "/lab";

    async fn load(site: &Site, _: &str, _: NoQuery) -> Result<Self> {
        let engine = &site.lab.engine;
        let state = engine.call(|core| (core.scheduler.agents(), core.scheduler.activity()));
        let (mut agents, mut activity) = state.await?;
        agents.sort_by_key(is_well);
        activity.retain(|_, _| engine.schedules);
        let trouble = engine.trouble.borrow().clone();
        Ok(Self { agents, activity, is_scheduled: engine.schedules, trouble })
    }

    fn title(&self) -> String {
        "Lab".into()
    }

    fn json(&self) -> Value {
        let running = |RunningTest { run, suite, test, since }: &RunningTest| {
            let since = since.rfc3339();
            json!({ "run": run, "suite": suite, "test": test, "since": since })
        };
        let mut lab = farm_report::devices_json(&self.agents);
        for (place, (_, device)) in self.devices().enumerate() {
            lab["devices"][place]["running"] = self.running(device).iter().map(running).collect();
            lab["devices"][place]["queued"] = json!(self.queued(device));
        }
        lab["trouble"] = json!(self.trouble);
        lab
    }

    fn refresh(&self) -> Option<u32> {
        self.is_scheduled.then_some(if self.activity.is_empty() { IDLE } else { BUSY })
    }
}

impl LabPage {
    fn devices(&self) -> impl Iterator<Item = (&AgentStatus, &Device)> {
        let agents = self.agents.iter();
        agents.flat_map(|agent| agent.inventory.devices.iter().map(move |device| (agent, device)))
    }

    fn running(&self, device: &Device) -> &[RunningTest] {
        self.activity.get(&device.id).map_or(&[], |activity| &activity.running)
    }

    fn queued(&self, device: &Device) -> usize {
        self.activity.get(&device.id).map_or(0, |activity| activity.queued)
    }

    fn census(&self) -> Census {
        let (mut census, mut hardware) = (Census::default(), BTreeMap::new());
        for (agent, device) in self.devices() {
            census.running += self.running(device).len();
            if !agent.online {
                census.offline += 1;
            } else if device.out_of_service.is_some() {
                census.out_of_service += 1;
            } else {
                census.ready += 1;
                hardware
                    .insert((&agent.inventory.agent, &device.hardware), u64::from(device.slots));
            }
        }
        Census { slots: hardware.values().sum(), ..census }
    }

    fn badge(&self, agent: &AgentStatus, device: &Device) -> Badge {
        match &device.out_of_service {
            _ if !agent.online => Badge::new("not_run", '?', "offline"),
            Some(_) => Badge::new("flake", '!', "out of service"),
            None if self.running(device).is_empty() => Badge::new("pass", '✓', "ready"),
            None => Badge::new("running", '▸', "busy"),
        }
    }

    fn elapsed(&self, running: &RunningTest) -> String {
        text::duration(farm_state::now().since(running.since))
    }
}
