//! Sweeps in the database.

mod firings;
mod spared;

pub use firings::{Recent, link_firing};
pub use spared::SparedRuns;

use super::forms::{pack, unpack};
use super::{Result, Row, Store};
use farm_model::{Sweep, SweepSpec, Timestamp, Webhook};
use sqlx::Row as _;

pub enum SweepWrite {
    /// Adds the sweep or replaces it. Without a time, the one that is stored stands.
    Put {
        spec: Box<SweepSpec>,
        webhook: Option<Webhook>,
        next_at: Option<Timestamp>,
    },
    Remove(String),
}

fn time(row: &Row, column: &str) -> Result<Option<Timestamp>> {
    Ok(row.try_get::<Option<i64>, _>(column)?.map(Timestamp))
}

fn read_sweep(row: &Row) -> Result<Sweep> {
    Ok(Sweep {
        spec: unpack(&row.try_get::<Vec<u8>, _>("spec")?)?,
        has_webhook: row.try_get::<Option<String>, _>("webhook")?.is_some(),
        paused: row.try_get::<i64, _>("paused")? != 0,
        next_at: time(row, "next_at")?,
    })
}

impl Store {
    /// By name.
    pub async fn sweeps(&self) -> Result<Vec<Sweep>> {
        let mut sweeps: Vec<_> =
            self.read_all(sqlx::query("SELECT * FROM sweeps"), read_sweep).await?;
        sweeps.sort_by(|a, b| a.spec.name.cmp(&b.spec.name));
        Ok(sweeps)
    }

    pub async fn sweep(&self, name: &str) -> Result<Option<Sweep>> {
        let query = sqlx::query("SELECT * FROM sweeps WHERE name = $1").bind(name);
        self.read_one(query, read_sweep).await
    }

    pub async fn webhook(&self, name: &str) -> Result<Option<Webhook>> {
        let query = sqlx::query_scalar("SELECT webhook FROM sweeps WHERE name = $1").bind(name);
        let url: Option<Option<String>> = query.fetch_optional(&self.readers).await?;
        Ok(url.flatten().map(Webhook))
    }

    /// The sweeps that have something to do at this time, other than a message to send.
    pub async fn busy_sweeps(&self, now: Timestamp) -> Result<Vec<String>> {
        let query = sqlx::query_scalar(
            "SELECT name FROM sweeps WHERE next_at <= $1 \
             UNION SELECT sweep FROM firings WHERE state = 'waiting' \
             UNION SELECT f.sweep FROM firings f JOIN runs r ON r.id = f.run \
             WHERE f.state = 'running' AND (r.state <> 'running' OR f.deadline_at <= $1)",
        );
        Ok(query.bind(now.0).fetch_all(&self.readers).await?)
    }

    /// All or none.
    pub async fn write_sweeps(&self, writes: Vec<SweepWrite>) -> Result<()> {
        let mut statements = Vec::new();
        for write in writes {
            match write {
                SweepWrite::Put { spec, webhook, next_at } => {
                    let put = sqlx::query(
                        "INSERT INTO sweeps VALUES ($1, 0, $2, $3, $4) ON CONFLICT (name) \
                         DO UPDATE SET next_at = coalesce(excluded.next_at, sweeps.next_at), \
                         webhook = excluded.webhook, spec = excluded.spec",
                    );
                    let put = put.bind(spec.name.clone()).bind(next_at.map(|at| at.0));
                    statements.push(put.bind(webhook.map(|url| url.0)).bind(pack(&spec)));
                }
                SweepWrite::Remove(name) => statements.extend(
                    [
                        "DELETE FROM sweeps WHERE name = $1",
                        "DELETE FROM firings WHERE sweep = $1",
                        "DELETE FROM sweep_references WHERE sweep = $1",
                    ]
                    .map(|statement| sqlx::query(statement).bind(name.clone())),
                ),
            }
        }
        self.change_all(statements).await
    }

    /// Without a next time, the sweep is paused.
    pub async fn pause_or_resume(&self, name: &str, next_at: Option<Timestamp>) -> Result<()> {
        let update = sqlx::query("UPDATE sweeps SET paused = $1, next_at = $2 WHERE name = $3");
        let update = update.bind(i64::from(next_at.is_none())).bind(next_at.map(|at| at.0));
        self.change(update.bind(name)).await.map(drop)
    }
}
