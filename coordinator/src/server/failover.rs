//! A coordinator on PostgreSQL: stands by, leads when the database lets it, and steps down when
//! it can no longer be sure of that.

use super::{Daemon, ServerError, files_id, lost_database};
use crate::store::{Candidate, StoreError};
use std::convert::Infallible;
use std::io;
use std::time::Duration;
use tokio::sync::watch;

const PAUSE: Duration = Duration::from_millis(500);
/// Shorter than the silence after which the database gives the lead to another.
const PATIENCE: Duration = Duration::from_secs(6);

/// Returns only an error that waiting will not mend.
pub async fn take_part(daemon: &mut Daemon) -> Result<Infallible, ServerError> {
    let files_id = files_id(&daemon.setup.files)?;
    let mut has_connected = false;
    loop {
        let Err(error) = session(daemon, &files_id, &mut has_connected).await;
        let ServerError::Store(error) = error else { return Err(error) };
        // At the start, a refusal is a mistake in the URL. Later it is the server's trouble.
        let may_pass = has_connected && matches!(error, StoreError::Database(_));
        if !error.is_transient() && !may_pass {
            return Err(error.into());
        }
        // The cause stays out of what anyone may read at /readyz.
        if daemon.port.stand_by("the coordinator cannot use its database") {
            tracing::warn!("cannot use {}: {error}; trying again", daemon.database);
        }
        daemon.step_down().await;
        tokio::time::sleep(PAUSE).await;
    }
}

async fn session(
    daemon: &mut Daemon,
    files_id: &str,
    has_connected: &mut bool,
) -> Result<Infallible, ServerError> {
    let (address, addresses) = (daemon.setup.url.address.clone(), daemon.setup.addresses.clone());
    let mut candidate = with_timeout(Candidate::connect(&daemon.database)).await?;
    loop {
        let leads = with_timeout(candidate.try_to_lead()).await?;
        match with_timeout(candidate.files_id()).await? {
            Some(id) if id != files_id => {
                let folder = daemon.setup.files.display().to_string();
                return Err(ServerError::OtherFiles { folder, id });
            }
            // Before any table is made, which would be in the way of a dump that is loaded.
            None => lost_database::check_no_files(&daemon.database, &daemon.setup.files)?,
            Some(_) => {}
        }
        with_timeout(exchange_addresses(&mut candidate, &address, &addresses)).await?;
        if leads {
            break;
        }
        *has_connected = true;
        if daemon.port.stand_by("this coordinator stands by, and another one schedules") {
            tracing::info!("standing by at {}: another coordinator schedules", daemon.setup.url);
        }
        tokio::time::sleep(PAUSE).await;
    }
    let keep_the_lead = async {
        loop {
            tokio::time::sleep(PAUSE).await;
            with_timeout(exchange_addresses(&mut candidate, &address, &addresses)).await?;
        }
    };
    let end = tokio::select! {
        end = keep_the_lead => end,
        end = daemon.lead(Some(files_id)) => end,
    };
    *has_connected |= daemon.has_led();
    end
}

async fn exchange_addresses(
    candidate: &mut Candidate,
    own: &str,
    known: &watch::Sender<Vec<String>>,
) -> Result<(), StoreError> {
    candidate.announce(own).await?;
    let mut found = candidate.addresses().await?;
    // Before the tables are there. No list at all would say that there can be no others.
    if found.is_empty() {
        found.push(own.into());
    }
    if *known.borrow() != found {
        known.send_replace(found);
    }
    Ok(())
}

async fn with_timeout<T>(
    call: impl Future<Output = Result<T, StoreError>>,
) -> Result<T, StoreError> {
    let silent = |_| sqlx::Error::Io(io::Error::new(io::ErrorKind::TimedOut, "it does not answer"));
    tokio::time::timeout(PATIENCE, call).await.map_err(silent)?
}
