//! Tells, without reading a file, whether it is still the one that was seen before.

use file_id::FileId;
use serde::{Deserialize, Serialize};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Changes whenever a file is written, replaced or given another mode. Its identity alone would
/// miss a write in place.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub id: FileId,
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl From<Metadata> for Stamp {
    fn from(file: Metadata) -> Self {
        let (id, size) = (FileId::new_inode(file.dev(), file.ino()), file.size());
        let modified = (file.mtime(), file.mtime_nsec());
        Self { id, size, modified, changed: (file.ctime(), file.ctime_nsec()) }
    }
}

impl Stamp {
    /// Follows links. None if there is no such file.
    pub fn of(path: &Path) -> Option<Self> {
        path.metadata().ok().map(Self::from)
    }

    /// A second write within one tick of the file system's clock would leave the stamp as it is.
    pub fn is_settled_at(&self, time: SystemTime) -> bool {
        let (seconds, nanos) = self.changed;
        let tick = Duration::from_millis(if nanos == 0 { 2000 } else { 20 });
        let changed = Duration::new(seconds.max(0) as u64, nanos as u32);
        changed + tick < time.duration_since(UNIX_EPOCH).unwrap_or_default()
    }
}
