//! Work as the coordinator hands it to an agent, and what the agent says of it.

use crate::{AttemptId, BuildId, DeviceId, LeaseId, Needs, Process, Reading, Timestamp};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A batch of tests of one command, lent to one device.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Lease {
    pub id: LeaseId,
    pub device: DeviceId,
    pub driver_fingerprint: String,
    pub suite: String,
    pub suite_build: String,
    pub command: String,
    pub tests: Vec<LeasedTest>,
    /// Nothing else may run on the hardware meanwhile.
    pub exclusive: bool,
    /// A threaded test is kept to this many cores.
    pub needs: Needs,
    pub cut: Option<Cut>,
    /// Its test may be why a device fell sick, so make sure that this one is well before it starts.
    pub check_first: bool,
    /// Use an empty compiler cache, in case the usual one is damaged.
    pub fresh_cache: bool,
    /// Keep all of the log, not only its head and tail.
    pub whole_log: bool,
    pub seed: u32,
    pub priority: i32,
}

impl Lease {
    /// How many cores its test has in all, if that is for the scheduler to choose.
    pub fn cores(&self, was_cut: bool) -> Option<u32> {
        let cut = self.cut.filter(|_| was_cut);
        let here = self.needs.threaded.then(|| self.needs.cores()).or(cut.map(|cut| cut.at_once));
        here.map(|cores| cores * cut.map_or(1, |cut| cut.shares.max(1)))
    }
}

/// How a lease's one test is to run in pieces.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cut {
    pub at_once: u32,
    /// What the pieces must cover together, or else the test runs whole.
    pub coverage: u32,
    /// The pieces are dealt in turn to this many leases on twins, whose ids follow each other.
    pub shares: u32,
    /// Which of those this lease is, from 0.
    pub share: u32,
}

impl Cut {
    pub fn is_shared(&self) -> bool {
        self.shares > 1
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LeasedTest {
    pub case: String,
    pub time_limit: Duration,
}

/// One entry of an agent's spool.
#[derive(Debug, Clone, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "most records are the large one")]
pub enum Record {
    /// A slot has taken up the lease.
    Started(LeaseId),
    Results(Results),
    /// The tests at these positions of a running lease will not be tried.
    Shortened(LeaseId, Vec<u32>),
    /// The agent holds the lease no more. Tests without a result were not tried.
    Released(LeaseId, Release),
    /// These attempts ran on a sick device.
    Voided(Vec<AttemptId>),
}

/// What one process has yielded since the last record.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Results {
    pub lease: LeaseId,
    pub attempts: Vec<AttemptReport>,
    /// Present once the process has ended.
    pub process: Option<Process>,
    /// A crash or hang after the process's last result, which is the last of `attempts`.
    pub late_fault: Option<Reading>,
    /// The process was stopped, or its device was sick, so the lack of a late fault proves nothing.
    pub exit_unseen: bool,
    /// What the process's one test has covered, if it passed whole and says; or what a share of
    /// its pieces has.
    pub coverage: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct AttemptReport {
    pub position: u32,
    pub reading: Reading,
    pub started_at: Timestamp,
    pub duration: Duration,
    pub slot: u32,
    pub process: u32,
    pub solo_arguments: Option<Vec<String>>,
    /// The other leases that ran on the hardware meanwhile.
    pub beside: Vec<LeaseId>,
    pub log: Log,
    pub health: Health,
}

words! {
    /// What the canary said of the device after an attempt.
    #[derive(Default)]
    Health {
        /// Well, or not in doubt.
        #[default]
        Well,
        /// Sick, perhaps since before the attempt: the attempt is no evidence.
        Sick,
        /// Well when the attempt began, and sick after it.
        Sickened,
    }
}

/// What the coordinator tells an agent to do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Order {
    Run(Lease),
    /// Give back what has not started.
    Recall(LeaseId),
    /// Stop at once.
    Revoke(LeaseId),
    /// Have these pushed builds and variants ready, and no others. The number rises with each such
    /// order.
    Prepare(u64, Vec<BuildId>, Vec<crate::Variant>),
}

/// A part of the log of a test that is running.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LogPart {
    /// Of `data` in the log. It is later than was asked for if the agent no longer has that part.
    pub offset: u64,
    pub data: Vec<u8>,
}

/// Where an attempt's log is. Logs are compressed with zstd.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Log {
    Inline(Vec<u8>),
    /// Too large for a record: sent ahead of it in a call of its own.
    Uploaded,
}

impl Default for Log {
    fn default() -> Self {
        Self::Inline(Vec::new())
    }
}

words! {
    /// Why an agent let go of a lease.
    #[derive(Default)]
    Release {
        /// It ran to its end.
        #[default]
        Finished,
        /// It was recalled, revoked or refused, or the device left service.
        Returned,
        /// The agent died while it ran.
        AgentDied,
        /// The machine went down while it ran.
        MachineDied,
    }
}

/// What a suite is asked to list.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ListRequest {
    pub list: Option<crate::TestList>,
    /// Each row of the list is one test, run whole and verbatim.
    pub conformance: bool,
}

/// Why a suite could not do what was asked.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SuiteError {
    /// The submitter's list is at fault; no other agent would do better.
    #[error("{0}")]
    BadInput(String),
    /// This agent's installation is at fault.
    #[error("{0}")]
    Lab(String),
}
