//! `/metrics`, for Prometheus. Each scrape is worked out from the scheduler and the database, so
//! nothing that has left the lab lingers as a series.

use crate::error::Error;
use crate::lab::Lab;
use crate::scheduler::DeviceActivity;
use crate::service::bearer;
use crate::sweeps::time_of_day;
use axum::extract::State;
use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use farm_model::{AgentStatus, DeviceId, Progress, Role, Sweep, Timestamp};
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::{counter::ConstCounter, family::Family, gauge::Gauge};
use prometheus_client::registry::Registry;
use std::collections::{BTreeMap, HashMap};

/// Each gauge's name after `farm_`, and its help.
const GAUGES: &[(&str, &str)] = &[
    ("open_runs", "Runs that have not ended"),
    ("queued_tests", "Tests of open runs that have no result yet"),
    ("queued_seconds", "Estimated time until a target has done those tests"),
    ("running_tests", "Slots in which a test is running"),
    ("agents", "Agents that have ever joined, by state"),
    ("devices", "Devices by target and state"),
    ("sweep_paused", "Whether the sweep is paused"),
    ("sweep_running", "Whether a firing of the sweep is open"),
    ("sweep_next_timestamp_seconds", "When the sweep is next due"),
    ("sweep_age_seconds", "Time since the sweep's last run ended"),
    ("sweep_trouble", "Whether the firing that ended last needs looking into"),
    ("sweep_regressions", "Regressions in the sweep's last run"),
    ("sweep_new_failures", "Unexpected failures that may be new, in that run"),
    ("sweep_fixes", "Fixes in that run"),
    ("sweep_not_run", "Tests that did not run in that run"),
    ("sweep_missing_targets", "Targets of the run before that the last run lacked"),
    ("sweep_undelivered_messages", "Messages that the webhook has yet to accept"),
];

type Labels = Vec<(&'static str, String)>;

struct Scrape {
    registry: Registry,
    gauges: HashMap<&'static str, Family<Labels, Gauge>>,
}

pub fn routes(lab: Lab) -> axum::Router {
    axum::Router::new().route("/metrics", axum::routing::get(answer)).with_state(lab)
}

async fn answer(State(lab): State<Lab>, headers: HeaderMap) -> Response {
    match lab.access.role_of(bearer(&headers)) {
        _ if lab.settings.web.open => {}
        Some(role) if role.covers(Role::Viewer) => {}
        Some(role) => {
            let refusal =
                format!("this needs the role viewer, and the token has the role {role}\n");
            return (StatusCode::FORBIDDEN, refusal).into_response();
        }
        None => {
            let refusal =
                "send a viewer's token as Authorization: Bearer TOKEN; see farm token create\n";
            return (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], refusal)
                .into_response();
        }
    }
    match scrape(&lab).await {
        Ok(text) => ([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], text).into_response(),
        Err(error) => {
            (StatusCode::SERVICE_UNAVAILABLE, format!("{}\n", error.message)).into_response()
        }
    }
}

async fn scrape(lab: &Lab) -> Result<String, Error> {
    let snapshot = lab.engine.call(|core| {
        let runs = core.scheduler.open_runs().map(|run| core.scheduler.progress(run));
        let lab = (core.scheduler.agents(), core.scheduler.activity());
        (runs.collect::<Vec<_>>(), lab, core.attempts_stored)
    });
    let (runs, (agents, activity), attempts) = snapshot.await?;
    let mut scrape = Scrape::new();
    scrape.registry.register("attempts", "Attempts stored", ConstCounter::new(attempts));
    scrape.lab(&agents, &activity);
    scrape.queue(&runs);
    for sweep in lab.store.sweeps().await? {
        scrape.sweep(lab, &sweep, time_of_day()).await?;
    }
    for (sweep, ..) in lab.store.undelivered().await? {
        scrape.add("sweep_undelivered_messages", &[("sweep", &sweep)], 1);
    }
    let mut text = String::new();
    prometheus_text::encode(&mut text, &scrape.registry).expect("writing to memory cannot fail");
    Ok(text)
}

impl Scrape {
    fn new() -> Self {
        let (mut registry, mut gauges) = (Registry::with_prefix("farm"), HashMap::new());
        for (name, help) in GAUGES {
            let family = Family::default();
            registry.register(*name, *help, family.clone());
            gauges.insert(*name, family);
        }
        Self { registry, gauges }
    }

    fn add(&self, gauge: &str, labels: &[(&'static str, &str)], value: u64) {
        let labels = labels.iter().map(|(name, value)| (*name, (*value).to_owned())).collect();
        self.gauges[gauge].get_or_create(&labels).inc_by(value as i64);
    }

    /// Every state has a series even when it is empty, so that an alert can ask for zero.
    fn lab(&self, agents: &[AgentStatus], activity: &BTreeMap<DeviceId, DeviceActivity>) {
        for (state, online) in [("online", true), ("offline", false)] {
            let count = agents.iter().filter(|agent| agent.online == online).count();
            self.add("agents", &[("state", state)], count as u64);
        }
        for agent in agents {
            for device in &agent.inventory.devices {
                let target = ("target", device.target.as_str());
                let serves = device.out_of_service.is_none();
                for (state, holds) in [
                    ("in_service", agent.online && serves),
                    ("out_of_service", agent.online && !serves),
                    ("offline", !agent.online),
                ] {
                    self.add("devices", &[target, ("state", state)], holds.into());
                }
                let running = activity.get(&device.id).map_or(0, |busy| busy.running.len());
                self.add("running_tests", &[target], running as u64);
                self.add("queued_tests", &[target], 0);
                self.add("queued_seconds", &[target], 0);
            }
        }
    }

    fn queue(&self, runs: &[Vec<Progress>]) {
        self.add("open_runs", &[], runs.len() as u64);
        for column in runs.iter().flatten() {
            let target = [("target", column.column.split('#').next().unwrap_or_default())];
            self.add("queued_tests", &target, column.tests.saturating_sub(column.done));
            self.add("queued_seconds", &target, column.time_left.as_secs());
        }
    }

    async fn sweep(&self, lab: &Lab, sweep: &Sweep, now: Timestamp) -> Result<(), Error> {
        let (store, name) = (&lab.store, sweep.spec.name.as_str());
        let add = |gauge, value| self.add(gauge, &[("sweep", name)], value);
        add("sweep_paused", sweep.paused.into());
        add("sweep_running", store.open_firing(name).await?.is_some().into());
        add("sweep_trouble", store.last_ended(name).await?.is_some_and(|f| f.is_trouble()).into());
        add("sweep_undelivered_messages", 0);
        if let Some(next_at) = sweep.next_at {
            add("sweep_next_timestamp_seconds", next_at.since(Timestamp(0)).as_secs());
        }
        let last = store.last_compared(name).await?;
        if let Some((ended_at, comparison)) =
            last.and_then(|last| last.ended_at.zip(last.comparison))
        {
            add("sweep_age_seconds", now.since(ended_at).as_secs());
            add("sweep_missing_targets", comparison.missing_targets.len() as u64);
            for changes in &comparison.targets {
                let labels = [("sweep", name), ("target", &changes.target)];
                self.add("sweep_regressions", &labels, changes.regressions);
                self.add("sweep_new_failures", &labels, changes.new_failures);
                self.add("sweep_fixes", &labels, changes.fixes);
                self.add("sweep_not_run", &labels, changes.not_run);
            }
        }
        Ok(())
    }
}
