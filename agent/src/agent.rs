//! The running agent: its start, upkeep and end.

use crate::Config;
use crate::board::Directive;
use crate::execution::Executor;
use crate::link::{Link, Refusal};
use crate::machine::Machine;
use crate::offer::Offer;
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
    pub(crate) link: Arc<Link>,
    /// Leases start for as long as this lives.
    _executor: Arc<Executor>,
}

impl Agent {
    /// Probes every driver, which blocks.
    pub fn start(config: Config, state: &Path) -> Result<Self, StartError> {
        let machine = Arc::new(Machine::open(config, state)?);
        let offer = Arc::new(Offer::open(machine.clone())?);
        machine.supervisor.release_idle();
        let executor = Executor::new(machine.clone(), offer.clone());
        let (leases, joined) = (executor.leases.clone(), Default::default());
        let link = Arc::new(Link { machine, offer, leases, joined });
        let weak = Arc::downgrade(&link);
        std::thread::spawn(move || upkeep(&weak));
        Ok(Self { link, _executor: executor })
    }

    pub fn inventory(&self) -> Inventory {
        self.link.offer.inventory.borrow().clone().completed()
    }

    /// Works for a coordinator, reconnecting for ever, until that refuses this agent.
    pub async fn serve(&self, url: &FarmUrl) -> Refusal {
        self.link.serve(url).await
    }

    pub async fn joined(&self) {
        let _ = self.link.joined.subscribe().wait_for(|joined| *joined).await;
    }

    /// Before `drain` or `halt`: tells the coordinator that the silence to come is no hang.
    pub fn announce_stop(&self) {
        if *self.link.joined.borrow() {
            self.take_leave();
        }
    }

    /// Lets the running tests end, and gives back the rest. `serve` must go on meanwhile.
    pub async fn drain(&self) {
        self.wind_down(Directive::Shorten).await;
    }

    /// Kills the running tests, and gives back everything. `serve` must go on meanwhile.
    pub async fn halt(&self) {
        self.wind_down(Directive::Stop).await;
    }

    async fn wind_down(&self, directive: Directive) {
        let Link { machine, offer, leases, .. } = &*self.link;
        offer.close();
        leases.withdraw_all(directive).await;
        let mut changes = machine.spool.changes.subscribe();
        let delivered = changes.wait_for(|()| machine.spool.is_empty());
        let _ = tokio::time::timeout(PARTING_PATIENCE, delivered).await;
        machine.supervisor.release_idle();
    }
}

fn upkeep(link: &Weak<Link>) {
    for round in 1_u32.. {
        std::thread::sleep(UPKEEP);
        let Some(link) = link.upgrade() else { return };
        // A driver may not have been ready at boot; one that never gives a device costs ever less.
        link.offer.refresh(round.is_power_of_two() && round > 2);
        link.machine.supervisor.release_idle();
    }
}
