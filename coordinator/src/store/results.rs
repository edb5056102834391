//! A column's results, each with its attempts.

use super::forms::{json, read_attempt, read_result};
use super::{Result, Row, Store};
use crate::scheduler::{ColumnId, Part, ResultRow, Tried};
use farm_model::{Attempt, Column, Reading, TestResult, Usage, from_micros};
use futures_util::TryStreamExt;
use sqlx::Row as _;
use std::collections::HashMap;

/// Looking into earlier runs costs two queries for each failure, and a driver with more failures
/// than this has one cause for them all.
const MOST_PASTS: usize = 500;

impl Store {
    /// All results of the column, or those with one name.
    pub async fn results(
        &self,
        id: ColumnId,
        column: &Column,
        name: Option<&str>,
    ) -> Result<Vec<TestResult>> {
        let query = |statement: &'static str| {
            sqlx::query(statement).bind(id.run.0).bind(i64::from(id.number))
        };
        // One snapshot, so that in an open run no result lacks its attempts.
        let mut db = self.readers.begin().await?;
        let mut attempts: HashMap<i64, Vec<Tried>> = HashMap::new();
        let mut rows = query(
            "SELECT a.*, p.cpu_time, p.peak_memory FROM attempts a LEFT JOIN processes p \
             ON p.run = a.run AND p.lease = a.lease AND p.number = a.process \
             WHERE a.run = $1 AND a.column_number = $2 ORDER BY a.lease, a.position",
        )
        .fetch(&mut *db);
        while let Some(row) = rows.try_next().await? {
            let mut tried = read_attempt(&row)?;
            let (cpu, memory): (Option<_>, Option<i64>) =
                (row.try_get("cpu_time")?, row.try_get("peak_memory")?);
            tried.attempt.usage = cpu.zip(memory).map(|(cpu, memory)| Usage {
                cpu_time: from_micros(cpu),
                peak_memory_bytes: memory as u64,
            });
            attempts.entry(row.try_get("test")?).or_default().push(tried);
        }
        drop(rows);

        let (mut results, mut failures) = (Vec::new(), Vec::new());
        let mut rows = query(
            "SELECT r.*, t.execution, t.suite, t.name, t.group_name, t.weakened, t.claims \
             FROM results r JOIN tests t ON t.id = r.test \
             WHERE r.run = $1 AND r.column_number = $2",
        )
        .fetch(&mut *db);
        while let Some(row) = rows.try_next().await? {
            let stored = read_result(&row)?;
            let tries = attempts.get(&stored.test.0).map_or(&[][..], Vec::as_slice);
            let part = stored.part.clone();
            let result = assemble(id, &row, stored, tries)?;
            if name.is_some_and(|name| name != result.name) {
                continue;
            }
            if result.verdict.is_failure() && failures.len() < MOST_PASTS {
                failures.push((results.len(), row.try_get("execution")?, part));
            }
            results.push(result);
        }
        drop(rows);
        drop(db);

        for (index, execution, part) in failures {
            let suite = &results[index].suite;
            results[index].past = Some(self.past(id.run, column, suite, execution, &part).await?);
        }
        Ok(results)
    }
}

fn assemble(id: ColumnId, row: &Row, stored: ResultRow, tries: &[Tried]) -> Result<TestResult> {
    let (test, group): (&str, &str) = (row.try_get("name")?, row.try_get("group_name")?);
    let is_test = stored.part == Part::Test;
    let attempt = |tried: &Tried| {
        let (outcome, reason) = stored.part.of(tried)?;
        let measurements = tried.attempt.reading.measurements.iter().filter(|_| is_test).cloned();
        let reading = Reading {
            outcome,
            reason: reason.clone(),
            // They are results of their own.
            subtests: Vec::new(),
            measurements: measurements.collect(),
        };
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
        past: None,
    })
}
