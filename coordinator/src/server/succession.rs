//! A coordinator on PostgreSQL: stands by, leads when the database lets it, and steps down when
//! it can no longer be sure of that.

use super::{LabCoordinator, StartError};
use crate::store::{Candidate, StoreError};
use std::convert::Infallible;
use std::io;
use std::path::Path;
use std::time::Duration;
use tokio::sync::watch;

const PAUSE: Duration = Duration::from_millis(500);
/// Shorter than the silence after which the database gives the lead to another.
const PATIENCE: Duration = Duration::from_secs(6);

/// Returns only an error that waiting will not mend.
pub async fn take_part(lab: &mut LabCoordinator) -> Result<Infallible, StartError> {
    let files_id = files_id(&lab.site.files)?;
    let mut has_connected = false;
    loop {
        let Err(error) = session(lab, &files_id, &mut has_connected).await;
        let StartError::Store(error) = error else { return Err(error) };
        // At the start, a refusal is a mistake in the URL. Later it is the server's trouble.
        let may_pass = has_connected && matches!(error, StoreError::Database(_));
        if !error.is_transient() && !may_pass {
            return Err(error.into());
        }
        // The cause stays out of what anyone may read at /readyz.
        if lab.front.stand_by("the coordinator cannot use its database") {
            tracing::warn!("cannot use {}: {error}; trying again", lab.database);
        }
        lab.step_down().await;
        tokio::time::sleep(PAUSE).await;
    }
}

async fn session(
    lab: &mut LabCoordinator,
    files_id: &str,
    has_connected: &mut bool,
) -> Result<Infallible, StartError> {
    let (address, addresses) = (lab.site.url.address.clone(), lab.site.addresses.clone());
    let mut candidate = promptly(Candidate::connect(&lab.database)).await?;
    loop {
        let leads = promptly(candidate.try_to_lead()).await?;
        if let Some(id) = promptly(candidate.files_id()).await?.filter(|id| id != files_id) {
            let folder = lab.site.files.display().to_string();
            return Err(StartError::OtherFiles { folder, id });
        }
        promptly(trade_addresses(&mut candidate, &address, &addresses)).await?;
        if leads {
            break;
        }
        *has_connected = true;
        if lab.front.stand_by("this coordinator stands by, and another one schedules") {
            tracing::info!("standing by at {}: another coordinator schedules", lab.site.url);
        }
        tokio::time::sleep(PAUSE).await;
    }
    let keep_the_lead = async {
        loop {
            tokio::time::sleep(PAUSE).await;
            promptly(trade_addresses(&mut candidate, &address, &addresses)).await?;
        }
    };
    let end = tokio::select! {
        end = keep_the_lead => end,
        end = lab.lead(Some(files_id)) => end,
    };
    *has_connected |= lab.has_led();
    end
}

async fn trade_addresses(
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

async fn promptly<T>(call: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
    let silent = |_| sqlx::Error::Io(io::Error::new(io::ErrorKind::TimedOut, "it does not answer"));
    tokio::time::timeout(PATIENCE, call).await.map_err(silent)?
}

/// Tells this folder from others, whatever path it has on each machine.
fn files_id(files: &Path) -> io::Result<String> {
    let id = crate::shared_file::get_or_make(&files.join("id"), || Ok(farm_state::secret()))?;
    Ok(id.trim().into())
}
