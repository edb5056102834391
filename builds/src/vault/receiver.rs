//! Takes pieces into a vault, and goes on with a file where an earlier transfer broke off.

use super::{PieceReader, Vault};
use crate::piece::PieceHeader;
use crate::{Digest, Error, Piece, Result, at};
use farm_state::Stamp;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::Path;

pub struct Receiver {
    vault: Vault,
    most_bytes: u64,
    arriving: Option<Arriving>,
}

struct Arriving {
    digest: Digest,
    /// Locked.
    file: File,
    hasher: blake3::Hasher,
}

impl Receiver {
    pub(super) fn new(vault: Vault, most_bytes: u64) -> Self {
        Self { vault, most_bytes, arriving: None }
    }

    /// Nothing is kept of a file that turns out damaged.
    pub fn take(&mut self, piece: &Piece) -> Result<()> {
        let content = piece.content()?;
        if piece.offset.saturating_add(content.len() as u64) > self.most_bytes {
            let limit = farm_model::ByteSize(self.most_bytes);
            return Err(Error::Refused(format!("a file may be up to {limit}")));
        }
        let partial = self.vault.partial_path(piece.digest);
        let mut arriving = match self.arriving.take().filter(|a| a.digest == piece.digest) {
            Some(arriving) => arriving,
            None if self.vault.path(piece.digest).exists() => return Ok(()),
            None => Arriving::open(&partial, piece)?,
        };
        if arriving.hasher.count() != piece.offset {
            return Err(Error::Contended(piece.digest));
        }
        arriving.hasher.update(&content);
        let mut write = |bytes: &[u8]| arriving.file.write_all(bytes);
        write(&PieceHeader::of(piece)).and_then(|()| write(&piece.data)).map_err(at(&partial))?;
        if !piece.last {
            self.arriving = Some(arriving);
        } else if !is_at(&arriving.file, &partial) {
            return Err(Error::Contended(piece.digest));
        } else if piece.digest == arriving.hasher.finalize().into() {
            let whole = self.vault.path(piece.digest);
            self.shelve(&arriving.file, &partial, &whole).map_err(at(&whole))?;
        } else {
            fs::remove_file(&partial).map_err(at(&partial))?;
            return Err(Error::Damaged(piece.digest));
        }
        Ok(())
    }

    fn shelve(&self, file: &File, partial: &Path, whole: &Path) -> io::Result<()> {
        let shelf = whole.parent().unwrap_or(whole);
        // The file's own folder, and those that are made for it.
        let changed = 1 + shelf.ancestors().take_while(|folder| !folder.exists()).count();
        fs::create_dir_all(shelf)?;
        if !self.vault.durable {
            return fs::rename(partial, whole);
        }
        file.sync_all()?;
        fs::rename(partial, whole)?;
        shelf.ancestors().take(changed).try_for_each(|folder| File::open(folder)?.sync_all())
    }
}

impl Arriving {
    /// Keeps what there is of the file before this piece.
    fn open(path: &Path, piece: &Piece) -> Result<Self> {
        let digest = piece.digest;
        fs::create_dir_all(path.parent().unwrap_or(path)).map_err(at(path))?;
        let file =
            File::options().create(true).read(true).append(true).open(path).map_err(at(path))?;
        match file.try_lock() {
            // Whoever held the lock a moment ago may have completed the file.
            Ok(()) if is_at(&file, path) => {}
            Ok(()) | Err(TryLockError::WouldBlock) => return Err(Error::Contended(digest)),
            Err(TryLockError::Error(error)) => return Err(at(path)(error)),
        }
        let mut hasher = blake3::Hasher::new();
        let mut reader =
            file.try_clone().and_then(|file| PieceReader::new(file, digest)).map_err(at(path))?;
        while reader.offset < piece.offset {
            let Some(Ok(content)) = reader.next().map(|earlier| earlier?.content()) else {
                file.set_len(0).map_err(at(path))?;
                return Err(Error::Contended(digest));
            };
            hasher.update(&content);
        }
        file.set_len(reader.position).map_err(at(path))?;
        Ok(Self { digest, file, hasher })
    }
}

fn is_at(file: &File, path: &Path) -> bool {
    let id = |file: io::Result<fs::Metadata>| file.ok().map(|file| Stamp::from(file).id);
    id(file.metadata()) == id(path.metadata())
}
