//! Keeps runs' matrices at hand: the latest used in memory, and large ones in the database too.

use crate::error::{Error, Result};
use crate::store::Store;
use farm_model::{Run, RunId, RunState, Timestamp};
use farm_results::Matrix;
use moka::future::Cache;
use moka::policy::EvictionPolicy;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Mutex, watch};

const MEMORY_BYTES: usize = 48 << 20;
/// A run with fewer results is read in a fraction of a second.
const LARGE: u64 = 20_000;
/// An open run's matrix stays in use for this many times as long as it took to make, so that
/// watching a run costs a small part of one core however many people do.
const REST: u32 = 9;
/// If it takes longer than this, a visitor gets the old one while the next is made.
const PATIENCE: Duration = Duration::from_millis(500);

/// A matrix, and when its run was read.
#[derive(Clone)]
pub struct Snapshot {
    pub matrix: Arc<Matrix>,
    pub read_at: Timestamp,
    took: Duration,
}

/// A run as it was, and whether its references are wanted. A restored lab may reuse a number.
type Key = (RunId, Timestamp, RunState, bool, bool);

fn key(run: &Run, with_references: bool) -> Key {
    (run.id, run.submitted_at, run.state, run.interrupted, with_references)
}

pub(super) fn size_of_run(run: &Run) -> u64 {
    run.columns.iter().map(|column| column.tests.max(column.tally.total())).sum()
}

#[derive(Clone)]
pub struct Matrices {
    pub(super) store: Store,
    /// Since when this coordinator may write; none if it only reads.
    pub(super) writes_since: Option<Timestamp>,
    kept: Cache<Key, Snapshot>,
    /// Held while an open run's is made in the background.
    renewing: Arc<Mutex<()>>,
}

impl Matrices {
    pub fn new(store: Store, writes_since: Option<Timestamp>) -> Self {
        // A page needs two, whatever their size.
        let weight = |_: &Key, kept: &Snapshot| kept.matrix.bytes().min(MEMORY_BYTES / 2) as u32;
        let kept = Cache::builder().max_capacity(MEMORY_BYTES as u64).weigher(weight);
        let kept = kept.eviction_policy(EvictionPolicy::lru()).build();
        Self { store, writes_since, kept, renewing: Arc::default() }
    }

    /// With its references. That of an open run may be older than the run.
    pub async fn recent(&self, run: &Run) -> Result<Snapshot> {
        let Some(kept) = self.kept.get(&key(run, true)).await else { return self.read(run).await };
        let age = farm_state::now().since(kept.read_at);
        if run.is_open() && age > kept.took * (REST + 1) {
            if kept.took < PATIENCE {
                return self.read(run).await;
            }
            if let Ok(turn) = self.renewing.clone().try_lock_owned() {
                let (matrices, run) = (self.clone(), run.clone());
                tokio::spawn(async move { drop((matrices.read(&run).await, turn)) });
            }
        }
        Ok(kept)
    }

    /// With its references, as it is now.
    pub async fn current(&self, run: &Run) -> Result<Arc<Matrix>> {
        Ok(self.read(run).await?.matrix)
    }

    async fn read(&self, run: &Run) -> Result<Snapshot> {
        let (matrices, run) = (self.clone(), run.clone());
        // A task of its own, so that a visitor who gives up leaves the matrix for the next.
        let task = tokio::spawn(async move {
            let make = async { matrices.with_references(matrices.bare(&run).await?, None).await };
            matrices.keep(key(&run, true), make).await
        });
        task.await.map_err(|error| Error::internal(error.to_string()))?
    }

    /// Without references, as it is now.
    pub async fn bare(&self, run: &Run) -> Result<Arc<Matrix>> {
        let make = async {
            let is_kept = !run.is_open() && size_of_run(run) >= LARGE;
            if is_kept && let Some(matrix) = self.store.saved_matrix(run).await? {
                return Ok(Arc::new(matrix));
            }
            let matrix = self.store.make_matrix(run.clone()).await?;
            if is_kept && self.writes_since.is_some() {
                let saved = self.store.save_matrix(&matrix).await;
                saved
                    .unwrap_or_else(|error| tracing::warn!("cannot store a run's matrix: {error}"));
            }
            Ok(Arc::new(matrix))
        };
        if run.is_open() {
            return make.await;
        }
        Ok(self.keep(key(run, false), make).await?.matrix)
    }

    /// An ended run's is made once, however many ask.
    async fn keep(
        &self,
        key: Key,
        make: impl Future<Output = Result<Arc<Matrix>>>,
    ) -> Result<Snapshot> {
        let make = Box::pin(async {
            let read_at = farm_state::now();
            let matrix = make.await?;
            Result::Ok(Snapshot { matrix, read_at, took: farm_state::now().since(read_at) })
        });
        let kept = match key {
            (_, _, RunState::Running, ..) => {
                let snapshot = make.await?;
                self.kept.insert(key, snapshot.clone()).await;
                Ok(snapshot)
            }
            _ => self.kept.try_get_with(key, make).await.map_err(Arc::unwrap_or_clone),
        };
        // Otherwise what is evicted stays in memory until the cache is next busy.
        self.kept.run_pending_tasks().await;
        kept
    }

    /// Makes each run's matrix when the run ends, and not when its first visitor comes. What fails
    /// here is tried again, and reported, then.
    pub async fn prepare(&self, mut endings: watch::Receiver<()>) {
        let Some(mut last_end) = self.writes_since else { return };
        if let Err(error) = self.recount().await {
            tracing::warn!("cannot count older runs' results again: {error}");
        }
        while endings.changed().await.is_ok() {
            for id in self.store.runs_ended_since(last_end).await.unwrap_or_default() {
                let Ok(Some(run)) = self.store.run(id).await else { continue };
                last_end = last_end.max(run.finished_at.unwrap_or_default());
                let Ok(matrix) = self.current(&run).await else { continue };
                if matrix.rows().any(|row| !matrix.claims(row).is_empty()) {
                    let _ = self.last_known_on_builds(&run.columns).await;
                }
            }
        }
    }

    async fn recount(&self) -> Result<()> {
        for id in self.store.runs_to_recount().await? {
            let Some(mut run) = self.store.run(id).await? else { continue };
            if run.columns.iter().any(|column| column.tally.total() > column.tests) {
                run = self.bare(&run).await?.run.clone();
            }
            self.store.store_recount(&run).await?;
        }
        Ok(())
    }
}
