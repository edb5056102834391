//! Files kept compressed, by digest. A file appears only when it is whole and verified, and never
//! changes: `files/AB/DIGEST`. One that is still arriving is `partial/DIGEST`.

mod reader;
mod receiver;

pub use receiver::Receiver;

use crate::piece::spans;
use crate::{Digest, Error, Manifest, Piece, Result, at, manifest};
use farm_state::unless_absent;
use reader::PieceReader;
use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Debug, Clone)]
pub struct Vault {
    folder: PathBuf,
    /// Files must survive a power cut. An agent's need not, since it can fetch them again.
    durable: bool,
}

impl Vault {
    pub fn durable(folder: PathBuf) -> Self {
        Self { folder, durable: true }
    }

    pub fn cache(folder: PathBuf) -> Self {
        Self { folder, durable: false }
    }

    fn path(&self, digest: Digest) -> PathBuf {
        let name = digest.to_string();
        self.folder.join("files").join(&name[..2]).join(name)
    }

    fn partial_path(&self, digest: Digest) -> PathBuf {
        self.folder.join("partial").join(digest.to_string())
    }

    /// The offset from which a file is still to come; none if it is there.
    pub fn lacks(&self, digest: Digest) -> Option<u64> {
        let arrived =
            |file| PieceReader::new(file, digest).map_or(0, |mut r| r.skip_to_last_piece());
        let partial = || File::open(self.partial_path(digest)).map_or(0, arrived);
        (!self.path(digest).exists()).then(partial)
    }

    /// Takes in pieces, of files of up to `most_bytes` each.
    pub fn receiver(&self, most_bytes: u64) -> Receiver {
        Receiver::new(self.clone(), most_bytes)
    }

    pub fn put(&self, content: &[u8]) -> Result<Digest> {
        let (digest, size) = (Digest::of(content), content.len() as u64);
        let mut receiver = self.receiver(size);
        for (start, length) in self.lacks(digest).into_iter().flat_map(|from| spans(from, size)) {
            receiver.take(&Piece::new(
                digest,
                start,
                &content[start as usize..][..length],
                size,
            ))?;
        }
        Ok(digest)
    }

    /// A file's pieces as they are kept, unverified.
    pub fn pieces(
        &self,
        digest: Digest,
        offset: u64,
    ) -> Result<impl Iterator<Item = Result<Piece>> + use<>> {
        let path = self.path(digest);
        let reader = File::open(&path).and_then(|file| PieceReader::new(file, digest));
        let mut reader = reader.map_err(|error| match error.kind() {
            NotFound => Error::Missing(digest),
            _ => at(&path)(error),
        })?;
        reader.skip_to(offset)?;
        Ok(reader)
    }

    /// Writes a file's content and verifies it. A damaged file is dropped, so that it can come again.
    pub(crate) fn copy(
        &self,
        digest: Digest,
        mut write: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut copy = || {
            let mut hasher = blake3::Hasher::new();
            for piece in self.pieces(digest, 0)? {
                let content = piece?.content()?;
                hasher.update(&content);
                write(&content)?;
            }
            if digest == hasher.finalize().into() { Ok(()) } else { Err(Error::Damaged(digest)) }
        };
        copy().inspect_err(|error| {
            if matches!(error, Error::Damaged(_)) {
                let _ = fs::remove_file(self.path(digest));
            }
        })
    }

    pub fn verify(&self, digest: Digest) -> Result<()> {
        self.copy(digest, |_| Ok(()))
    }

    pub fn manifest(&self, digest: Digest) -> Result<Manifest> {
        let mut bytes = Vec::new();
        self.copy(digest, |content| {
            // Enough for parsing to refuse it.
            if bytes.len() <= manifest::MOST_BYTES {
                bytes.extend_from_slice(content);
            }
            Ok(())
        })?;
        Manifest::parse(&bytes)
    }

    /// The digests of these builds and of all their files.
    pub fn needed_by(&self, builds: impl IntoIterator<Item = Digest>) -> Result<HashSet<Digest>> {
        let mut needed = HashSet::new();
        for build in builds {
            needed.insert(build);
            match self.manifest(build) {
                Ok(manifest) => needed.extend(manifest.files().map(|(.., digest)| digest)),
                Err(Error::Missing(_) | Error::Damaged(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(needed)
    }

    /// Removes the partial files that someone is receiving, so that they can come again through
    /// another. Whoever has one then fails to complete it.
    pub fn discard_locked_partials(&self) -> Result<()> {
        for path in listing(&self.folder.join("partial"))? {
            // On NFS, only a file that is open for writing can be locked.
            let locking = File::options().append(true).open(&path).map(|file| file.try_lock());
            if matches!(locking, Ok(Err(TryLockError::WouldBlock))) {
                unless_absent(fs::remove_file(&path)).map_err(at(&path))?;
            }
        }
        Ok(())
    }

    /// Removes the files, whole or partial, that `is_waste` picks by their digest and age.
    pub fn discard(&self, is_waste: impl Fn(Digest, Duration) -> bool) -> Result<()> {
        let shelves = listing(&self.folder.join("files"))?;
        for shelf in
            shelves.into_iter().chain([self.folder.join("partial")]).filter(|shelf| shelf.is_dir())
        {
            for path in listing(&shelf)? {
                let digest = path.file_name().and_then(|name| name.to_str()?.parse().ok());
                let written = path.metadata().and_then(|file| file.modified());
                let age = written.ok().and_then(|time| time.elapsed().ok()).unwrap_or_default();
                if digest.is_some_and(|digest| is_waste(digest, age)) {
                    unless_absent(fs::remove_file(&path)).map_err(at(&path))?;
                }
            }
        }
        Ok(())
    }
}

/// What a folder holds; nothing if there is no such folder.
pub(crate) fn listing(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|e| Ok(e?.path())).collect());
    unless_absent(paths).map_err(at(folder))
}
