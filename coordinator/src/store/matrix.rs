//! Reads a run's matrix from its results, and keeps large ones packed.

use super::forms::{ResultDetail, pack, read_part, to_json, unpack};
use super::results::source;
use super::{Result, Store, StoreError};
use crate::scheduler::{Part, SKIPPED_BY_FILE};
use farm_model::{Outcome, Run, RunId, TestId, Verdict};
use farm_results::{Matrix, MatrixBuilder, Status};
use futures_util::TryStreamExt;
use sqlx::AssertSqlSafe;
use std::collections::HashMap;
use tokio::task::block_in_place;

const FAILURES: &str = "SELECT count(*) FROM attempts \
     WHERE run = $1 AND column_number = $2 AND test = $3 AND standing = 'valid' \
     AND outcome IN ('fail', 'crash', 'timeout') \
     AND purpose IN ('scheduled', 'confirm', 'again', 'alone')";

struct Found {
    test: TestId,
    part: Part,
    status: Status,
}

fn found(test: i64, part: Part, verdict: &str, outcome: &str) -> Option<Found> {
    let (verdict, outcome) = (verdict.parse().ok()?, outcome.parse().ok()?);
    let ran = verdict != Verdict::NotRun && outcome != Outcome::NotRun;
    let status =
        Status { outcome, verdict, ran, at_exit: part == Part::LateFault, ..Status::default() };
    Some(Found { test: TestId(test), part, status })
}

/// `ID` for a pass, `ID -` if a skips file left it out, or else `ID VERDICT OUTCOME`.
fn parse_test(entry: &str) -> Option<Found> {
    let (test, result) = entry.split_once(' ').unwrap_or((entry, "pass pass"));
    let (verdict, outcome) = result.split_once(' ').unwrap_or(("skip", "skip"));
    let mut found = found(test.parse().ok()?, Part::Test, verdict, outcome)?;
    found.status.ran &= result != "-";
    Some(found)
}

fn unreadable() -> StoreError {
    StoreError::Unreadable("a result has an unknown verdict, outcome or test".into())
}

impl Store {
    /// Without references or details. An open run's has its unconfirmed results.
    pub async fn make_matrix(&self, run: Run) -> Result<Matrix> {
        let (id, is_open, columns) = (run.id, run.is_open(), run.columns.len());
        // Each test's row, and whether it is weakened.
        let (mut builder, mut tests) = (MatrixBuilder::new(run), HashMap::new());
        for column in 0..columns {
            let found = self.column_statuses(id, column as i64, is_open).await?;
            let ids = found.iter().map(|found| found.test);
            let unknown = block_in_place(|| ids.filter(|id| !tests.contains_key(id)).collect());
            let named = self.named_tests(unknown).await?;
            block_in_place(|| {
                for test in named {
                    let row = builder.test(&test.suite, &test.group, &test.name, &test.claims);
                    tests.insert(test.id, (row, test.weakened));
                }
                for Found { test, part, status } in found {
                    let (mut row, weakened) = *tests.get(&test).ok_or_else(unreadable)?;
                    if part != Part::Test {
                        let (name, group) = builder.names(row);
                        row = builder.found_in(row, part.name(name, group));
                    }
                    builder.set(row, column, Status { weakened, ..status });
                }
                Result::Ok(())
            })?;
        }
        Ok(block_in_place(|| builder.finish()))
    }

    async fn column_statuses(&self, run: RunId, column: i64, is_open: bool) -> Result<Vec<Found>> {
        let (table, unconfirmed) = source(is_open);
        let is_plain = format!("part = '' AND {unconfirmed} = 0");
        let of_column = format!("FROM {table} WHERE run = $1 AND column_number = $2");
        // One snapshot, so that no test slips from the second query to the first.
        let mut db = self.readers.begin().await?;
        // As one text, since handing over a row costs many times what finding it does.
        let query = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT count(CASE WHEN NOT ({is_plain}) THEN 1 END), \
             coalesce(string_agg(CASE WHEN {is_plain} THEN CAST(test AS TEXT) || CASE \
                 WHEN verdict = 'pass' THEN '' WHEN verdict = 'skip' AND detail = $3 THEN ' -' \
                 ELSE ' ' || verdict || ' ' || outcome END END, ','), '') {of_column}"
        )));
        let skipped = ResultDetail { reason: Some(SKIPPED_BY_FILE.into()), ..Default::default() };
        let query = query.bind(run.0).bind(column).bind(to_json(&skipped));
        let (others, tests): (i64, String) = query.fetch_one(&mut *db).await?;
        let all = block_in_place(|| tests.split_terminator(',').map(parse_test).collect());
        let mut all: Vec<Found> = Option::ok_or_else(all, unreadable)?;
        if others > 0 {
            let query = sqlx::query_as::<_, (i64, String, String, String, i64)>(AssertSqlSafe(
                format!(
                    "SELECT test, part, verdict, outcome, {unconfirmed} {of_column} AND NOT ({is_plain})"
                ),
            ));
            let mut rows = query.bind(run.0).bind(column).fetch(&mut *db);
            while let Some((test, part, verdict, outcome, unconfirmed)) = rows.try_next().await? {
                let one =
                    found(test, read_part(&part), &verdict, &outcome).ok_or_else(unreadable)?;
                all.push(Found {
                    status: Status { unconfirmed: unconfirmed != 0, ..one.status },
                    ..one
                });
            }
        }
        for flake in all.iter_mut().filter(|f| f.part == Part::Test && f.status.verdict.is_flake())
        {
            let query = sqlx::query_scalar::<_, i64>(FAILURES).bind(run.0).bind(column);
            flake.status.failed_at_times = query.bind(flake.test.0).fetch_one(&mut *db).await? > 0;
        }
        db.commit().await?;
        Ok(all)
    }

    pub async fn saved_matrix(&self, run: &Run) -> Result<Option<Matrix>> {
        let query =
            sqlx::query_as("SELECT legend, cells FROM sheets WHERE run = $1").bind(run.id.0);
        let packed: Option<(Vec<u8>, Vec<u8>)> = query.fetch_optional(&self.readers).await?;
        let Some((legend, cells)) = packed else { return Ok(None) };
        let matrix = block_in_place(|| {
            unpack::<Matrix>(&legend).ok()?.restore(run.clone(), &zstd::decode_all(&*cells).ok()?)
        });
        if matrix.is_none() {
            tracing::warn!("the stored matrix of run {} cannot be read, and is made again", run.id);
        }
        Ok(matrix)
    }

    pub async fn save_matrix(&self, matrix: &Matrix) -> Result<()> {
        let (legend, cells) =
            block_in_place(|| (pack(matrix), zstd::encode_all(&*matrix.places(), 1)));
        let upsert = sqlx::query(
            "INSERT INTO sheets SELECT id, $2, $3 FROM runs WHERE id = $1 \
             ON CONFLICT (run) DO UPDATE SET legend = excluded.legend, cells = excluded.cells",
        );
        let upsert =
            upsert.bind(matrix.run.id.0).bind(legend).bind(cells.map_err(sqlx::Error::Io)?);
        self.change(upsert).await.map(drop)
    }

    /// The runs that a version stored which counted both a test and its subtests, newest first.
    pub async fn runs_to_recount(&self) -> Result<Vec<RunId>> {
        let query = sqlx::query_scalar("SELECT run FROM recounts ORDER BY run DESC");
        Ok(query.fetch(&self.readers).map_ok(RunId).try_collect().await?)
    }

    pub async fn store_recount(&self, run: &Run) -> Result<()> {
        let mut db = self.write().await?;
        for (number, column) in (0_i64..).zip(&run.columns) {
            let update = "UPDATE run_columns SET detail = $1 WHERE run = $2 AND number = $3";
            let update = sqlx::query(update).bind(to_json(column)).bind(run.id.0).bind(number);
            update.execute(&mut *db).await?;
        }
        sqlx::query("DELETE FROM recounts WHERE run = $1").bind(run.id.0).execute(&mut *db).await?;
        Ok(db.commit().await?)
    }
}
