//! Finds runs.

use crate::store::forms::{RunDetail, json};
use crate::store::{Result, Store};
use farm_model::{Run, RunId, Timestamp};
use futures_util::TryStreamExt;
use sqlx::Row as _;

impl Store {
    /// The latest runs with a lower number than `below`, newest first.
    pub async fn runs_below(&self, below: i64, limit: u32, only_ended: bool) -> Result<Vec<Run>> {
        let query = sqlx::query_scalar(
            "SELECT id FROM runs WHERE id < $1 AND (state <> 'running' OR $2 = 0) \
             ORDER BY id DESC LIMIT $3",
        );
        let query = query.bind(below).bind(i64::from(only_ended)).bind(i64::from(limit));
        let mut runs = Vec::new();
        for id in query.fetch_all(&self.readers).await? {
            runs.extend(self.run(Some(RunId(id))).await?);
        }
        Ok(runs)
    }

    pub async fn runs_ended_since(&self, time: Timestamp) -> Result<Vec<RunId>> {
        let query = sqlx::query_scalar("SELECT id FROM runs WHERE finished_at > $1 ORDER BY id");
        Ok(query.bind(time.0).fetch(&self.readers).map_ok(RunId).try_collect().await?)
    }

    /// The latest finished run before this one with the same suites and a target in common.
    pub async fn comparable_run(&self, run: &Run) -> Result<Option<RunId>> {
        let query = sqlx::query(
            "SELECT r.id, r.detail FROM runs r WHERE r.id < $1 AND r.id >= $1 - 1000 \
             AND r.state = 'finished' AND EXISTS (SELECT 1 FROM run_columns c WHERE c.run = r.id \
                 AND c.target IN (SELECT target FROM run_columns WHERE run = $1)) \
             ORDER BY r.id DESC",
        );
        let mut rows = query.bind(run.id.0).fetch(&self.readers);
        while let Some(row) = rows.try_next().await? {
            if json::<RunDetail>(&row, "detail")?.suites == run.suites {
                return Ok(Some(RunId(row.try_get("id")?)));
            }
        }
        Ok(None)
    }
}
