//! Each firing of a sweep, from its coming due to the message about it.

use super::time;
use crate::store::forms::{json, word};
use crate::store::{Connection, Result, Row, Store};
use farm_model::{Comparison, Delivery, Firing, FiringId, RunId, Timestamp, Trigger};
use serde::{Deserialize, Serialize};
use sqlx::Row as _;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct FiringDetail {
    trigger: Trigger,
    reason: Option<String>,
    comparison: Option<Comparison>,
    delivery: Option<Delivery>,
}

fn read_firing(row: &Row) -> Result<Firing> {
    let FiringDetail { trigger, reason, comparison, delivery } = json(row, "detail")?;
    Ok(Firing {
        id: FiringId(row.try_get("id")?),
        sweep: row.try_get("sweep")?,
        trigger,
        state: word(row, "state")?,
        fired_at: Timestamp(row.try_get("fired_at")?),
        deadline_at: time(row, "deadline_at")?,
        ended_at: time(row, "ended_at")?,
        run: row.try_get::<Option<i64>, _>("run")?.map(RunId),
        reason,
        comparison,
        delivery,
    })
}

/// Part of the transaction that stores a new run.
pub async fn link_firing(firing: Option<FiringId>, run: RunId, db: &mut Connection) -> Result<()> {
    let Some(firing) = firing else { return Ok(()) };
    let link = "UPDATE firings SET run = $1, state = 'running' WHERE id = $2 AND state = 'waiting'";
    sqlx::query(link).bind(run.0).bind(firing.0).execute(db).await?;
    Ok(())
}

impl Store {
    /// Newest first.
    pub async fn firings(&self, sweep: &str, limit: u32) -> Result<Vec<Firing>> {
        let query = sqlx::query("SELECT * FROM firings WHERE sweep = $1 ORDER BY id DESC LIMIT $2");
        let rows = query.bind(sweep).bind(i64::from(limit)).fetch_all(&self.readers).await?;
        rows.iter().map(read_firing).collect()
    }

    /// The latest firing whose run has ended, which has its comparison.
    pub async fn last_compared(&self, sweep: &str) -> Result<Option<Firing>> {
        let query = sqlx::query(
            "SELECT * FROM firings WHERE sweep = $1 AND run IS NOT NULL AND ended_at IS NOT NULL \
             ORDER BY id DESC LIMIT 1",
        );
        query.bind(sweep).fetch_optional(&self.readers).await?.as_ref().map(read_firing).transpose()
    }

    /// None unless a sweep started the run.
    pub async fn firing_of(&self, run: RunId) -> Result<Option<Firing>> {
        let query = sqlx::query("SELECT * FROM firings WHERE run = $1").bind(run.0);
        query.fetch_optional(&self.readers).await?.as_ref().map(read_firing).transpose()
    }
}
