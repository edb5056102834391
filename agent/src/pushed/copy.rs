//! A build as tests see it, and whether it is still whole.

use farm_builds::{Unpacked, Watch};
use farm_model::{BuildRole, DeviceInfo, ListRequest, SuiteError, TestSpec};
use farm_suites::{Adapter, Batch, Context, Launch};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

/// The cache keeps a build for as long as this lives.
pub struct WorkingCopy {
    pub digest: String,
    pub role: BuildRole,
    /// Holds the files, and whatever else is to go when they do.
    pub folder: PathBuf,
    pub files: Unpacked,
    /// A file that has changed. Restoring it makes a new copy, so what ran on this one stays in doubt.
    pub(super) damage: OnceLock<String>,
}

impl WorkingCopy {
    /// As of the last inspection.
    pub fn damage(&self) -> Option<&str> {
        self.damage.get().map(String::as_str)
    }

    /// Looks at all of a driver's files, and at a suite's code: tests may rewrite their data.
    pub fn inspect(&self) {
        self.note_change(if self.role.is_driver() { Watch::All } else { Watch::Code });
    }

    fn note_change(&self, watch: Watch) {
        if let Some(file) = self.files.changed(watch) {
            self.damage.get_or_init(|| file.into());
        }
    }
}

/// A suite of any kind whose build is the digest that it was pushed with.
pub struct PushedSuite {
    adapter: Box<dyn Adapter>,
    copy: Arc<WorkingCopy>,
    /// What the adapter makes of the files while they are whole.
    whole: Mutex<String>,
}

impl PushedSuite {
    pub fn new(adapter: Box<dyn Adapter>, copy: Arc<WorkingCopy>) -> Result<Self, SuiteError> {
        Ok(Self { whole: Mutex::new(adapter.build()?), adapter, copy })
    }

    fn as_pushed(&self, found: Result<String, SuiteError>) -> Result<String, SuiteError> {
        let now = found.unwrap_or_default();
        let mut whole = crate::lock(&self.whole);
        if *whole != now {
            // A test may only have written a file that looks like an input.
            self.copy.note_change(Watch::All);
            *whole = now;
        }
        match self.copy.damage() {
            None => Ok(self.copy.digest.clone()),
            Some(file) => Err(SuiteError::Lab(format!("{file} has changed since it was fetched"))),
        }
    }
}

// A default would hide what the inner adapter does.
#[deny(clippy::missing_trait_methods)]
impl Adapter for PushedSuite {
    fn build(&self) -> Result<String, SuiteError> {
        self.as_pushed(self.adapter.build())
    }

    fn build_for(&self, batch: &Batch) -> Result<String, SuiteError> {
        self.as_pushed(self.adapter.build_for(batch))
    }

    fn list(&self, request: &ListRequest, context: &Context) -> Result<Vec<TestSpec>, SuiteError> {
        self.adapter.list(request, context)
    }

    fn pieces(&self, batch: &Batch, device: &DeviceInfo) -> Vec<String> {
        self.adapter.pieces(batch, device)
    }

    fn launch(&self, batch: &Batch, context: &Context) -> Result<Launch, SuiteError> {
        self.adapter.launch(batch, context)
    }
}
