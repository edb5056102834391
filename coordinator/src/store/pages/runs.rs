//! Finds runs.

use crate::store::forms::{RunDetail, json};
use crate::store::{Result, Store};
use farm_model::{Column, Run, RunId, Timestamp};
use futures_util::TryStreamExt;
use sqlx::AssertSqlSafe;
use std::collections::BTreeSet;

/// How far back a comparable run is looked for.
const RUNS_SEARCHED: i64 = 1000;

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

    /// The latest run that this one [follows](Run::follows).
    pub async fn comparable_run(&self, run: &Run) -> Result<Option<RunId>> {
        let targets: BTreeSet<_> = run.columns.iter().flat_map(Column::target_names).collect();
        let places: Vec<_> = (0..targets.len()).map(|index| format!("${}", index + 3)).collect();
        if places.is_empty() {
            return Ok(None);
        }
        // Sifting by target and by suites first spares reading the columns of a thousand runs.
        let query = sqlx::query(AssertSqlSafe(format!(
            "SELECT r.* FROM runs r WHERE r.id < $1 AND r.id >= $1 - $2 AND EXISTS \
             (SELECT 1 FROM run_columns c WHERE c.run = r.id AND c.target IN ({})) \
             ORDER BY r.id DESC",
            places.join(", ")
        )));
        let query = query.bind(run.id.0).bind(RUNS_SEARCHED);
        let query = targets.into_iter().fold(query, |query, target| query.bind(target));
        for row in query.fetch_all(&self.readers).await? {
            if json::<RunDetail>(&row, "detail")?.suites == run.suites {
                let earlier = self.with_columns(&row).await?;
                if run.follows(&earlier) {
                    return Ok(Some(earlier.id));
                }
            }
        }
        Ok(None)
    }
}
