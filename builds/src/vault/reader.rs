//! Walks the pieces of a file in a vault.

use crate::piece::PieceHeader;
use crate::{Digest, Error, PIECE_BYTES, Piece, Result};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

pub struct PieceReader {
    file: File,
    digest: Digest,
    length: u64,
    /// Where the next piece's header is in the file.
    pub position: u64,
    /// Where the next piece is in the content.
    pub offset: u64,
    ended: bool,
}

impl PieceReader {
    pub fn new(file: File, digest: Digest) -> io::Result<Self> {
        let length = file.metadata()?.len();
        Ok(Self { file, digest, length, position: 0, offset: 0, ended: false })
    }

    /// Where the next piece ends, if all of it is there. Its data can be read next.
    fn next_end(&mut self) -> Option<u64> {
        self.file.seek(SeekFrom::Start(self.position)).ok()?;
        let end = self.position + PieceHeader::BYTES + PieceHeader::read(&mut self.file)?;
        (end <= self.length).then_some(end)
    }

    fn advance(&mut self, end: u64) {
        (self.position, self.offset) = (end, self.offset + PIECE_BYTES);
    }

    pub fn skip_to(&mut self, offset: u64) -> Result<()> {
        while self.offset < offset {
            let end = self.next_end().ok_or(Error::Damaged(self.digest))?;
            self.advance(end);
        }
        Ok(())
    }

    /// Gives the offset from which a partial file goes on. Its latest piece comes again, since that
    /// may have been the file's last, which is what completes it.
    pub fn skip_to_last_piece(&mut self) -> u64 {
        while let Some(end) = self.next_end().filter(|end| *end < self.length) {
            self.advance(end);
        }
        self.offset
    }

    fn read(&mut self) -> Option<Piece> {
        let end = self.next_end()?;
        let mut data = vec![0; (end - self.position - PieceHeader::BYTES) as usize];
        self.file.read_exact(&mut data).ok()?;
        let piece =
            Piece { digest: self.digest, offset: self.offset, data, last: end == self.length };
        self.advance(end);
        Some(piece)
    }
}

impl Iterator for PieceReader {
    type Item = Result<Piece>;

    fn next(&mut self) -> Option<Result<Piece>> {
        if self.ended {
            return None;
        }
        let piece = self.read();
        self.ended = piece.as_ref().is_none_or(|piece| piece.last);
        Some(piece.ok_or(Error::Damaged(self.digest)))
    }
}
