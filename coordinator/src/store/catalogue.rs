//! Gives tests their ids, and recalls how long they took and what they needed.

use super::forms::{read_needs, read_timing, to_json};
use super::rows::{Rows, placeholders, row};
use super::{Connection, Result, Store};
use crate::scheduler::{LearnedNeeds, PlannedTest, Timing};
use farm_model::{TestId, from_micros};
use futures_util::TryStreamExt;
use sqlx::AssertSqlSafe;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

/// Other runs' results wait for a transaction, so a large plan takes many.
const TESTS_PER_TRANSACTION: usize = 8192;
const KEYS_PER_QUERY: usize = 512;

/// Digests, which are stored: the way they are made never changes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Keys {
    /// Of what the test executes.
    execution: i64,
    /// Of that and all else that its row holds.
    listing: i64,
}

impl Keys {
    fn of(test: &PlannedTest) -> Self {
        let mut hasher = blake3::Hasher::new();
        let mut add = |texts: &mut dyn Iterator<Item = &str>| {
            for text in texts {
                hasher.update(&(text.len() as u64).to_le_bytes()).update(text.as_bytes());
            }
            let mut bytes = [0; 8];
            bytes.copy_from_slice(&hasher.finalize().as_bytes()[..8]);
            i64::from_le_bytes(bytes)
        };
        let spec = &test.spec;
        let execution = add(&mut [&*test.suite, &spec.command, &spec.case].into_iter());
        let names = [&*spec.name, &spec.group, if spec.weakened { "weakened" } else { "" }];
        let listing = add(&mut names.into_iter().chain(spec.claims.iter().map(String::as_str)));
        Self { execution, listing }
    }
}

/// The catalogue's rows for some tests.
#[derive(Default)]
struct CatalogueRows {
    ids: HashMap<Keys, TestId>,
    executions: HashMap<i64, TestId>,
}

impl CatalogueRows {
    async fn read(keys: &[Keys], db: &mut Connection) -> Result<Self> {
        let mut known = Self::default();
        let mut sql = "SELECT id, execution, execution_key, listing_key FROM tests \
                       WHERE execution_key IN "
            .to_owned();
        placeholders(&mut sql, 0..KEYS_PER_QUERY, db);
        for keys in keys.chunks(KEYS_PER_QUERY) {
            let padded = keys.iter().cycle().take(KEYS_PER_QUERY);
            let query = sqlx::query_as(AssertSqlSafe(sql.as_str()));
            let query = padded.fold(query, |query, keys| query.bind(keys.execution));
            for (id, first, execution, listing) in query.fetch_all(&mut *db).await? {
                known.ids.insert(Keys { execution, listing }, TestId(id));
                known.executions.insert(execution, TestId(first));
            }
        }
        Ok(known)
    }
}

impl Store {
    /// Sets each test's `id` and `execution`, adding those that are new.
    pub async fn catalogue(&self, mut tests: Vec<&mut PlannedTest>) -> Result<()> {
        // Columns share their tests' specifications, so most need not be looked up again.
        let mut done: HashMap<usize, (Arc<str>, TestId, TestId)> = HashMap::new();
        let place = |test: &PlannedTest| Arc::as_ptr(&test.spec) as usize;
        for tests in tests.chunks_mut(TESTS_PER_TRANSACTION) {
            let mut new = Vec::new();
            for test in tests {
                match done.get(&place(test)).filter(|(suite, ..)| *suite == test.suite) {
                    Some((_, id, execution)) => (test.id, test.execution) = (*id, *execution),
                    None => new.push(&mut **test),
                }
            }
            if !new.is_empty() {
                self.catalogue_some(&mut new).await?;
            }
            let shared = new.into_iter().filter(|test| Arc::strong_count(&test.spec) > 1);
            done.extend(
                shared.map(|test| (place(test), (test.suite.clone(), test.id, test.execution))),
            );
        }
        Ok(())
    }

    /// Sets the `execution` of the tests that are known, and stores nothing.
    pub async fn look_up(&self, mut tests: Vec<&mut PlannedTest>) -> Result<()> {
        let keys: Vec<_> = tests.iter().map(|test| Keys::of(test)).collect();
        let distinct = Vec::from_iter(HashSet::<Keys>::from_iter(keys.iter().copied()));
        let known = CatalogueRows::read(&distinct, &mut *self.readers.acquire().await?).await?;
        for (test, keys) in tests.iter_mut().zip(keys) {
            test.execution = known.executions.get(&keys.execution).copied().unwrap_or_default();
        }
        Ok(())
    }

    async fn catalogue_some(&self, tests: &mut [&mut PlannedTest]) -> Result<()> {
        let keys: Vec<_> = tests.iter().map(|test| Keys::of(test)).collect();
        let mut db = self.write().await?;
        let mut known = CatalogueRows::read(&keys, &mut db).await?;
        let last = sqlx::query_scalar("SELECT coalesce(max(id), 0) FROM tests");
        let mut last: i64 = last.fetch_one(&mut *db).await?;
        let mut new = Rows::new("tests", "");
        for (test, keys) in tests.iter_mut().zip(keys) {
            test.id = *known.ids.entry(keys).or_insert(TestId(last + 1));
            test.execution = *known.executions.entry(keys.execution).or_insert(test.id);
            if test.id.0 > last {
                last += 1;
                let spec = &test.spec;
                new.push(row![
                    test.id.0,
                    test.execution.0,
                    &*test.suite,
                    spec.name.as_str(),
                    spec.group.as_str(),
                    spec.command.as_str(),
                    spec.case.as_str(),
                    spec.weakened,
                    to_json(&spec.claims),
                    keys.execution,
                    keys.listing,
                ]);
            }
        }
        new.insert(&mut db).await?;
        Ok(db.commit().await?)
    }

    /// By execution. The target is left empty.
    pub async fn timings(&self, target: &str) -> Result<HashMap<TestId, Timing>> {
        let query = sqlx::query(
            "SELECT execution, typical, longest_pass, track_record, last_run FROM timings \
             WHERE target = $1",
        );
        self.read_all(query.bind(target), |row| read_timing(row).map(|t| (t.execution, t))).await
    }

    /// By execution.
    pub async fn needs(&self, target: &str) -> Result<HashMap<TestId, LearnedNeeds>> {
        let query = sqlx::query("SELECT * FROM needs WHERE target = $1").bind(target);
        self.read_all(query, |row| read_needs(row).map(|needs| (needs.execution, needs))).await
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
