//! Digests of a suite's files, which are read again only when their metadata has changed.

use crate::cache::DiskCache;
use farm_model::SuiteError;
use farm_state::Stamp;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;
use walkdir::WalkDir;

/// The files that make up a build.
#[derive(Default)]
pub struct FileSet {
    pub files: Vec<PathBuf>,
    /// Whatever changes when a file joins or leaves.
    pub folders: Vec<PathBuf>,
    /// The files that matter only to the tests that name them.
    pub named: HashSet<PathBuf>,
}

impl FileSet {
    /// The files under `root` that are `wanted`, hidden ones and CMake's aside, in a fixed order.
    pub fn under(root: &Path, wanted: impl Fn(&Path) -> bool) -> Self {
        Self::under_except(root, |_| false, wanted)
    }

    /// Adds what is [`Self::under`] a path, and watches the path itself, should it appear later.
    pub fn add(&mut self, path: PathBuf, wanted: impl Fn(&Path) -> bool) {
        let part = Self::under(&path, wanted);
        self.files.extend(part.files);
        self.folders.extend(part.folders.into_iter().chain([path]));
    }

    /// As [`Self::under`], without the folders that are `foreign`.
    pub fn under_except(
        root: &Path,
        foreign: impl Fn(&Path) -> bool,
        wanted: impl Fn(&Path) -> bool,
    ) -> Self {
        let mut set = Self::default();
        let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
        let entries = walk.filter_entry(|entry| {
            let is_foreign = || entry.file_type().is_dir() && foreign(entry.path());
            entry.depth() == 0
                || !(is_private(&entry.file_name().to_string_lossy()) || is_foreign())
        });
        // A dangling link or a loop holds nothing that could run.
        for entry in entries.flatten() {
            if entry.file_type().is_dir() {
                set.folders.push(entry.into_path());
            } else if entry.file_type().is_file() && wanted(entry.path()) {
                set.files.push(entry.into_path());
            }
        }
        set
    }
}

/// Whether a file or folder of this name is no part of any suite.
pub fn is_private(name: &str) -> bool {
    name.starts_with('.') || name == "CMakeFiles"
}

type Stamps = HashMap<PathBuf, Option<Stamp>>;

/// A digest, and all that it rests on.
struct KnownBuild {
    digest: String,
    common: Stamps,
    named: Stamps,
}

fn is_unchanged((path, stamp): (&PathBuf, &Option<Stamp>)) -> bool {
    Stamp::of(path) == *stamp
}

#[derive(Default)]
struct Memory {
    /// Not a `moka` cache: it is saved whole, and nothing may be evicted from it.
    files: HashMap<PathBuf, (Stamp, String)>,
    unsaved: bool,
    build: Option<KnownBuild>,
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

    /// One digest for the content of a set of files and their paths below `root`.
    pub fn build(
        &self,
        root: &Path,
        list_files: impl FnOnce() -> Result<FileSet, SuiteError>,
    ) -> Result<String, SuiteError> {
        let mut memory = self.memory();
        if let Some(KnownBuild { digest, common, named }) = &memory.build
            && common.iter().chain(named).all(is_unchanged)
        {
            return Ok(digest.clone());
        }
        let started = SystemTime::now();
        let FileSet { files, folders, named } = list_files()?;
        let stamps: Vec<_> =
            files.iter().chain(&folders).map(|path| (path.clone(), Stamp::of(path))).collect();
        // What changed while the files were listed may be missing from the list.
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
        memory.build = settled.then(|| KnownBuild { digest: digest.clone(), common, named });
        self.save(&mut memory);
        Ok(digest)
    }

    /// The last build's digest, if these of its named files and all its common ones are unchanged.
    pub fn last_build_for(&self, mut files: impl Iterator<Item = PathBuf>) -> Option<String> {
        let memory = self.memory();
        let KnownBuild { digest, common, named } = memory.build.as_ref()?;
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
