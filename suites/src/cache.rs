//! Small values kept on disk between runs of the agent. Losing one costs only time.

use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub struct DiskCache {
    folder: PathBuf,
}

impl DiskCache {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned() }
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_slice(&std::fs::read(self.path(key)).ok()?).ok()
    }

    pub fn put(&self, key: &str, value: &impl Serialize) {
        let write = || replace(&self.path(key), &serde_json::to_vec(value)?);
        // A full or read-only disk must not stop a suite that works without its cache.
        write().ok();
    }

    fn path(&self, key: &str) -> PathBuf {
        // Another version of `farm` may store something else under the same key.
        let key = format!("{} {key}", env!("CARGO_PKG_VERSION"));
        self.folder.join(format!("{}.json", &blake3::hash(key.as_bytes()).to_hex()[..32]))
    }
}

/// Replaces a file at once, so that a reader never sees half of it. Makes its folder if need be.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    file.persist(path)?;
    Ok(())
}
