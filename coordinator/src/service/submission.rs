//! Turns a specification into an open run, for a submitter or a sweep.

use super::Services;
use crate::engine::EngineState;
use crate::limits;
use crate::planning::{self, Hold};
use crate::scheduler::Plan;
use farm_model::{RunId, RunSpec};
use tonic::Status;

fn has_room(core: &EngineState) -> Result<(), Status> {
    if core.scheduler.open_runs().len() < limits::OPEN_RUNS {
        return Ok(());
    }
    let message = format!("{} runs are open, which is the limit; see farm runs", limits::OPEN_RUNS);
    Err(Status::resource_exhausted(message))
}

impl Services {
    /// The run's columns and tests. Its pushed builds stay on the agents while the hold lasts.
    pub async fn draft(&self, mut spec: RunSpec) -> Result<(Plan, Option<Hold>), Status> {
        planning::check(&mut spec).map_err(Status::invalid_argument)?;
        let hold = self.pin_builds(&mut spec).await?;
        Ok((planning::draft(&self.engine, spec, hold.as_ref()).await?, hold))
    }

    pub async fn start_run(&self, spec: RunSpec) -> Result<RunId, Status> {
        self.engine.call(|core| has_room(core)).await??;
        let (mut plan, _hold) = self.draft(spec).await?;
        planning::learn(&self.store, &mut plan).await?;
        planning::carry_over(&self.store, &mut plan).await?;
        let resumed = plan.spec.resumes;
        let id = self.engine.call(move |core| has_room(core).map(|()| core.submit(plan))).await??;
        if let Some(Err(error)) = resumed.map(|resumed| self.logs.share(resumed, id)) {
            tracing::error!("run {id} lacks the large logs of the run that it resumes: {error}");
        }
        tracing::info!("run {id} has started");
        Ok(id)
    }
}
