//! A coordinator for one command on one state folder.

use super::port::{self, Port};
use super::term::{Setup, Term};
use super::{DEFAULT_LEASE_TIME, FOLDER, ServerError, Storage, has_database, lost_database, urls};
use crate::engine::Mode;
use crate::{Settings, WebSettings};
use farm_model::Role;
use farm_proto::FarmUrl;
use farm_state::Folder;
use std::path::Path;

const ANY_LOCAL_PORT: &str = "127.0.0.1:0";

pub struct LocalCoordinator {
    /// For this machine, and good only as long as this process lives.
    pub admin_url: FarmUrl,
    pub agent_url: FarmUrl,
    /// For others, less a token.
    pub public_url: FarmUrl,
    port: Port,
    term: Term,
    _folder: Option<Folder>,
}

enum LocalMode {
    Reading,
    Planning,
    /// Only the holder of the folder's lock schedules.
    Scheduling(Folder),
}

impl LocalCoordinator {
    /// Serves this machine alone, and leaves the URLs of a lab on the same folder as they are.
    pub async fn start_private(state: &Path) -> Result<Self, ServerError> {
        let folder = Folder::lock(&state.join(FOLDER))?;
        let coordinator =
            Self::start(state, ANY_LOCAL_PORT, Settings::default(), LocalMode::Scheduling(folder))
                .await?;
        urls::write_local(state, &coordinator.admin_url)?;
        Ok(coordinator)
    }

    /// Plans runs for this process alone, and changes nothing that the state folder has stored.
    pub async fn start_for_planning(state: &Path) -> Result<Self, ServerError> {
        std::fs::create_dir_all(state.join(FOLDER))?;
        Self::start(state, ANY_LOCAL_PORT, Settings::default(), LocalMode::Planning).await
    }

    /// Serves a state folder's stored results to this process alone. Nothing is scheduled.
    pub async fn start_for_reading(state: &Path) -> Result<Self, ServerError> {
        Self::start_for_pages(state, ANY_LOCAL_PORT, WebSettings::default()).await
    }

    /// Serves a state folder's stored results as web pages. Nothing is scheduled.
    pub async fn start_for_pages(
        state: &Path,
        listen: &str,
        web: WebSettings,
    ) -> Result<Self, ServerError> {
        if !has_database(state) {
            let storage = Storage::all_in(state);
            lost_database::check_no_files(&storage.database(), &storage.files())?;
            return Err(ServerError::Empty(state.into()));
        }
        Self::start(state, listen, Settings { web, ..Settings::default() }, LocalMode::Reading)
            .await
    }

    async fn start(
        state: &Path,
        listen: &str,
        settings: Settings,
        mode: LocalMode,
    ) -> Result<Self, ServerError> {
        let listener = port::listen(listen).await?;
        let bound = listener.local_addr()?;
        let address = urls::public_address(bound, None);
        let setup = Setup {
            files: std::path::absolute(state.join(FOLDER))?,
            url: FarmUrl { tls: false, token: String::new(), address, pin: None },
            settings: settings.into(),
            addresses: Default::default(),
        };
        let store =
            lost_database::connect(&Storage::all_in(state).database(), &setup.files).await?;
        let (mode, folder) = match mode {
            LocalMode::Reading => (Mode::Reading, None),
            LocalMode::Planning => (Mode::Planning, None),
            LocalMode::Scheduling(folder) => {
                (setup.scheduling(DEFAULT_LEASE_TIME, state)?, Some(folder))
            }
        };
        let only_reads = matches!(mode, Mode::Reading);
        let term = Term::begin(&setup, store, mode).await?;
        let port = Port::open(listener, None);
        port.serve(&term);
        let local = |role| {
            let role = if only_reads { Role::Viewer } else { role };
            let token = term.lab.access.create_transient(role);
            FarmUrl { token, address: urls::local_address(bound), ..setup.url.clone() }
        };
        let (admin_url, agent_url) = (local(Role::Admin), local(Role::Agent));
        Ok(Self { admin_url, agent_url, public_url: setup.url, port, term, _folder: folder })
    }

    /// Waits until the coordinator cannot go on.
    pub async fn failure(&mut self) -> ServerError {
        self.term.failure().await
    }

    /// Open runs stay open, and go on at the next start.
    pub async fn stop(self) {
        tokio::join!(self.term.end(), self.port.close());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_in_the_scheduler_is_told_as_one() {
        let state = tempfile::tempdir().unwrap();
        let mut coordinator = LocalCoordinator::start_private(state.path()).await.unwrap();
        coordinator.term.lab.engine.post(|_| panic!("on purpose")).await;
        let told = coordinator.failure().await.to_string();
        assert!(told.contains("scheduler has panicked") && told.contains("on purpose"), "{told}");
        coordinator.stop().await;
    }
}
