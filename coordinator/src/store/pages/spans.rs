//! When and where a column's attempts ran.

use crate::scheduler::{ColumnId, UnreportedAttempt};
use crate::store::forms::word;
use crate::store::{Connection, Result, Store, of_column};
use farm_model::{DeviceId, TestId, Timestamp, Verdict, from_micros, micros};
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
    pub state: SpanState,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SpanState {
    Running,
    /// It began, and no result came.
    Lost,
    /// With its outcome, but for a failure that its test's verdict excuses or calls a flake.
    /// `not_run` if the attempt is no evidence.
    Ended(Verdict),
}

pub async fn store_lost(lost: UnreportedAttempt, db: &mut Connection) -> Result<()> {
    let UnreportedAttempt { id, column, test, device, started_at, duration, .. } = lost;
    let insert =
        "INSERT INTO lost_attempts VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING";
    let insert = of_column(insert, column).bind(id.lease.0).bind(i64::from(id.position));
    let insert = insert.bind(test.0).bind(device.0);
    insert.bind(started_at.0).bind(micros(duration)).execute(db).await?;
    Ok(())
}

impl Store {
    /// Adds at most `limit` of the column's attempts to their devices' lists, and counts them. A
    /// lost one whose result came after all is there once, with that.
    pub async fn add_spans(
        &self,
        id: ColumnId,
        limit: usize,
        devices: &mut BTreeMap<DeviceId, Vec<Span>>,
    ) -> Result<usize> {
        let query = of_column(
            "SELECT a.test, a.device, a.started_at, a.duration, CASE \
                 WHEN a.standing <> 'valid' THEN 'not_run' \
                 WHEN a.outcome IN ('fail', 'crash', 'timeout') THEN coalesce(( \
                     SELECT r.verdict FROM results r WHERE r.run = a.run \
                     AND r.column_number = a.column_number AND r.test = a.test AND r.part = '' \
                     AND r.verdict IN ('expected_fail', 'flake', 'known_flake')), a.outcome) \
                 ELSE a.outcome END AS verdict \
             FROM attempts a WHERE a.run = $1 AND a.column_number = $2 AND a.started_at > 0 \
             UNION ALL SELECT l.test, l.device, l.started_at, l.duration, 'lost' \
             FROM lost_attempts l WHERE l.run = $1 AND l.column_number = $2 AND NOT EXISTS ( \
                 SELECT 1 FROM attempts a WHERE a.run = l.run AND a.column_number = l.column_number \
                 AND a.test = l.test AND a.lease = l.lease AND a.position = l.position) \
             LIMIT $3",
            id,
        );
        let (mut rows, mut count) = (query.bind(limit as i64).fetch(&self.readers), 0);
        while let Some(row) = rows.try_next().await? {
            devices.entry(DeviceId(row.try_get("device")?)).or_default().push(Span {
                column: id.number as usize,
                test: TestId(row.try_get("test")?),
                started_at: Timestamp(row.try_get("started_at")?),
                duration: from_micros(row.try_get("duration")?),
                state: match &*row.try_get::<String, _>("verdict")? {
                    "lost" => SpanState::Lost,
                    _ => SpanState::Ended(word(&row, "verdict")?),
                },
            });
            count += 1;
        }
        Ok(count)
    }
}
