//! `farm coordinator`, and the backup of its state.

use crate::args::{CoordinatorOptions, Place};
use crate::exit::{Exit, Failure, Result};
use crate::signals::Signals;
use crate::terminal::{start_log, tell};
use farm_coordinator::{DEFAULT_LEASE_TIME, Daemon, DaemonConfig, Security, Settings};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::path::Path;
use tracing::Level;

pub async fn run(place: &Place, options: CoordinatorOptions) -> Result {
    start_log(Level::INFO);
    // Each agent holds a connection, and the usual soft limit is 1024.
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    let mut signals = Signals::take()?;
    let security = match options.tls_cert.zip(options.tls_key) {
        Some((chain, key)) => Security::Certificate { chain, key },
        None if options.plaintext => Security::PlainText,
        None => Security::Automatic,
    };
    // Not parsed by clap, whose errors would show a password.
    let database = options.database.filter(|url| !url.is_empty()).map(|url| url.parse());
    let config = DaemonConfig {
        state: place.state()?,
        listen: options.listen,
        advertise: options.advertise,
        database: database.transpose().map_err(Failure::usage)?,
        files: options.files,
        security,
        lease_time: options.lease_time.unwrap_or(DEFAULT_LEASE_TIME),
        settings: Settings {
            builds: options.builds.settings(),
            sweeps: options.retention.settings(),
            web: options.web.settings(),
        },
    };
    let mut daemon = Daemon::open(config).await?;
    let end = signals.unless_stopped(daemon.serve()).await;
    daemon.stop().await;
    end.transpose()?;
    Ok(Exit::Success)
}

pub async fn backup(place: &Place, folder: &Path) -> Result {
    let state = place.state()?;
    let runs = farm_coordinator::backup(&state, folder).await?;
    tell(&format!("{} is backed up in {}; runs: {runs}", state.display(), folder.display()));
    Ok(Exit::Success)
}

pub async fn restore(place: &Place, folder: &Path) -> Result {
    let state = place.state()?;
    let runs = farm_coordinator::restore(folder, &state).await?;
    tell(&format!("{} is restored from {}; runs: {runs}", state.display(), folder.display()));
    Ok(Exit::Success)
}
