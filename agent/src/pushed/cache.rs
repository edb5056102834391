//! The builds on this machine's disk, within a bound: a vault of their files, and for each build a
//! folder `unpacked/DIGEST` with its working copy.

use super::WorkingCopy;
use crate::host;
use farm_builds::{Digest, Error, Manifest, Result, Unpacked, Vault};
use farm_model::{ByteSize, short_digest};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::SystemTime;

/// Left free for results and for the tests' own files.
const DISK_RESERVE: u64 = 64 << 20;

/// Not `moka`, which is in memory and evicts as it likes: this outlives the agent, must make room
/// before a download, and must keep what tests are using.
pub struct BuildCache {
    pub vault: Vault,
    folder: PathBuf,
    limit: ByteSize,
    copies: BTreeMap<Digest, Weak<WorkingCopy>>,
}

impl BuildCache {
    pub fn new(folder: PathBuf, limit: ByteSize) -> Self {
        Self { vault: Vault::cache(folder.clone()), folder, limit, copies: BTreeMap::new() }
    }

    fn folder_of(&self, build: Digest) -> PathBuf {
        self.folder.join("unpacked").join(build.to_string())
    }

    /// A copy that tests may be running in, and that must therefore not be restored.
    pub fn in_use(&self, build: Digest) -> Option<Arc<WorkingCopy>> {
        self.copies.get(&build)?.upgrade().filter(|copy| copy.damage().is_none())
    }

    /// Removes the builds that have lain unused longest until this one fits.
    pub fn admit(&mut self, build: Digest, manifest: &Manifest, wanted: &[Digest]) -> Result<()> {
        let folder = self.folder_of(build);
        let mark_used = fs::create_dir_all(&folder)
            .and_then(|()| File::open(&folder)?.set_modified(SystemTime::now()));
        mark_used.map_err(|error| Error::Io(folder.clone(), error))?;
        // How well a file compresses is known only once it is here.
        let contents = manifest.contents().into_iter();
        let lacking =
            contents.filter_map(|(file, size)| Some(size.saturating_sub(self.vault.lacks(file)?)));
        let unpacked = manifest.bytes().saturating_sub(size_of(&folder.join("files")));
        let need = lacking.fold(unpacked, u64::saturating_add);
        if need == 0 {
            return Ok(());
        }
        self.copies.retain(|_, copy| copy.strong_count() > 0);
        let is_spare = |other: &Digest| {
            *other != build && !wanted.contains(other) && !self.copies.contains_key(other)
        };
        let mut spare = self.builds().into_iter().filter(is_spare).filter(|_| need <= self.limit.0);
        loop {
            let in_bound = self.limit.0.saturating_sub(size_of(&self.folder));
            let on_disk = host::free_disk(&self.folder).saturating_sub(DISK_RESERVE);
            if need <= in_bound.min(on_disk) {
                return Ok(());
            }
            let Some(oldest) = spare.next() else {
                let room = match need > on_disk {
                    true => format!("the disk has {}; free some", ByteSize(on_disk)),
                    false => format!(
                        "the agent's cache of {} has too little left; raise build_cache",
                        self.limit
                    ),
                };
                return Err(Error::Refused(format!("it needs {}, and {room}", ByteSize(need))));
            };
            self.evict(oldest)?;
        }
    }

    /// The one that has lain unused longest comes first.
    fn builds(&self) -> Vec<Digest> {
        let folders = fs::read_dir(self.folder.join("unpacked")).into_iter().flatten().flatten();
        let mut folders: Vec<_> = folders.collect();
        folders.sort_by_cached_key(|folder| folder.metadata().and_then(|f| f.modified()).ok());
        folders.iter().filter_map(|folder| folder.file_name().to_str()?.parse().ok()).collect()
    }

    fn evict(&self, build: Digest) -> Result<()> {
        tracing::info!("the build {} leaves the cache", short_digest(&build.to_string()));
        Unpacked::remove(&self.folder_of(build))?;
        let needed = self.vault.needed_by(self.builds())?;
        self.vault.discard(|file, _| !needed.contains(&file))
    }

    /// Undoes whatever earlier tests have done to the working copy.
    pub fn unpack(&mut self, build: Digest, manifest: Manifest) -> Result<Arc<WorkingCopy>> {
        let folder = self.folder_of(build);
        let files = Unpacked::restore(&folder.join("files"), &manifest, &self.vault)?;
        let (digest, role, damage) = (build.into(), manifest.role, Default::default());
        let copy = Arc::new(WorkingCopy { digest, role, folder, files, damage });
        self.copies.insert(build, Arc::downgrade(&copy));
        Ok(copy)
    }
}

/// Of the files in a folder and below it.
fn size_of(folder: &Path) -> u64 {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten().flat_map(|e| e.metadata());
    files.filter(|file| file.is_file()).map(|file| file.len()).sum()
}
