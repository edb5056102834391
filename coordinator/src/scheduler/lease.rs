//! A lease as the coordinator remembers it.

use super::ColumnId;
use super::machines::HardwareId;
use super::workload::Demand;
use farm_model::{AttemptId, Cut, DeviceId, LeaseId, Needs, Purpose, Timestamp, is_default};
use serde::{Deserialize, Serialize};
use std::time::Duration;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct LeaseRecord {
    #[serde(skip)]
    pub id: LeaseId,
    #[serde(skip)]
    pub column: ColumnId,
    pub device: DeviceId,
    pub hardware: String,
    pub state: LeaseState,
    /// Its agent's name has passed to another spool, which may not report on it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub disowned: bool,
    pub exclusive: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs: Needs,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cut: Option<Cut>,
    /// What its share of the pieces has covered.
    #[serde(default, skip_serializing_if = "is_default")]
    pub covered: u32,
    /// It was given while the hardware emptied for another, and does not prolong that wait.
    #[serde(skip)]
    pub fills_gap: bool,
    pub estimate: Duration,
    pub tests: Vec<LeasedCell>,
    /// It repeats the process that ended with this attempt. Its last test stands for the exit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replays: Option<AttemptId>,
    #[serde(skip)]
    pub started_at: Option<Timestamp>,
    #[serde(skip)]
    pub recalled: bool,
    /// Since it began, or since its last record.
    #[serde(skip)]
    pub silence: Duration,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LeaseState {
    #[default]
    Open,
    /// Finished or given back. Nothing speaks against its tests.
    Closed,
    /// Its agent vanished or fell silent while it may have been running, and has not said why.
    Lost,
    /// Its agent died while it ran.
    AgentDied,
    /// The whole machine went down while it ran.
    MachineDied,
}

impl LeaseState {
    /// Whether the tests that it still owes may have ended it.
    pub fn is_strike(self) -> bool {
        matches!(self, Self::Lost | Self::AgentDied | Self::MachineDied)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct LeasedCell {
    /// An index into the column's tests.
    pub cell: u32,
    pub purpose: Purpose,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub returned: bool,
    /// Its attempt was voided before it arrived: slots report independently of each other.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub voided: bool,
    /// Its time limit is a learned one, so running out of it proves nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub limit_is_learned: bool,
    /// From when to when it ran, once that is reported.
    #[serde(skip)]
    pub ran: Option<(Timestamp, Timestamp)>,
    /// Which of the lease's processes it ran in.
    #[serde(skip)]
    pub process: u32,
}

impl LeasedCell {
    pub fn new(cell: u32, purpose: Purpose) -> Self {
        Self { cell, purpose, ..Self::default() }
    }

    pub fn is_pending(&self) -> bool {
        self.ran.is_none() && !self.returned
    }
}

impl LeaseRecord {
    pub(super) fn hardware_id(&self) -> HardwareId {
        HardwareId { agent: self.device.agent().into(), name: self.hardware.clone() }
    }

    pub(super) fn demand(&self) -> Demand {
        match () {
            _ if self.exclusive => Demand::Hardware,
            _ if self.needs.host_bound => Demand::Cores,
            _ => Demand::Device,
        }
    }

    /// The tests that wait for a result from this lease.
    pub fn owed(&self) -> impl Iterator<Item = u32> {
        let owed = self.tests.iter().filter(|t| t.is_pending() && t.purpose != Purpose::Company);
        owed.map(|test| test.cell)
    }

    /// After a restore, only its results say so.
    pub fn has_begun(&self) -> bool {
        self.started_at.is_some() || self.tests.iter().any(|test| test.ran.is_some())
    }

    /// When its first test without a result began, if the lease has started.
    pub fn current_test_since(&self) -> Option<Timestamp> {
        let ends = self.tests.iter().filter_map(|test| Some(test.ran?.1));
        Some(ends.fold(self.started_at?, Timestamp::max))
    }

    /// The other tests of the process that the test at this position ran in.
    pub fn process_mates(&self, position: u32) -> impl Iterator<Item = u32> {
        let process = self.tests[position as usize].process;
        let others = (0..).zip(&self.tests).filter(move |(other, _)| *other != position);
        others.filter(move |(_, t)| t.ran.is_some() && t.process == process).map(|(_, t)| t.cell)
    }

    /// Whether it has some of a test's pieces, and twins have the others.
    pub fn is_share(&self) -> bool {
        self.cut.is_some_and(|cut| cut.is_shared())
    }

    /// Whether any device of the column could do the same work.
    pub fn is_movable(&self) -> bool {
        self.replays.is_none()
            && !self.is_share()
            && self.tests.iter().all(|test| test.purpose == Purpose::Scheduled)
    }
}
