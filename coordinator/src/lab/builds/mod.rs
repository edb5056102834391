//! The lab's pushed builds: taking them in, naming them in runs, and letting them go.

mod expiry;
mod line;
mod pinning;
mod pushing;

pub use expiry::upkeep;
pub use line::{line, pick};
pub use pushing::Pushed;

use crate::lab::Lab;
use farm_builds::Vault;
use farm_model::ByteSize;
use std::time::Duration;
use tokio::sync::Mutex;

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

impl Lab {
    pub fn vault(&self) -> Vault {
        Vault::durable(self.files.join("uploads"))
    }
}
