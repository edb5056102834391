//! The one task that owns the scheduler. It takes in what has happened, commits the writes in one
//! transaction, and only then lets acknowledgements, leases and replies out.

mod sessions;

pub use sessions::{Greeting, Session, ToAgent};

use crate::scheduler::{Event, Plan, Scheduler, Write};
use crate::store::{Commit, Store, StoreError};
use farm_model::{Alert, RunId};
use sessions::Sessions;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinHandle;
use tonic::Status;

const TICK: Duration = Duration::from_millis(250);
/// Bounds both the memory of waiting work and the size of a transaction.
const JOBS_PER_COMMIT: usize = 64;
/// Watchers get this many alerts of a run; the matrix has the rest.
const MOST_ALERTS: usize = 1000;
/// The alerts of this many ended runs are kept for watchers that have yet to fetch them.
const ENDED_RUNS_KEPT: usize = 16;

/// Runs on the core, and returns what to do once its effects are committed, or have failed to be.
type Job = Box<dyn FnOnce(&mut Core) -> Option<Reply> + Send>;
type Reply = Box<dyn FnOnce(Result<(), Status>) + Send>;

/// A handle on the task.
#[derive(Clone)]
pub struct Engine {
    jobs: mpsc::Sender<Job>,
    pub schedules: bool,
    /// Changes whenever a run has ended.
    pub endings: watch::Receiver<()>,
    /// Why the last commit failed, until one succeeds.
    pub trouble: watch::Receiver<Option<String>>,
}

pub struct Core {
    pub scheduler: Scheduler,
    sessions: Sessions,
    pub alerts: BTreeMap<RunId, Vec<Alert>>,
    /// Since this was loaded from the database.
    pub attempts_stored: u64,
    last_run: RunId,
}

struct Task {
    store: Store,
    lab_id: String,
    schedules: bool,
    lease_time: Duration,
    endings: watch::Sender<()>,
    trouble: watch::Sender<Option<String>>,
    ended: VecDeque<RunId>,
}

impl Engine {
    /// Without a lease time, it schedules and writes nothing.
    pub async fn start(
        store: Store,
        lease_time: Option<Duration>,
        stopping: watch::Receiver<bool>,
    ) -> Result<(Self, JoinHandle<()>), StoreError> {
        let (schedules, lease_time) = (lease_time.is_some(), lease_time.unwrap_or_default());
        let lab_id = store.lab_id().await?;
        let (endings, trouble, ended) = Default::default();
        let task = Task { store, lab_id, schedules, lease_time, endings, trouble, ended };
        let core = task.load().await?;
        let (jobs, inbox) = mpsc::channel(JOBS_PER_COMMIT);
        let (endings, trouble) = (task.endings.subscribe(), task.trouble.subscribe());
        let engine = Self { jobs, schedules, endings, trouble };
        Ok((engine, tokio::spawn(task.run(core, inbox, stopping))))
    }

    /// Runs `job`, and returns its value once all that it did or saw is committed.
    pub async fn call<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Core) -> T + Send + 'static,
    ) -> Result<T, Status> {
        let (sender, receiver) = oneshot::channel();
        self.send(Box::new(move |core| {
            let value = job(core);
            Some(Box::new(move |committed| drop(sender.send(committed.map(|()| value)))))
        }))
        .await;
        receiver.await.map_err(|_| Status::unavailable("the coordinator is stopping"))?
    }

    /// Runs `job` in turn, without waiting for it.
    pub async fn post(&self, job: impl FnOnce(&mut Core) + Send + 'static) {
        self.send(Box::new(move |core| {
            job(core);
            None
        }))
        .await;
    }

    async fn send(&self, job: Job) {
        // A stopped task drops the job, which its caller sees as a dropped reply.
        let _ = self.jobs.send(job).await;
    }
}

impl Core {
    pub fn handle(&mut self, event: Event) {
        self.scheduler.handle(farm_state::now(), event);
    }

    pub fn submit(&mut self, plan: Plan) -> RunId {
        self.last_run.0 += 1;
        self.handle(Event::Submitted(self.last_run, plan));
        self.last_run
    }
}

impl Task {
    async fn load(&self) -> Result<Core, StoreError> {
        let saved = self.store.saved().await?;
        Ok(Core {
            scheduler: Scheduler::restore(farm_state::now(), self.lease_time, saved),
            sessions: Sessions::new(self.lab_id.clone(), self.store.spools().await?),
            alerts: BTreeMap::new(),
            attempts_stored: 0,
            last_run: self.store.run(None).await?.map(|run| run.id).unwrap_or_default(),
        })
    }

    async fn run(
        mut self,
        mut core: Core,
        mut inbox: mpsc::Receiver<Job>,
        mut stopping: watch::Receiver<bool>,
    ) {
        let mut tick = tokio::time::interval(TICK);
        tick.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let mut jobs = Vec::new();
        while !*stopping.borrow() {
            tokio::select! {
                count = inbox.recv_many(&mut jobs, JOBS_PER_COMMIT) => if count == 0 { return },
                _ = tick.tick(), if self.schedules => core.handle(Event::Tick),
                changed = stopping.changed() => if changed.is_err() { return },
            }
            let replies: Vec<_> = jobs.drain(..).filter_map(|job| job(&mut core)).collect();
            let error = match self.commit(&mut core).await {
                Ok(()) => {
                    replies.into_iter().for_each(|reply| reply(Ok(())));
                    continue;
                }
                Err(error) => error,
            };
            let trouble = format!("the coordinator cannot store results: {error}");
            replies.into_iter().for_each(|reply| reply(Err(Status::unavailable(&trouble))));
            if self.trouble.send_replace(Some(trouble.clone())).as_ref() != Some(&trouble) {
                tracing::error!("{trouble}");
            }
            if matches!(error, StoreError::Deposed) {
                return;
            }
            // Memory is now ahead of the database, which is the truth. Starting again from that
            // closes every stream, and the agents send their records once more.
            drop(core);
            core = loop {
                tokio::time::sleep(Duration::from_secs(1)).await;
                match self.load().await {
                    Ok(core) => break core,
                    Err(_) if *stopping.borrow() => return,
                    Err(error) => tracing::error!("cannot read the database: {error}"),
                }
            };
        }
    }

    async fn commit(&mut self, core: &mut Core) -> Result<(), StoreError> {
        if !self.schedules {
            return Ok(());
        }
        let decisions = core.scheduler.decide();
        let ended: Vec<_> = decisions.writes.iter().filter_map(|write| write.ended_run()).collect();
        let spools = core.sessions.take_changed_spools();
        if !decisions.writes.is_empty() || !spools.is_empty() {
            let (last_lease, writes) = (core.scheduler.last_lease(), decisions.writes);
            let attempts =
                writes.iter().filter(|write| matches!(write, Write::Attempt(..))).count();
            self.store.commit(Commit { last_lease, writes, spools: spools.clone() }).await?;
            core.attempts_stored += attempts as u64;
            self.trouble.send_if_modified(|trouble| trouble.take().is_some());
        }
        core.sessions.deliver(spools, decisions.orders);
        for (run, alert) in decisions.alerts {
            let alerts = core.alerts.entry(run).or_default();
            alerts.extend((alerts.len() < MOST_ALERTS).then_some(alert));
        }
        for run in ended {
            tracing::info!("run {run} has ended");
            self.ended.push_back(run);
            self.endings.send_replace(());
        }
        for run in self.ended.drain(..self.ended.len().saturating_sub(ENDED_RUNS_KEPT)) {
            core.alerts.remove(&run);
        }
        Ok(())
    }
}
