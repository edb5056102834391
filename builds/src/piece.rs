//! The parts that files travel and are kept in.

use crate::{Digest, Error, Result, at};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// Before compression. A broken transfer loses at most this much.
pub const PIECE_BYTES: u64 = 256 << 10;
/// Compression makes some content a little larger.
pub(crate) const MOST_PACKED_BYTES: usize = PIECE_BYTES as usize + 4096;
const LEVEL: i32 = 1;

#[derive(Debug, Clone)]
pub struct Piece {
    pub digest: Digest,
    /// Into the uncompressed content.
    pub offset: u64,
    /// One zstd frame.
    pub data: Vec<u8>,
    pub last: bool,
}

impl Piece {
    pub(crate) fn new(digest: Digest, offset: u64, content: &[u8], size: u64) -> Self {
        let data = zstd::bulk::compress(content, LEVEL).expect("any bytes can be compressed");
        Self { digest, offset, data, last: offset + content.len() as u64 >= size }
    }

    /// Only a file's last piece is short, so counting pieces gives an offset.
    pub(crate) fn content(&self) -> Result<Vec<u8>> {
        let content = zstd::bulk::decompress(&self.data, PIECE_BYTES as usize).ok();
        let fits = |content: &Vec<u8>| {
            self.data.len() <= MOST_PACKED_BYTES
                && (self.last || content.len() as u64 == PIECE_BYTES)
        };
        content.filter(fits).ok_or(Error::Damaged(self.digest))
    }
}

/// Where each piece of a file starts from `offset` on, and its length.
pub(crate) fn spans(offset: u64, size: u64) -> impl Iterator<Item = (u64, usize)> {
    let starts = (offset..size.max(1)).step_by(PIECE_BYTES as usize);
    starts.map(move |start| (start, (size - start).min(PIECE_BYTES) as usize))
}

/// The pieces of an ordinary file, from `offset` on.
pub fn pieces_of(
    path: &Path,
    digest: Digest,
    size: u64,
    offset: u64,
) -> Result<impl Iterator<Item = Result<Piece>>> {
    let file = File::open(path).map_err(at(path))?;
    Ok(spans(offset, size).map(move |(start, length)| {
        let mut content = vec![0; length];
        file.read_exact_at(&mut content, start).map_err(at(path))?;
        Ok(Piece::new(digest, start, &content, size))
    }))
}

/// On disk each piece follows a frame that zstd skips, and that holds the piece's length. So pieces
/// can be counted without reading them, and `zstd -d` still gives the file.
pub(crate) struct PieceHeader;

impl PieceHeader {
    pub const BYTES: u64 = 12;
    const START: [u8; 8] = [0x50, 0x2a, 0x4d, 0x18, 4, 0, 0, 0];

    pub fn of(piece: &Piece) -> Vec<u8> {
        [&Self::START[..], &(piece.data.len() as u32).to_le_bytes()].concat()
    }

    /// The length of the piece that follows, if this is a header.
    pub fn read(file: &mut File) -> Option<u64> {
        let mut header = [0; Self::BYTES as usize];
        file.read_exact(&mut header).ok()?;
        let length = u32::from_le_bytes(header.strip_prefix(&Self::START)?.try_into().ok()?);
        (length as usize <= MOST_PACKED_BYTES).then_some(length.into())
    }
}
