//! What the agent asks of a kind of suite. Adapters start no process themselves.

use farm_model::{CommandLine, DeviceInfo, ListRequest, Reading, SuiteError, TestSpec};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A suite that an agent's configuration offers.
#[derive(Debug, Clone, Default)]
pub struct SuiteConfig {
    /// Absolute. For the built-in suite, the `farm` binary.
    pub path: PathBuf,
    /// A folder of this suite's own that outlives the agent, for digests and listings.
    pub cache: PathBuf,
    /// The agent's consent to list options that name a program or a path outside the suite.
    pub allow_path_options: bool,
}

pub trait Adapter: Send + Sync {
    /// The digest of the suite's programs and inputs, not of what tests write. The same on every
    /// machine with the same files, and cheap while none has changed.
    fn build(&self) -> Result<String, SuiteError>;

    /// Like `build`, but may overlook a change to a file that only other tests read.
    fn build_for(&self, _: &Batch) -> Result<String, SuiteError> {
        self.build()
    }

    /// The tests that this device has to run.
    fn list(&self, request: &ListRequest, context: &Context) -> Result<Vec<TestSpec>, SuiteError>;

    /// For a batch of one test that can be cut, the command of each piece, the largest first.
    fn pieces(&self, _: &Batch, _: &DeviceInfo) -> Vec<String> {
        Vec::new()
    }

    /// The process that runs a batch. The batch came over the network: it is checked again here.
    fn launch(&self, batch: &Batch, context: &Context) -> Result<Launch, SuiteError>;
}

/// The device that tests will run on, and what the agent provides there.
pub struct Context<'a> {
    pub device: &'a DeviceInfo,
    /// Every device of the same driver on this agent, `device` included.
    pub siblings: &'a [DeviceInfo],
    /// A folder for what this suite may keep between processes, one for each target and build.
    pub cache: &'a Path,
    /// The variables that the driver's processes get.
    pub environment: &'a BTreeMap<String, String>,
    /// Runs a short helper command, such as a listing, as a test process would be run.
    pub capture: &'a dyn Fn(&CommandLine, Duration) -> Result<Captured, SuiteError>,
}

impl Context<'_> {
    /// Whether another device of the driver has the same name, so that a name cannot pick this one.
    pub(crate) fn shares_its_name(&self) -> bool {
        self.siblings.iter().filter(|sibling| sibling.name == self.device.name).count() > 1
    }

    /// `cache`, once it exists.
    pub(crate) fn folder(&self) -> Result<&Path, SuiteError> {
        std::fs::create_dir_all(self.cache).map_err(|error| self.unusable(error))?;
        Ok(self.cache)
    }

    pub(crate) fn unusable(&self, error: std::io::Error) -> SuiteError {
        let folder = self.cache.display();
        SuiteError::Lab(format!("cannot use {folder}: {error}; check the agent's state folder"))
    }
}

/// The end of a helper command, with its standard output and error together.
#[derive(Debug, Clone)]
pub struct Captured {
    pub exit: Exit,
    pub output: String,
}

/// Tests for one process: the `command` and `case`s of listed [`TestSpec`]s.
pub struct Batch<'a> {
    pub command: &'a str,
    pub cases: &'a [&'a str],
    pub seed: u32,
}

pub struct Launch {
    /// `environment` holds only what the suite needs; the agent adds the driver's and `TMPDIR`.
    /// With an empty `directory`, the process runs in that temporary folder.
    pub command: CommandLine,
    pub reader: Box<dyn Reader>,
}

/// Reads one process's output, in bounded memory.
///
/// The agent runs the tests that got no [`Event::Ended`] again in a new process. If none of a
/// batch got one, it tries each alone; so for a batch of one, `finish` always gives a reading.
pub trait Reader {
    /// One line without its ending: invalid UTF-8 replaced, and the middle of a very long one cut.
    fn line(&mut self, line: &str) -> Vec<Event>;

    fn finish(&mut self, exit: Exit) -> Vec<Event>;

    /// The wrapping sum of a digest of each case that the process has announced, so that a test's
    /// pieces add up to the whole. Zero if it announces none.
    fn coverage(&self) -> u32 {
        0
    }
}

/// What a line or the exit has shown. Numbers are positions in [`Batch::cases`].
#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// The test's clock, time limit and log start with this line.
    Started(usize),
    /// Nothing that the process does later can change this reading.
    Ended(usize, Reading),
    /// The process crashed or hung after its last result. That belongs to the group.
    LateFault(Reading),
}

impl Event {
    /// For a test that has its process to itself, and so starts with the first line.
    pub(crate) fn once_started(has_started: &mut bool) -> Vec<Self> {
        if std::mem::replace(has_started, true) { Vec::new() } else { vec![Self::Started(0)] }
    }
}

/// How a process ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// The agent killed it for running past this limit.
    TimedOut(Duration),
}
