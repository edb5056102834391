//! `farm coordinator` and `farm agent`.

use crate::args::{CoordinatorOptions, Place, read_url};
use crate::exit::{Exit, Failure, Result};
use crate::signals::{Signals, Stop};
use crate::terminal::start_log;
use farm_agent::Agent;
use farm_coordinator::{Config, Coordinator, DEFAULT_LEASE_TIME, Security};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::path::PathBuf;
use tracing::{Level, info, warn};

pub async fn coordinator(place: &Place, options: CoordinatorOptions) -> Result {
    start_log(Level::INFO);
    // Each agent holds a connection, and the usual soft limit is 1024.
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    let mut signals = Signals::take()?;
    let state = place.state()?;
    let security = match options.tls_cert.zip(options.tls_key) {
        Some((chain, key)) => Security::Certificate { chain, key },
        None if options.plaintext => Security::PlainText,
        None => Security::Automatic,
    };
    let config = Config {
        state: state.clone(),
        listen: options.listen,
        advertise: options.advertise,
        database: options.database.as_deref().map(database_file).transpose()?,
        security,
        lease_time: options.lease_time.unwrap_or(DEFAULT_LEASE_TIME),
    };
    let mut coordinator = Coordinator::start(config).await?;
    let (url, state) = (&coordinator.public_url, state.display());
    info!(
        "listening at {url}; agents join with {state}/agent.url, and users with {state}/admin.url"
    );
    let failed = signals.unless_stopped(coordinator.failed()).await.is_some();
    coordinator.stop().await;
    if failed {
        Err(Failure::incomplete("the coordinator cannot go on"))
    } else {
        Ok(Exit::Success)
    }
}

fn database_file(url: &str) -> Result<PathBuf> {
    let file = url.strip_prefix("sqlite:").map(|rest| rest.strip_prefix("//").unwrap_or(rest));
    let file = file.filter(|file| !file.is_empty() && !file.contains(['?', ':']));
    file.map(Into::into).ok_or(Failure::usage("--database takes sqlite://FILE"))
}

pub async fn agent(place: &Place, name: Option<String>, mut config: farm_agent::Config) -> Result {
    start_log(Level::INFO);
    let state = place.state()?;
    config.name = name.or(config.name);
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
        info!("{} is a {}, with {} slots", device.id, device.target, device.slots);
    }
    for (driver, fault) in &inventory.driver_faults {
        warn!("the driver {driver} cannot be used: {fault}");
    }
    if inventory.devices.is_empty() {
        warn!("this machine has no OpenCL device; the agent goes on looking for one");
    }
    let until_stopped = async {
        if signals.next().await == Stop::Terminate {
            info!("letting the running tests end; a second signal kills them");
            if signals.unless_stopped(agent.drain()).await.is_some() {
                return;
            }
        }
        agent.halt().await;
    };
    tokio::select! {
        refusal = agent.serve(&url) => {
            agent.halt().await;
            Err(Failure::usage(refusal))
        }
        () = until_stopped => Ok(Exit::Success),
    }
}
