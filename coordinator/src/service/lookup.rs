//! Finds the run that a call or a page names, or says why it or its log is not there.

use super::Services;
use farm_model::{AttemptId, Run, RunId};
use tonic::Status;

impl Services {
    /// The run with this id, or the latest.
    pub(super) async fn find_run(&self, id: Option<RunId>) -> Result<Run, Status> {
        match self.store.run(id).await? {
            Some(run) => Ok(run),
            None => Err(self.missing_run(id).await),
        }
    }

    /// In a request, 0 is the latest.
    pub(super) async fn requested_run(&self, number: i64) -> Result<Run, Status> {
        self.find_run((number != 0).then_some(RunId(number))).await
    }

    /// Numbers have no gaps, so a run below the latest was there once.
    pub async fn missing_run(&self, id: Option<RunId>) -> Status {
        let Some(id) = id else { return Status::not_found("there are no runs yet") };
        let latest = self.store.run(None).await.ok().flatten().unwrap_or_default().id;
        Status::not_found(match (1..latest.0).contains(&id.0) {
            true => format!("run {id} has expired; farm pin keeps a run from retention"),
            false => format!("there is no run {id}; see farm runs"),
        })
    }

    pub async fn missing_log(&self, run: RunId, attempt: AttemptId) -> Status {
        Status::not_found(match self.store.is_thinned(run).await {
            Ok(true) => format!(
                "no log of attempt {attempt}: the logs of run {run}'s passing tests have expired; \
                 see farm coordinator --keep-passing-logs, and farm pin"
            ),
            _ => format!("no log of attempt {attempt} is stored"),
        })
    }
}
