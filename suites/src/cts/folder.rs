//! The files of a CTS build: where its binaries are, and which files are its inputs.

use super::invocation::Invocation;
use crate::digest::FileSet;
use crate::program::{file_name, has_ending, is_executable, is_library};
use farm_model::SuiteError;
use std::path::{Path, PathBuf};

/// Folders of files that tests read. Any other data file may be one that a test wrote.
const INPUT_FOLDERS: &[&str] =
    &["spirv_bin", "includeTestDirectory", "secondIncludeTestDirectory", "shaders"];

/// `test_conformance`, or a flat folder of binaries.
pub struct CtsFolder {
    pub root: PathBuf,
}

impl CtsFolder {
    pub fn open(path: &Path) -> Result<Self, SuiteError> {
        let nested = path.join("test_conformance");
        let folder = Self { root: if nested.is_dir() { nested } else { path.to_owned() } };
        let cause = match std::fs::read_dir(&folder.root) {
            Err(error) => error.to_string(),
            Ok(_) if folder.binaries().is_empty() => "it has no program named test_*".into(),
            Ok(_) => return Ok(folder),
        };
        Err(SuiteError::Lab(format!(
            "{} is no build of the OpenCL CTS: {cause}; give the build folder or its \
             test_conformance",
            path.display()
        )))
    }

    pub fn binaries(&self) -> Vec<Invocation> {
        let found = FileSet::under(&self.root, |path| is_test(path) && is_executable(path));
        let relative = found.files.iter().filter_map(|path| path.strip_prefix(&self.root).ok());
        relative
            .map(|path| Invocation { path: path.display().to_string(), arguments: Vec::new() })
            .collect()
    }

    pub fn inventory(&self) -> FileSet {
        FileSet::under(&self.root, |path| {
            let mut folders = path.strip_prefix(&self.root).unwrap_or(path).iter();
            is_test(path)
                || is_library(path)
                || has_ending(path, &["zip", SCRIPT])
                || folders.any(|name| INPUT_FOLDERS.iter().any(|input| name == *input))
                || (path.extension().is_none() && is_executable(path))
        })
    }

    /// The row's binary, where a build puts it or else where an installation does.
    pub fn program(&self, row: &Invocation) -> Result<PathBuf, SuiteError> {
        let mut places = [&row.path, row.file_name()].into_iter().map(|path| self.root.join(path));
        let cause = match places.find(|path| path.is_file()) {
            Some(path) if is_executable(&path) => return Ok(path),
            Some(_) => "is not executable; restore its permissions",
            None => "is missing; build it, or take its row out of the list",
        };
        Err(SuiteError::Lab(format!("{} in {} {cause}", row.path, self.root.display())))
    }
}

/// The extension of a file that tells the binary beside it which tests to play.
pub const SCRIPT: &str = "script";

fn is_test(path: &Path) -> bool {
    file_name(path).starts_with("test_") && path.extension().is_none()
}
