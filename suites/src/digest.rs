//! Digests of a suite's files, which are read again only when their metadata has changed.

use crate::cache::DiskCache;
use farm_model::SuiteError;
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use walkdir::WalkDir;

/// The files that make up a build.
#[derive(Default)]
pub struct Inventory {
    pub files: Vec<PathBuf>,
    /// Whatever changes when a file joins or leaves.
    pub folders: Vec<PathBuf>,
    /// The files that matter only to the tests that name them.
    pub named: HashSet<PathBuf>,
}

impl Inventory {
    /// The files under `root` that are `wanted`, hidden ones and CMake's aside, in a fixed order.
    pub fn under(root: &Path, wanted: impl Fn(&Path) -> bool) -> Self {
        let mut inventory = Self::default();
        let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
        let entries = walk.filter_entry(|entry| {
            entry.depth() == 0 || !is_private(&entry.file_name().to_string_lossy())
        });
        // A dangling link or a loop holds nothing that could run.
        for entry in entries.flatten() {
            if entry.file_type().is_dir() {
                inventory.folders.push(entry.into_path());
            } else if entry.file_type().is_file() && wanted(entry.path()) {
                inventory.files.push(entry.into_path());
            }
        }
        inventory
    }
}

/// Whether a file or folder of this name is no part of any suite.
pub fn is_private(name: &str) -> bool {
    name.starts_with('.') || name == "CMakeFiles"
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Stamp {
    inode: u64,
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        Some(Self {
            inode: metadata.ino(),
            size: metadata.size(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        })
    }

    /// A second write within one tick of the file system's clock would leave the stamp as it is.
    fn is_settled_at(&self, time: SystemTime) -> bool {
        let (seconds, nanos) = self.changed;
        let tick = Duration::from_millis(if nanos == 0 { 2000 } else { 20 });
        let changed = Duration::new(seconds.max(0) as u64, nanos as u32);
        changed + tick < time.duration_since(UNIX_EPOCH).unwrap_or_default()
    }
}

type Stamps = HashMap<PathBuf, Option<Stamp>>;

/// A digest, and all that it rests on.
struct Build {
    digest: String,
    common: Stamps,
    named: Stamps,
}

fn is_unchanged((path, stamp): (&PathBuf, &Option<Stamp>)) -> bool {
    Stamp::of(path) == *stamp
}

#[derive(Default)]
struct Memory {
    files: HashMap<PathBuf, (Stamp, String)>,
    unsaved: bool,
    build: Option<Build>,
}

pub struct Digests {
    cache: DiskCache,
    memory: Mutex<Memory>,
}

const KEY: &str = "digests";

impl Digests {
    pub fn new(cache_folder: &Path) -> Self {
        let cache = DiskCache::new(cache_folder);
        let memory = Memory { files: cache.get(KEY).unwrap_or_default(), ..Memory::default() };
        Self { cache, memory: Mutex::new(memory) }
    }

    pub fn file(&self, path: &Path) -> Result<String, SuiteError> {
        let mut memory = self.memory();
        let digest = memory.digest(path);
        self.save(&mut memory);
        digest
    }

    /// One digest for the content of an inventory's files and their paths below `root`.
    pub fn build(
        &self,
        root: &Path,
        take_inventory: impl FnOnce() -> Result<Inventory, SuiteError>,
    ) -> Result<String, SuiteError> {
        let mut memory = self.memory();
        if let Some(Build { digest, common, named }) = &memory.build
            && common.iter().chain(named).all(is_unchanged)
        {
            return Ok(digest.clone());
        }
        let started = SystemTime::now();
        let Inventory { files, folders, named } = take_inventory()?;
        let stamps: Vec<_> =
            files.iter().chain(&folders).map(|path| (path.clone(), Stamp::of(path))).collect();
        // What changed while the inventory was taken may be missing from it.
        let settled = stamps.iter().flat_map(|(_, stamp)| stamp).all(|s| s.is_settled_at(started));

        let mut hasher = blake3::Hasher::new();
        for path in &files {
            let content = memory.digest(path).unwrap_or_else(|_| "unreadable".into());
            let name = path.strip_prefix(root).unwrap_or(path).display();
            let runs = crate::program::is_executable(path);
            hasher.update(format!("{name}\0{runs}\0{content}\0").as_bytes());
        }
        let digest = hasher.finalize().to_hex()[..32].to_owned();
        let (named, common) = stamps.into_iter().partition(|(path, _)| named.contains(path));
        memory.build = settled.then(|| Build { digest: digest.clone(), common, named });
        self.save(&mut memory);
        Ok(digest)
    }

    /// The last build's digest, if these of its named files and all its common ones are unchanged.
    pub fn last_build_for(&self, mut files: impl Iterator<Item = PathBuf>) -> Option<String> {
        let memory = self.memory();
        let Build { digest, common, named } = memory.build.as_ref()?;
        let holds = files.all(|file| named.get_key_value(&file).is_some_and(is_unchanged))
            && common.iter().all(is_unchanged);
        holds.then(|| digest.clone())
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn save(&self, memory: &mut Memory) {
        if std::mem::take(&mut memory.unsaved) {
            self.cache.put(KEY, &memory.files);
        }
    }
}

impl Memory {
    fn digest(&mut self, path: &Path) -> Result<String, SuiteError> {
        let stamp = Stamp::of(path).filter(|stamp| stamp.is_settled_at(SystemTime::now()));
        if let Some((known, digest)) = self.files.get(path)
            && Some(*known) == stamp
        {
            return Ok(digest.clone());
        }
        let mut hasher = blake3::Hasher::new();
        File::open(path).and_then(|file| hasher.update_reader(file).map(drop)).map_err(
            |error| {
                SuiteError::Lab(format!(
                    "cannot read {}: {error}; repair the suite",
                    path.display()
                ))
            },
        )?;
        let digest = hasher.finalize().to_hex().to_string();
        if let Some(stamp) = stamp {
            self.files.insert(path.to_owned(), (stamp, digest.clone()));
            self.unsaved = true;
        }
        Ok(digest)
    }
}
