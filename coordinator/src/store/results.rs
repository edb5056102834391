//! A column's results, each with its attempts.

use super::forms::{json, read_attempt, read_result};

use super::{Connection, Query, Result, Row, Store, of_column};
use crate::scheduler::{AttemptRecord, ColumnId, Part, ResultRow};
use farm_model::text::without_nul;
use farm_model::{Attempt, Run, Usage, from_micros};
use farm_results::{Signature, TestResult};
use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, Row as _, SqlSafeStr};
use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

/// A page ends with the test that this many results reach into.
const PAGE_RESULTS: i64 = 2000;

/// What is read of a column's results.
#[derive(Clone, Copy, Default)]
pub struct ResultQuery {
    /// Only the tests with a result that is no plain pass come with their attempts.
    pub brief: bool,
    /// Also the results that wait for their retries.
    pub unconfirmed: bool,
}

impl ResultQuery {
    /// All that there is of a run.
    pub fn so_far(run: &Run) -> Self {
        Self { brief: false, unconfirmed: run.is_open() }
    }
}

/// The table to read results from, and what says in SQL whether one of its rows is unconfirmed.
pub(super) fn source(with_unconfirmed: bool) -> (&'static str, &'static str) {
    if with_unconfirmed {
        // A fault at exit is stored at once, and replaced as its retries come in.
        let is_unconfirmed = "(CASE WHEN part = '!' AND verdict IN ('fail', 'crash', 'timeout') \
                              THEN 1 ELSE unconfirmed END)";
        ("results_so_far", is_unconfirmed)
    } else {
        ("results", "CAST(0 AS BIGINT)")
    }
}

/// Reads a column a part at a time, in the order of its tests' ids.
pub struct ResultPages<'a> {
    store: &'a Store,
    id: ColumnId,
    query: ResultQuery,
    last_test: i64,
}

impl Store {
    /// Results come without their references, here and below.
    pub fn result_pages(&self, id: ColumnId, query: ResultQuery) -> ResultPages<'_> {
        ResultPages { store: self, id, query, last_test: 0 }
    }

    pub async fn results_named(
        &self,
        id: ColumnId,
        query: ResultQuery,
        name: &str,
    ) -> Result<Vec<TestResult>> {
        let (pages, mut results) = (self.result_pages(id, query), Vec::new());
        let name = without_nul(name.into());
        for test in self.tests_behind(id, &name).await? {
            results.extend(pages.read(test..=test, Some(&name)).await?);
        }
        Ok(results)
    }

    /// A column's failures and flakes, expected or not, without their attempts.
    pub async fn failures(&self, id: ColumnId, query: ResultQuery) -> Result<Vec<TestResult>> {
        // The condition of the index `failures`, which SQLite uses only if it is spelled the same.
        let picks = "r.verdict NOT IN ('pass', 'warn', 'skip', 'not_run')";
        let query = within(select(query, picks), id, &(0..=i64::MAX));
        self.read_all(query, |row| assemble(id, row, read_result(row)?, &[])).await
    }

    pub async fn reason(
        &self,
        run: &Run,
        column: usize,
        suite: &str,
        name: &str,
    ) -> Result<Option<String>> {
        let id = ColumnId { run: run.id, number: column as u32 };
        let results = self.results_named(id, ResultQuery::so_far(run), name).await?;
        Ok(results
            .into_iter()
            .find(|result| result.suite == suite)
            .and_then(|result| result.reason))
    }

    /// The tests that a result of this name can have been found in.
    async fn tests_behind(&self, id: ColumnId, name: &str) -> Result<BTreeSet<i64>> {
        let at_exit = sqlx::query_scalar(
            "SELECT r.test FROM results r JOIN tests t ON t.id = r.test \
             WHERE r.run = $1 AND r.column_number = $2 AND r.part = '!' AND t.group_name = $3",
        );
        let at_exit = at_exit.bind(id.run.0).bind(i64::from(id.number)).bind(name);
        let mut tests = BTreeSet::from_iter(at_exit.fetch_all(&self.readers).await?);
        for name in name.match_indices('@').map(|(at, _)| &name[..at]).chain([name]) {
            let named = sqlx::query_scalar::<_, i64>("SELECT id FROM tests WHERE name = $1");
            tests.extend(named.bind(name).fetch_all(&self.readers).await?);
        }
        Ok(tests)
    }
}

impl ResultPages<'_> {
    pub async fn next(&mut self) -> Result<Option<Vec<TestResult>>> {
        let (table, _) = source(self.query.unconfirmed);
        let end = sqlx::query_scalar::<_, Option<i64>>(AssertSqlSafe(format!(
            "SELECT max(test) FROM (SELECT test FROM {table} \
             WHERE run = $1 AND column_number = $2 AND test > $3 ORDER BY test LIMIT $4) AS page",
        )));
        let end = end.bind(self.id.run.0).bind(i64::from(self.id.number));
        let end = end.bind(self.last_test).bind(PAGE_RESULTS).fetch_one(&self.store.readers);
        let Some(end) = end.await? else { return Ok(None) };
        let start = std::mem::replace(&mut self.last_test, end) + 1;
        self.read(start..=end, None).await.map(Some)
    }

    async fn read(
        &self,
        tests: RangeInclusive<i64>,
        name: Option<&str>,
    ) -> Result<Vec<TestResult>> {
        // One snapshot, so that in an open run no result lacks its attempts.
        let mut db = self.store.readers.begin().await?;
        let attempts = attempts(self.id, &tests, self.query, &mut db).await?;
        let (statement, mut results) = (select(self.query, "t.id BETWEEN $3 AND $4"), Vec::new());
        let mut rows = within(statement, self.id, &tests).fetch(&mut *db);
        while let Some(row) = rows.try_next().await? {
            let stored = read_result(&row)?;
            let tries = attempts.get(&stored.test.0).map_or(&[][..], Vec::as_slice);
            let result = assemble(self.id, &row, stored, tries)?;
            results.extend(name.is_none_or(|name| name == result.name).then_some(result));
        }
        drop(rows);
        db.commit().await?;
        Ok(results)
    }
}

/// Results with their tests, as [`assemble`] takes them.
fn select(query: ResultQuery, condition: &str) -> AssertSqlSafe<String> {
    let (table, unconfirmed) = source(query.unconfirmed);
    AssertSqlSafe(format!(
        "SELECT r.test, r.part, r.outcome, r.verdict, r.duration, r.detail, \
         {unconfirmed} AS is_unconfirmed, t.suite, t.name, t.group_name, t.weakened, t.claims \
         FROM {table} r JOIN tests t ON t.id = r.test \
         WHERE r.run = $1 AND r.column_number = $2 AND r.test BETWEEN $3 AND $4 AND {condition}"
    ))
}

fn within(statement: impl SqlSafeStr, id: ColumnId, tests: &RangeInclusive<i64>) -> Query<'static> {
    of_column(statement, id).bind(*tests.start()).bind(*tests.end())
}

/// By test, in the order of their ids.
async fn attempts(
    id: ColumnId,
    tests: &RangeInclusive<i64>,
    query: ResultQuery,
    db: &mut Connection,
) -> Result<HashMap<i64, Vec<AttemptRecord>>> {
    let wanted = match query.brief {
        false => "BETWEEN $3 AND $4".into(),
        true => format!(
            "IN (SELECT test FROM {} WHERE run = $1 AND column_number = $2 \
             AND test BETWEEN $3 AND $4 AND verdict <> 'pass')",
            source(query.unconfirmed).0
        ),
    };
    let statement = format!(
        "SELECT a.*, p.cpu_time, p.peak_memory FROM attempts a LEFT JOIN processes p \
         ON p.run = a.run AND p.lease = a.lease AND p.number = a.process \
         WHERE a.run = $1 AND a.column_number = $2 AND a.test {wanted} \
         ORDER BY a.test, a.lease, a.position"
    );
    let mut rows = within(AssertSqlSafe(statement), id, tests).fetch(db);
    let mut attempts: HashMap<i64, Vec<AttemptRecord>> = HashMap::new();
    while let Some(row) = rows.try_next().await? {
        let mut tried = read_attempt(&row)?;
        let (cpu, memory): (Option<_>, Option<i64>) =
            (row.try_get("cpu_time")?, row.try_get("peak_memory")?);
        tried.attempt.usage = cpu.zip(memory).map(|(cpu, memory)| Usage {
            cpu_time: from_micros(cpu),
            peak_memory_bytes: memory as u64,
        });
        attempts.entry(row.try_get("test")?).or_insert_with(|| Vec::with_capacity(1)).push(tried);
    }
    Ok(attempts)
}

fn assemble(
    id: ColumnId,
    row: &Row,
    stored: ResultRow,
    tries: &[AttemptRecord],
) -> Result<TestResult> {
    let (test, group): (&str, &str) = (row.try_get("name")?, row.try_get("group_name")?);
    let is_test = stored.part == Part::Test;
    let attempt = |tried: &AttemptRecord| {
        let reading = stored.part.reading(tried)?;
        let Attempt { device, solo_arguments, .. } = &tried.attempt;
        let (device, solo_arguments) = (device.clone(), solo_arguments.clone());
        Some(Attempt { device, reading, solo_arguments, ..tried.attempt })
    };
    Ok(TestResult {
        suite: row.try_get("suite")?,
        name: stored.part.name(test, group),
        group: group.into(),
        found_in: (!is_test).then(|| test.into()),
        column: id.number as usize,
        attempts: tries.iter().filter_map(attempt).collect(),
        outcome: stored.outcome,
        verdict: stored.verdict,
        reason: stored.reason,
        duration: stored.duration,
        weakened: row.try_get::<i64, _>("weakened")? != 0,
        claims: if is_test { json(row, "claims")? } else { Vec::new() },
        measurements: stored.measurements,
        diagnosis: stored.diagnosis,
        signature: stored.signature.map(Signature::new),
        note: stored.note,
        unconfirmed: row.try_get::<i64, _>("is_unconfirmed")? != 0,
        ..TestResult::default()
    })
}
