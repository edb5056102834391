//! What a user asks to have run.

use crate::{BuildId, ExpectationSet, ListRequest, RunId, SuiteEntry, Variant};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// As a base driver, it stands for those that the agents have.
pub const INSTALLED: &str = "installed";
/// Enough to tell a test that fails every second time from one that always does.
pub const DEFAULT_RETRIES: u32 = 8;
pub const DEFAULT_DEVICE_WAIT: Duration = Duration::from_secs(600);

/// A run as it is submitted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunSpec {
    pub suites: Vec<String>,
    pub listing: ListRequest,
    pub entries: Vec<SuiteEntry>,
    /// Regular expressions; a test runs if any matches. None runs all.
    pub tests: Vec<String>,
    /// If not empty, only these tests run, by the target or device that they run on.
    pub only: BTreeMap<String, BTreeSet<String>>,
    /// Selectors; a device takes part if any matches. None picks all.
    pub devices: Vec<String>,
    pub each_device: bool,
    pub timeout: Option<Duration>,
    pub retries: u32,
    pub repeat: u32,
    /// One test in this many runs.
    pub fraction: u32,
    pub max_fails: Option<u32>,
    pub priority: i32,
    pub seed: u32,
    /// The firing of a sweep that the run is for. Only the coordinator sets it, so it never travels.
    pub firing: Option<crate::FiringId>,
    /// How long a column's tests wait once its last device is gone.
    pub device_wait: Duration,
    pub expectations: Vec<ExpectationSet>,
    /// An ended run whose results this one takes over, to run only what that did not.
    pub resumes: Option<RunId>,
    /// Pushed drivers to run on, in place of the installed ones.
    pub with_drivers: Vec<String>,
    /// What the names of pushed suites and drivers stood for when the run began. The coordinator
    /// fills this in anew for each run.
    pub builds: Vec<BuildId>,
    /// By name, what follows the `@` where one build was asked for.
    pub picks: BTreeMap<String, String>,
    pub labels: Labels,
    /// Open runs that have this key too are cancelled.
    pub supersede: Option<String>,
    pub against: Option<RunId>,
    /// A pushed build, or [`INSTALLED`].
    pub against_driver: Option<String>,
    /// What that stood for when the run began.
    pub base_builds: Vec<BuildId>,
    pub budget: Option<Duration>,
    pub variants: Vec<Variant>,
    /// The gated run whose failures it tries. Like the next, only the coordinator sets it.
    pub base_for: Option<RunId>,
    /// It is a step of a bisection.
    pub is_step: bool,
}

impl Default for RunSpec {
    fn default() -> Self {
        Self {
            suites: vec!["builtin".into()],
            listing: ListRequest::default(),
            entries: Vec::new(),
            tests: Vec::new(),
            only: BTreeMap::new(),
            devices: Vec::new(),
            each_device: false,
            timeout: None,
            retries: DEFAULT_RETRIES,
            repeat: 1,
            fraction: 1,
            max_fails: None,
            priority: 0,
            seed: 0,
            firing: None,
            device_wait: DEFAULT_DEVICE_WAIT,
            expectations: Vec::new(),
            resumes: None,
            with_drivers: Vec::new(),
            builds: Vec::new(),
            picks: BTreeMap::new(),
            labels: Labels::default(),
            supersede: None,
            against: None,
            against_driver: None,
            base_builds: Vec::new(),
            budget: None,
            variants: Vec::new(),
            base_for: None,
            is_step: false,
        }
    }
}

/// What a run is for, and whose it is.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Labels {
    pub title: Option<String>,
    pub tags: BTreeMap<String, String>,
    /// The name of the token that it came with. Only the coordinator sets it.
    pub submitter: Option<String>,
}

impl Labels {
    pub fn has_tags(&self, wanted: &BTreeMap<String, String>) -> bool {
        wanted.iter().all(|(key, value)| self.tags.get(key) == Some(value))
    }
}

impl RunSpec {
    /// The files that were submitted, without the copies that planning has made for entries.
    pub fn given_expectations(&self) -> impl Iterator<Item = &ExpectationSet> + Clone {
        let own = self.expectations.iter().filter(|set| set.scope.is_none());
        own.chain(self.entries.iter().map(|entry| &entry.expectations))
    }

    pub fn is_gated(&self) -> bool {
        self.against.is_some() || self.against_driver.is_some()
    }

    /// Whether a selector or a driver that finds no device is only worth a note. Nobody is there to
    /// correct it, and one absent machine must not cost the others their turn.
    pub fn is_unattended(&self) -> bool {
        self.firing.is_some() || self.base_for.is_some() || self.is_step
    }

    /// Whether agents must prepare something before the run's devices exist.
    pub fn needs_preparing(&self) -> bool {
        !self.builds.is_empty() || !self.variants.is_empty()
    }
}
