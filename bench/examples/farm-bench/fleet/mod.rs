//! A real coordinator with simulated agents, each on a connection of its own.

mod agent;

use crate::lab::Lab;
use crate::process::{PATIENCE, Process};
use crate::usage;
pub use agent::CAUSES;
use agent::{Agent, SUITE, Traffic};
use anyhow::{Context, Error, Result, bail, ensure};
use farm_proto::{Connection, v1};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Instant;
use tokio::runtime::Runtime;
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;

#[derive(Clone, Copy)]
pub struct Shape {
    pub targets: usize,
    /// Of each target.
    pub agents: usize,
    pub tests: usize,
    /// Whether every test crashes. Otherwise every test passes.
    pub crashes: bool,
}

impl Shape {
    pub fn all_agents(self) -> usize {
        self.targets * self.agents
    }

    pub fn results(self) -> usize {
        self.targets * self.tests
    }
}

impl FromStr for Shape {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers: Result<Vec<usize>, _> = text.split('x').map(str::parse).collect();
        match numbers.as_deref() {
            Ok(&[targets, agents, tests]) if targets.min(agents).min(tests) > 0 => {
                Ok(Self { targets, agents, tests, crashes: false })
            }
            _ => Err("write it as TARGETSxAGENTSxTESTS, such as 50x20x20000"),
        }
    }
}

pub struct Cost {
    /// Up to the first lease.
    pub planning_seconds: f64,
    /// From there to the acknowledgement of the last result.
    pub committing_seconds: f64,
    /// The coordinator's, for both.
    pub cpu_seconds: f64,
}

pub struct Fleet<'a> {
    pub shape: Shape,
    lab: &'a Lab<'a>,
    traffic: watch::Sender<Traffic>,
    /// The agents are its tasks.
    runtime: Runtime,
    coordinator: Process,
}

impl<'a> Fleet<'a> {
    pub fn start(lab: &'a Lab, shape: Shape) -> Result<Self> {
        // The usual soft limit is too low for a thousand connections.
        let maximum = getrlimit(Resource::Nofile).maximum;
        setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
        let (coordinator, url, runtime) = (lab.coordinator()?, lab.url("agent")?, Runtime::new()?);
        let traffic = watch::Sender::new(Traffic::default());
        let log: Arc<[u8]> = agent::log()?.into();
        for number in 0..shape.all_agents() {
            let agent = Agent::new(number, shape, log.clone(), traffic.clone());
            let (uplink, messages) = mpsc::unbounded_channel();
            let joined = runtime
                .block_on(async { timeout(PATIENCE, agent.join(&url, &uplink, messages)).await });
            runtime.spawn(agent.serve(joined??, uplink));
        }
        Ok(Self { shape, lab, traffic, runtime, coordinator })
    }

    /// Runs every test on every target, and checks that the coordinator has every result.
    pub fn run(&self) -> Result<Cost> {
        let cpu_before = usage::cpu_seconds(self.coordinator.id())?;
        self.traffic.send_modify(|t| *t = Traffic { fault: t.fault.take(), ..Traffic::default() });
        let submitted = Instant::now();
        // Attached, it would go on to fetch the matrix.
        let mut submit = self.lab.farm("submit");
        submit.args(["--suite", SUITE, "--detach"]);
        self.lab.time(submit.args(self.shape.crashes.then_some("--retries=0")))?;
        let ended = self.runtime.block_on(async { timeout(PATIENCE, self.end_of_run()).await });
        let (run, traffic) = ended.context("the run did not end")??;
        let cpu_seconds = usage::cpu_seconds(self.coordinator.id())? - cpu_before;

        let tallies = run.columns.iter().flat_map(|column| &column.tally);
        let verdict = if self.shape.crashes { v1::Verdict::Crash } else { v1::Verdict::Pass };
        let right = tallies.filter(|tally| tally.verdict() == verdict);
        let (right, all) =
            (right.map(|tally| tally.count as usize).sum::<usize>(), self.shape.results());
        ensure!(right == all, "the run has {right} results of {verdict:?}, not {all}");
        let (first, last) = traffic.first_lease.zip(traffic.last_commit).context("nothing ran")?;
        Ok(Cost {
            planning_seconds: (first - submitted).as_secs_f64(),
            committing_seconds: (last - first).as_secs_f64(),
            cpu_seconds,
        })
    }

    async fn end_of_run(&self) -> Result<(v1::Run, Traffic)> {
        let mut traffic = self.traffic.subscribe();
        let is_over = |t: &Traffic| t.fault.is_some() || t.committed >= self.shape.results();
        if let Some(fault) = traffic.wait_for(is_over).await?.fault.clone() {
            bail!(fault);
        }
        let connection = Connection::new(&self.lab.url("admin")?).map_err(Error::msg)?;
        let mut updates = connection.runs().watch(v1::RunRequest::default()).await?.into_inner();
        while let Some(update) = updates.message().await? {
            if let Some(run) = update.ended {
                return Ok((run, traffic.borrow().clone()));
            }
        }
        bail!("the coordinator never told of the run's end")
    }

    /// The seconds that `farm matrix latest` takes.
    pub fn show_matrix(&self) -> Result<f64> {
        Ok(self.lab.time(self.lab.farm("matrix").arg("latest"))?.0)
    }

    pub fn coordinator_peak_memory(&self) -> Result<f64> {
        usage::peak_memory(self.coordinator.id())
    }
}
