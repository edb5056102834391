//! Runs: starting, finding, following, cancelling and pinning them.

use super::Lab;
use crate::engine::EngineState;
use crate::error::{Error, Result};
use crate::limits;
use crate::planning::{self, Hold};
use crate::scheduler::{Event, Plan, Scheduler};
use farm_model::{Alert, Column, Pin, Progress, Run, RunId, RunSpec};
use farm_model::{TestSpec, Timestamp};
use std::time::Duration;

/// What a watcher is told next.
pub struct RunUpdate {
    pub progress: Vec<Progress>,
    pub alerts: Vec<Alert>,
    pub ended: Option<Run>,
    /// Why results cannot be stored at present.
    pub trouble: Option<String>,
}

/// A base run always has, since the run that it serves cannot end without it.
fn has_room(state: &EngineState, is_base: bool) -> Result<()> {
    if is_base || state.scheduler.open_runs().len() < limits::OPEN_RUNS {
        return Ok(());
    }
    let message = format!("{} runs are open, which is the limit; see farm runs", limits::OPEN_RUNS);
    Err(Error::resource_exhausted(message))
}

impl Lab {
    /// The run's columns and tests. Its pushed builds stay on the agents while the hold lasts.
    async fn draft(&self, mut spec: RunSpec) -> Result<(Plan, Option<Hold>)> {
        let checked = planning::off_thread(move || planning::check(&mut spec).map(|()| spec));
        let mut spec = checked.await.map_err(Error::invalid_argument)?;
        let hold = self.pin_builds(&mut spec).await?;
        Ok((planning::draft(&self.engine, spec, hold.as_ref()).await?, hold))
    }

    /// Cuts a plan that knows its tests' times down to its budget, if it has one.
    async fn fit_budget(&self, plan: Plan) -> Result<Plan> {
        let Some(budget) = plan.spec.budget.filter(|_| plan.spec.resumes.is_none()) else {
            return Ok(plan);
        };
        let changes = self.matrices.recent_changes(&plan.spec.suites).await?;
        planning::fit_budget(&self.store, self.agents().await?, changes, plan, budget).await
    }

    /// What would run in each column. Nothing is stored.
    pub async fn dry_run(
        &self,
        spec: RunSpec,
    ) -> Result<impl Iterator<Item = (Column, Duration, Vec<TestSpec>)> + use<>> {
        let (mut plan, _hold) = self.draft(spec).await?;
        planning::foresee(&self.store, &mut plan).await?;
        self.find_base(&mut plan).await?;
        let plan = self.fit_budget(plan).await?;
        let (agents, copy) = (self.agents().await?, plan.clone());
        let estimates = planning::off_thread(|| Scheduler::estimate(agents, copy)).await;
        let Plan { spec, columns, .. } = plan;
        Ok(columns.into_iter().zip(estimates).map(move |((column, planned), estimate)| {
            let expectations = planning::expectations_of(&spec, &column);
            let tests = planned.tests.into_iter().map(|test| TestSpec::clone(&test.spec));
            let tests = tests.filter(|test| !expectations.skips(&test.name, &test.group));
            (column, estimate, tests.collect())
        }))
    }

    pub async fn submit(&self, spec: RunSpec) -> Result<RunId> {
        let is_base = spec.base_for.is_some();
        self.engine.call(move |state| has_room(state, is_base)).await??;
        let (mut plan, _hold) = self.draft(spec).await?;
        planning::learn(&self.store, &mut plan).await?;
        planning::carry_over(&self.store, &mut plan).await?;
        self.find_base(&mut plan).await?;
        let plan = self.fit_budget(plan).await?;
        let resumed = plan.spec.resumes;
        let submit =
            move |state: &mut EngineState| has_room(state, is_base).map(|()| state.submit(plan));
        let id = self.engine.call(submit).await??;
        if let Some(Err(error)) = resumed.map(|resumed| self.logs.share(resumed, id)) {
            tracing::error!("run {id} lacks the large logs of the run that it resumes: {error}");
        }
        tracing::info!("run {id} has started");
        Ok(id)
    }

    /// Returns once the run has ended.
    pub async fn cancel(&self, id: RunId) -> Result<()> {
        self.engine.call(move |state| state.handle(Event::Cancelled(id))).await
    }

    /// Waits until the run has ended.
    pub async fn ended(&self, id: RunId) -> Result<Run> {
        let mut endings = self.engine.endings.clone();
        loop {
            endings.mark_unchanged();
            let run = self.run(Some(id)).await?;
            if !run.is_open() {
                return Ok(run);
            }
            endings
                .changed()
                .await
                .map_err(|_| Error::unavailable("the coordinator is stopping"))?;
        }
    }

    /// The run with this id, or the latest that does not only serve as another's base.
    pub async fn run(&self, id: Option<RunId>) -> Result<Run> {
        let run = match id {
            Some(_) => self.store.run(id).await?,
            None => self.store.runs_tagged(1, &Default::default()).await?.pop(),
        };
        match run {
            Some(run) => Ok(run),
            None => Err(self.missing_run(id).await),
        }
    }

    /// A run below the latest was there once.
    async fn missing_run(&self, id: Option<RunId>) -> Error {
        let Some(id) = id else { return Error::not_found("there are no runs yet") };
        let latest = self.store.last_run().await.unwrap_or_default();
        Error::not_found(match (1..latest.0).contains(&id.0) {
            true => format!(
                "run {id} has expired, or is newer than a backup that was restored; farm pin keeps a run from retention"
            ),
            false => format!("there is no run {id}; see farm runs"),
        })
    }

    /// How far an open run has come; where nothing schedules it, by what is stored.
    pub async fn progress(&self, run: &Run) -> Vec<Progress> {
        let id = run.id;
        if self.engine.schedules
            && let Ok(columns) = self.engine.call(move |state| state.scheduler.progress(id)).await
            && !columns.is_empty()
        {
            return columns;
        }
        let stored = |column: &Column| Progress {
            column: column.name.clone(),
            tests: column.tests,
            done: column.tally.total().min(column.tests),
            failed: column.tally.failures(),
            ..Progress::default()
        };
        run.columns.iter().map(stored).collect()
    }

    /// For a watcher who has heard this many of the run's alerts.
    pub async fn update(&self, id: RunId, heard: usize) -> Result<RunUpdate> {
        let snapshot = self.engine.call(move |state| {
            let alerts = state.alerts.get(&id).and_then(|alerts| alerts.get(heard..));
            (state.scheduler.progress(id), alerts.unwrap_or_default().to_vec())
        });
        let snapshot = snapshot.await;
        let trouble = self.engine.trouble.borrow().clone();
        let (progress, alerts) =
            if trouble.is_some() { snapshot.unwrap_or_default() } else { snapshot? };
        let stored = if progress.is_empty() { self.store.run(id).await? } else { None };
        let ended = stored.filter(|run| !run.is_open());
        if ended.is_none() && !self.engine.schedules {
            return Err(Error::failed_precondition(format!(
                "run {id} is open, but no coordinator is running on this state folder; \
                 start it, or go on with farm run --resume {id}"
            )));
        }
        Ok(RunUpdate { progress, alerts, ended, trouble })
    }

    pub async fn pin(&self, run: RunId, note: String, pinned_at: Timestamp) -> Result<()> {
        limits::check_line("a note", &note).map_err(Error::invalid_argument)?;
        match self.store.pin(&Pin { run, pinned_at, note }).await? {
            true => Ok(()),
            false => Err(self.missing_run(Some(run)).await),
        }
    }
}
