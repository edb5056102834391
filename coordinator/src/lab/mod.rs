//! The application: all that can be asked of a lab, with no gRPC or HTTP type in it. `service`,
//! `web` and `sweeps` are its callers.

pub mod access;
mod again;
mod bisect;
pub mod builds;
mod compare;
pub mod gates;
mod import;
mod live_log;
mod logs;
mod machines;
mod matrices;
mod references;
mod results;
mod runs;
#[cfg(test)]
mod tests;
mod triage;
mod unreported;

pub use bisect::BisectRequest;
pub use compare::{Base, RunChanges, RunComparison};
pub use live_log::{LiveLog, LiveLogRequest};
pub use matrices::{Matrices, Snapshot};
pub use runs::RunUpdate;
pub use triage::clusters;

use crate::Settings;
use crate::engine::Engine;
use crate::log_files::LogFiles;
use crate::store::Store;
use access::Access;
use farm_proto::FarmUrl;
use std::path::PathBuf;
use std::sync::Arc;
use tokio::sync::watch;

#[derive(Clone)]
pub struct Lab {
    pub engine: Engine,
    pub store: Store,
    pub matrices: Matrices,
    pub access: Access,
    pub logs: LogFiles,
    /// The folder of logs and uploads, which several coordinators may share.
    pub files: PathBuf,
    pub settings: Arc<Settings>,
    /// As other machines reach this coordinator, less the token.
    pub url: FarmUrl,
    /// Of all the lab's coordinators; empty where there can be only one.
    pub addresses: watch::Receiver<Vec<String>>,
    pub stopping: watch::Receiver<bool>,
}
