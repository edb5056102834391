//! Gives tests their ids, and recalls how long they took.

use super::forms::to_json;
use super::rows::{Rows, row};
use super::{Result, Store};
use crate::scheduler::{PlannedTest, Timing};
use farm_model::{TestId, from_micros};
use futures_util::TryStreamExt;
use sqlx::Row as _;
use std::collections::HashMap;
use std::time::Duration;

/// Stands for a list of texts, so that a million of them fit in memory.
fn digest(texts: &[&str]) -> u128 {
    let mut hasher = blake3::Hasher::new();
    for text in texts {
        hasher.update(&text.len().to_le_bytes()).update(text.as_bytes());
    }
    let mut bytes = [0; 16];
    hasher.finalize_xof().fill(&mut bytes);
    u128::from_le_bytes(bytes)
}

/// The keys of what a test executes, and of its whole row.
fn keys([suite, command, case, name, group, claims]: [&str; 6], weakened: bool) -> (u128, u128) {
    let weakened = if weakened { "weakened" } else { "" };
    (
        digest(&[suite, command, case]),
        digest(&[suite, command, case, name, group, claims, weakened]),
    )
}

impl Store {
    /// Sets each test's `id` and `execution`, adding those that are new.
    pub async fn catalogue(&self, tests: Vec<&mut PlannedTest>) -> Result<()> {
        let mut db = self.writer.begin().await?;
        let (mut ids, mut executions, mut last) = (HashMap::new(), HashMap::new(), 0);
        let mut rows = sqlx::query("SELECT * FROM tests").fetch(&mut *db);
        while let Some(row) = rows.try_next().await? {
            let texts = ["suite", "command", "case_name", "name", "group_name", "claims"];
            let texts = texts.map(|column| row.get(column));
            let (executed, whole) = keys(texts, row.try_get::<i64, _>("weakened")? != 0);
            let id = TestId(row.try_get("id")?);
            ids.insert(whole, id);
            executions.insert(executed, TestId(row.try_get("execution")?));
            last = last.max(id.0);
        }
        drop(rows);
        let mut new = Rows::new("tests", "");
        for (index, test) in tests.into_iter().enumerate() {
            let (suite, spec, claims) = (&*test.suite, &test.spec, to_json(&test.spec.claims));
            let texts = [suite, &spec.command, &spec.case, &spec.name, &spec.group, &claims];
            let (executed, whole) = keys(texts, spec.weakened);
            let known = ids.get(&whole).copied();
            test.id = known.unwrap_or(TestId(last + 1));
            test.execution = *executions.entry(executed).or_insert(test.id);
            if known.is_none() {
                last += 1;
                ids.insert(whole, test.id);
                let [_, command, case, name, group, claims] = texts;
                let (id, execution) = (test.id.0, test.execution.0);
                new.push(row![
                    id,
                    execution,
                    suite,
                    name,
                    group,
                    command,
                    case,
                    spec.weakened,
                    claims
                ]);
            }
            if index % 4096 == 0 {
                new.insert(&mut db).await?;
            }
        }
        new.insert(&mut db).await?;
        Ok(db.commit().await?)
    }

    /// By execution. The target is left empty.
    pub async fn timings(&self, target: &str) -> Result<HashMap<TestId, Timing>> {
        let query = sqlx::query_as(
            "SELECT execution, typical, longest_pass, failed FROM timings WHERE target = $1",
        );
        let timing = |(execution, typical, longest_pass, failed): (i64, i64, i64, i64)| {
            let (typical, longest_pass) = (from_micros(typical), from_micros(longest_pass));
            let (execution, failed) = (TestId(execution), failed != 0);
            (execution, Timing { target: String::new(), execution, typical, longest_pass, failed })
        };
        Ok(query.bind(target).fetch(&self.readers).map_ok(timing).try_collect().await?)
    }

    /// The mean time of each execution over the targets where it passes.
    pub async fn mean_durations(&self) -> Result<HashMap<TestId, Duration>> {
        let query = sqlx::query_as(
            "SELECT execution, CAST(avg(typical) AS BIGINT) FROM timings \
             WHERE longest_pass > 0 GROUP BY execution",
        );
        let mean = |(execution, mean): (i64, i64)| (TestId(execution), from_micros(mean));
        Ok(query.fetch(&self.readers).map_ok(mean).try_collect().await?)
    }
}
