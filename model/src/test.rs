//! Tests as a suite's adapter lists them.

use crate::{Needs, is_default};
use serde::{Deserialize, Serialize};
use std::time::Duration;

words! {
    /// What a test must have to itself. Each level includes those before it.
    #[derive(Default)]
    Isolation {
        /// May share a process with tests of the same group and command.
        #[default]
        None,
        Process,
        /// Nothing else runs on the same hardware.
        Hardware,
    }
}

/// One schedulable test.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct TestSpec {
    /// Unique in its suite: `API@binary_get`.
    pub name: String,
    /// The CTS row, or the like: `API`.
    pub group: String,
    /// The program and its options, in a form that only the adapter reads. The same on every
    /// machine that has this build of the suite.
    pub command: String,
    /// What picks this test within `command`.
    pub case: String,
    pub isolation: Isolation,
    /// What its binary is known to need, until history knows better.
    #[serde(skip_serializing_if = "is_default")]
    pub needs: Needs,
    /// How many pieces it can be cut into, if any.
    #[serde(skip_serializing_if = "is_default")]
    pub pieces: u32,
    /// From history, a digest of what it covers when it runs whole. Without one it is not cut.
    #[serde(skip_serializing_if = "is_default")]
    pub coverage: Option<u32>,
    /// How long the test may take when neither the user nor history says.
    pub time_limit: Duration,
    /// A rough guess of its time on one core, which orders tests until history knows better.
    pub typical_duration: Duration,
    /// Runs in a reduced ("wimpy") form.
    pub weakened: bool,
    /// The extensions and features for which this test is evidence.
    pub claims: Vec<String>,
    /// Why the test cannot run, where listing already shows it. It ends as `not_run`.
    pub obstacle: Option<String>,
}

impl TestSpec {
    /// How many cores would make it end sooner.
    pub fn most_cores(&self) -> u32 {
        match () {
            _ if self.needs.threaded => u32::MAX,
            _ if self.may_be_cut() => self.pieces,
            _ => self.needs.cores(),
        }
    }

    pub fn may_be_cut(&self) -> bool {
        self.pieces > 0 && self.coverage.is_some()
    }
}

pub const MOST_LIST_BYTES: usize = 8 << 20;

/// The content of a list file, such as one of the CTS's CSV files.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestList {
    /// For messages.
    pub file_name: String,
    pub text: String,
}

/// A row of a CTS list, in the terms of the CTS's own files.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CtsRow {
    pub name: String,
    /// `test_api`.
    pub binary: String,
    /// Its options as the `args` of the CTS's results JSON: in their long forms, and sorted.
    pub options: String,
    pub weakened: bool,
    /// The words by which it names only some of the binary's tests.
    pub picks: String,
}

impl CtsRow {
    /// Whether these options, sorted like the row's, make its binary check the same things.
    pub fn has_options(&self, options: &str) -> bool {
        fn telling(options: &str) -> impl Iterator<Item = &str> {
            let mut words = options.split_whitespace();
            std::iter::from_fn(move || {
                loop {
                    match words.next()? {
                        "-t" | "--num-worker-threads" | "--num-threadpool-threads" => {
                            _ = words.next()
                        }
                        "--disable-threadpool" => {}
                        word => return Some(word),
                    }
                }
            })
        }
        telling(&self.options).eq(telling(options))
    }

    /// The row that a binary has in a run without a list.
    pub fn of_binary(binary: &str) -> Self {
        let name = binary.strip_prefix("test_").unwrap_or(binary).into();
        Self { name, binary: binary.into(), ..Self::default() }
    }
}

/// Begins the reason of a skip that the CTS itself calls a pass.
pub const NOTHING_TESTED: &str = "nothing was tested";
