//! Proof that a cookie or a form was handed out by this lab, to the holder of one token.
//!
//! The database has each token's hash, and reading it must not be enough to act. So the key is a
//! file, in the folder that all of the lab's coordinators share.

use crate::lab::Lab;
use crate::shared_file;
use std::path::PathBuf;
use std::sync::OnceLock;

const KEY_FILE: &str = "pages.key";

#[derive(Clone, Copy)]
pub enum Sealed {
    Cookie,
    Form,
}

pub struct Seals {
    /// None where the pages only read.
    file: Option<PathBuf>,
    key: OnceLock<String>,
}

impl Seals {
    pub fn new(lab: &Lab) -> Self {
        let may_act = lab.engine.schedules && !lab.settings.web.open;
        Self { file: may_act.then(|| lab.files.join(KEY_FILE)), key: OnceLock::new() }
    }

    fn key(&self) -> Option<&String> {
        if self.key.get().is_none() {
            match shared_file::get_or_make(self.file.as_ref()?, || Ok(farm_state::secret())) {
                Ok(key) => drop(self.key.set(key)),
                Err(error) => tracing::error!("the pages can only read: {error}"),
            }
        }
        self.key.get()
    }

    /// `hash` is a token's. None where the pages only read.
    pub fn make(&self, what: Sealed, hash: &str) -> Option<blake3::Hash> {
        let context = match what {
            Sealed::Cookie => "farm pages cookie",
            Sealed::Form => "farm pages form",
        };
        let key = blake3::derive_key(context, self.key()?.as_bytes());
        Some(blake3::keyed_hash(&key, hash.as_bytes()))
    }
}

/// Takes the same time however much of it is right.
pub fn is_right(given: &str, seal: Option<blake3::Hash>) -> bool {
    seal.is_some_and(|seal| blake3::Hash::from_hex(given).is_ok_and(|given| given == seal))
}
