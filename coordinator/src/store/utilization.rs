//! How busy each device was, and how long runs waited for each target.

use super::rows::{Rows, row};
use super::{Connection, Result, Store, of_column};
use farm_model::{ColumnId, DeviceId, RunId, Timestamp, from_micros};
use std::collections::BTreeMap;
use std::time::Duration;

/// In microseconds.
const HOUR: i64 = 3_600_000_000;
/// Busy times are kept for this many hours.
pub const WEEK: i64 = 7 * 24;

/// Where the last few hours of the clock begin, of which the present one is the last.
pub fn start_of_last_hours(hours: i64, now: Timestamp) -> Timestamp {
    Timestamp((now.0 / HOUR - (hours - 1)) * HOUR)
}

pub struct Wait {
    pub run: RunId,
    pub target: String,
    pub began_at: Timestamp,
    pub ended_at: Option<Timestamp>,
}

pub async fn add_busy_times(
    at: Timestamp,
    devices: BTreeMap<DeviceId, Duration>,
    db: &mut Connection,
) -> Result<()> {
    let (hour, sum) = (
        at.0 / HOUR,
        "ON CONFLICT (hour, device) DO UPDATE SET busy = busy_times.busy + excluded.busy",
    );
    let mut rows = Rows::new("busy_times", sum);
    devices.into_iter().for_each(|(device, busy)| rows.push(row![hour, device.0, busy]));
    rows.insert(db).await?;
    sqlx::query("DELETE FROM busy_times WHERE hour <= $1").bind(hour - WEEK).execute(db).await?;
    Ok(())
}

pub async fn begin_wait(
    column: ColumnId,
    target: String,
    at: Timestamp,
    db: &mut Connection,
) -> Result<()> {
    let mut rows = Rows::new("waits", "");
    rows.push(row![column.run.0, column.number, target, at.0, None::<i64>]);
    rows.insert(db).await
}

/// Only the first end counts.
pub async fn end_wait(column: ColumnId, at: Timestamp, db: &mut Connection) -> Result<()> {
    let update =
        "UPDATE waits SET ended_at = $3 WHERE run = $1 AND column_number = $2 AND ended_at IS NULL";
    of_column(update, column).bind(at.0).execute(db).await?;
    Ok(())
}

impl Store {
    /// From the start of the hour that this time is in.
    pub async fn busy_times(&self, since: Timestamp) -> Result<BTreeMap<DeviceId, Duration>> {
        let query = sqlx::query_as(
            "SELECT device, CAST(sum(busy) AS BIGINT) FROM busy_times WHERE hour >= $1 GROUP BY device",
        );
        let rows: Vec<(String, i64)> = query.bind(since.0 / HOUR).fetch_all(&self.readers).await?;
        Ok(rows.into_iter().map(|(device, busy)| (DeviceId(device), from_micros(busy))).collect())
    }

    /// Those that began since this time.
    pub async fn waits(&self, since: Timestamp) -> Result<Vec<Wait>> {
        let query = sqlx::query_as(
            "SELECT run, target, began_at, ended_at FROM waits WHERE began_at >= $1",
        );
        let wait = |(run, target, began_at, ended_at): (_, _, _, Option<_>)| Wait {
            run: RunId(run),
            target,
            began_at: Timestamp(began_at),
            ended_at: ended_at.map(Timestamp),
        };
        Ok(query.bind(since.0).fetch_all(&self.readers).await?.into_iter().map(wait).collect())
    }
}
