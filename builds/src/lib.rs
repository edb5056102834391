//! Pushed drivers and suites as files addressed by content.
//!
//! A client [`scan`]s a folder into a [`Manifest`]. The coordinator and each agent keep the files in
//! a [`Vault`], and they travel between the three in [`Piece`]s. An agent runs an [`Unpacked`] copy.

mod arch;
mod digest;
mod manifest;
mod piece;
mod scan;
mod unpacked;
mod vault;

pub use arch::architecture;
pub use digest::Digest;
pub use manifest::{Entry, Manifest, check_variable};
pub use piece::{PIECE_BYTES, Piece, pieces_of};
pub use scan::{Scan, scan};
pub use unpacked::{Unpacked, Watch};
pub use vault::{Receiver, Vault};

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The folder or the manifest cannot be a build.
    #[error("{0}")]
    Refused(String),
    /// The bytes are not those that the digest names.
    #[error("the file {0} is damaged")]
    Damaged(Digest),
    #[error("the file {0} is missing")]
    Missing(Digest),
    /// Another transfer is storing the same file, or has moved it on.
    #[error("the file {0} is being stored by another transfer")]
    Contended(Digest),
    #[error("{}: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

/// Puts a path to an error.
fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::Io(path.into(), error)
}
