//! The running agent: its start, upkeep and end.

use crate::Config;
use crate::board::Wish;
use crate::link::{self, Refusal};
use crate::shared::Core;
use farm_model::Inventory;
use farm_proto::FarmUrl;
use farm_state::FolderError;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

/// How often an agent looks for changed drivers and suites, besides before each use.
const UPKEEP: Duration = Duration::from_secs(10);
/// How long a stopping agent waits for its last records to be acknowledged. They keep in any case.
const PARTING_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// The options or the configuration file are at fault.
    #[error("{0}")]
    Config(String),
    #[error(transparent)]
    Folder(#[from] FolderError),
    #[error("cannot use the agent's state: {0}")]
    State(#[from] std::io::Error),
}

pub struct Agent {
    pub(crate) core: Arc<Core>,
}

impl Agent {
    /// Probes every driver, which blocks.
    pub fn start(config: Config, state: &Path) -> Result<Self, StartError> {
        config.check().map_err(StartError::Config)?;
        let core = Arc::new(Core::open(config, state)?);
        core.survey(false)?;
        core.supervisor.rest();
        let offer = core.offer();
        let found =
            |name: &&String| offer.drivers.iter().any(|driver| driver.declared.name == **name);
        if let Some(name) = core.config.drivers.keys().find(|name| !found(name)) {
            tracing::warn!(
                "the driver {name} is configured without a library, and is not registered"
            );
        }
        let weak = Arc::downgrade(&core);
        std::thread::spawn(move || upkeep(&weak));
        Ok(Self { core })
    }

    pub fn inventory(&self) -> Inventory {
        self.core.inventory.borrow().clone()
    }

    /// Works for a coordinator, reconnecting for ever, until that refuses this agent.
    pub async fn serve(&self, url: &FarmUrl) -> Refusal {
        link::serve(&self.core, url).await
    }

    pub async fn joined(&self) {
        let _ = self.core.joined.subscribe().wait_for(|joined| *joined).await;
    }

    /// Lets the running tests end, and gives back the rest. `serve` must go on meanwhile.
    pub async fn drain(&self) {
        self.wind_down(Wish::Shorten).await;
    }

    /// Kills the running tests, and gives back everything. `serve` must go on meanwhile.
    pub async fn halt(&self) {
        self.wind_down(Wish::Stop).await;
    }

    async fn wind_down(&self, wish: Wish) {
        let core = &self.core;
        core.stop_taking_work();
        core.withdraw(wish, |_| true);
        core.until_idle().await;
        let mut changes = core.spool.changes.subscribe();
        let delivered = changes.wait_for(|()| core.spool.is_empty());
        let _ = tokio::time::timeout(PARTING_PATIENCE, delivered).await;
        core.supervisor.rest();
    }
}

fn upkeep(core: &Weak<Core>) {
    for round in 1_u32.. {
        std::thread::sleep(UPKEEP);
        let Some(core) = core.upgrade() else { return };
        // A driver may not have been ready at boot; one that never gives a device costs ever less.
        core.refresh(round.is_power_of_two() && round > 2);
        core.supervisor.rest();
    }
}
