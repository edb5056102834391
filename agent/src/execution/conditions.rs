//! Watches for what can make a test fail through no fault of its own, other than its device.

use super::tracker::Finished;
use crate::host;
use crate::process::{CACHE_VARIABLES, Environment, POLL_INTERVAL};
use farm_model::CommandLine;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Tests have limits of their own, and a device may lose its contexts while its machine sleeps.
const HARMLESS_STALL: Duration = Duration::from_secs(2);
/// With this much free, a test that speaks of space does not mean the disk: GPU drivers give the
/// same error for their own memory.
const AMPLE_DISK: u64 = 1 << 30;

pub enum LabFault {
    /// The disk of this folder had no room for the test.
    DiskFull(PathBuf),
    /// It is over, so another try will tell.
    Disturbance,
}

/// Those of one process.
pub struct Conditions<'a> {
    temporary: PathBuf,
    command: &'a CommandLine,
    environment: &'a Environment,
    suspended_before: Duration,
    last_look: Instant,
    disk_was_full: bool,
    pub warden_was_lost: bool,
}

impl<'a> Conditions<'a> {
    pub fn new(temporary: &Path, command: &'a CommandLine, environment: &'a Environment) -> Self {
        let (suspended_before, last_look) = (host::time_suspended(), Instant::now());
        Self {
            temporary: temporary.into(),
            command,
            environment,
            suspended_before,
            last_look,
            disk_was_full: false,
            warden_was_lost: false,
        }
    }

    /// A test may remove what it could not finish writing, so the disk is looked at while it runs.
    pub fn watch(&mut self, now: Instant) {
        if now - self.last_look >= POLL_INTERVAL {
            self.disk_was_full |= host::disk_is_full(&self.temporary);
            self.last_look = now;
        }
    }

    /// For a test that went wrong, before its process's temporary folder is removed.
    pub fn fault(&self, test: &Finished) -> Option<LabFault> {
        let agents = self.temporary.parent().unwrap_or(&self.temporary);
        if self.disk_was_full || host::disk_is_full(&self.temporary) || test.complaints.of_quota {
            return Some(LabFault::DiskFull(agents.into()));
        }
        let caches =
            CACHE_VARIABLES.iter().chain(&["HOME"]).filter_map(|name| self.environment.get(*name));
        let mut folders =
            [agents].into_iter().chain(caches.chain([&self.command.directory]).map(Path::new));
        if let Some(folder) =
            folders.find(|f| test.complaints.of_space && host::free_disk(f) < AMPLE_DISK)
        {
            return Some(LabFault::DiskFull(folder.into()));
        }
        let stalled = test.stalled + host::time_suspended().saturating_sub(self.suspended_before);
        let is_disturbed =
            stalled > HARMLESS_STALL || self.warden_was_lost || !self.temporary.exists();
        is_disturbed.then_some(LabFault::Disturbance)
    }
}
