//! Takes a sweep's firing from coming due to its end.

use super::schedule::Schedule;
use super::{Clock, Runner, comparison, culprits, readiness};
use crate::error::Error;
use crate::store::{Recent, SparedRuns, Store};
use farm_model::{Delivery, Firing, FiringState, Notify, RunId, RunSpec, RunState, Sweep};
use farm_model::{Timestamp, Trigger, text};
use std::time::Duration;

/// A frequent sweep behind a long run reports a skipped firing only this often.
const SKIPS_APART: Duration = Duration::from_secs(3600);
/// How long a start is tried again while the coordinator itself is in difficulty.
const START_PATIENCE: Duration = Duration::from_secs(600);
const LONGEST_REASON: usize = 1000;

/// Does all that can be done for the sweep at this time.
pub(super) async fn tend(
    store: &Store,
    lab: &impl Runner,
    name: &str,
    clock: Clock,
) -> Result<(), Error> {
    let Some(sweep) = store.sweep(name).await? else { return Ok(()) };
    let night = Night { store, sweep: &sweep, clock };
    // A run that has ended, or is at its deadline, makes way first.
    if let Some(firing) = store.open_firing(name).await? {
        night.conclude(lab, firing).await?;
    }
    night.fire().await?;
    match store.open_firing(name).await? {
        Some(firing) if firing.state == FiringState::Waiting => night.start(lab, firing).await,
        _ => Ok(()),
    }
}

/// The firing then starts as a scheduled one does.
pub async fn fire_by_hand(store: &Store, name: &str, now: Timestamp) -> Result<Firing, Error> {
    let mut refusal = Error::not_found(format!("sweep {name} has just been removed"));
    let fired = store.fire(name, None, |recent| {
        let Some(open) = recent.open else { return Some(new_firing(name, Trigger::Manual, now)) };
        let run = open.run.map(|run| format!(" as run {run}")).unwrap_or_default();
        refusal = Error::failed_precondition(format!(
            "sweep {name} is already under way{run}; see farm sweep show {name}"
        ));
        None
    });
    fired.await?.ok_or(refusal)
}

fn new_firing(sweep: &str, trigger: Trigger, fired_at: Timestamp) -> Firing {
    Firing { sweep: sweep.into(), trigger, fired_at, ..Firing::default() }
}

/// One sweep at one moment.
struct Night<'a> {
    store: &'a Store,
    sweep: &'a Sweep,
    clock: Clock,
}

impl Night<'_> {
    async fn fire(&self) -> Result<(), Error> {
        let (spec, Some(next_at)) = (&self.sweep.spec, self.sweep.next_at) else { return Ok(()) };
        let step = Schedule::of(spec).and_then(|schedule| schedule.step(next_at, self.clock.now));
        let Some(step) = step.map_err(Error::internal)? else { return Ok(()) };
        let decide = |Recent { open, latest }| {
            let (trigger, fired_at) = step.firing?;
            let firing = new_firing(&spec.name, trigger, fired_at);
            let Some(open) = open else { return Some(firing) };
            // One that has yet to start stands for this time too.
            let reason = Some(format!("run {} had not ended", open.run?));
            let is_told = latest.is_some_and(|latest: Firing| {
                latest.state == FiringState::Skipped
                    && fired_at.since(latest.fired_at) < SKIPS_APART
            });
            (!is_told).then(|| self.ended(FiringState::Skipped, Firing { reason, ..firing }))
        };
        let fired = self.store.fire(&spec.name, Some((next_at, step.next_at)), decide).await?;
        fired.iter().filter(|firing| !firing.state.is_open()).for_each(log);
        Ok(())
    }

    async fn start(&self, lab: &impl Runner, stored: Firing) -> Result<(), Error> {
        let (spec, begun) = (&self.sweep.spec, readiness::begun(&stored, self.clock));
        let previous = self.store.run(self.previous_run().await?).await?;
        let agents = lab.agents().await?;
        let reason = readiness::awaited(spec, &stored, previous.as_ref(), &agents, self.clock);
        let deadline_at = spec.deadline.filter(|_| reason.is_none()).map(|limit| begun + limit);
        let firing = Firing { reason, deadline_at, ..stored.clone() };
        // This write also waits for any transaction that is still storing a run for the firing.
        if (firing.reason.is_some() && firing == stored)
            || !self.store.update_firing(FiringState::Waiting, &firing, None).await?
            || firing.reason.is_some()
        {
            return Ok(());
        }
        let error = match lab.start(RunSpec { firing: Some(firing.id), ..spec.run.clone() }).await {
            Ok(run) if self.store.firing_of(run).await?.is_some() => {
                tracing::info!("sweep {} has started run {run}", spec.name);
                return Ok(());
            }
            // The sweep was removed while its run was being planned.
            Ok(run) => return lab.cancel(run).await,
            Err(error) => error,
        };
        if error.may_pass() && self.clock.now.since(begun) < START_PATIENCE {
            return Err(error);
        }
        let reason = Some(text::shorten(&error.message, LONGEST_REASON).into());
        let firing = Firing { reason, deadline_at: None, ..firing };
        self.end(FiringState::NotStarted, firing, None).await
    }

    /// Enforces the deadline, and compares the run once it has ended.
    async fn conclude(&self, lab: &impl Runner, firing: Firing) -> Result<(), Error> {
        let Some(id) = firing.run else { return Ok(()) };
        let is_late = |time: Timestamp| firing.deadline_at.is_some_and(|deadline| time >= deadline);
        let gone = || Error::internal(format!("run {id} is missing from the database"));
        let mut run = self.store.run(id).await?.ok_or_else(gone)?;
        let cut_off = run.is_open() && is_late(self.clock.now);
        if cut_off {
            lab.cancel(id).await?;
            run = self.store.run(id).await?.ok_or_else(gone)?;
        }
        let state = match run.state {
            RunState::Running => return Ok(()),
            RunState::Finished => FiringState::Finished,
            RunState::Cancelled if cut_off || run.finished_at.is_some_and(is_late) => {
                FiringState::Overdue
            }
            RunState::Cancelled => FiringState::Cancelled,
        };
        let (name, previous) = (&self.sweep.spec.name, self.previous_run().await?);
        let (mut comparison, spared) =
            comparison::compare(self.store, lab.matrices(), name, &run, previous).await?;
        if self.sweep.spec.bisect && state == FiringState::Finished {
            let found = culprits::find(self.store, lab, &self.sweep.spec, &run, &comparison);
            comparison.culprits = found.await?;
        }
        self.end(state, Firing { comparison: Some(comparison), ..firing }, Some(&spared)).await
    }

    async fn previous_run(&self) -> Result<Option<RunId>, Error> {
        Ok(self.store.last_compared(&self.sweep.spec.name).await?.and_then(|firing| firing.run))
    }

    async fn end(
        &self,
        state: FiringState,
        firing: Firing,
        spared: Option<&SparedRuns>,
    ) -> Result<(), Error> {
        let (was, firing) = (firing.state, self.ended(state, firing));
        if self.store.update_firing(was, &firing, spared).await? {
            log(&firing);
        }
        Ok(())
    }

    /// The firing as it ends now, with its message queued if one is wanted.
    fn ended(&self, state: FiringState, firing: Firing) -> Firing {
        let now = Some(self.clock.now);
        let firing = Firing { state, ended_at: now, ..firing };
        let is_news = firing.is_trouble() || self.sweep.spec.notify == Notify::Always;
        let delivery = Delivery { next_try_at: now, ..Delivery::default() };
        Firing { delivery: (is_news && self.sweep.has_webhook).then_some(delivery), ..firing }
    }
}

fn log(firing: &Firing) {
    let (name, summary) = (&firing.sweep, farm_report::sweeps::summary(firing));
    if firing.is_trouble() {
        tracing::warn!("sweep {name}: {summary}");
    } else {
        tracing::info!("sweep {name}: {summary}");
    }
}
