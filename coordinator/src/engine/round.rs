//! What some jobs have led to: writes, and all that may leave only once those are committed.

use super::sessions::Outgoing;
use super::{EngineState, Numbers, Reply};
use crate::error::Error;
use crate::scheduler::Write;
use crate::store::{Commit, Store, StoreError};
use farm_model::RunId;
use tokio::sync::watch;

/// Watchers get this many alerts of a run; the matrix has the rest.
const MOST_ALERTS: usize = 1000;
/// The alerts of this many ended runs are kept for watchers that have yet to fetch them.
const ENDED_RUNS_KEPT: usize = 16;

#[derive(Default)]
pub struct Round {
    /// With where its numbers are noted, and the last run's.
    commit: Option<(Commit, Numbers, RunId)>,
    outgoing: Outgoing,
    pub replies: Vec<Reply>,
    ended: Vec<RunId>,
}

/// Where a round's end is made known.
#[derive(Clone, Default)]
pub struct Notifier {
    pub endings: watch::Sender<()>,
    pub trouble: watch::Sender<Option<String>>,
}

impl EngineState {
    pub(super) fn decide(&mut self) -> Round {
        let decisions = self.scheduler.decide();
        let (writes, spools) = (decisions.writes, self.sessions.take_changed_spools());
        let ended: Vec<_> = writes.iter().filter_map(Write::ended_run).collect();
        // These two are read by jobs, whose replies wait for the commit.
        self.attempts_stored +=
            writes.iter().filter(|w| matches!(w, Write::Attempt(..))).count() as u64;
        for (run, alert) in decisions.alerts {
            let alerts = self.alerts.entry(run).or_default();
            alerts.extend((alerts.len() < MOST_ALERTS).then_some(alert));
        }
        self.ended.extend(&ended);
        for run in self.ended.drain(..self.ended.len().saturating_sub(ENDED_RUNS_KEPT)) {
            self.alerts.remove(&run);
        }
        let outgoing = self.sessions.address(&spools, decisions.orders);
        let (last_lease, changes) =
            (self.scheduler.last_lease(), !writes.is_empty() || !spools.is_empty());
        let numbers = self.numbers.clone().filter(|_| changes);
        let commit =
            numbers.map(|numbers| (Commit { last_lease, writes, spools }, numbers, self.last_run));
        Round { commit, outgoing, replies: Vec::new(), ended }
    }
}

impl Round {
    pub async fn finish(self, store: Store, notifier: Notifier) -> Result<(), StoreError> {
        if let Some((commit, numbers, last_run)) = self.commit {
            let last_lease = commit.last_lease;
            if let Err(error) = store.commit(commit).await {
                notifier.refuse(self.replies, &error);
                return Err(error);
            }
            numbers.note(last_run, last_lease);
            notifier.trouble.send_if_modified(|trouble| trouble.take().is_some());
        }
        self.outgoing.into_iter().for_each(|(outbox, message)| outbox.send(message));
        for run in self.ended {
            tracing::info!("run {run} has ended");
            notifier.endings.send_replace(());
        }
        self.replies.into_iter().for_each(|reply| reply(Ok(())));
        Ok(())
    }
}

impl Notifier {
    pub fn refuse(&self, replies: Vec<Reply>, error: &StoreError) {
        let trouble = format!("the coordinator cannot store results: {error}");
        if self.trouble.send_replace(Some(trouble.clone())).as_ref() != Some(&trouble) {
            tracing::error!("{trouble}");
        }
        replies.into_iter().for_each(|reply| reply(Err(Error::unavailable(&trouble))));
    }
}
