//! Parts of a run that have options of their own, as the entries of deqp-runner's suite file do.

use crate::{ExpectationSet, TestList};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::time::Duration;

/// Some tests of one suite. A suite that has entries runs only what they pick.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SuiteEntry {
    /// Where it was written, as `file:line`. For messages.
    pub origin: String,
    pub suite: String,
    pub list: Option<TestList>,
    /// Goes before each test's name and group, and the other fields speak of those names.
    pub prefix: String,
    /// Regular expressions; a test runs if any matches it or its group. None runs all.
    pub include: Vec<String>,
    /// One test in this many runs, beginning with the one at `fraction_start`, which counts from 1.
    pub fraction: u32,
    pub fraction_start: u32,
    /// In place of the suite's limit for each test.
    pub timeout: Option<Duration>,
    /// They apply to this entry's tests alone.
    pub expectations: ExpectationSet,
}

/// The names that some tests' results can have.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestNames {
    pub tests: BTreeSet<String>,
    pub groups: BTreeSet<String>,
}

impl TestNames {
    /// Subtests are not listed, so any name below a test's may be one.
    pub fn covers(&self, name: &str) -> bool {
        let mut parents = name.match_indices('@').map(|(at, _)| &name[..at]);
        self.tests.contains(name)
            || self.groups.contains(name)
            || parents.any(|parent| self.tests.contains(parent))
    }
}

/// From each test's name and group.
impl<'a> FromIterator<(&'a str, &'a str)> for TestNames {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(tests: I) -> Self {
        let (tests, groups): (BTreeSet<_>, BTreeSet<_>) = tests.into_iter().unzip();
        let owned = |names: BTreeSet<&str>| names.into_iter().map(String::from).collect();
        Self { tests: owned(tests), groups: owned(groups) }
    }
}
