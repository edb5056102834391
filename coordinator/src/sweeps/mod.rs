//! Sweeps: fires them, sees each firing through, tells the webhook, and expires old runs.
//!
//! Nothing is remembered between steps. Each reads the database and ends in one transaction, so a
//! coordinator can die anywhere, and the next goes on from there.

mod comparison;
mod culprits;
mod definitions;
mod firing;
mod readiness;
mod retention;
mod schedule;
#[cfg(test)]
mod tests;
mod webhook;

pub use definitions::{Apply, apply, find, remove, set_paused};
pub use firing::fire_by_hand;

use crate::error::Error;
use crate::lab::{BisectRequest, Lab, Matrices};
use crate::tasks::{PAUSE_AFTER_ERROR, Tasks};
use farm_model::{AgentStatus, Culprit, RunId, RunSpec, Timestamp};
use std::time::{Duration, Instant, SystemTime};

const POLL: Duration = Duration::from_secs(1);
/// Even idle sweeps are looked at this often, in case the clock has been set back.
const REVIEW: Duration = Duration::from_secs(3600);

/// By default no sweep fires and nothing expires, as under `farm run`.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub fires: bool,
    /// None is for ever.
    pub keep_runs: Option<Duration>,
    pub keep_passing_logs: Option<Duration>,
}

/// The time, as each step is given it.
#[derive(Debug, Clone, Copy)]
struct Clock {
    now: Timestamp,
    /// When this coordinator began to schedule.
    active_since: Timestamp,
}

/// What a firing needs of the lab.
trait Runner {
    fn matrices(&self) -> &Matrices;
    async fn agents(&self) -> Result<Vec<AgentStatus>, Error>;
    async fn start(&self, spec: RunSpec) -> Result<RunId, Error>;
    /// Returns once the run has ended.
    async fn cancel(&self, run: RunId) -> Result<(), Error>;
    async fn bisect(&self, request: BisectRequest) -> Result<Vec<Culprit>, Error>;
}

impl Runner for Lab {
    fn matrices(&self) -> &Matrices {
        &self.matrices
    }

    async fn agents(&self) -> Result<Vec<AgentStatus>, Error> {
        Lab::agents(self).await
    }

    async fn start(&self, spec: RunSpec) -> Result<RunId, Error> {
        self.submit(spec).await
    }

    async fn cancel(&self, run: RunId) -> Result<(), Error> {
        Lab::cancel(self, run).await
    }

    async fn bisect(&self, request: BisectRequest) -> Result<Vec<Culprit>, Error> {
        Lab::bisect(self, request, drop).await
    }
}

/// Schedules go by the system's clock, which unlike `farm_state::now` follows corrections and
/// counts the time that a machine is suspended.
pub fn time_of_day() -> Timestamp {
    SystemTime::now().into()
}

/// Runs while this coordinator schedules a lab, and may be dropped at any await.
pub async fn upkeep(lab: Lab) {
    let settings = &lab.settings.sweeps;
    if settings.fires {
        tokio::join!(tend_all(&lab), retention::upkeep(&lab.store, &lab.logs, settings));
    }
}

async fn tend_all(lab: &Lab) {
    let (started, mut endings) = (Instant::now(), lab.engine.endings.clone());
    let (mut firings, mut deliveries) = (Tasks::default(), Tasks::default());
    let mut next_review = started;
    loop {
        let now = time_of_day();
        let active_since = Timestamp(now.0 - farm_model::micros(started.elapsed()));
        let clock = Clock { now, active_since };
        let look = async {
            let mut names = lab.store.busy_sweeps(now).await?;
            if Instant::now() >= next_review {
                names = lab.store.sweeps().await?.into_iter().map(|s| s.spec.name).collect();
                next_review = Instant::now() + REVIEW;
            }
            for name in names {
                let lab = lab.clone();
                firings.start(format!("sweep {name}"), async move {
                    firing::tend(&lab.store, &lab, &name, clock).await
                });
            }
            for (name, id, _) in
                lab.store.undelivered().await?.into_iter().filter(|(.., at)| *at <= now)
            {
                let Lab { store, url, .. } = lab.clone();
                deliveries.start(format!("sweep {name}"), async move {
                    webhook::deliver(&store, &url, id, now).await
                });
            }
            Ok::<_, Error>(())
        };
        if let Err(error) = look.await {
            tracing::error!("cannot look after sweeps: {}", error.message);
            tokio::time::sleep(PAUSE_AFTER_ERROR).await;
        }
        if let Ok(Err(_)) = tokio::time::timeout(POLL, endings.changed()).await {
            return;
        }
    }
}
