//! `farm coordinator`.

use crate::args::{CoordinatorOptions, Place};
use crate::exit::{Exit, Failure, Result};
use crate::signals::Signals;
use crate::terminal::start_log;
use farm_coordinator::{Config, Coordinator, DEFAULT_LEASE_TIME, Security, Settings};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::path::PathBuf;
use tracing::{Level, info};

pub async fn run(place: &Place, options: CoordinatorOptions) -> Result {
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
        settings: Settings {
            builds: options.builds.settings(),
            sweeps: options.retention.settings(),
            web: options.web.settings(),
        },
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
