//! The failures of a run that have one cause.

use crate::RunId;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cluster {
    pub signature: String,
    pub tests: BTreeSet<String>,
    /// Columns' names.
    pub targets: BTreeSet<String>,
    /// How many results it has, expected failures and flakes included.
    pub failures: u64,
    pub unexpected: u64,
    pub regressions: u64,
    /// None of its results was expected to fail in this way, or did so in its reference.
    pub new: bool,
    /// The lab's first run with this signature.
    pub first_run: RunId,
    /// What a baseline or a flakes file says of one of its tests.
    pub note: Option<String>,
    /// The result that shows it in the least time.
    pub shortest_test: String,
    pub shortest_target: String,
}

impl Cluster {
    pub fn bug(&self) -> Option<&str> {
        crate::text::first_link(self.note.as_ref()?)
    }
}
