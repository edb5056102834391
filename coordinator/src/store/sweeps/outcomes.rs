//! A column's results with only what a comparison needs, which is far less to read and to hold.

use crate::scheduler::{ColumnId, Part};
use crate::store::forms::read_result;
use crate::store::{Result, Store};
use farm_model::{Attempt, TestResult};
use futures_util::TryStreamExt;
use sqlx::Row as _;

impl Store {
    pub async fn outcomes(&self, column: ColumnId) -> Result<Vec<TestResult>> {
        let query = sqlx::query(
            "SELECT r.test, r.part, r.outcome, r.verdict, r.duration, r.detail, \
             t.suite, t.name, t.group_name, t.weakened, \
             CAST(CASE WHEN r.outcome = 'skip' AND EXISTS (SELECT 1 FROM attempts a \
                 WHERE a.run = r.run AND a.column_number = r.column_number AND a.test = r.test) \
             THEN 1 ELSE 0 END AS BIGINT) AS skipped_itself \
             FROM results r JOIN tests t ON t.id = r.test WHERE r.run = $1 AND r.column_number = $2",
        );
        let mut rows = query.bind(column.run.0).bind(i64::from(column.number)).fetch(&self.readers);
        let mut results = Vec::new();
        while let Some(row) = rows.try_next().await? {
            let (test, group): (&str, &str) = (row.try_get("name")?, row.try_get("group_name")?);
            let stored = read_result(&row)?;
            // Only that there was an attempt tells a test that skips from one in a skips file.
            let skipped_itself = row.try_get::<i64, _>("skipped_itself")? != 0;
            results.push(TestResult {
                suite: row.try_get("suite")?,
                name: stored.part.name(test, group),
                group: group.into(),
                found_in: (stored.part != Part::Test).then(|| test.into()),
                outcome: stored.outcome,
                verdict: stored.verdict,
                reason: stored.reason,
                weakened: row.try_get::<i64, _>("weakened")? != 0,
                attempts: Vec::from_iter(skipped_itself.then(Attempt::default)),
                ..TestResult::default()
            });
        }
        Ok(results)
    }
}
