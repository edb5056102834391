//! Why expectation files could not be read or written.

use farm_model::text::printable;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {}: {cause}", shown(path))]
    Io { action: &'static str, path: PathBuf, cause: std::io::Error },
    #[error("{}: {}", shown(path), printable(cause))]
    File { path: PathBuf, cause: String },
    #[error("{}:{line}: {}", shown(path), printable(cause))]
    Line { path: PathBuf, line: usize, cause: String },
}

impl Error {
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::Io { action, path: path.into(), cause }
    }

    pub(crate) fn file(path: &Path, cause: impl Into<String>) -> Self {
        Self::File { path: path.into(), cause: cause.into() }
    }

    /// `index` counts from 0.
    pub(crate) fn line(path: &Path, index: usize, cause: impl Into<String>) -> Self {
        Self::Line { path: path.into(), line: index + 1, cause: cause.into() }
    }
}

pub(crate) fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy()).into_owned()
}
