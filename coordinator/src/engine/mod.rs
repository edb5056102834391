//! The one task that owns the scheduler. It takes in what has happened, commits the writes in one
//! transaction, and only then lets acknowledgements, leases and replies out.

mod numbers;
mod round;
mod sessions;

pub use numbers::Numbers;
pub use sessions::{Greeting, ListAnswer, Session, ToAgent};

use crate::DEFAULT_LEASE_TIME;
use crate::error::Error;
use crate::scheduler::{Event, Import, Plan, Scheduler};
use crate::store::{Store, StoreError};
use backon::{ConstantBuilder, Retryable};
use farm_model::{Alert, RunId};
use round::{Notifier, Round};
use sessions::Sessions;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::{JoinError, JoinHandle, JoinSet};

const TICK: Duration = Duration::from_millis(250);
const RELOAD_PAUSE: Duration = Duration::from_secs(1);
/// Bounds both the memory of waiting work and the size of a transaction.
const JOBS_PER_COMMIT: usize = 64;

/// Runs on the state, and returns what to do once its effects are committed, or have failed to be.
type StateJob = Box<dyn FnOnce(&mut EngineState) -> Option<Reply> + Send>;
type Reply = Box<dyn FnOnce(Result<(), Error>) + Send>;

#[derive(Clone)]
pub enum Mode {
    /// Answers from what is stored.
    Reading,
    /// Also takes agents in, so that a run can be planned. It stores nothing, and leaves open runs
    /// and agents' records as they are.
    Planning,
    Scheduling {
        lease_time: Duration,
        numbers: Numbers,
    },
}

impl Mode {
    pub fn schedules(&self) -> bool {
        matches!(self, Self::Scheduling { .. })
    }
}

/// A handle on the task.
#[derive(Clone)]
pub struct Engine {
    jobs: mpsc::Sender<StateJob>,
    pub schedules: bool,
    /// Changes whenever a run has ended.
    pub endings: watch::Receiver<()>,
    /// Why the last commit failed, until one succeeds.
    pub trouble: watch::Receiver<Option<String>>,
}

pub struct EngineState {
    pub scheduler: Scheduler,
    sessions: Sessions,
    pub alerts: BTreeMap<RunId, Vec<Alert>>,
    /// Since this was loaded from the database.
    pub attempts_stored: u64,
    last_run: RunId,
    /// Present if it schedules, and only then is anything committed.
    numbers: Option<Numbers>,
    ended: VecDeque<RunId>,
}

struct Task {
    store: Store,
    lab_id: String,
    mode: Mode,
    notifier: Notifier,
}

impl Engine {
    pub async fn start(
        store: Store,
        mode: Mode,
        stopping: watch::Receiver<bool>,
    ) -> Result<(Self, JoinHandle<()>), StoreError> {
        let lab_id = store.lab_id().await?;
        let task = Task { store, lab_id, mode, notifier: Notifier::default() };
        let state = task.load().await?;
        let (jobs, inbox) = mpsc::channel(JOBS_PER_COMMIT);
        let (endings, trouble) =
            (task.notifier.endings.subscribe(), task.notifier.trouble.subscribe());
        let engine = Self { jobs, schedules: task.mode.schedules(), endings, trouble };
        Ok((engine, tokio::spawn(task.run(state, inbox, stopping))))
    }

    /// Runs `job`, and returns its value once all that it did or saw is committed.
    pub async fn call<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut EngineState) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (sender, receiver) = oneshot::channel();
        self.send(Box::new(move |state| {
            let value = job(state);
            Some(Box::new(move |committed| drop(sender.send(committed.map(|()| value)))))
        }))
        .await;
        receiver.await.map_err(|_| Error::unavailable("the coordinator is stopping"))?
    }

    /// Runs `job` in turn, without waiting for it.
    pub async fn post(&self, job: impl FnOnce(&mut EngineState) + Send + 'static) {
        self.send(Box::new(move |state| {
            job(state);
            None
        }))
        .await;
    }

    async fn send(&self, job: StateJob) {
        // A stopped task drops the job, which its caller sees as a dropped reply.
        let _ = self.jobs.send(job).await;
    }
}

impl EngineState {
    pub fn handle(&mut self, event: Event) {
        self.scheduler.handle(farm_state::now(), event);
    }

    pub fn submit(&mut self, plan: Plan) -> RunId {
        self.last_run.0 += 1;
        self.handle(Event::Submitted(self.last_run, plan));
        self.last_run
    }

    pub fn import(&mut self, import: Import) -> RunId {
        self.last_run.0 += 1;
        self.handle(Event::Imported(self.last_run, import));
        self.last_run
    }
}

impl Task {
    async fn load(&self) -> Result<EngineState, StoreError> {
        let mut saved = self.store.saved().await?;
        saved.open_runs.retain(|_| !matches!(self.mode, Mode::Planning));
        let mut last_run = self.store.last_run().await?;
        let (lease_time, numbers) = match &self.mode {
            Mode::Scheduling { lease_time, numbers } => {
                last_run = last_run.max(numbers.last_run);
                saved.last_lease = saved.last_lease.max(numbers.last_lease);
                numbers.note(last_run, saved.last_lease);
                (*lease_time, Some(numbers.clone()))
            }
            Mode::Reading | Mode::Planning => (DEFAULT_LEASE_TIME, None),
        };
        Ok(EngineState {
            scheduler: Scheduler::restore(farm_state::now(), lease_time, saved),
            sessions: Sessions::new(self.lab_id.clone(), self.store.spools().await?),
            alerts: BTreeMap::new(),
            attempts_stored: 0,
            ended: VecDeque::new(),
            last_run,
            numbers,
        })
    }

    async fn run(
        self,
        mut state: EngineState,
        mut inbox: mpsc::Receiver<StateJob>,
        mut stopping: watch::Receiver<bool>,
    ) {
        while let Err(error) = self.work(state, &mut inbox, &mut stopping).await {
            if matches!(error, StoreError::Deposed) {
                return;
            }
            // Memory is now ahead of the database, which is the truth. Starting again from that
            // closes every stream, and the agents send their records once more.
            tokio::time::sleep(RELOAD_PAUSE).await;
            let reload = (|| self.load())
                .retry(ConstantBuilder::new().with_delay(RELOAD_PAUSE).without_max_times())
                .when(|_| !*stopping.borrow())
                .notify(|error, _| tracing::error!("cannot read the database: {error}"));
            let Ok(reloaded) = reload.await else { return };
            state = reloaded;
        }
    }

    /// Until the coordinator stops or a commit fails. While one round is being committed, the jobs
    /// of the next are done.
    async fn work(
        &self,
        mut state: EngineState,
        inbox: &mut mpsc::Receiver<StateJob>,
        stopping: &mut watch::Receiver<bool>,
    ) -> Result<(), StoreError> {
        let (decides, mut tick) =
            (!matches!(self.mode, Mode::Reading), tokio::time::interval(TICK));
        tick.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        // Never more than one.
        let mut committing = JoinSet::new();
        let (mut jobs, mut replies, mut taken) = (Vec::new(), Vec::new(), 0);
        while !*stopping.borrow() {
            let mut committed = None;
            tokio::select! {
                count = inbox.recv_many(&mut jobs, JOBS_PER_COMMIT - taken) => if count == 0 { break },
                _ = tick.tick(), if decides => jobs.push(Box::new(|state: &mut EngineState| {
                    state.handle(Event::Tick);
                    None
                })),
                Some(end) = committing.join_next() => committed = Some(end),
                changed = stopping.changed() => if changed.is_err() { break },
            }
            taken += jobs.len();
            replies.extend(jobs.drain(..).filter_map(|job| job(&mut state)));
            let is_due = taken == JOBS_PER_COMMIT || (taken > 0 && committing.is_empty());
            let round = is_due.then(|| if decides { state.decide() } else { Round::default() });
            if is_due && committed.is_none() {
                committed = committing.join_next().await;
            }
            let pass_on = |panic: JoinError| std::panic::resume_unwind(panic.into_panic());
            if let Some(Err(error)) = committed.map(|end| end.unwrap_or_else(pass_on)) {
                self.notifier.refuse(replies, &error);
                return Err(error);
            }
            if let Some(mut round) = round {
                (round.replies, taken) = (std::mem::take(&mut replies), 0);
                committing.spawn(round.finish(self.store.clone(), self.notifier.clone()));
            }
        }
        committing.join_next().await;
        Ok(())
    }
}
