//! Finds the columns of earlier runs that references can come from.

use super::forms::{RunDetail, json, pack, part_key, unpack};
use super::rows::{Rows, row};
use super::{Result, Store};
use crate::scheduler::{ColumnId, Part};
use farm_model::{Column, RunId};
use farm_results::{ChangedTests, Scope, TestResult};
use futures_util::TryStreamExt;
use sqlx::Row as _;

/// The column `c` is of the target `$1`, in a run below `$2` that finished, and of the sweep `$3`
/// unless that is empty. A sweep's run that met its deadline counts too: that was its planned end.
macro_rules! is_earlier {
    () => {
        "c.target = $1 AND c.run < $2 AND EXISTS (SELECT 1 FROM runs \
         LEFT JOIN firings f ON f.run = runs.id WHERE runs.id = c.run \
         AND (runs.state = 'finished' OR f.state = 'overdue') AND ($3 = '' OR f.sweep = $3))"
    };
}

fn column_id((run, number): (i64, i64)) -> ColumnId {
    ColumnId { run: RunId(run), number: number as u32 }
}

fn sweep_of(scope: &Scope) -> &str {
    if let Scope::Sweep { name, .. } = scope { name } else { "" }
}

fn key_of(scope: &Scope) -> &'static str {
    match scope {
        Scope::Lab => "lab",
        Scope::Sweep { .. } => "sweep",
        Scope::Build => "build",
    }
}

impl Store {
    /// Less those that were found superseded by `run` itself, or by a run below `trusted`.
    pub async fn earlier_columns(
        &self,
        scope: &Scope,
        target: &str,
        run: RunId,
        trusted: RunId,
    ) -> Result<Vec<ColumnId>> {
        // What a sweep's later runs supersede is superseded in the whole lab.
        let query = sqlx::query_as(concat!(
            "SELECT c.run, c.number FROM run_columns c WHERE NOT EXISTS (SELECT 1 FROM superseded s \
             WHERE s.run = c.run AND s.column_number = c.number AND (s.by_run < $4 OR s.by_run = $2) \
             AND (s.scope = $5 OR ($5 = 'lab' AND s.scope = 'sweep'))) AND ",
            is_earlier!()
        ));
        let query = query.bind(target).bind(run.0).bind(sweep_of(scope));
        let rows = query.bind(trusted.0).bind(key_of(scope)).fetch(&self.readers);
        Ok(rows.map_ok(column_id).try_collect().await?)
    }

    /// The latest columns of finished runs that may have this one's target and driver.
    pub async fn columns_like(&self, column: &Column, limit: u32) -> Result<Vec<ColumnId>> {
        let query = sqlx::query_as(concat!(
            "SELECT c.run, c.number FROM run_columns c WHERE c.detail LIKE $4 AND ",
            is_earlier!(),
            " ORDER BY c.run DESC LIMIT $5"
        ));
        let query = query.bind(&column.target).bind(i64::MAX).bind("");
        let query = query.bind(format!("%{}%", column.driver_fingerprint)).bind(i64::from(limit));
        Ok(query.fetch(&self.readers).map_ok(column_id).try_collect().await?)
    }

    pub async fn changed_tests(&self, run: RunId) -> Result<Option<Vec<ChangedTests>>> {
        let query = sqlx::query("SELECT tests FROM changed_tests WHERE run = $1").bind(run.0);
        self.read_one(query, |row| unpack(row.try_get("tests")?)).await
    }

    pub async fn save_changed_tests(&self, run: RunId, tests: &Vec<ChangedTests>) -> Result<()> {
        let insert = sqlx::query(
            "INSERT INTO changed_tests SELECT id, $2 FROM runs WHERE id = $1 ON CONFLICT DO NOTHING",
        );
        self.change(insert.bind(run.0).bind(pack(tests))).await.map(drop)
    }

    pub async fn mark_superseded(
        &self,
        scope: &Scope,
        columns: &[ColumnId],
        by: RunId,
    ) -> Result<()> {
        let mut rows = Rows::new("superseded", "ON CONFLICT DO NOTHING");
        columns.iter().for_each(|id| rows.push(row![id.run.0, id.number, key_of(scope), by.0]));
        let mut db = self.write().await?;
        rows.insert(&mut db).await?;
        Ok(db.commit().await?)
    }

    /// The runs before this one that were still open when it ended. None if it is open itself, or
    /// was stored by a version that had no references.
    pub async fn overtaken_by(&self, run: RunId) -> Result<Option<Vec<RunId>>> {
        let query = sqlx::query("SELECT detail FROM runs WHERE id = $1").bind(run.0);
        let Some(row) = query.fetch_optional(&self.readers).await? else { return Ok(None) };
        Ok(json::<RunDetail>(&row, "detail")?.overtaken)
    }

    /// The latest run below this one in which the test passed on the target, and its column there.
    pub async fn last_pass(
        &self,
        scope: &Scope,
        target: &str,
        below: RunId,
        result: &TestResult,
    ) -> Result<Option<(RunId, Column)>> {
        let query = sqlx::query(concat!(
            "SELECT c.run, c.detail FROM run_columns c CROSS JOIN tests t CROSS JOIN results r \
             WHERE t.suite = $4 AND t.name IN ($5, $8, $9) AND t.weakened <= $6 AND r.run = c.run \
             AND r.column_number = c.number AND r.test = t.id \
             AND r.part = CASE t.name WHEN $5 THEN $7 ELSE SUBSTR($8, LENGTH(t.name) + 1) END \
             AND r.outcome = 'pass' AND ",
            is_earlier!(),
            " ORDER BY c.run DESC LIMIT 1"
        ));
        let test = result.found_in.as_ref().unwrap_or(&result.name);
        let part = result.name.strip_prefix(test).map_or(part_key(&Part::LateFault), Into::into);
        let query = query.bind(target).bind(below.0).bind(sweep_of(scope)).bind(&result.suite);
        let query = query.bind(test).bind(i64::from(result.weakened)).bind(part);
        // A test is stored by its own name, or as a part of its row if that has run whole.
        let row = if result.name.starts_with(&result.group) { &result.group } else { test };
        let query = query.bind(&result.name).bind(row);
        self.read_one(query, |row| Ok((RunId(row.try_get("run")?), json(row, "detail")?))).await
    }
}
