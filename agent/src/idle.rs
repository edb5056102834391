//! Leaving a lab once there has been no work for a while.

use crate::{Agent, lock};
use farm_model::{Record, text};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

/// Outlasts the gap between one batch's acknowledgement and the next batch.
const LEAST_PATIENCE: Duration = Duration::from_secs(1);
/// A missing coordinator gets this many times the patience, since it may only be restarting.
const OUTAGE_FACTOR: u32 = 10;
const GLANCE: Duration = Duration::from_millis(100);

/// The coordinator stayed away, or stored nothing, for too long.
#[derive(Debug, thiserror::Error)]
pub enum Stranded {
    #[error("there has been no coordinator for {}; see farm doctor", text::duration(*.0))]
    Alone(Duration),
    #[error(
        "no coordinator has taken the last results for {}; they stay in {}, and count if this \
         agent is back before their tests have run elsewhere",
        text::duration(*.0),
        .1.display()
    )]
    Undelivered(Duration, PathBuf),
}

/// Counts the work under way that is no lease, such as listing a suite's tests.
#[derive(Default)]
pub struct Errands(AtomicUsize);

/// Keeps the agent from being idle until it is dropped.
pub struct Errand<'a>(&'a Errands);

impl Errands {
    pub fn begin(&self) -> Errand<'_> {
        self.0.fetch_add(1, Ordering::SeqCst);
        Errand(self)
    }

    fn any(&self) -> bool {
        self.0.load(Ordering::SeqCst) > 0
    }
}

impl Drop for Errand<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Ordering::SeqCst);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Activity {
    Working,
    /// For a link, or for an acknowledgement.
    Waiting,
    Idle,
}

impl Agent {
    /// Returns once there has been no work for `patience`, every result is acknowledged, and the
    /// coordinator knows that this agent takes no more. `serve` must go on meanwhile.
    pub async fn leave_when_idle(&self, patience: Duration) -> Result<(), Stranded> {
        let patience = patience.max(LEAST_PATIENCE);
        let outage = patience.saturating_mul(OUTAGE_FACTOR);
        self.until_idle_for(patience, outage).await?;
        self.core.stop_taking_work();
        // This record says nothing, but travels behind the new inventory. Once it is acknowledged,
        // no lease is on its way that the coordinator would wait for.
        self.core.spool.append([Record::Voided(Vec::new())]);
        match self.until_idle_for(Duration::ZERO, outage).await {
            Err(Stranded::Alone(_)) => Ok(()),
            parted => parted,
        }
    }

    async fn until_idle_for(&self, patience: Duration, outage: Duration) -> Result<(), Stranded> {
        let mut records = self.core.spool.changes.subscribe();
        let (mut last, mut since) = (self.activity(), Instant::now());
        loop {
            tokio::time::sleep(GLANCE).await;
            let activity = self.activity();
            // A short batch comes and goes between two glances, and shows only by its records.
            if activity != last || records.borrow_and_update().has_changed() {
                (last, since) = (activity, Instant::now());
            }
            match activity {
                Activity::Idle if since.elapsed() >= patience => return Ok(()),
                Activity::Waiting if since.elapsed() >= outage => return Err(self.stranded(outage)),
                _ => {}
            }
        }
    }

    fn activity(&self) -> Activity {
        let core = &self.core;
        // The board first: a lease leaves it only as its last record enters the spool.
        if lock(&core.board).leases().next().is_some() || core.errands.any() {
            Activity::Working
        } else if *core.joined.borrow() && core.spool.is_empty() {
            Activity::Idle
        } else {
            Activity::Waiting
        }
    }

    fn stranded(&self, outage: Duration) -> Stranded {
        if self.core.spool.leases().is_empty() {
            Stranded::Alone(outage)
        } else {
            Stranded::Undelivered(outage, self.core.folder.path().into())
        }
    }
}
