//! Finds GoogleTest binaries without running anything: a build folder holds other programs too.

use crate::SuiteConfig;
use crate::cache::DiskCache;
use crate::digest::{Digests, FileSet};
use crate::program::{file_name, has_ending, is_executable, is_library, stays_inside};
use farm_model::SuiteError;
use regex::bytes::regex;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub struct Binaries {
    pub root: PathBuf,
    /// The name of the binary in `root`, if the suite is that one alone.
    only: Option<String>,
    /// Whether a file is built with GoogleTest, by its digest.
    answers: DiskCache,
}

impl Binaries {
    pub fn open(config: &SuiteConfig, digests: &Digests) -> Result<Self, SuiteError> {
        let path = &config.path;
        let (root, only) = match path.parent() {
            Some(folder) if !path.is_dir() => (folder, Some(file_name(path).to_owned())),
            _ => (path.as_path(), None),
        };
        let binaries = Self { root: root.to_owned(), only, answers: DiskCache::new(&config.cache) };
        let cause = match path.metadata() {
            Err(error) => error.to_string(),
            Ok(_)
                if binaries.inventory().files.iter().any(|file| binaries.is_one(file, digests)) =>
            {
                return Ok(binaries);
            }
            Ok(_) => "no executable there is built with GoogleTest".into(),
        };
        Err(SuiteError::Lab(format!(
            "{} is no GoogleTest suite: {cause}; give a test binary, or a folder of them",
            path.display()
        )))
    }

    pub fn is_folder(&self) -> bool {
        self.only.is_none()
    }

    /// The programs, with the libraries and device code beside them.
    pub fn inventory(&self) -> FileSet {
        match &self.only {
            Some(name) => FileSet { files: vec![self.root.join(name)], ..FileSet::default() },
            None => FileSet::under(&self.root, |path| {
                has_ending(path, &["bin", "spv"]) || is_library(path) || is_executable(path)
            }),
        }
    }

    /// Relative to the root.
    pub fn all(&self, digests: &Digests) -> Vec<String> {
        let files = self.inventory().files;
        let binaries = files.iter().filter(|path| self.is_one(path, digests));
        let relative = binaries.filter_map(|path| path.strip_prefix(&self.root).ok());
        relative.map(|path| path.display().to_string()).collect()
    }

    /// The path of one of [`Self::all`].
    pub fn find(&self, relative: &str, digests: &Digests) -> Option<PathBuf> {
        let belongs = self.only.as_ref().map_or_else(|| stays_inside(relative), |n| n == relative);
        Some(self.root.join(relative)).filter(|path| belongs && self.is_one(path, digests))
    }

    fn is_one(&self, path: &Path, digests: &Digests) -> bool {
        let decide = || {
            let key = format!("gtest {} {}", self.is_folder(), digests.file(path).ok()?);
            self.answers.get(&key).or_else(|| {
                let answer = self.has_marks(path).ok()?;
                self.answers.put(&key, &answer);
                Some(answer)
            })
        };
        is_executable(path) && !is_library(path) && decide() == Some(true)
    }

    fn has_marks(&self, path: &Path) -> io::Result<bool> {
        let mut file = File::open(path)?;
        let mut window = Vec::new();
        file.by_ref().take(2).read_to_end(&mut window)?;
        if window == b"#!" {
            // A script that the owner has named is a wrapper. One that is merely found may do anything.
            return Ok(!self.is_folder());
        }
        while file.by_ref().take(1 << 20).read_to_end(&mut window)? > 0 {
            if regex!("gtest_list_tests|InitGoogleTest|libgtest").is_match(&window) {
                return Ok(true);
            }
            // What stays may be the start of a mark.
            window.drain(..window.len().saturating_sub(32));
        }
        Ok(false)
    }
}
