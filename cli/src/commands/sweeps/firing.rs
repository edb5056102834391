//! `farm sweep run`: fires a sweep, and follows the firing to its comparison.

use crate::args::RunName;
use crate::client::{Client, is_transient};
use crate::commands::watch;
use crate::exit::{Exit, Failure, Result};
use crate::signals::Signals;
use crate::terminal::{end_with, show, style, tell};
use farm_model::{Firing, FiringState};
use farm_proto::{Wire, v1};
use std::path::Path;
use std::time::Duration;

const POLL: Duration = Duration::from_millis(200);

pub async fn run(client: &Client, name: String, detach: bool, out: Option<&Path>) -> Result {
    watch::prepare_folder(out)?;
    let answer = client.connection.sweeps().fire_sweep(v1::SweepRequest { name }).await;
    let firing = Firing::from_wire(client.answer(answer)?);
    let firing = wait(client, firing, |state| state != FiringState::Waiting).await?;
    let Some(run) = firing.run else {
        return Err(Failure::incomplete(farm_report::sweeps::summary(&firing)));
    };
    if detach {
        return end_with(&run.to_string());
    }
    tell(&format!("sweep {} has started run {run}", firing.sweep));
    let exit = watch::watch(client, RunName(Some(run)), out).await?;
    let firing = wait(client, firing, |state| !state.is_open()).await?;
    show(&format!("\n{}", farm_report::sweeps::firing(&firing, style())))?;
    // The run knows nothing of the targets that it lacks, and a script must not take it for whole.
    let lacks = firing.comparison.is_some_and(|comparison| {
        !comparison.missing_targets.is_empty() || !comparison.unmatched_selectors.is_empty()
    });
    Ok(if lacks { Exit::Incomplete } else { exit })
}

/// Outlasts restarts of the coordinator.
async fn wait(
    client: &Client,
    mut firing: Firing,
    is_far_enough: impl Fn(FiringState) -> bool,
) -> Result<Firing> {
    let left = Failure::incomplete(format!("no longer watching; sweep {} goes on", firing.sweep));
    let poll = async {
        let mut told = None;
        loop {
            let request = v1::GetFiringRequest { id: firing.id.0 };
            let delay = match client.connection.sweeps().get_firing(request).await {
                Err(status) if is_transient(&status) => Some("waiting for the coordinator".into()),
                answer => {
                    firing = Wire::from_wire(client.answer(answer)?);
                    firing.reason.clone()
                }
            };
            if is_far_enough(firing.state) {
                return Ok(firing);
            }
            if delay != told {
                delay.iter().for_each(|delay| tell(delay));
                told = delay;
            }
            tokio::time::sleep(POLL).await;
        }
    };
    Signals::take()?.unless_stopped(poll).await.ok_or(left)?
}
