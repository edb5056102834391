//! Finds a command its coordinator: the one that is named or running, or else one of its own.

use crate::args::Place;
use crate::client::Client;
use crate::exit::{Failure, Result};
use farm_coordinator::LocalCoordinator;

impl Place {
    /// A client of the coordinator that is named, or that is running on the state folder.
    pub fn running_coordinator(&self) -> Result<Option<Client>> {
        let url = match self.url()? {
            Some(url) => Some(url),
            None => farm_coordinator::running_coordinator(&self.state()?),
        };
        url.as_ref().map(Client::new).transpose()
    }

    /// Without a coordinator, reads the state folder and leaves it unlocked.
    pub async fn reading<T>(&self, command: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        match self.running_coordinator()? {
            Some(client) => command(&client).await,
            None => {
                on_own(LocalCoordinator::start_for_reading(&self.state()?).await?, command).await
            }
        }
    }

    /// Without a coordinator, takes the state folder for as long as the command lasts.
    pub async fn changing(&self, command: impl AsyncFnOnce(&Client) -> Result) -> Result {
        match self.running_coordinator()? {
            Some(client) => command(&client).await,
            None => on_own(LocalCoordinator::start_private(&self.state()?).await?, command).await,
        }
    }

    /// For a command that the state folder alone will not do for.
    pub fn lab(&self) -> Result<Client> {
        match self.running_coordinator()? {
            Some(client) => Ok(client),
            None => Err(Failure::incomplete(format!(
                "no coordinator is running on {}; name one with --url or FARM_URL, \
                 or use farm run for this machine alone",
                self.state()?.display()
            ))),
        }
    }
}

async fn on_own<T>(
    mut coordinator: LocalCoordinator,
    command: impl AsyncFnOnce(&Client) -> Result<T>,
) -> Result<T> {
    let client = Client::new(&coordinator.admin_url)?;
    let end = tokio::select! {
        biased;
        failure = coordinator.failure() => Err(failure.into()),
        end = command(&client) => end,
    };
    // An open connection would hold up the stop.
    drop(client);
    coordinator.stop().await;
    end
}
