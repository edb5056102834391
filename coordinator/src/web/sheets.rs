//! Keeps runs' sheets at hand: the latest used in memory, and large ones in the database too.

use super::problem::{Problem, Result};
use crate::lab::Lab;
use crate::store::{Sheet, Store, StoreError};
use farm_model::{Run, RunId, RunState, Timestamp};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use tokio::sync::watch;

const MEMORY_BYTES: usize = 64 << 20;
const MOST_SHEETS: usize = 100;
/// A run with fewer results is read in a fraction of a second.
const LARGE: u64 = 20_000;
/// An open run's sheet stays in use for this many times as long as it took to make, so that
/// watching a run costs a small part of one core however many people do.
const REST: u32 = 9;
/// If it takes longer than this, a visitor gets the old one while the next is made.
const PATIENCE: Duration = Duration::from_millis(500);

/// A run with its sheet.
#[derive(Clone)]
pub struct Results {
    pub run: Arc<Run>,
    pub sheet: Arc<Sheet>,
    pub read_at: Timestamp,
}

#[derive(Clone)]
struct Kept {
    results: Results,
    bytes: usize,
    made_at: Instant,
    took: Duration,
}

impl Kept {
    fn is_fresh(&self) -> bool {
        self.results.run.state != RunState::Running || self.made_at.elapsed() < self.took * REST
    }
}

pub struct Sheets {
    store: Store,
    may_write: bool,
    /// The latest used first.
    kept: Mutex<VecDeque<Kept>>,
    /// Large sheets are made one at a time.
    making: Arc<tokio::sync::Mutex<()>>,
}

fn is_large(run: &Run) -> bool {
    run.columns.iter().map(|column| column.tests.max(column.tally.total())).sum::<u64>() >= LARGE
}

impl Sheets {
    pub fn start(lab: &Lab) -> Arc<Self> {
        let (store, may_write) = (lab.store.clone(), lab.engine.schedules);
        let sheets =
            Arc::new(Self { store, may_write, kept: Mutex::default(), making: Arc::default() });
        let (endings, mut stopping) = (lab.engine.endings.clone(), lab.stopping.clone());
        let eager = sheets.clone();
        tokio::spawn(async move {
            tokio::select! {
                biased;
                _ = stopping.wait_for(|stop| *stop) => {}
                () = eager.prepare(endings) => {}
            }
        });
        sheets
    }

    /// Makes each large run's sheet when the run ends, and not when its first visitor comes. What
    /// fails here is tried again, and reported, then.
    async fn prepare(&self, mut endings: watch::Receiver<()>) {
        let mut last_end = farm_state::now();
        while endings.changed().await.is_ok() {
            for id in self.store.runs_ended_since(last_end).await.unwrap_or_default() {
                let Ok(Some(run)) = self.store.run(Some(id)).await else { continue };
                last_end = last_end.max(run.finished_at.unwrap_or_default());
                if is_large(&run) {
                    let _turn = self.making.lock().await;
                    let _ = self.find_or_make(Arc::new(run)).await;
                }
            }
        }
    }

    /// The sheet of an open run may be older than the run.
    pub async fn of(self: &Arc<Self>, run: Run) -> Result<Results> {
        let run = Arc::new(run);
        if let Some(kept) = self.find(&run) {
            if !kept.is_fresh() && kept.took < PATIENCE {
                return Ok(self.make(run).await?);
            }
            if !kept.is_fresh()
                && let Ok(turn) = self.making.clone().try_lock_owned()
            {
                let (sheets, run) = (self.clone(), run.clone());
                tokio::spawn(async move { drop((sheets.make(run).await, turn)) });
            }
            return Ok(Results { run, ..kept.results });
        }
        if !is_large(&run) {
            return Ok(self.make(run).await?);
        }
        if let Some(sheet) = self.store.saved_sheet(run.id).await? {
            return Ok(self.keep(run, sheet, Instant::now()));
        }
        // A task of its own, so that a visitor who gives up leaves the sheet for the next.
        let (turn, sheets) = (self.making.clone().lock_owned().await, self.clone());
        let made = tokio::spawn(async move {
            let _turn = turn;
            sheets.find_or_make(run).await
        });
        Ok(made.await.map_err(|error| Problem::internal(error.to_string()))??)
    }

    /// None if the run is gone.
    pub async fn of_id(self: &Arc<Self>, id: RunId) -> Result<Option<Results>> {
        match self.store.run(Some(id)).await? {
            Some(run) => self.of(run).await.map(Some),
            None => Ok(None),
        }
    }

    async fn find_or_make(&self, run: Arc<Run>) -> std::result::Result<Results, StoreError> {
        match self.find(&run) {
            Some(kept) => Ok(kept.results),
            None => self.make(run).await,
        }
    }

    async fn make(&self, run: Arc<Run>) -> std::result::Result<Results, StoreError> {
        let start = Instant::now();
        let sheet = self.store.make_sheet(&run).await?;
        if self.may_write && run.state != RunState::Running && is_large(&run) {
            let saved = self.store.save_sheet(run.id, &sheet).await;
            saved.unwrap_or_else(|error| tracing::warn!("cannot store a run's sheet: {error}"));
        }
        Ok(self.keep(run, sheet, start))
    }

    fn kept(&self) -> MutexGuard<'_, VecDeque<Kept>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn find(&self, run: &Run) -> Option<Kept> {
        let identity = |run: &Run| (run.id, run.submitted_at, run.state);
        let mut all = self.kept();
        let place = all.iter().position(|kept| identity(&kept.results.run) == identity(run))?;
        let kept = all.remove(place)?;
        all.push_front(kept.clone());
        Some(kept)
    }

    fn keep(&self, run: Arc<Run>, sheet: Sheet, start: Instant) -> Results {
        let took = start.elapsed();
        let read_at = Timestamp(farm_state::now().0 - farm_model::micros(took));
        // A column's description of its device takes a few thousand.
        let bytes = sheet.bytes() + run.columns.len() * 8000;
        let results = Results { run, sheet: Arc::new(sheet), read_at };
        let mut all = self.kept();
        all.retain(|kept| kept.results.run.id != results.run.id);
        all.push_front(Kept { results: results.clone(), bytes, made_at: Instant::now(), took });
        // A page needs two, whatever their size.
        let used = |all: &VecDeque<Kept>| all.iter().map(|kept| kept.bytes).sum::<usize>();
        while all.len() > MOST_SHEETS || (all.len() > 2 && used(&all) > MEMORY_BYTES) {
            all.pop_back();
        }
        results
    }
}
