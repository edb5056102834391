//! One stretch of a coordinator's being in charge: its store, its engine and its routes.

use super::{STOP_PATIENCE, ServerError};
use crate::engine::{Engine, Mode, Numbers};
use crate::lab::access::Access;
use crate::lab::{Lab, Matrices, builds, gates};
use crate::log_files::LogFiles;
use crate::store::{Store, StoreError};
use crate::{Settings, power_cycles, service, sweeps};
use farm_proto::FarmUrl;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

const NUMBERS: &str = "last-numbers";

/// What stays the same from term to term.
pub struct Setup {
    pub files: PathBuf,
    /// Less the token.
    pub url: FarmUrl,
    pub settings: Arc<Settings>,
    /// Of all the lab's coordinators; empty where there can be only one.
    pub addresses: watch::Sender<Vec<String>>,
}

impl Setup {
    /// `folder` is one that outlasts the database.
    pub fn scheduling(&self, lease_time: Duration, folder: &Path) -> io::Result<Mode> {
        let numbers = Numbers::open(&folder.join(NUMBERS), &LogFiles::new(&self.files))?;
        Ok(Mode::Scheduling { lease_time, numbers })
    }
}

pub struct Term {
    pub lab: Lab,
    routes: axum::Router,
    stop: watch::Sender<bool>,
    engine: JoinHandle<()>,
    upkeep: JoinSet<()>,
}

/// What the port needs of a term.
#[derive(Clone)]
pub struct Handler {
    pub routes: axum::Router,
    pub trouble: watch::Receiver<Option<String>>,
    pub stopping: watch::Receiver<bool>,
}

impl Term {
    pub async fn begin(setup: &Setup, mut store: Store, mode: Mode) -> Result<Self, StoreError> {
        if mode.schedules() {
            store.take_over().await?;
        } else {
            store.reads_folder = Some(setup.files.as_path().into());
        }
        let access = Access::load(store.clone()).await?;
        let (stop, stopping) = watch::channel(false);
        let active_since = mode.schedules().then(farm_state::now);
        let (engine, task) = Engine::start(store.clone(), mode, stopping.clone()).await?;
        let (matrices, mut upkeep) = (Matrices::new(store.clone(), active_since), JoinSet::new());
        let (eager, endings) = (matrices.clone(), engine.endings.clone());
        upkeep.spawn(async move { eager.prepare(endings).await });
        let lab = Lab {
            matrices,
            engine,
            store,
            access,
            logs: LogFiles::new(&setup.files),
            files: setup.files.clone(),
            settings: setup.settings.clone(),
            url: setup.url.clone(),
            addresses: setup.addresses.subscribe(),
            stopping,
        };
        if active_since.is_some() {
            upkeep.spawn(gates::upkeep(lab.clone()));
        }
        let routes = service::routes(lab.clone()).prepare().into_axum_router();
        Ok(Self { lab, routes, stop, engine: task, upkeep })
    }

    /// From now on sweeps fire, old things expire, and silent machines are power-cycled.
    pub fn start_upkeep(&mut self) {
        self.upkeep.spawn(builds::upkeep(self.lab.clone()));
        self.upkeep.spawn(sweeps::upkeep(self.lab.clone()));
        for (agent, rule) in self.lab.settings.power_cycles.clone() {
            self.upkeep.spawn(power_cycles::watch(self.lab.clone(), agent, rule));
        }
    }

    pub fn handler(&self) -> Handler {
        let trouble = self.lab.engine.trouble.clone();
        Handler { routes: self.routes.clone(), trouble, stopping: self.stop.subscribe() }
    }

    /// Waits until the term cannot go on: it is deposed, or one of its tasks has panicked.
    pub async fn failure(&mut self) -> ServerError {
        loop {
            tokio::select! {
                end = &mut self.engine => return match end {
                    Ok(()) => StoreError::Deposed.into(),
                    Err(panic) => ServerError::Panic("scheduler", panic),
                },
                Some(end) = self.upkeep.join_next() => if let Err(panic) = end {
                    return ServerError::Panic("upkeep", panic);
                },
            }
        }
    }

    /// Open runs stay open, and go on in the next term.
    pub async fn end(mut self) {
        self.stop.send_replace(true);
        self.upkeep.abort_all();
        // A commit that is cut off has acknowledged nothing, and is sent again.
        if !self.engine.is_finished()
            && tokio::time::timeout(STOP_PATIENCE, &mut self.engine).await.is_err()
        {
            self.engine.abort();
        }
        let _ = tokio::time::timeout(STOP_PATIENCE, self.lab.store.close()).await;
    }
}
