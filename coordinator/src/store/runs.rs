//! Runs, and the logs and processes of their attempts.

use super::forms::{RunDetail, json, unpack, word};
use super::{Query, Result, Row, Store};
use farm_model::{
    AttemptId, Column, LeaseId, Process, Run, RunId, RunSpec, RunState, Timestamp, from_micros,
};
use farm_state::Folder;
use futures_util::TryStreamExt;
use sqlx::Row as _;
use std::collections::BTreeMap;
use std::path::Path;

impl Store {
    /// The highest number so far, or 0.
    pub async fn last_run(&self) -> Result<RunId> {
        let query = sqlx::query_scalar("SELECT coalesce(max(id), 0) FROM runs");
        Ok(RunId(query.fetch_one(&self.readers).await?))
    }

    /// None if there is no id, or no such run.
    pub async fn run(&self, id: impl Into<Option<RunId>>) -> Result<Option<Run>> {
        let Some(id) = id.into() else { return Ok(None) };
        let query = sqlx::query("SELECT * FROM runs WHERE id = $1").bind(id.0);
        Ok(self.read_runs(query).await?.pop())
    }

    /// Newest first.
    pub async fn runs(&self, limit: u32, only_open: bool) -> Result<Vec<Run>> {
        let query = sqlx::query(match only_open {
            true => "SELECT * FROM runs WHERE state = 'running' ORDER BY id DESC LIMIT $1",
            false => "SELECT * FROM runs ORDER BY id DESC LIMIT $1",
        });
        self.read_runs(query.bind(i64::from(limit))).await
    }

    /// The latest runs with a lower number than `below`, newest first.
    pub async fn runs_below(&self, below: i64, limit: u32, only_ended: bool) -> Result<Vec<Run>> {
        let query = sqlx::query(
            "SELECT * FROM runs WHERE id < $1 AND (state <> 'running' OR $2 = 0) \
             ORDER BY id DESC LIMIT $3",
        );
        self.read_runs(query.bind(below).bind(i64::from(only_ended)).bind(i64::from(limit))).await
    }

    pub async fn runs_ended_since(&self, time: Timestamp) -> Result<Vec<RunId>> {
        let query = sqlx::query_scalar("SELECT id FROM runs WHERE finished_at > $1 ORDER BY id");
        Ok(query.bind(time.0).fetch(&self.readers).map_ok(RunId).try_collect().await?)
    }

    /// The latest that have these tags, less those that only serve as another's base.
    pub async fn runs_tagged(
        &self,
        limit: u32,
        tags: &BTreeMap<String, String>,
    ) -> Result<Vec<Run>> {
        let mut rows = sqlx::query("SELECT * FROM runs ORDER BY id DESC").fetch(&self.readers);
        let (mut found, mut runs) = (Vec::new(), Vec::new());
        while let Some(row) = rows.try_next().await?.filter(|_| found.len() < limit as usize) {
            let RunDetail { labels, base_for, .. } = json(&row, "detail")?;
            found.extend((base_for.is_none() && labels.has_tags(tags)).then_some(row));
        }
        drop(rows);
        for row in found {
            runs.push(self.with_columns(&row).await?);
        }
        Ok(runs)
    }

    async fn read_runs(&self, query: Query<'_>) -> Result<Vec<Run>> {
        let mut runs = Vec::new();
        for row in query.fetch_all(&self.readers).await? {
            runs.push(self.with_columns(&row).await?);
        }
        Ok(runs)
    }

    async fn with_columns(&self, row: &Row) -> Result<Run> {
        let id: i64 = row.try_get("id")?;
        let columns = sqlx::query("SELECT detail FROM run_columns WHERE run = $1 ORDER BY number");
        let columns = self.read_all(columns.bind(id), |row| json::<Column>(row, "detail")).await?;
        let RunDetail { suites, conformance, notes, labels, gate, base_for, .. } =
            json(row, "detail")?;
        let state = word(row, "state")?;
        let is_unattended = |folder: &Path| !Folder::is_locked(folder);
        Ok(Run {
            id: RunId(id),
            state,
            interrupted: state == RunState::Running
                && self.reads_folder.as_deref().is_some_and(is_unattended),
            submitted_at: Timestamp(row.try_get("submitted_at")?),
            finished_at: row.try_get::<Option<i64>, _>("finished_at")?.map(Timestamp),
            suites,
            conformance,
            columns,
            notes,
            labels,
            gate,
            base_for,
        })
    }

    pub async fn spec(&self, run: RunId) -> Result<Option<RunSpec>> {
        let query = sqlx::query("SELECT spec FROM specs WHERE run = $1").bind(run.0);
        self.read_one(query, |row| unpack(row.try_get("spec")?)).await
    }

    /// A log that came inside its record.
    pub async fn log(&self, run: RunId, attempt: AttemptId) -> Result<Option<Vec<u8>>> {
        let query = sqlx::query_scalar(
            "SELECT log FROM logs WHERE run = $1 AND lease = $2 AND position = $3",
        );
        let query = query.bind(run.0).bind(attempt.lease.0).bind(i64::from(attempt.position));
        Ok(query.fetch_optional(&self.readers).await?)
    }

    pub async fn process(
        &self,
        run: RunId,
        lease: LeaseId,
        number: u32,
    ) -> Result<Option<Process>> {
        let query =
            sqlx::query("SELECT * FROM processes WHERE run = $1 AND lease = $2 AND number = $3");
        let query = query.bind(run.0).bind(lease.0).bind(i64::from(number));
        let Some(row) = query.fetch_optional(&self.readers).await? else { return Ok(None) };
        Ok(Some(Process {
            number,
            command: json(&row, "detail")?,
            wall_time: from_micros(row.try_get("wall_time")?),
            cpu_time: from_micros(row.try_get("cpu_time")?),
            peak_memory_bytes: row.try_get::<i64, _>("peak_memory")? as u64,
        }))
    }
}
