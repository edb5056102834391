//! The agent's records, on disk until the coordinator has committed them.
//!
//! One file of entries. The first is the header, as JSON; the others are `farm.v1.Record`s. A torn
//! last entry was never sent, and is dropped.

mod entries;
#[cfg(test)]
mod tests;

use crate::lock;
use entries::{entries, entry};
use farm_model::{AttemptId, LeaseId, Record, Release};
use farm_proto::v1::{self, record::Body};
use prost::Message;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use tokio::sync::watch;

/// The file is rewritten without its acknowledged records once it has grown by this much.
const COMPACTION_BYTES: usize = 4 << 20;
const MESSAGE_BYTES: usize = 256 << 10;

#[derive(Clone, Default, Serialize, Deserialize)]
struct SpoolHeader {
    id: String,
    lab_id: String,
    /// Tells a machine that went down from an agent that did.
    boot_id: String,
    last_number: u64,
}

pub struct Spool {
    folder: PathBuf,
    state: Mutex<SpoolState>,
    /// The number of the last record known to be on disk. Held while syncing, so that one sync
    /// serves all who wait.
    synced: Mutex<u64>,
    /// Changes whenever records come or go.
    pub changes: watch::Sender<()>,
}

#[derive(Default)]
struct SpoolState {
    header: SpoolHeader,
    /// None if it cannot be written. Records are then kept in memory, and still sent.
    file: Option<Arc<File>>,
    appended_bytes: usize,
    unacknowledged: VecDeque<v1::Record>,
    /// The start records of leases under way. They outlive their acknowledgement.
    started: BTreeMap<i64, v1::Record>,
}

impl SpoolState {
    fn keep(&mut self, record: v1::Record) {
        match record.body {
            Some(Body::Started(_)) => drop(self.started.insert(record.lease, record.clone())),
            Some(Body::Released(_)) => drop(self.started.remove(&record.lease)),
            _ => {}
        }
        self.header.last_number = self.header.last_number.max(record.number);
        self.unacknowledged.push_back(record);
    }

    fn rewrite(&mut self, path: &Path) -> io::Result<()> {
        let first_kept = self.unacknowledged.front().map_or(u64::MAX, |record| record.number);
        let mut records: Vec<_> = self.started.values().filter(|r| r.number < first_kept).collect();
        records.sort_by_key(|record| record.number);
        let mut bytes = entry(serde_json::json!(self.header).to_string().as_bytes());
        for record in records.into_iter().chain(&self.unacknowledged) {
            bytes.extend(entry(&record.encode_to_vec()));
        }
        (self.file, self.appended_bytes) = (None, 0);
        farm_state::write_private(path, &bytes)?;
        self.file = Some(Arc::new(File::options().append(true).open(path)?));
        Ok(())
    }
}

impl Spool {
    /// Leases that an earlier agent left running are released, with how it died.
    pub fn open(folder: &Path, boot_id: String) -> io::Result<Self> {
        fs::create_dir_all(folder.join("logs"))?;
        let path = folder.join("records");
        let bytes = if path.try_exists()? { fs::read(&path)? } else { Vec::new() };
        let mut entries = entries(&bytes);
        let header = match entries.next() {
            Some(header) => serde_json::from_slice(header)?,
            None if bytes.is_empty() => {
                SpoolHeader { id: farm_state::secret(), ..SpoolHeader::default() }
            }
            None => Err(io::Error::other(format!("{} is damaged; move it away", path.display())))?,
        };
        let mut state = SpoolState { header, ..SpoolState::default() };
        entries
            .map_while(|entry| v1::Record::decode(entry).ok())
            .for_each(|record| state.keep(record));
        let death =
            if state.header.boot_id == boot_id { Release::AgentDied } else { Release::MachineDied };
        for lease in state.started.keys().copied().collect::<Vec<_>>() {
            let number = state.header.last_number + 1;
            state.keep(v1::Record::new(number, Record::Released(LeaseId(lease), death)));
        }
        state.header.boot_id = boot_id;
        state.rewrite(&path)?;
        let (synced, changes) = Default::default();
        Ok(Self { folder: folder.into(), state: Mutex::new(state), synced, changes })
    }

    /// The spool's id, and that of the lab that its records are for.
    pub fn ids(&self) -> (String, String) {
        let header = &lock(&self.state).header;
        (header.id.clone(), header.lab_id.clone())
    }

    pub fn log_path(&self, attempt: AttemptId) -> PathBuf {
        self.folder.join(format!("logs/{attempt}.zst"))
    }

    /// Adds records that are to reach the coordinator together. Returns the last one's number.
    pub fn append(&self, records: impl IntoIterator<Item = Record>) -> u64 {
        let mut state = lock(&self.state);
        let mut bytes = Vec::new();
        for record in records {
            let record = v1::Record::new(state.header.last_number + 1, record);
            bytes.extend(entry(&record.encode_to_vec()));
            state.keep(record);
        }
        state.appended_bytes += bytes.len();
        if state.file.as_deref().is_some_and(|mut file| file.write_all(&bytes).is_err()) {
            state.file = None;
        }
        let last = state.header.last_number;
        // Those who wait for changes look at the state while they hold the channel's lock.
        drop(state);
        self.changes.send_replace(());
        last
    }

    /// Returns once the records up to `number` are on disk, or cannot be.
    pub fn sync(&self, number: u64) {
        let mut synced = lock(&self.synced);
        if *synced >= number {
            return;
        }
        let state = lock(&self.state);
        let (file, last) = (state.file.clone(), state.header.last_number);
        drop(state);
        if file.is_some_and(|file| file.sync_data().is_err()) {
            lock(&self.state).file = None;
        }
        *synced = last;
    }

    /// Why records cannot be stored at present. Tries to mend that first.
    pub fn fault(&self) -> Option<String> {
        let mut state = lock(&self.state);
        let is_broken =
            state.file.is_none() && state.rewrite(&self.folder.join("records")).is_err();
        let fault = || format!("cannot write to {}; is its disk full?", self.folder.display());
        is_broken.then(fault)
    }

    /// The next message's worth of records after `number`.
    pub fn after(&self, number: u64) -> Vec<v1::Record> {
        let records = &lock(&self.state).unacknowledged;
        let mut size = 0;
        let fits = |record: &&v1::Record| {
            let fits = size < MESSAGE_BYTES;
            size += record.encoded_len();
            fits
        };
        let first = records.partition_point(|record| record.number <= number);
        records.range(first..).take_while(fits).cloned().collect()
    }

    pub fn acknowledge(&self, number: u64) {
        let mut state = lock(&self.state);
        // A spool restored from an old copy must not use its numbers again.
        state.header.last_number = state.header.last_number.max(number);
        while let Some(record) = state.unacknowledged.pop_front_if(|record| record.number <= number)
        {
            uploads(&record).for_each(|attempt| drop(fs::remove_file(self.log_path(attempt))));
        }
        if state.appended_bytes > COMPACTION_BYTES {
            let _ = state.rewrite(&self.folder.join("records"));
        }
        drop(state);
        self.changes.send_replace(());
    }

    /// Forgets the records of another lab, whose lease numbers would mean other tests here.
    pub fn join_lab(&self, lab_id: String) {
        let last = lock(&self.state).header.last_number;
        self.acknowledge(last);
        let mut state = lock(&self.state);
        state.header.lab_id = lab_id;
        let _ = state.rewrite(&self.folder.join("records"));
    }

    /// The leases that unacknowledged records speak of.
    pub fn leases(&self) -> BTreeSet<LeaseId> {
        let state = lock(&self.state);
        let leases = state.unacknowledged.iter().map(|record| record.lease);
        leases.filter(|lease| *lease != 0).map(LeaseId).collect()
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.state).unacknowledged.is_empty()
    }
}

/// The ids of a record's logs that are files, wrappers' files included.
pub fn uploads(record: &v1::Record) -> impl Iterator<Item = AttemptId> {
    let attempts = match &record.body {
        Some(Body::Results(results)) => &results.attempts[..],
        _ => &[],
    };
    attempts.iter().flat_map(|attempt| {
        let id = AttemptId { lease: LeaseId(record.lease), position: attempt.position };
        let has_files = attempt.reading.as_ref().is_some_and(|reading| !reading.files.is_empty());
        attempt.log.is_none().then_some(id).into_iter().chain(has_files.then(|| id.of_files()))
    })
}
