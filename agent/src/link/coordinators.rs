//! The addresses of a lab's standby coordinators, which an agent learns and keeps across restarts.

use farm_proto::FarmUrl;
use std::path::{Path, PathBuf};

pub struct Coordinators {
    file: PathBuf,
    /// As the agent was given it. What was learned through another URL is another lab's.
    given: FarmUrl,
}

impl Coordinators {
    pub fn new(folder: &Path, given: &FarmUrl) -> Self {
        Self { file: folder.join("coordinators"), given: given.clone() }
    }

    fn key(&self) -> String {
        blake3::hash(self.given.reveal().as_bytes()).to_string()
    }

    /// The given URL, with the addresses that were learned through it.
    pub fn url(&self) -> FarmUrl {
        let text = std::fs::read_to_string(&self.file).unwrap_or_default();
        let addresses = text.strip_prefix(&self.key()).unwrap_or_default().split_whitespace();
        self.given.with_addresses(&addresses.map(Into::into).collect::<Vec<_>>())
    }

    /// Should the file not be written, the addresses still hold until the agent stops.
    pub fn remember(&self, url: &FarmUrl) {
        let addresses: Vec<_> = url.each().map(|url| url.address).collect();
        let text = format!("{}\n{}\n", self.key(), addresses.join("\n"));
        let _ = farm_state::write_private(&self.file, text.as_bytes());
    }
}
