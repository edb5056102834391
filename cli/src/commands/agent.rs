//! `farm agent`.

use crate::args::{Place, read_url};
use crate::exit::{Exit, Failure, Result};
use crate::signals::{Signals, Stop};
use crate::terminal::start_log;
use farm_agent::Agent;
use std::time::Duration;
use tracing::{Level, info, warn};

pub async fn run(
    place: &Place,
    name: Option<String>,
    mut config: farm_agent::Config,
    exit_when_idle: Option<Duration>,
) -> Result {
    start_log(Level::INFO);
    let state = place.state()?;
    config.name = name.or(config.name);
    config.borrowed = exit_when_idle.is_some();
    let url = match place.url()? {
        Some(url) => url,
        None => match config.url.take() {
            Some(url) => read_url(&url)?,
            None => farm_coordinator::running_coordinator(&state).ok_or(Failure::usage(
                "which coordinator? Give the line in its agent.url with --url or FARM_URL",
            ))?,
        },
    };
    let agent = tokio::task::block_in_place(|| Agent::start(config, &state))?;
    let mut signals = Signals::take()?;
    let inventory = agent.inventory();
    for device in &inventory.devices {
        info!(
            "{} is a {}, and runs up to {} tests at once",
            device.id, device.target, device.slots
        );
    }
    for (driver, fault) in &inventory.driver_faults {
        warn!("the driver {driver} cannot be used: {fault}");
    }
    if inventory.devices.is_empty() {
        warn!(
            "this machine has no OpenCL device; the agent goes on looking for one. See farm doctor"
        );
    }
    let until_stopped = async {
        let stop = signals.next().await;
        agent.announce_stop();
        if stop == Stop::Terminate {
            info!("letting the running tests end; a second signal kills them");
            if signals.unless_stopped(agent.drain()).await.is_some() {
                return;
            }
        }
        agent.halt().await;
    };
    let until_idle = async {
        match exit_when_idle {
            Some(patience) => agent.leave_when_idle(patience).await,
            None => std::future::pending().await,
        }
    };
    tokio::select! {
        refusal = agent.serve(&url) => {
            agent.halt().await;
            Err(Failure::usage(refusal))
        }
        () = until_stopped => Ok(Exit::Success),
        left = until_idle => {
            left.map_err(Failure::incomplete)?;
            info!("there is no more work; leaving");
            Ok(Exit::Success)
        }
    }
}
