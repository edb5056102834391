//! A folder that one process at a time owns.

use backon::{BlockingRetryable, ConstantBuilder};
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind::NotFound, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// These outlast another process's look at the lock, and the end of one that was just killed.
const LOCK_TRIES: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_millis(20)).with_max_times(50);

#[derive(Debug, thiserror::Error)]
pub enum FolderError {
    #[error("another farm process is using {0}; stop it, or choose another folder with --state")]
    InUse(PathBuf),
    #[error("cannot use the state folder {0}: {1}")]
    Unusable(PathBuf, io::Error),
}

/// A private folder, locked until this is dropped or the process ends.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    pub fn lock(path: &Path) -> Result<Self, FolderError> {
        let unusable = |error| FolderError::Unusable(path.into(), error);
        DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(unusable)?;
        let lock = File::create(path.join("lock")).map_err(unusable)?;
        match (|| lock.try_lock()).retry(LOCK_TRIES).sleep(std::thread::sleep).call() {
            Ok(()) => Ok(Self { path: fs::canonicalize(path).map_err(unusable)?, _lock: lock }),
            Err(TryLockError::Error(error)) => Err(unusable(error)),
            Err(TryLockError::WouldBlock) => Err(FolderError::InUse(path.into())),
        }
    }

    pub fn is_locked(path: &Path) -> bool {
        let lock = File::open(path.join("lock"));
        lock.is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Absolute.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// `farm`'s folder in the one that an XDG variable names, or else in `fallback` of the user's home.
pub fn user_folder(variable: &str, fallback: &str) -> Option<PathBuf> {
    let path = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(path(variable).or_else(|| Some(path("HOME")?.join(fallback)))?.join("farm"))
}

/// Replaces a file with one of mode 0600, durably, and so that no reader sees a part of it.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(content)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(folder)?.sync_all()
    };
    write().map_err(cannot("write", path))
}

/// What is not there need not be removed, and holds nothing.
pub fn unless_absent<T: Default>(result: io::Result<T>) -> io::Result<T> {
    result.or_else(|error| if error.kind() == NotFound { Ok(T::default()) } else { Err(error) })
}

/// Words an error as "cannot VERB PATH: cause", and keeps its kind.
pub fn cannot(verb: &str, path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot {verb} {}: {error}", path.display()))
}
