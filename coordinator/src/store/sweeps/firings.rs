//! Each firing of a sweep, from its coming due to the message about it.

use super::{SparedRuns, time};
use crate::store::forms::{json, to_json, word};
use crate::store::{Connection, Result, Row, Store};
use farm_model::{Comparison, Delivery, Firing, FiringId, FiringState, RunId, Timestamp, Trigger};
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

fn detail(firing: &Firing) -> String {
    let Firing { trigger, reason, comparison, delivery, .. } = firing.clone();
    to_json(&FiringDetail { trigger, reason, comparison, delivery })
}

fn deliver_at(firing: &Firing) -> Option<i64> {
    firing.delivery.as_ref()?.next_try_at.map(|at| at.0)
}

/// The firings that bear on a new one.
pub struct Recent {
    pub open: Option<Firing>,
    pub latest: Option<Firing>,
}

const OPEN: &str = "SELECT * FROM firings WHERE sweep = $1 AND state IN ('waiting', 'running')";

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
        self.read_all(query.bind(sweep).bind(i64::from(limit)), read_firing).await
    }

    /// The latest firing whose run has ended, which has its comparison.
    pub async fn last_compared(&self, sweep: &str) -> Result<Option<Firing>> {
        let query = sqlx::query(
            "SELECT * FROM firings WHERE sweep = $1 AND run IS NOT NULL AND ended_at IS NOT NULL \
             ORDER BY id DESC LIMIT 1",
        );
        self.read_one(query.bind(sweep), read_firing).await
    }

    /// None unless a sweep started the run.
    pub async fn firing_of(&self, run: RunId) -> Result<Option<Firing>> {
        let query = sqlx::query("SELECT * FROM firings WHERE run = $1").bind(run.0);
        self.read_one(query, read_firing).await
    }

    pub async fn firing(&self, id: FiringId) -> Result<Option<Firing>> {
        let query = sqlx::query("SELECT * FROM firings WHERE id = $1").bind(id.0);
        self.read_one(query, read_firing).await
    }

    /// A sweep has at most one.
    pub async fn open_firing(&self, sweep: &str) -> Result<Option<Firing>> {
        self.read_one(sqlx::query(OPEN).bind(sweep), read_firing).await
    }

    /// The latest firing that has ended, with a run or without.
    pub async fn last_ended(&self, sweep: &str) -> Result<Option<Firing>> {
        let query = sqlx::query(
            "SELECT * FROM firings WHERE sweep = $1 AND ended_at IS NOT NULL \
             ORDER BY ended_at DESC, id DESC LIMIT 1",
        );
        self.read_one(query.bind(sweep), read_firing).await
    }

    /// The messages that have yet to be delivered: each one's sweep, firing and next try.
    pub async fn undelivered(&self) -> Result<Vec<(String, FiringId, Timestamp)>> {
        let query = "SELECT sweep, id, deliver_at FROM firings WHERE deliver_at IS NOT NULL";
        let mut rows: Vec<(String, i64, i64)> =
            sqlx::query_as(query).fetch_all(&self.readers).await?;
        rows.sort();
        Ok(rows.into_iter().map(|(sweep, id, at)| (sweep, FiringId(id), Timestamp(at))).collect())
    }

    /// Moves the sweep's next time as `step` says, and adds the firing that `decide` makes, both or
    /// neither. Does nothing if the sweep is gone, or its next time is not the one to step from.
    pub async fn fire(
        &self,
        sweep: &str,
        step: Option<(Timestamp, Timestamp)>,
        decide: impl FnOnce(Recent) -> Option<Firing>,
    ) -> Result<Option<Firing>> {
        let claim = match step {
            Some((from, to)) => {
                let step = "UPDATE sweeps SET next_at = $2 WHERE name = $1 AND next_at = $3";
                sqlx::query(step).bind(sweep).bind(to.0).bind(from.0)
            }
            None => sqlx::query("UPDATE sweeps SET paused = paused WHERE name = $1").bind(sweep),
        };
        let mut db = self.write().await?;
        if claim.execute(&mut *db).await?.rows_affected() == 0 {
            return Ok(None);
        }
        let open = sqlx::query(OPEN).bind(sweep).fetch_optional(&mut *db).await?;
        let latest = sqlx::query("SELECT * FROM firings WHERE sweep = $1 ORDER BY id DESC LIMIT 1");
        let latest = latest.bind(sweep).fetch_optional(&mut *db).await?;
        let read = |row: Option<Row>| row.as_ref().map(read_firing).transpose();
        let mut firing = decide(Recent { open: read(open)?, latest: read(latest)? });
        if let Some(firing) = &mut firing {
            let last = sqlx::query_scalar("SELECT max(id) FROM firings");
            let last: Option<i64> = last.fetch_one(&mut *db).await?;
            // Counting alone would give a removed sweep's numbers out again.
            firing.id = FiringId(firing.fired_at.0.max(last.unwrap_or(0) + 1));
            let insert =
                sqlx::query("INSERT INTO firings VALUES ($1, $2, $3, NULL, $4, NULL, $5, $6, $7)");
            let insert = insert.bind(firing.id.0).bind(sweep).bind(firing.state.as_str());
            let insert = insert.bind(firing.fired_at.0).bind(firing.ended_at.map(|at| at.0));
            insert.bind(deliver_at(firing)).bind(detail(firing)).execute(&mut *db).await?;
        }
        db.commit().await?;
        Ok(firing)
    }

    /// Stores the firing, and with it the runs that the sweep now spares, if it is still in the state `was`.
    pub async fn update_firing(
        &self,
        was: FiringState,
        firing: &Firing,
        spared: Option<&SparedRuns>,
    ) -> Result<bool> {
        let update = sqlx::query(
            "UPDATE firings SET state = $1, deadline_at = $2, ended_at = $3, deliver_at = $4, \
             detail = $5 WHERE id = $6 AND state = $7",
        );
        let update = update.bind(firing.state.as_str()).bind(firing.deadline_at.map(|at| at.0));
        let update = update.bind(firing.ended_at.map(|at| at.0)).bind(deliver_at(firing));
        let update = update.bind(detail(firing)).bind(firing.id.0).bind(was.as_str());
        let mut db = self.write().await?;
        let found = update.execute(&mut *db).await?.rows_affected() > 0;
        if let Some(spared) = spared.filter(|_| found) {
            spared.replace(&firing.sweep, &mut db).await?;
        }
        db.commit().await?;
        Ok(found)
    }
}
