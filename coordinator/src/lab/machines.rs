//! The lab's agents and devices.

use super::Lab;
use crate::error::{Error, Result};
use crate::scheduler::Event;
use farm_model::AgentStatus;

impl Lab {
    pub async fn agents(&self) -> Result<Vec<AgentStatus>> {
        self.engine.call(|state| state.scheduler.agents()).await
    }

    /// `name` is an agent's or a device's.
    pub async fn set_drained(&self, name: String, drained: bool) -> Result<()> {
        let change = self.engine.call(move |state| {
            if !state.scheduler.knows(&name) {
                let message =
                    format!("{name:?} is no agent or device of this lab; see farm devices");
                return Err(Error::not_found(message));
            }
            state.handle(Event::Drained(name.clone(), drained));
            match state.scheduler.drained_through(&name).filter(|_| !drained) {
                None => Ok(()),
                Some(other) => Err(Error::failed_precondition(format!(
                    "{name} stays out of service, because {other} is drained; see farm resume {other}"
                ))),
            }
        });
        change.await?
    }
}
