//! What an open run's devices are in the middle of.

use super::Lab;
use crate::error::Result;
use crate::scheduler::UnreportedAttempt;
use farm_model::{Run, RunState};

impl Lab {
    /// Empty where nothing schedules the run.
    pub async fn unreported_attempts(&self, run: &Run) -> Result<Vec<UnreportedAttempt>> {
        if run.state != RunState::Running || !self.engine.schedules {
            return Ok(Vec::new());
        }
        let id = run.id;
        self.engine.call(move |state| state.scheduler.unreported_attempts(id)).await
    }
}
