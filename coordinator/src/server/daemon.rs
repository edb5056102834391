//! A lab's coordinator: `farm coordinator`.

use super::port::{self, Port};
use super::term::{Setup, Term};
use super::{ServerError, Storage, failover, lost_database, urls};
use crate::store::Database;
use crate::{Security, Settings};
use farm_proto::FarmUrl;
use farm_state::Folder;
use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Debug, Clone)]
pub struct DaemonConfig {
    pub storage: Storage,
    pub listen: String,
    /// The name, and perhaps port, by which other machines reach this one.
    pub advertise: Option<String>,
    pub security: Security,
    pub lease_time: Duration,
    pub settings: Settings,
}

pub struct Daemon {
    state: PathBuf,
    pub(super) database: Database,
    lease_time: Duration,
    local_address: String,
    pub(super) setup: Setup,
    pub(super) port: Port,
    term: Option<Term>,
    folder: Folder,
}

impl Daemon {
    /// Takes the state folder and the port. Requests are turned away until `serve`.
    pub async fn open(config: DaemonConfig) -> Result<Self, ServerError> {
        let folder = Folder::lock(&config.storage.folder())?;
        let (database, files) = (config.storage.database(), config.storage.make_files_folder()?);
        lost_database::check_file(&database, &files)?;
        let listener = port::listen(&config.listen).await?;
        let bound = listener.local_addr()?;
        let (tls, pin) = config.security.acceptor(bound, &files).map_err(ServerError::Tls)?.unzip();
        let address = urls::public_address(bound, config.advertise.as_deref());
        let url = FarmUrl { tls: pin.is_some(), token: String::new(), address, pin };
        config.storage.note_what_is_elsewhere()?;
        Ok(Self {
            state: config.storage.state,
            database,
            lease_time: config.lease_time,
            local_address: urls::local_address(bound),
            setup: Setup {
                files,
                url,
                settings: config.settings.into(),
                addresses: Default::default(),
            },
            port: Port::open(listener, tls),
            term: None,
            folder,
        })
    }

    /// Serves the lab, or stands by, until it cannot go on.
    pub async fn serve(&mut self) -> Result<Infallible, ServerError> {
        match self.database {
            Database::Sqlite(_) => self.lead(None).await,
            Database::Postgres(_) => failover::take_part(self).await,
        }
    }

    /// Begins a term, and keeps the URL files true until another coordinator takes over.
    pub(super) async fn lead(&mut self, files_id: Option<&str>) -> Result<Infallible, ServerError> {
        let store = lost_database::connect(&self.database, &self.setup.files).await?;
        // Beside the database's folder, which a restore replaces, or where all coordinators see it.
        let is_shared = self.setup.files != self.folder.path();
        let lasting = if is_shared { &self.setup.files } else { &self.state };
        let mode = self.setup.scheduling(self.lease_time, lasting)?;
        let term = self.term.insert(Term::begin(&self.setup, store, mode).await?);
        if let Some(id) = files_id {
            term.lab.store.set_files_id(id).await?;
        }
        // A frozen predecessor keeps its locks on the files that it was receiving.
        if let Err(error) = term.lab.vault().discard_locked_partials() {
            tracing::warn!("cannot take over unfinished uploads: {error}");
        }
        let mut addresses = self.setup.addresses.subscribe();
        let mut is_new = true;
        loop {
            let others = addresses.borrow_and_update().clone();
            let url = self.setup.url.with_addresses(&others);
            let token = urls::write_public(&self.state, &term.lab.access, &url).await?;
            // The lasting token, so that a client on this folder outlives a restart.
            let local = FarmUrl { token, address: self.local_address.clone(), ..url };
            urls::write_local(&self.state, &local.with_addresses(&others))?;
            if std::mem::take(&mut is_new) {
                self.port.serve(term);
                term.start_upkeep();
                let (url, state) = (&self.setup.url, self.state.display());
                tracing::info!(
                    "listening at {url}; agents join with {state}/agent.url, \
                     and users with {state}/admin.url"
                );
            }
            tokio::select! {
                failure = term.failure() => return Err(failure),
                _ = addresses.changed() => {}
            }
        }
    }

    pub(super) fn has_led(&self) -> bool {
        self.term.is_some()
    }

    pub(super) async fn step_down(&mut self) {
        if let Some(term) = self.term.take() {
            term.end().await;
        }
    }

    pub async fn stop(mut self) {
        self.port.stand_by("the coordinator is stopping");
        self.step_down().await;
        self.port.close().await;
    }
}
