//! Attempts that have begun and have no result. They decide nothing, and are only shown.

use super::runs::columns_of;
use super::{ColumnId, LeaseRecord, LeaseState, Scheduler, Write};
use farm_model::{AttemptId, DeviceId, LeaseId, RunId, TestId, Timestamp};
use std::time::Duration;

/// A lease that is given back sooner than this after its last result had not begun its next test.
const LEAST_SILENCE: Duration = Duration::from_secs(1);

#[derive(Debug, Clone)]
pub struct UnreportedAttempt {
    pub id: AttemptId,
    pub column: ColumnId,
    pub test: TestId,
    pub device: DeviceId,
    pub started_at: Timestamp,
    /// Until now, or until its agent was last connected.
    pub duration: Duration,
    /// Its agent is connected.
    pub is_running: bool,
}

impl Scheduler {
    /// Those of the run's open leases.
    pub fn unreported_attempts(&self, run: RunId) -> Vec<UnreportedAttempt> {
        let leases = self.columns.range(columns_of(run)).flat_map(|(_, column)| &column.leases);
        leases.filter_map(|id| self.unreported(&self.leases[id])).collect()
    }

    /// Keeps a record of what a lease was running, if it is about to end without that result.
    pub(super) fn note_lost_attempt(&mut self, id: LeaseId, end: LeaseState) {
        let lease = self.leases.get(&id).filter(|lease| lease.state == LeaseState::Open);
        let had_begun = |attempt: &UnreportedAttempt| {
            end.is_strike() || !attempt.is_running || attempt.duration >= LEAST_SILENCE
        };
        let lost = lease.and_then(|lease| self.unreported(lease)).filter(had_begun);
        self.decisions.writes.extend(lost.map(Write::LostAttempt));
    }

    fn unreported(&self, lease: &LeaseRecord) -> Option<UnreportedAttempt> {
        let (position, test) = (0..).zip(&lease.tests).find(|(_, test)| test.is_pending())?;
        Some(UnreportedAttempt {
            id: AttemptId { lease: lease.id, position },
            column: lease.column,
            test: self.columns.get(&lease.column)?.test(test.cell).id,
            device: lease.device.clone(),
            started_at: lease.current_test_since()?,
            // It grows only while the agent is connected.
            duration: lease.silence,
            is_running: self.is_online(lease.device.agent()),
        })
    }
}
