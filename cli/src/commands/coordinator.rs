//! `farm coordinator`, and the backup of its state.

use crate::args::{CoordinatorOptions, Place, StorageOptions, read_power_cycles};
use crate::exit::{Exit, Result};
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
    let power_cycles = options.config.as_deref().map(read_power_cycles).transpose()?;
    let config = DaemonConfig {
        storage: options.storage.storage(place)?,
        listen: options.listen,
        advertise: options.advertise,
        security,
        lease_time: options.lease_time.unwrap_or(DEFAULT_LEASE_TIME),
        settings: Settings {
            builds: options.builds.settings(),
            power_cycles: power_cycles.unwrap_or_default(),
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

pub async fn backup(place: &Place, storage: StorageOptions, folder: &Path) -> Result {
    let lab = storage.storage(place)?;
    let runs = farm_coordinator::backup(&lab, folder).await?;
    tell(&format!("{lab} is backed up in {}; runs: {runs}", folder.display()));
    Ok(Exit::Success)
}

pub async fn restore(place: &Place, storage: StorageOptions, folder: &Path) -> Result {
    let lab = storage.storage(place)?;
    let runs = farm_coordinator::restore(folder, &lab).await?;
    tell(&format!("{lab} is restored from {}; runs: {runs}", folder.display()));
    Ok(Exit::Success)
}
