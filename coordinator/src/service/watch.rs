//! A run's progress, streamed until it ends.

use super::{Services, Sink};
use farm_model::{RunId, RunState};
use farm_proto::{Wire, v1};
use std::time::Duration;
use tonic::Status;

const INTERVAL: Duration = Duration::from_millis(200);

impl Services {
    pub(super) async fn follow(self, id: RunId, sink: Sink<v1::RunUpdate>) -> Result<(), Status> {
        let mut endings = self.engine.endings.clone();
        let mut sent = 0;
        loop {
            endings.mark_unchanged();
            let snapshot = self.engine.call(move |core| {
                let alerts = core.alerts.get(&id).and_then(|alerts| alerts.get(sent..));
                (core.scheduler.progress(id), alerts.unwrap_or_default().to_vec())
            });
            let snapshot = snapshot.await;
            let trouble = self.engine.trouble.borrow().clone();
            let (progress, alerts) =
                if trouble.is_some() { snapshot.unwrap_or_default() } else { snapshot? };
            sent += alerts.len();
            let stored = if progress.is_empty() { self.store.run(Some(id)).await? } else { None };
            let ended = stored.filter(|run| run.state != RunState::Running);
            let is_last = ended.is_some();
            if !is_last && !self.engine.schedules {
                return Err(Status::failed_precondition(format!(
                    "run {id} is open, but no coordinator is running on this state folder; \
                     start it, or go on with farm run --resume {id}"
                )));
            }
            let (progress, alerts, ended) = (progress.to_wire(), alerts.to_wire(), ended.to_wire());
            sink.send(v1::RunUpdate { progress, alerts, ended, trouble }).await?;
            if is_last {
                return Ok(());
            }
            let _ = tokio::time::timeout(INTERVAL, endings.changed()).await;
        }
    }
}
