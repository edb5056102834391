//! When and where a column's attempts ran.

use crate::scheduler::ColumnId;
use crate::store::forms::word;
use crate::store::{Result, Store};
use farm_model::{DeviceId, TestId, Timestamp, Verdict, from_micros};
use futures_util::TryStreamExt;
use sqlx::Row as _;
use std::collections::BTreeMap;
use std::time::Duration;

/// An attempt, as far as a timeline shows it.
#[derive(Clone, Copy)]
pub struct Span {
    pub column: usize,
    pub test: TestId,
    pub started_at: Timestamp,
    pub duration: Duration,
    /// The attempt's outcome, but for a failure that its test's verdict excuses or calls a flake.
    /// `not_run` if the attempt is no evidence.
    pub verdict: Verdict,
}

impl Store {
    /// Adds at most `limit` of the column's attempts to their devices' lists, and counts them.
    pub async fn add_spans(
        &self,
        id: ColumnId,
        limit: usize,
        devices: &mut BTreeMap<DeviceId, Vec<Span>>,
    ) -> Result<usize> {
        let query = sqlx::query(
            "SELECT a.test, a.device, a.started_at, a.duration, CASE \
                 WHEN a.standing <> 'valid' THEN 'not_run' \
                 WHEN a.outcome IN ('fail', 'crash', 'timeout') THEN coalesce(( \
                     SELECT r.verdict FROM results r WHERE r.run = a.run \
                     AND r.column_number = a.column_number AND r.test = a.test AND r.part = '' \
                     AND r.verdict IN ('expected_fail', 'flake', 'known_flake')), a.outcome) \
                 ELSE a.outcome END AS verdict \
             FROM attempts a WHERE a.run = $1 AND a.column_number = $2 AND a.started_at > 0 LIMIT $3",
        );
        let query = query.bind(id.run.0).bind(i64::from(id.number)).bind(limit as i64);
        let (mut rows, mut count) = (query.fetch(&self.readers), 0);
        while let Some(row) = rows.try_next().await? {
            devices.entry(DeviceId(row.try_get("device")?)).or_default().push(Span {
                column: id.number as usize,
                test: TestId(row.try_get("test")?),
                started_at: Timestamp(row.try_get("started_at")?),
                duration: from_micros(row.try_get("duration")?),
                verdict: word(&row, "verdict")?,
            });
            count += 1;
        }
        Ok(count)
    }
}
