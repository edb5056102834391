//! Results across runs.

use super::forms::{json, read_result};
use super::{Result, Store};
use farm_model::{Column, RunId, Timestamp};
use farm_results::{DriverChanges, Flakiness, HistoryEntry};
use sqlx::Row as _;
use std::cmp::Reverse;
use std::collections::HashMap;

/// Changes of driver are told from this many results, however few are asked for.
pub const HISTORY_RESULTS: u32 = 3000;

impl Store {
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
            let query = query.bind(test).bind(part).bind(i64::from(limit.max(HISTORY_RESULTS)));
            for row in query.fetch_all(&self.readers).await? {
                let (result, column) = (read_result(&row)?, json::<Column>(&row, "column_detail")?);
                let entry = HistoryEntry {
                    run: RunId(row.try_get("run")?),
                    submitted_at: Timestamp(row.try_get("submitted_at")?),
                    suite: row.try_get("suite")?,
                    column: column.name.clone(),
                    driver_version: column.info.driver_version.clone(),
                    driver_fingerprint: column.driver_fingerprint.clone(),
                    driver_change: None,
                    outcome: result.outcome,
                    verdict: result.verdict,
                    duration: result.duration,
                    weakened: row.try_get::<i64, _>("weakened")? != 0,
                    measurements: result.measurements,
                };
                entries.push((entry, column));
            }
        }
        entries.sort_by(|(a, _), (b, _)| (b.run, &a.column).cmp(&(a.run, &b.column)));
        let (mut entries, columns): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
        let mut suites: HashMap<_, DriverChanges> = HashMap::new();
        for (entry, column) in entries.iter_mut().zip(&columns).rev() {
            entry.driver_change =
                suites.entry(entry.suite.clone()).or_default().next(entry.run, column);
        }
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
