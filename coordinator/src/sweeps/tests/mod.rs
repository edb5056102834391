//! Sweeps and retention on an injected clock: a real database, and a lab that is only played.

mod nights;
mod retention;
mod schedule;

use super::{Apply, Clock, Runner, apply, firing};
use crate::error::Error;
use crate::lab::Matrices;
use crate::scheduler::{AttemptRecord, ColumnId, Part, PlannedTest, ResultRow, Write};
use crate::store::{Commit, Store};
use farm_model::{AgentStatus, Attempt, AttemptId, Column, Device, DeviceId, Inventory, LeaseId};
use farm_model::{
    Log, Outcome, Reading, Run, RunId, RunSpec, RunState, SweepDefinition, SweepSpec,
};
use farm_model::{TestSpec, Timestamp, Webhook};
use std::sync::Arc;
use std::time::Duration;
use tempfile::TempDir;

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);
const DAY: Duration = Duration::from_secs(86_400);

fn at(time: &str) -> Timestamp {
    Timestamp(time.parse::<jiff::Timestamp>().unwrap().as_microsecond())
}

/// Due at 02:00 UTC.
fn nightly() -> SweepSpec {
    SweepSpec { name: "nightly".into(), schedule: "0 2 * * *".into(), ..SweepSpec::default() }
}

/// Each of its agents has one device, whose target has the agent's name.
struct Bench {
    folder: TempDir,
    store: Store,
    matrices: Matrices,
    clock: Clock,
    agents: Vec<AgentStatus>,
}

impl Bench {
    /// With the agents `amd` and `arm`, an hour before the sweep is first due.
    async fn new(spec: SweepSpec) -> Self {
        let folder = TempDir::new().unwrap();
        let now = at("2027-01-01T01:00Z");
        let agent = |name: &str| {
            let device = Device {
                id: DeviceId::new(name, "x", 0),
                target: name.into(),
                ..Device::default()
            };
            let inventory =
                Inventory { agent: name.into(), devices: vec![device], ..Inventory::default() };
            AgentStatus { inventory, online: true, last_seen: now, power_cycles: Vec::new() }
        };
        let (store, agents) = (Self::open(&folder).await, ["amd", "arm"].map(agent).into());
        let matrices = Matrices::new(store.clone(), Some(now));
        let bench =
            Self { folder, store, matrices, clock: Clock { now, active_since: now }, agents };
        bench.define(spec).await;
        bench
    }

    async fn open(folder: &TempDir) -> Store {
        let mut store = Store::open(&folder.path().join("farm.db")).await.unwrap();
        store.take_over().await.unwrap();
        store
    }

    async fn define(&self, spec: SweepSpec) {
        let webhook = Some(Webhook("http://127.0.0.1/never-called".into()));
        let request = Apply {
            sweeps: vec![SweepDefinition { spec, webhook }],
            by_admin: true,
            ..Apply::default()
        };
        apply(&self.store, request, self.clock.now).await.unwrap();
    }

    async fn restart_after(&mut self, downtime: Duration) {
        self.store = Self::open(&self.folder).await;
        self.clock.now = self.clock.now + downtime;
        self.clock.active_since = self.clock.now;
        self.matrices = Matrices::new(self.store.clone(), Some(self.clock.now));
    }

    /// Lets time pass, and then does as the coordinator's loop does.
    async fn wait(&mut self, time: Duration) {
        self.clock.now = self.clock.now + time;
        for name in self.store.busy_sweeps(self.clock.now).await.unwrap() {
            firing::tend(&self.store, self, &name, self.clock).await.unwrap();
        }
    }

    /// Goes to the sweep's next time, and gives its run these results.
    async fn night(&mut self, results: &str) {
        let next_at = self.store.sweep("nightly").await.unwrap().unwrap().next_at.unwrap();
        self.wait(next_at.since(self.clock.now)).await;
        self.wait(farm_model::DEFAULT_DEVICE_WAIT).await;
        self.finish(results).await;
        self.wait(MINUTE).await;
    }

    /// Ends the latest run. `results` is `name=outcome` for each test, the same in each column.
    async fn finish(&self, results: &str) {
        let run = self.store.run(self.store.last_run().await.unwrap()).await.unwrap().unwrap();
        let results: Vec<_> =
            results.split_whitespace().map(|r| r.split_once('=').unwrap()).collect();
        let planned = |(name, _): &(&str, &str)| {
            let spec =
                TestSpec { name: (*name).into(), case: (*name).into(), ..TestSpec::default() };
            PlannedTest { spec: Arc::new(spec), ..PlannedTest::default() }
        };
        let mut tests: Vec<_> = results.iter().map(planned).collect();
        self.store.catalogue(tests.iter_mut().collect()).await.unwrap();
        let mut writes = Vec::new();
        for number in 0..run.columns.len() as u32 {
            for (position, (test, (_, outcome))) in (0..).zip(tests.iter().zip(&results)) {
                let (column, outcome) =
                    (ColumnId { run: run.id, number }, outcome.parse::<Outcome>().unwrap());
                let id = AttemptId { lease: LeaseId(number.into()), position };
                let attempt = Attempt {
                    id,
                    reading: Reading { outcome, ..Reading::default() },
                    ..Attempt::default()
                };
                let (tried, log) = (
                    AttemptRecord { attempt, ..AttemptRecord::default() },
                    Log::Inline(vec![7; 200]),
                );
                writes.push(Write::Attempt(column, test.id, tried.into(), log));
                writes.push(Write::Result(
                    column,
                    ResultRow::new(test.id, Part::Test, outcome, None),
                ));
            }
        }
        self.end(run, RunState::Finished, writes).await;
    }

    async fn end(&self, run: Run, state: RunState, mut writes: Vec<Write>) {
        assert_eq!(run.state, RunState::Running);
        writes.push(Write::Run(Run { state, finished_at: Some(self.clock.now), ..run }));
        self.commit(writes).await;
    }

    async fn commit(&self, writes: Vec<Write>) {
        self.store
            .commit(Commit { last_lease: LeaseId(0), writes, spools: Vec::new() })
            .await
            .unwrap();
    }

    /// Each firing's summary, the oldest first. A star marks those that the webhook is told of.
    async fn history(&self) -> Vec<String> {
        let firings = self.store.firings("nightly", 1000).await.unwrap();
        let line = |firing| {
            farm_report::sweeps::summary(firing) + firing.delivery.as_ref().map_or("", |_| " *")
        };
        firings.iter().rev().map(line).collect()
    }

    async fn runs(&self) -> Vec<i64> {
        self.store.runs(1000, false).await.unwrap().iter().rev().map(|run| run.id.0).collect()
    }
}

impl Runner for Bench {
    async fn bisect(
        &self,
        _: crate::lab::BisectRequest,
    ) -> Result<Vec<farm_model::Culprit>, Error> {
        unreachable!("no sweep here bisects")
    }

    fn matrices(&self) -> &Matrices {
        &self.matrices
    }

    async fn agents(&self) -> Result<Vec<AgentStatus>, Error> {
        Ok(self.agents.clone())
    }

    async fn start(&self, spec: RunSpec) -> Result<RunId, Error> {
        let column = |device: &Device| {
            let (name, target) = (device.target.clone(), device.target.clone());
            Column { name, target, devices: [device.id.clone()].into(), ..Column::default() }
        };
        let online = self.agents.iter().filter(|agent| agent.online);
        let columns: Vec<_> =
            online.flat_map(|agent| &agent.inventory.devices).map(column).collect();
        if columns.is_empty() {
            return Err(Error::failed_precondition("no agent is connected"));
        }
        let id = RunId(self.store.last_run().await?.0 + 1);
        let conformance = spec.listing.conformance;
        let run = Run { id, columns, conformance, submitted_at: self.clock.now, ..Run::default() };
        self.commit(vec![Write::Run(run), Write::Plan(id, Arc::new(spec), Vec::new())]).await;
        Ok(id)
    }

    async fn cancel(&self, run: RunId) -> Result<(), Error> {
        self.end(self.store.run(run).await?.unwrap(), RunState::Cancelled, Vec::new()).await;
        Ok(())
    }
}
