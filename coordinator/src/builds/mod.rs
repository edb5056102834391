//! The lab's pushed builds: taking them in, naming them in runs, and letting them go.

mod expiry;
mod pinning;
mod pushing;

pub use expiry::upkeep;
pub use pushing::Pushed;

use crate::service::Services;
use farm_builds::{Error, Vault};
use farm_model::ByteSize;
use std::time::Duration;
use tokio::sync::Mutex;
use tonic::Status;

/// Held while builds are added, pinned or removed, so that none loses its files as it gains a user.
/// Only the active coordinator does any of these.
static CHANGING: Mutex<()> = Mutex::const_new(());

#[derive(Debug, Clone)]
pub struct Settings {
    /// The most that a build's files may take together, uncompressed.
    pub most_bytes: ByteSize,
    /// How long a build is kept once nothing refers to it.
    pub keep: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self { most_bytes: ByteSize(8 << 30), keep: Duration::from_secs(30 * 86_400) }
    }
}

impl Services {
    pub fn vault(&self) -> Vault {
        Vault::durable(self.files.join("uploads"))
    }
}

/// What a client is told of an error.
pub fn status(error: Error) -> Status {
    match error {
        Error::Refused(cause) => Status::invalid_argument(cause),
        Error::Damaged(_) => Status::data_loss(error.to_string()),
        Error::Missing(_) => Status::not_found(error.to_string()),
        Error::Contended(_) => Status::aborted(error.to_string()),
        Error::Io(..) => Status::resource_exhausted(format!("the coordinator cannot use {error}")),
    }
}
