//! The agent's spool file: whatever one start makes of it, the next start finds again.

use crate::fixture::Fixture;
use crate::input::{expand, pick};
use crate::spool::Spool;
use std::sync::LazyLock;

const HEADER: &[u8] = br#"{"id":"i","lab_id":"l","boot_id":"b","last_number":0}"#;

/// The fuzzer cannot guess a checksum.
fn entry(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_le_bytes()[..], &crc32fast::hash(bytes).to_le_bytes(), bytes].concat()
}

pub fn open(mut bytes: &[u8]) {
    static FIXTURE: LazyLock<Fixture> = LazyLock::new(|| Fixture::new(&[]));
    let header = pick(&mut bytes, &[HEADER, HEADER, HEADER, b""]);
    // A lease's start and its release.
    let phrases = ["\x08\x01\x10\x01\x1a\x00", "\x08\x02\x10\x01\x30\x01"];
    let mut pieces: Vec<_> = bytes.split(|byte| *byte == b'|').collect();
    let torn = pieces.pop().unwrap_or_default();
    let mut file = if header.is_empty() { Vec::new() } else { entry(header) };
    file.extend(pieces.iter().flat_map(|piece| entry(&expand(piece, &phrases))));
    file.extend(torn);
    FIXTURE.write("records", file);

    let Ok(spool) = Spool::open(&FIXTURE.root(), "b".into()) else { return };
    let again = Spool::open(&FIXTURE.root(), "b".into()).unwrap();
    assert_eq!((spool.ids(), spool.leases()), (again.ids(), again.leases()));
    assert_eq!(spool.after(0).len(), again.after(0).len());
    spool.after(0).into_iter().for_each(|record| drop(record.into_model()));
}
