//! What a bisection has tried, and what it has found.

use crate::{RunId, short_digest};
use serde::{Deserialize, Serialize};
use std::fmt;

/// One place in the line of a name's builds. Its serde form is also what scripts are given.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Revision {
    pub name: String,
    pub digest: String,
    pub commit: Option<String>,
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.name, short_digest(&self.digest))?;
        self.commit.iter().try_for_each(|commit| write!(f, " (commit {})", short_digest(commit)))
    }
}

/// One run of a bisection.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct BisectionStep {
    pub build: Revision,
    /// None if no run could start.
    pub run: Option<RunId>,
    pub tries: u32,
    pub failures: u32,
    /// Why the build could not be tried.
    pub fault: Option<String>,
}

/// Where some tests broke on a target.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Culprit {
    pub target: String,
    pub tests: Vec<String>,
    /// Both are present, or else a doubt is.
    pub first_bad: Option<Revision>,
    pub last_good: Option<Revision>,
    /// Why no build can be named.
    pub doubt: Option<String>,
}
