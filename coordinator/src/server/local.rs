//! A coordinator for one command on one state folder.

use super::front::{self, Front};
use super::term::{Charge, Site, Term};
use super::{DATABASE, DEFAULT_LEASE_TIME, FOLDER, StartError, has_database, urls};
use crate::store::Store;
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
    front: Front,
    term: Term,
    _folder: Option<Folder>,
}

impl LocalCoordinator {
    /// Serves this machine alone, and leaves the URLs of a lab on the same folder as they are.
    pub async fn start_private(state: &Path) -> Result<Self, StartError> {
        let folder = Folder::lock(&state.join(FOLDER))?;
        let coordinator =
            Self::start(state, ANY_LOCAL_PORT, Settings::default(), Some(folder)).await?;
        urls::write_local(state, &coordinator.admin_url)?;
        Ok(coordinator)
    }

    /// Serves a state folder's stored results to this process alone. Nothing is scheduled.
    pub async fn start_for_reading(state: &Path) -> Result<Self, StartError> {
        Self::start_for_pages(state, ANY_LOCAL_PORT, WebSettings::default()).await
    }

    /// Serves a state folder's stored results as web pages. Nothing is scheduled.
    pub async fn start_for_pages(
        state: &Path,
        listen: &str,
        web: WebSettings,
    ) -> Result<Self, StartError> {
        if !has_database(state) {
            return Err(StartError::Empty(state.into()));
        }
        Self::start(state, listen, Settings { web, ..Settings::default() }, None).await
    }

    /// Only the holder of the folder's lock schedules.
    async fn start(
        state: &Path,
        listen: &str,
        settings: Settings,
        folder: Option<Folder>,
    ) -> Result<Self, StartError> {
        let listener = front::listen(listen).await?;
        let bound = listener.local_addr()?;
        let address = urls::public_address(bound, None);
        let site = Site {
            files: std::path::absolute(state.join(FOLDER))?,
            url: FarmUrl { tls: false, token: String::new(), address, pin: None },
            settings: settings.into(),
            addresses: Default::default(),
        };
        let charge =
            folder.as_ref().map_or(Charge::Reading, |_| Charge::Scheduling(DEFAULT_LEASE_TIME));
        let store = Store::open(&site.files.join(DATABASE)).await?;
        let term = Term::begin(&site, store, charge).await?;
        let front = Front::open(listener, None);
        front.serve(&term);
        let local = |role| {
            let role = if folder.is_some() { role } else { Role::Viewer };
            let token = term.services.access.create_transient(role);
            FarmUrl { token, address: urls::local_address(bound), ..site.url.clone() }
        };
        let (admin_url, agent_url) = (local(Role::Admin), local(Role::Agent));
        Ok(Self { admin_url, agent_url, public_url: site.url, front, term, _folder: folder })
    }

    /// Waits until the coordinator cannot go on: another has taken over its database.
    pub async fn failed(&mut self) {
        self.term.deposed().await;
    }

    /// Open runs stay open, and go on at the next start.
    pub async fn stop(self) {
        tokio::join!(self.term.end(), self.front.close());
    }
}
