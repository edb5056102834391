//! A CMake build folder: where it is, where it was made, and which of its files make up the build.

use super::moved::mentions;
use crate::digest::FileSet;
use crate::program::{entries, has_ending, is_executable, is_library};
use farm_model::{SuiteError, text};
use regex::regex;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

const TEST_FILE: &str = "CTestTestfile.cmake";

pub struct BuildFolder {
    pub build: PathBuf,
    /// `build`, or the source folder if the suite is that, with the build inside.
    pub root: PathBuf,
    /// What CMake's files call `root`.
    pub recorded_root: String,
    recorded_sources: Option<PathBuf>,
}

fn read(path: &Path) -> String {
    text::decode(&fs::read(path).unwrap_or_default()).into_owned()
}

impl BuildFolder {
    pub fn find(path: &Path) -> Result<Self, SuiteError> {
        let is_build = |folder: &PathBuf| folder.join(TEST_FILE).is_file();
        let own = Some(path.to_owned()).filter(is_build);
        let builds = own.map_or_else(|| entries(path).filter(is_build).collect(), |own| vec![own]);
        let [build] = &builds[..] else {
            let cause = match builds.len() {
                0 => format!("has no {TEST_FILE}; give a build folder in which ctest finds tests"),
                count => format!("holds {count} build folders; give one of them"),
            };
            return Err(SuiteError::Lab(format!("{} {cause}", path.display())));
        };
        let head = read(&build.join(TEST_FILE));
        let recorded = |start| head.lines().find_map(|l| l.strip_prefix(start)).map(PathBuf::from);
        let recorded_build = recorded("# Build directory: ").unwrap_or(build.clone());
        let recorded_sources = recorded("# Source directory: ");
        let has_sources = build != path
            && recorded_build.parent() == recorded_sources.as_deref()
            && recorded_build.file_name() == build.file_name();
        let (root, recorded_root) = match recorded_sources.as_ref().filter(|_| has_sources) {
            Some(sources) => (path.to_owned(), sources),
            None => (build.clone(), &recorded_build),
        };
        let recorded_root = recorded_root.display().to_string();
        let recorded_sources = recorded_sources.filter(|_| !has_sources);
        Ok(Self { build: build.clone(), root, recorded_root, recorded_sources })
    }

    pub fn has_moved(&self) -> bool {
        fs::canonicalize(&self.recorded_root).ok() != self.root.canonicalize().ok()
    }

    /// The source folder, if it is neither in the suite nor on this machine.
    pub fn lost_sources(&self) -> Option<String> {
        let lost = self.recorded_sources.as_ref().filter(|sources| !sources.exists());
        lost.map(|sources| sources.display().to_string())
    }

    /// Tests write into a build folder, and even compile there. So only these count: the files that
    /// declare tests, the programs that those name, and the libraries where CMake puts them.
    pub fn inventory(&self) -> FileSet {
        let (mut files, mut watched) = (BTreeSet::new(), BTreeSet::new());
        let mut folders = BTreeSet::from(["", "bin", "lib"].map(|name| self.build.join(name)));
        let mut unread = vec![(self.build.join(TEST_FILE), self.build.clone())];
        let mut seen = BTreeSet::new();
        while let Some((file, folder)) = unread.pop() {
            if !file.canonicalize().is_ok_and(|real| seen.insert(real)) {
                continue;
            }
            let text = read(&file);
            files.insert(file);
            for found in regex!(r#"(?mi)^\s*subdirs\("?([^")]+)"#).captures_iter(&text) {
                let inner = self.paths_in(&found[1]).next().unwrap_or(folder.join(&found[1]));
                unread.push((inner.join(TEST_FILE), inner.clone()));
                folders.insert(inner);
            }
            // The old form of `add_test` names a program relative to its folder.
            let words = text.split('"').skip(1).step_by(2).filter(|word| !word.starts_with('/'));
            let relative = words.map(|word| folder.join(word)).filter(|path| is_executable(path));
            for path in self.paths_in(&text).chain(relative) {
                if is_executable(&path) {
                    files.insert(path.clone());
                } else if has_ending(&path, &["cmake"]) && path.is_file() {
                    unread.push((path.clone(), folder.clone()));
                }
                // A program may not have been built yet.
                watched.extend(path.parent().map(Path::to_owned));
            }
        }
        let libraries = folders.iter().flat_map(|folder| entries(folder));
        files.extend(libraries.filter(|path| is_library(path) && path.is_file()));
        let folders = folders.into_iter().chain(watched).collect();
        FileSet { files: files.into_iter().collect(), folders, ..FileSet::default() }
    }

    /// Where the files are now that a text names below the root.
    fn paths_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = PathBuf> + 'a {
        mentions(text, &self.recorded_root).filter_map(|at| {
            let rest = text[at + self.recorded_root.len()..].strip_prefix('/')?;
            // A bracket may be part of a name, or end CMake's `[==[…]==]`.
            let name = rest.split(['"', '#', ';', ':', ',', '\n']).next()?.split("]=").next()?;
            let whole = self.root.join(name);
            Some(if whole.exists() {
                whole
            } else {
                self.root.join(name.split([' ', ')']).next()?)
            })
        })
    }
}
