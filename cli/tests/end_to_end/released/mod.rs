//! What released versions stored and said, which this one must still read.
//!
//! Each folder of `cli/tests/released/` is one version's, and never changes. To add that of 0.N:
//! `FARM_RECORD=N cargo test --workspace --test end_to_end released -- --ignored`

mod conversation;
mod protocol;
mod state;
mod upgrade;

use std::path::{Path, PathBuf};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released")
}

fn versions() -> Vec<PathBuf> {
    let versions: Vec<_> = root().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!versions.is_empty());
    versions
}

#[test]
#[ignore = "writes a new version's fixtures"]
fn record() {
    let folder = root().join(std::env::var("FARM_RECORD").expect("name it in FARM_RECORD"));
    std::fs::create_dir(&folder).expect("a released version's fixtures never change");
    state::record(&folder);
    conversation::record(&folder);
    protocol::record(&folder);
}
