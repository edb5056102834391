//! What an open run's devices are in the middle of.

use super::Lab;
use crate::error::Result;
use crate::scheduler::{RunningTest, UnreportedAttempt};
use farm_model::Run;

impl Lab {
    /// Empty where nothing schedules the run.
    pub async fn unreported_attempts(&self, run: &Run) -> Result<Vec<UnreportedAttempt>> {
        if !run.is_open() || !self.engine.schedules {
            return Ok(Vec::new());
        }
        let id = run.id;
        self.engine.call(move |state| state.scheduler.unreported_attempts(id)).await
    }

    /// Those on connected agents, the one that began first at the front.
    pub async fn running_tests(&self, run: &Run) -> Result<Vec<RunningTest>> {
        if !run.is_open() || !self.engine.schedules {
            return Ok(Vec::new());
        }
        let devices =
            self.engine.call(|state| state.scheduler.connected_activity()).await?.into_values();
        let mut tests = Vec::from_iter(devices.flat_map(|device| device.running));
        tests.retain(|test| test.run == run.id);
        tests.sort_by_key(|test| test.since);
        Ok(tests)
    }
}
