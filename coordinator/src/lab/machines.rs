//! The lab's agents and devices. A `name` is an agent's or a device's, and `by` a token's.

use super::Lab;
use crate::engine::EngineState;
use crate::error::{Error, Result};
use crate::limits::{self, RESERVATION_DAYS};
use crate::scheduler::Event;
use farm_model::{AgentStatus, DeviceHold, HoldKind};
use std::time::Duration;

fn new_hold(name: String, by: Option<String>, reason: Option<String>) -> Result<DeviceHold> {
    let reason = reason.filter(|reason| !reason.trim().is_empty());
    limits::check_line("a reason", reason.as_deref().unwrap_or_default())
        .map_err(Error::invalid_argument)?;
    Ok(DeviceHold { name, by, reason, since: Some(farm_state::now()), ..DeviceHold::default() })
}

impl Lab {
    pub async fn agents(&self) -> Result<Vec<AgentStatus>> {
        self.engine.call(|state| state.scheduler.agents()).await
    }

    pub async fn drain(
        &self,
        name: String,
        by: Option<String>,
        reason: Option<String>,
    ) -> Result<()> {
        let hold = new_hold(name.clone(), by, reason)?;
        self.change_machine(name, |state, _| {
            state.handle(Event::Held(hold));
            Ok(())
        })
        .await
    }

    pub async fn resume(&self, name: String) -> Result<()> {
        self.change_machine(name, |state, name| {
            state.handle(Event::HoldEnded(HoldKind::Drain, name.clone()));
            let others = state.scheduler.holds_named(HoldKind::Drain, &name);
            match others.first().filter(|_| name.contains('/')) {
                None => Ok(()),
                Some(DeviceHold { name: other, .. }) => Err(Error::failed_precondition(format!(
                    "{name} stays out of service, because {other} is drained; see farm resume {other}"
                ))),
            }
        })
        .await
    }

    pub async fn reserve(
        &self,
        name: String,
        by: Option<String>,
        reason: Option<String>,
        time: Duration,
    ) -> Result<DeviceHold> {
        if time.is_zero() || time.as_secs() > RESERVATION_DAYS * 86_400 {
            return Err(Error::invalid_argument(format!(
                "a reservation needs a time of more than 0 and up to {RESERVATION_DAYS} days"
            )));
        }
        let (kind, until) = (HoldKind::Reservation, Some(farm_state::now() + time));
        let hold = DeviceHold { kind, until, ..new_hold(name.clone(), by, reason)? };
        self.change_machine(name, move |state, name| {
            let held = state.scheduler.holds_named(kind, &name);
            if let Some(other) = held.iter().find(|other| other.by != hold.by) {
                let message = format!("{name} is {}", farm_report::hold(other));
                return Err(Error::failed_precondition(message));
            }
            state.handle(Event::Held(hold.clone()));
            Ok(hold)
        })
        .await
    }

    /// Ends the reservations that keep it out. Only an admin may end another's.
    pub async fn release(&self, name: String, by: Option<String>, is_admin: bool) -> Result<()> {
        self.change_machine(name, move |state, name| {
            let held = state.scheduler.holds_named(HoldKind::Reservation, &name);
            if held.is_empty() {
                let message = format!("{name} is not reserved; see farm devices");
                return Err(Error::failed_precondition(message));
            }
            if let Some(other) = held.iter().find(|hold| !is_admin && hold.by != by) {
                let owner = other.by.as_deref().unwrap_or("someone else");
                return Err(Error::permission_denied(format!(
                    "{name} is reserved for {owner}, and only that token or an admin's may release it"
                )));
            }
            held.into_iter().for_each(|hold| state.handle(Event::HoldEnded(hold.kind, hold.name)));
            Ok(())
        })
        .await
    }

    /// Takes an agent off the lists. Its results stay.
    pub async fn retire(&self, name: String) -> Result<()> {
        self.change_machine(name, |state, name| {
            if let Some((agent, _)) = name.split_once('/') {
                let message = format!("{name} is a device; drain it, or retire the agent {agent}");
                return Err(Error::invalid_argument(message));
            }
            if state.scheduler.is_online(&name) {
                let message = format!("{name} is connected, and would join again; stop it first");
                return Err(Error::failed_precondition(message));
            }
            if let Some(run) = state.scheduler.agents_in_open_runs().get(&*name) {
                return Err(Error::failed_precondition(format!(
                    "{name} takes part in run {run}; wait for its end, or see farm cancel {run}"
                )));
            }
            state.handle(Event::Retired(name));
            Ok(())
        })
        .await
    }

    async fn change_machine<T: Send + 'static>(
        &self,
        name: String,
        change: impl FnOnce(&mut EngineState, String) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let change = self.engine.call(move |state| {
            if !state.scheduler.knows(&name) {
                let message =
                    format!("{name:?} is no agent or device of this lab; see farm devices");
                return Err(Error::not_found(message));
            }
            change(state, name)
        });
        change.await?
    }
}
