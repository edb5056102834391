//! The one task that owns the scheduler. It takes in what has happened, commits the writes in one
//! transaction, and only then lets acknowledgements, leases and replies out.

mod round;
mod sessions;

pub use sessions::{Greeting, Listing, Session, ToAgent};

use crate::scheduler::{Event, Plan, Scheduler};
use crate::store::{Store, StoreError};
use farm_model::{Alert, RunId};
use round::{Bulletin, Round};
use sessions::Sessions;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::{JoinHandle, JoinSet};
use tonic::Status;

const TICK: Duration = Duration::from_millis(250);
/// Bounds both the memory of waiting work and the size of a transaction.
const JOBS_PER_COMMIT: usize = 64;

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
    ended: VecDeque<RunId>,
}

struct Task {
    store: Store,
    lab_id: String,
    schedules: bool,
    lease_time: Duration,
    bulletin: Bulletin,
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
        let task = Task { store, lab_id, schedules, lease_time, bulletin: Bulletin::default() };
        let core = task.load().await?;
        let (jobs, inbox) = mpsc::channel(JOBS_PER_COMMIT);
        let (endings, trouble) =
            (task.bulletin.endings.subscribe(), task.bulletin.trouble.subscribe());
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
            ended: VecDeque::new(),
            last_run: self.store.run(None).await?.map(|run| run.id).unwrap_or_default(),
        })
    }

    async fn run(
        self,
        mut core: Core,
        mut inbox: mpsc::Receiver<Job>,
        mut stopping: watch::Receiver<bool>,
    ) {
        while let Err(error) = self.work(core, &mut inbox, &mut stopping).await {
            if matches!(error, StoreError::Deposed) {
                return;
            }
            // Memory is now ahead of the database, which is the truth. Starting again from that
            // closes every stream, and the agents send their records once more.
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

    /// Until the coordinator stops or a commit fails. While one round is being committed, the jobs
    /// of the next are done.
    async fn work(
        &self,
        mut core: Core,
        inbox: &mut mpsc::Receiver<Job>,
        stopping: &mut watch::Receiver<bool>,
    ) -> Result<(), StoreError> {
        let mut tick = tokio::time::interval(TICK);
        tick.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        // Never more than one.
        let mut committing = JoinSet::new();
        let (mut jobs, mut replies, mut taken) = (Vec::new(), Vec::new(), 0);
        while !*stopping.borrow() {
            let mut committed = None;
            tokio::select! {
                count = inbox.recv_many(&mut jobs, JOBS_PER_COMMIT - taken) => if count == 0 { break },
                _ = tick.tick(), if self.schedules => jobs.push(Box::new(|core: &mut Core| {
                    core.handle(Event::Tick);
                    None
                })),
                Some(end) = committing.join_next() => committed = Some(end),
                changed = stopping.changed() => if changed.is_err() { break },
            }
            taken += jobs.len();
            replies.extend(jobs.drain(..).filter_map(|job| job(&mut core)));
            let is_due = taken == JOBS_PER_COMMIT || (taken > 0 && committing.is_empty());
            let round =
                is_due.then(|| if self.schedules { core.decide() } else { Round::default() });
            if is_due && committed.is_none() {
                committed = committing.join_next().await;
            }
            if let Some(Err(error)) = committed.map(|end| end.expect("a commit does not panic")) {
                self.bulletin.refuse(replies, &error);
                return Err(error);
            }
            if let Some(mut round) = round {
                (round.replies, taken) = (std::mem::take(&mut replies), 0);
                committing.spawn(round.finish(self.store.clone(), self.bulletin.clone()));
            }
        }
        committing.join_next().await;
        Ok(())
    }
}
