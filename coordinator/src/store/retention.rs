//! Removes what has outlived its use, and keeps what is pinned.

use super::{Result, Store};
use farm_model::{Pin, RunId, Timestamp};

impl Store {
    /// Newest run first.
    pub async fn pins(&self) -> Result<Vec<Pin>> {
        let query = sqlx::query_as("SELECT run, pinned_at, note FROM pins ORDER BY run DESC");
        let rows: Vec<(i64, i64, String)> = query.fetch_all(&self.readers).await?;
        let pin = |(run, at, note)| Pin { run: RunId(run), pinned_at: Timestamp(at), note };
        Ok(rows.into_iter().map(pin).collect())
    }

    /// Whether retention has removed the logs of the run's passing tests.
    pub async fn is_thinned(&self, run: RunId) -> Result<bool> {
        let query = sqlx::query("SELECT run FROM expiries WHERE run = $1").bind(run.0);
        Ok(query.fetch_optional(&self.readers).await?.is_some())
    }
}
