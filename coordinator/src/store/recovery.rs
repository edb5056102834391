//! Reads back all that a starting coordinator keeps in memory.

use super::forms::{json, number, read_attempt, read_result, unpack, word};
use super::{Result, Row, SpoolPosition, Store, StoreError, of_column};
use crate::scheduler::{ColumnId, LeaseRecord, Saved, SavedRun, Verdicts};
use farm_model::{DeviceHold, LeaseId, RunId, Timestamp};
use sqlx::Row as _;
use std::collections::BTreeMap;
use std::sync::Arc;

impl Store {
    pub async fn saved(&self) -> Result<Saved> {
        let db = &self.readers;
        let last_lease =
            sqlx::query_scalar("SELECT last_lease FROM lab").fetch_optional(db).await?;
        let mut saved = Saved { last_lease: LeaseId(last_lease.unwrap_or(0)), ..Saved::default() };
        for row in sqlx::query("SELECT * FROM holds").fetch_all(db).await? {
            let (kind, name) = (word(&row, "kind")?, row.try_get("name")?);
            saved.holds.push(DeviceHold { kind, name, ..json(&row, "detail")? });
        }
        for row in sqlx::query("SELECT * FROM agents").fetch_all(db).await? {
            saved.agents.push((json(&row, "detail")?, Timestamp(row.try_get("last_seen_at")?)));
        }
        for row in
            sqlx::query("SELECT * FROM power_cycles ORDER BY started_at").fetch_all(db).await?
        {
            saved.power_cycles.push((row.try_get("agent")?, json(&row, "detail")?));
        }
        let open = sqlx::query_scalar("SELECT id FROM runs WHERE state = 'running' ORDER BY id");
        for id in open.fetch_all(db).await? {
            saved.open_runs.push(self.saved_run(RunId(id)).await?);
        }
        Ok(saved)
    }

    async fn saved_run(&self, id: RunId) -> Result<SavedRun> {
        let missing = || StoreError::Unreadable(format!("a part of run {id} is missing"));
        let of_run = |statement: &'static str| sqlx::query(statement).bind(id.0);
        let plans = of_run("SELECT plan FROM plans WHERE run = $1 ORDER BY column_number");
        let leases = of_run("SELECT * FROM leases WHERE run = $1 ORDER BY id");
        let attempts =
            of_run("SELECT * FROM attempts WHERE run = $1 ORDER BY column_number, lease, position");
        let read_lease = |row: &Row| {
            let column = ColumnId { run: id, number: number(row, "column_number")? };
            Ok(LeaseRecord { id: LeaseId(row.try_get("id")?), column, ..json(row, "detail")? })
        };
        let mut saved = SavedRun {
            run: self.run(id).await?.ok_or_else(missing)?,
            spec: Arc::new(self.spec(id).await?.ok_or_else(missing)?),
            plans: self.read_all(plans, |row| unpack(row.try_get("plan")?)).await?,
            leases: self.read_all(leases, read_lease).await?,
            attempts: self.read_all(attempts, read_attempt).await?,
            verdicts: Vec::new(),
        };
        for number in 0..saved.plans.len() as u32 {
            saved.verdicts.push(self.verdicts(ColumnId { run: id, number }).await?);
        }
        Ok(saved)
    }

    pub async fn verdicts(&self, column: ColumnId) -> Result<Verdicts> {
        let query =
            of_column("SELECT * FROM results WHERE run = $1 AND column_number = $2", column);
        self.read_all(query, |row| read_result(row).map(|r| (r.test, r.part, r.verdict))).await
    }

    /// By agent name.
    pub async fn spools(&self) -> Result<BTreeMap<String, SpoolPosition>> {
        let query = sqlx::query_as("SELECT agent, id_hash, acknowledged FROM spools");
        let rows: Vec<(String, String, i64)> = query.fetch_all(&self.readers).await?;
        let spool = |(agent, id_hash, number)| {
            (agent, SpoolPosition { id_hash, acknowledged: number as u64 })
        };
        Ok(rows.into_iter().map(spool).collect())
    }
}
