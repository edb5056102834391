//! What the scheduler asks to have stored.

use super::{LeaseRecord, PlannedColumn, UnreportedAttempt};
use farm_model::{Attempt, AttemptId, Diagnosis, Health, Inventory, LeaseId, Log, Measurement};
use farm_model::{Column, ColumnId, DeviceHold, HoldKind, Purpose, TrackRecord, Verdict};
use farm_model::{DeviceId, PowerCycle};
use farm_model::{Outcome, Process, Reading, Run, RunId, RunSpec, Standing, TestId, Timestamp};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

/// The reason of a test that a skips file kept from starting. Stored results are told by it.
pub const SKIPPED_BY_FILE: &str = "matches the skips file";

/// A commit holds thousands, so the large ones are boxed.
#[derive(Debug, Clone)]
pub enum Write {
    Agent(Box<Inventory>, Timestamp),
    /// An agent leaves the list. How far its spool is committed stays known.
    Forgotten(String),
    /// By agent name: a new one, or its end.
    PowerCycle(String, PowerCycle),
    /// How much longer each device has been busy, up to this time.
    Busy(Timestamp, BTreeMap<DeviceId, Duration>),
    /// A column begins to wait for a device of this target.
    WaitBegun(ColumnId, String, Timestamp),
    WaitEnded(ColumnId, Timestamp),
    Held(DeviceHold),
    HoldEnded(HoldKind, String),
    /// A new run, or its new state, notes and tallies.
    Run(Run),
    Plan(RunId, Arc<RunSpec>, Vec<Arc<PlannedColumn>>),
    /// A new lease, or its new state.
    Lease(LeaseRecord),
    Attempt(ColumnId, TestId, Box<AttemptRecord>, Log),
    LostAttempt(UnreportedAttempt),
    Standing(ColumnId, TestId, AttemptId, Standing),
    Process(RunId, LeaseId, Process),
    Result(ColumnId, ResultRow),
    /// What a test and its subtests come to while they wait for retries, in place of what they did.
    Unconfirmed(ColumnId, TestId, Vec<ResultRow>),
    /// A result's new verdict, once its run has been held against its base.
    Verdict(ColumnId, TestId, Part, Verdict),
    /// Withdraws a test's and its subtests' results.
    Reopen(ColumnId, TestId),
    WithdrawLateFault(ColumnId, TestId),
    Timing(Timing),
    Needs(LearnedNeeds),
    /// Copies the first column's results to the second, but for those of these tests.
    Carry(ColumnId, ColumnId, Vec<TestId>),
}

impl Write {
    pub fn ended_run(&self) -> Option<RunId> {
        match self {
            Self::Run(run) => run.finished_at.map(|_| run.id),
            _ => None,
        }
    }
}

/// An attempt with all that the scheduler knows of it.
#[derive(Debug, Clone, Default)]
pub struct AttemptRecord {
    pub attempt: Attempt,
    pub beside: Vec<LeaseId>,
    pub health: Health,
    /// The crash or hang of its process after this, its last result. For a replay, however that ended.
    pub late_fault: Option<Reading>,
    /// Present if its process was only run to see how it exits: how long the process took.
    pub replay_time: Option<Duration>,
}

impl AttemptRecord {
    /// An agent casts doubt only on failures.
    pub fn may_be_voided(&self) -> bool {
        self.attempt.reading.outcome.is_failure() || self.late_fault.is_some()
    }

    /// Whether it failed for lack of memory, which the tests beside it may have held.
    pub fn lacked_memory(&self) -> bool {
        // The last is the kernel's own killer.
        const SIGNS: &[&str] = &[
            "CL_OUT_OF_HOST_MEMORY",
            "CL_MEM_OBJECT_ALLOCATION_FAILURE",
            "bad_alloc",
            "Cannot allocate memory",
            "killed by SIGKILL",
        ];
        let Attempt { reading, crowded, .. } = &self.attempt;
        let says = |reason: &String| SIGNS.iter().any(|sign| reason.contains(sign));
        *crowded && reading.outcome.is_failure() && reading.reason.as_ref().is_some_and(says)
    }

    /// Whether its turn may have failed only for its share of the machine.
    pub fn lacked_room(&self) -> bool {
        let Attempt { reading, crowded, purpose, .. } = &self.attempt;
        let had_a_share = reading.measurements.iter().any(|m| m.name == Measurement::CORES);
        let lacked_cores = *crowded && had_a_share && reading.outcome == Outcome::Timeout;
        *purpose == Purpose::Scheduled && (lacked_cores || self.lacked_memory())
    }

    /// Whether it was stopped at a learned limit.
    pub fn was_cut_short(&self) -> bool {
        (self.attempt.reading.outcome, self.attempt.standing)
            == (Outcome::Timeout, Standing::Superseded)
    }
}

/// Which of the results found by running a test is meant.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    #[default]
    Test,
    Subtest(String),
    LateFault,
}

impl Part {
    /// The result's name, given its test's name and group.
    pub fn name(&self, test: &str, group: &str) -> String {
        match self {
            Self::Test => test.into(),
            Self::Subtest(subtest) => format!("{test}@{subtest}"),
            Self::LateFault => group.into(),
        }
    }

    /// This part's outcome and reason in an attempt, if the attempt reported it.
    pub fn of<'a>(&self, tried: &'a AttemptRecord) -> Option<(Outcome, &'a Option<String>)> {
        let reading = &tried.attempt.reading;
        match self {
            Self::Test | Self::Subtest(_) if tried.replay_time.is_some() => None,
            Self::Test => Some((reading.outcome, &reading.reason)),
            Self::Subtest(name) => {
                // Subtests are sorted on arrival.
                let index = reading.subtests.binary_search_by(|subtest| subtest.name.cmp(name));
                index.ok().map(|i| (reading.subtests[i].outcome, &reading.subtests[i].reason))
            }
            Self::LateFault => tried.late_fault.as_ref().map(|late| (late.outcome, &late.reason)),
        }
    }

    /// All that an attempt says of this part. Subtests are left out, as results of their own.
    pub fn reading(&self, tried: &AttemptRecord) -> Option<Reading> {
        let (outcome, reason) = self.of(tried)?;
        let whole = match self {
            Self::LateFault => tried.late_fault.as_ref()?,
            Self::Test | Self::Subtest(_) => &tried.attempt.reading,
        };
        Some(Reading {
            outcome,
            reason: reason.clone(),
            subtests: Vec::new(),
            measurements: whole
                .measurements
                .iter()
                .filter(|_| *self == Self::Test)
                .cloned()
                .collect(),
            clue: whole.clue.clone().filter(|_| outcome == whole.outcome),
            backtrace: whole.backtrace.clone().filter(|_| outcome == whole.outcome),
            files: tried.attempt.reading.files.clone(),
        })
    }
}

#[derive(Debug, Clone, Default)]
pub struct ResultRow {
    pub test: TestId,
    pub part: Part,
    pub outcome: Outcome,
    pub verdict: Verdict,
    pub reason: Option<String>,
    pub duration: Duration,
    pub measurements: Vec<Measurement>,
    pub diagnosis: Option<Diagnosis>,
    pub signature: Option<String>,
    pub note: Option<String>,
}

impl ResultRow {
    pub fn new(test: TestId, part: Part, outcome: Outcome, reason: Option<String>) -> Self {
        Self { test, part, outcome, verdict: outcome.into(), reason, ..Self::default() }
    }
}

/// What a test teaches later runs on its target.
#[derive(Debug, Clone, Default)]
pub struct Timing {
    pub target: String,
    pub execution: TestId,
    /// On one core, like the next.
    pub typical: Duration,
    /// Zero if it never passed. Skips and failures may end early, so they bound nothing.
    pub longest_pass: Duration,
    pub track_record: TrackRecord,
    pub last_run: RunId,
}

/// What a test's process has shown of its needs on a target.
#[derive(Debug, Clone, Default)]
pub struct LearnedNeeds {
    pub target: String,
    pub execution: TestId,
    pub cpu_percent: u32,
    pub memory_mib: u32,
    /// For how many more runs it gets the hardware to itself. Each write of zero takes one off.
    pub runs_alone: u32,
    /// None leaves the one that is known.
    pub coverage: Option<Coverage>,
}

/// What a test covers when it runs whole.
#[derive(Debug, Clone)]
pub struct Coverage {
    /// Zero if its pieces have fallen short of it.
    pub sum: u32,
    pub basis: i64,
}

impl Coverage {
    /// With another build or other extensions, a test may have cases that no piece names.
    pub fn basis(column: &Column, suite: &str) -> i64 {
        let parts = serde_json::json!([column.builds.get(suite), column.info.extensions]);
        let digest = blake3::hash(parts.to_string().as_bytes());
        i64::from_le_bytes(std::array::from_fn(|index| digest.as_bytes()[index]))
    }
}
