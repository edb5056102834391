//! Results across runs.

use super::forms::{json, part_key, read_result, word};
use super::{Result, Store};
use crate::scheduler::Part;
use farm_model::{Column, Flakiness, HistoryEntry, Outcome, Past, RunId, Timestamp};
use sqlx::Row as _;
use std::cmp::Reverse;

impl Store {
    /// What runs before this one say of a test on the column's target. One that did not start it,
    /// as for a skips file, says nothing.
    pub(super) async fn past(
        &self,
        run: RunId,
        column: &Column,
        suite: &str,
        execution: i64,
        part: &Part,
    ) -> Result<Past> {
        let latest = |only_passes: bool| {
            let query = sqlx::query(
                "SELECT c.run, c.detail, r.outcome FROM run_columns c \
                 CROSS JOIN tests t CROSS JOIN results r \
                 WHERE c.target = $1 AND c.run < $2 AND t.execution = $3 AND r.run = c.run \
                 AND r.column_number = c.number AND r.test = t.id AND r.part = $4 \
                 AND r.outcome <> 'not_run' AND (r.outcome = 'pass' OR $5 = 0) \
                 AND EXISTS (SELECT 1 FROM attempts a \
                 WHERE a.run = r.run AND a.column_number = r.column_number AND a.test = r.test) \
                 ORDER BY c.run DESC LIMIT 1",
            );
            let query = query.bind(&column.target).bind(run.0).bind(execution);
            query.bind(part_key(part)).bind(i64::from(only_passes)).fetch_optional(&self.readers)
        };
        let mut past = Past::default();
        if let Some(row) = latest(false).await? {
            let outcome: Outcome = word(&row, "outcome")?;
            past.previous = Some((RunId(row.try_get("run")?), outcome.is_failure()));
        }
        if let Some(row) = latest(true).await? {
            past.last_pass = Some(RunId(row.try_get("run")?));
            past.changes = column.changes_since(&json(&row, "detail")?, suite);
        }
        Ok(past)
    }

    /// The latest results with this name, which may be a subtest's or a group's. Newest first.
    pub async fn history(&self, name: &str, limit: u32) -> Result<Vec<HistoryEntry>> {
        let name = &farm_model::text::without_nul(name.into())[..];
        let as_subtest = name.match_indices('@').map(|(at, _)| name.split_at(at));
        let mut entries = Vec::new();
        for (test, part) in as_subtest.chain([(name, ""), (name, "!")]) {
            // SQLite joins in the order of CROSS JOIN.
            let found = match part {
                "!" => {
                    "results r CROSS JOIN tests t CROSS JOIN run_columns c CROSS JOIN runs \
                        WHERE r.part = '!' AND t.group_name = $1"
                }
                _ => {
                    "tests t CROSS JOIN run_columns c CROSS JOIN results r CROSS JOIN runs \
                      WHERE t.name = $1"
                }
            };
            let query = sqlx::query(sqlx::AssertSqlSafe(format!(
                "SELECT r.*, t.suite, t.weakened, c.detail AS column_detail, runs.submitted_at \
                 FROM {found} AND r.run = c.run AND r.column_number = c.number AND r.test = t.id \
                 AND r.part = $2 AND runs.id = c.run ORDER BY r.run DESC LIMIT $3",
            )));
            let query = query.bind(test).bind(part).bind(i64::from(limit));
            for row in query.fetch_all(&self.readers).await? {
                let (result, column) = (read_result(&row)?, json::<Column>(&row, "column_detail")?);
                entries.push(HistoryEntry {
                    run: RunId(row.try_get("run")?),
                    submitted_at: Timestamp(row.try_get("submitted_at")?),
                    suite: row.try_get("suite")?,
                    column: column.name,
                    driver_version: column.info.driver_version,
                    driver_fingerprint: column.driver_fingerprint,
                    outcome: result.outcome,
                    verdict: result.verdict,
                    duration: result.duration,
                    weakened: row.try_get::<i64, _>("weakened")? != 0,
                    measurements: result.measurements,
                });
            }
        }
        entries.sort_by(|a, b| (b.run, &a.column).cmp(&(a.run, &b.column)));
        entries.truncate(limit as usize);
        Ok(entries)
    }

    /// The flakes of the latest runs, most frequent first.
    pub async fn flaky(&self, runs: u32) -> Result<Vec<Flakiness>> {
        let query = sqlx::query(
            "SELECT t.suite, t.name || r.part AS name, c.target, count(*) AS results, \
             count(CASE WHEN r.verdict LIKE '%flake' THEN 1 END) AS flakes, \
             max(CASE WHEN r.verdict LIKE '%flake' THEN r.run ELSE 0 END) AS last_flake \
             FROM results r JOIN tests t ON t.id = r.test \
             JOIN run_columns c ON c.run = r.run AND c.number = r.column_number \
             WHERE r.run > (SELECT max(id) FROM runs) - $1 AND r.outcome <> 'not_run' \
             AND r.part <> '!' AND t.name IN ( \
                 SELECT name FROM results JOIN tests ON id = test \
                 WHERE run > (SELECT max(id) FROM runs) - $1 AND verdict LIKE '%flake') \
             GROUP BY t.suite, t.name || r.part, c.target",
        );
        let mut tests = Vec::new();
        for row in query.bind(i64::from(runs)).fetch_all(&self.readers).await? {
            tests.push(Flakiness {
                suite: row.try_get("suite")?,
                test: row.try_get("name")?,
                target: row.try_get("target")?,
                flakes: row.try_get::<i64, _>("flakes")? as u64,
                results: row.try_get::<i64, _>("results")? as u64,
                last_flake: RunId(row.try_get("last_flake")?),
            });
        }
        tests.retain(|test| test.flakes > 0);
        tests.sort_by_cached_key(|test| {
            (Reverse(test.flakes), test.results, test.test.clone(), test.target.clone())
        });
        Ok(tests)
    }
}
