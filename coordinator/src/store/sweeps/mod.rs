//! Sweeps in the database.

mod firings;

pub use firings::*;

use super::forms::unpack;
use super::{Result, Row, Store};
use farm_model::{Sweep, Timestamp};
use sqlx::Row as _;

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
        let rows = sqlx::query("SELECT * FROM sweeps").fetch_all(&self.readers).await?;
        let mut sweeps = rows.iter().map(read_sweep).collect::<Result<Vec<_>>>()?;
        sweeps.sort_by(|a, b| a.spec.name.cmp(&b.spec.name));
        Ok(sweeps)
    }

    pub async fn sweep(&self, name: &str) -> Result<Option<Sweep>> {
        let query = sqlx::query("SELECT * FROM sweeps WHERE name = $1").bind(name);
        query.fetch_optional(&self.readers).await?.as_ref().map(read_sweep).transpose()
    }
}
