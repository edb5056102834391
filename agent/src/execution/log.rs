//! One attempt's log: compressed as it comes, and cut in the middle if it has no end.

use crate::live_log::LiveLog;
use crate::lock;
use farm_model::Log;
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

/// A log up to this size travels inside its record.
const INLINE_BYTES: usize = 64 << 10;
/// Of a longer log, this much of the head is kept, and as much of the tail.
pub const KEPT_BYTES: usize = 8 << 20;
/// The head of a log that is to be whole. Only a runaway test prints more.
const WHOLE_BYTES: usize = 1000 << 20;
const LEVEL: i32 = 1;

pub struct LogWriter {
    path: PathBuf,
    head_room: usize,
    /// What has not been written to the file.
    pending: VecDeque<u8>,
    file: Option<io::Result<zstd::Encoder<'static, File>>>,
    dropped: u64,
    /// With its test's position.
    live: Option<(Arc<Mutex<LiveLog>>, u32)>,
}

impl LogWriter {
    pub fn new(path: PathBuf, whole: bool) -> Self {
        let head_room = if whole { WHOLE_BYTES } else { KEPT_BYTES };
        Self { path, head_room, pending: VecDeque::new(), file: None, dropped: 0, live: None }
    }

    /// Lets it be followed while it is written.
    pub fn shown_in(mut self, live: &Arc<Mutex<LiveLog>>, position: u32) -> Self {
        lock(live).begin(position);
        self.live = Some((live.clone(), position));
        self
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.live.iter().for_each(|(live, position)| lock(live).write(*position, bytes));
        self.pending.extend(bytes);
        if self.head_room == 0 {
            let excess = self.pending.len().saturating_sub(KEPT_BYTES);
            self.pending.drain(..excess);
            self.dropped += excess as u64;
        } else if self.pending.len() > INLINE_BYTES {
            self.head_room = self.head_room.saturating_sub(self.pending.len());
            let head = Vec::from(std::mem::take(&mut self.pending));
            self.store(&head);
        }
    }

    /// Adds a line of `farm`'s own.
    pub fn note(&mut self, text: &str) {
        let start = if self.pending.back().is_none_or(|last| *last == b'\n') { "" } else { "\n" };
        self.write(format!("{start}[farm] {text}\n").as_bytes());
    }

    fn store(&mut self, bytes: &[u8]) {
        let create = || create(&self.path);
        if let Ok(Err(error)) =
            self.file.get_or_insert_with(create).as_mut().map(|file| file.write_all(bytes))
        {
            self.file = Some(Err(error));
        }
    }

    pub fn finish(mut self) -> Log {
        let rest = Vec::from(std::mem::take(&mut self.pending));
        if self.file.is_none() {
            return inline(&rest);
        }
        if self.dropped > 0 {
            self.store(format!("\n[farm] {} bytes are left out here\n", self.dropped).as_bytes());
        }
        self.store(&rest);
        let Some(Err(error)) = self.file.take().map(|file| keep(file?, &self.path)) else {
            return Log::Uploaded;
        };
        let _ = std::fs::remove_file(&self.path);
        let note = format!("[farm] the agent could keep only this log's end: {error}\n");
        inline(&[note.as_bytes(), &rest[rest.len().saturating_sub(INLINE_BYTES)..]].concat())
    }
}

/// A log that is not finished is of a test that has no result from this process.
impl Drop for LogWriter {
    fn drop(&mut self) {
        if self.file.is_some() {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}

fn create(path: &Path) -> io::Result<zstd::Encoder<'static, File>> {
    // A cleaner may have removed it while it stood empty.
    std::fs::create_dir_all(folder_of(path))?;
    zstd::Encoder::new(File::create(path)?, LEVEL)
}

/// The record that names it must not outlast it in a power cut.
fn keep(file: zstd::Encoder<File>, path: &Path) -> io::Result<()> {
    file.finish()?.sync_data()?;
    File::open(folder_of(path))?.sync_all()
}

/// Stores what `write` gives as a log that is never cut, and always uploaded.
pub fn store_whole(
    path: &Path,
    write: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let stored = create(path).and_then(|mut file| write(&mut file).and_then(|()| keep(file, path)));
    stored.inspect_err(|_| drop(std::fs::remove_file(path)))
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

fn inline(bytes: &[u8]) -> Log {
    Log::Inline(zstd::bulk::compress(bytes, LEVEL).unwrap_or_default())
}
