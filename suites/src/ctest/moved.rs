//! Lets a build that was pushed or copied run, although CMake's files name the folder it was made in.

use super::folder::BuildFolder;
use crate::cache::replace;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::{fs, os};
use walkdir::WalkDir;

/// The offsets at which a text names this folder, or something in it.
pub fn mentions<'a>(text: &'a str, folder: &'a str) -> impl Iterator<Item = usize> + 'a {
    let is_in_name = |c: char| c.is_alphanumeric() || "_.+-".contains(c);
    let places = text.match_indices(folder).map(|(at, _)| at).filter(|_| !folder.is_empty());
    places.filter(move |at| {
        let (before, after) = (&text[..*at], &text[at + folder.len()..]);
        !before.trim_end_matches(is_in_name).ends_with('/') && !after.starts_with(is_in_name)
    })
}

/// Fills `place` with links to the suite's files, and with copies of its CMake files that name
/// `place`. Tests may be running there meanwhile. Returns the build folder within it.
pub fn lay_out(folder: &BuildFolder, place: &Path) -> io::Result<PathBuf> {
    let there = |path: &Path| place.join(path.strip_prefix(&folder.root).unwrap_or(path));
    // `ctest` writes its own logs, which must not go through a link.
    let is_left_out = |path: &Path| {
        path == place || path == folder.build.join("Testing") || path.ends_with(".git")
    };
    for entry in WalkDir::new(&folder.root).into_iter().filter_entry(|e| !is_left_out(e.path())) {
        let entry = entry?;
        let (path, new) = (entry.path(), there(entry.path()));
        if entry.depth() == 0 || entry.file_type().is_dir() {
            fs::create_dir_all(new)?;
        } else if path.extension().is_some_and(|end| end == "cmake")
            && let Ok(text) = fs::read_to_string(path)
        {
            let text = renamed(&text, &folder.recorded_root, &place.to_string_lossy());
            replace(&new, text.as_bytes())?;
        } else if let Err(error) = os::unix::fs::symlink(path, new)
            && error.kind() != ErrorKind::AlreadyExists
        {
            return Err(error);
        }
    }
    Ok(there(&folder.build))
}

fn renamed(text: &str, old: &str, new: &str) -> String {
    let (mut result, mut done) = (String::new(), 0);
    for at in mentions(text, old) {
        result.extend([&text[done..at], new]);
        done = at + old.len();
    }
    result + &text[done..]
}
