//! The log of a test that is running, which only its agent has.

use super::Lab;
use crate::error::Result;
use farm_model::{AttemptId, DeviceId, LogPart, RunId};
use std::time::Duration;

/// An agent of the first release never answers.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct LiveLogRequest {
    pub run: RunId,
    pub test: String,
    /// None means all.
    pub columns: Vec<u32>,
    /// Without one, any that is running.
    pub attempt: Option<AttemptId>,
    pub offset: u64,
}

pub struct LiveLog {
    /// More is to come: the attempt has not been stored, or else the open run has the test.
    pub is_open: bool,
    pub running: Option<(AttemptId, DeviceId, LogPart)>,
}

impl Lab {
    pub async fn live_log(&self, request: LiveLogRequest) -> Result<LiveLog> {
        let LiveLogRequest { run, test, columns, attempt, offset } = request;
        let (name, is_meant) =
            (test.clone(), |number| columns.is_empty() || columns.contains(&number));
        let found = self.engine.call(move |state| {
            (state.scheduler.attempts_under_way(run, &name), state.scheduler.plans(run))
        });
        let (mut attempts, plans) = found.await?;
        attempts
            .retain(|(column, id, _)| is_meant(*column) && attempt.is_none_or(|own| own == *id));
        let mut plans =
            (0..).zip(plans).filter(|(column, _)| attempt.is_none() && is_meant(*column));
        let is_open = self.engine.schedules
            && (!attempts.is_empty()
                || plans.any(|(_, plan)| plan.tests.iter().any(|t| t.spec.name == test)));
        for (_, attempt, device) in attempts {
            let agent = device.agent().to_owned();
            let answer = self.engine.call(move |state| state.ask_for_log(&agent, attempt, offset));
            if let Ok(Ok(Some(part))) = tokio::time::timeout(PATIENCE, answer.await?).await {
                return Ok(LiveLog { is_open, running: Some((attempt, device, part)) });
            }
        }
        Ok(LiveLog { is_open, running: None })
    }
}
