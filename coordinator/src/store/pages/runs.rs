//! Finds runs.

use crate::store::{Result, Store};
use farm_model::{Run, RunId, Timestamp};
use futures_util::TryStreamExt;

impl Store {
    /// The latest runs with a lower number than `below`, newest first.
    pub async fn runs_below(&self, below: i64, limit: u32, only_ended: bool) -> Result<Vec<Run>> {
        let query = sqlx::query(
            "SELECT * FROM runs WHERE id < $1 AND (state <> 'running' OR $2 = 0) \
             ORDER BY id DESC LIMIT $3",
        );
        let query = query.bind(below).bind(i64::from(only_ended)).bind(i64::from(limit));
        let mut runs = Vec::new();
        for row in query.fetch_all(&self.readers).await? {
            runs.push(self.with_columns(&row).await?);
        }
        Ok(runs)
    }

    pub async fn runs_ended_since(&self, time: Timestamp) -> Result<Vec<RunId>> {
        let query = sqlx::query_scalar("SELECT id FROM runs WHERE finished_at > $1 ORDER BY id");
        Ok(query.bind(time.0).fetch(&self.readers).map_ok(RunId).try_collect().await?)
    }
}
