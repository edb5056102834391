//! Leaving a lab once there has been no work for a while.

use crate::Agent;
use crate::link::Link;
use farm_model::{Record, text};
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// Outlasts the gap between one batch's acknowledgement and the next batch.
const LEAST_PATIENCE: Duration = Duration::from_secs(1);
/// A missing coordinator gets this many times the patience, since it may only be restarting.
const OUTAGE_FACTOR: u32 = 10;
const POLL_INTERVAL: Duration = Duration::from_millis(100);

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

#[derive(Clone, Copy, PartialEq)]
enum Workload {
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
        self.take_leave();
        match self.until_idle_for(Duration::ZERO, outage).await {
            Err(Stranded::Alone(_)) => Ok(()),
            parted => parted,
        }
    }

    pub(crate) fn take_leave(&self) {
        self.link.offer.close();
        // This record says nothing, but travels behind the new inventory. Once it is acknowledged,
        // no lease is on its way that the coordinator would wait for.
        self.link.machine.spool.append([Record::Voided(Vec::new())]);
    }

    async fn until_idle_for(&self, patience: Duration, outage: Duration) -> Result<(), Stranded> {
        let mut records = self.link.machine.spool.changes.subscribe();
        let (mut last, mut since) = (self.workload(), Instant::now());
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let workload = self.workload();
            // A short batch comes and goes between two looks, and shows only by its records.
            if workload != last || records.borrow_and_update().has_changed() {
                (last, since) = (workload, Instant::now());
            }
            match workload {
                Workload::Idle if since.elapsed() >= patience => return Ok(()),
                Workload::Waiting if since.elapsed() >= outage => return Err(self.stranded(outage)),
                _ => {}
            }
        }
    }

    fn workload(&self) -> Workload {
        let Link { machine, offer, leases, joined } = &*self.link;
        // The board first: a lease leaves it only as its last record enters the spool.
        if leases.board().leases().next().is_some() || offer.is_busy() {
            Workload::Working
        } else if *joined.borrow() && machine.spool.is_empty() {
            Workload::Idle
        } else {
            Workload::Waiting
        }
    }

    fn stranded(&self, outage: Duration) -> Stranded {
        if self.link.machine.spool.leases().is_empty() {
            Stranded::Alone(outage)
        } else {
            Stranded::Undelivered(outage, self.link.machine.folder.path().into())
        }
    }
}
