//! Stores the scheduler's writes, all or none.

use super::forms::{RunDetail, attempt_row, needs_row, result_row, timing_row};
use super::forms::{pack, part_key, to_json};
use super::rows::{Rows, row};
use super::{Connection, Result, Store, of_column, utilization};
use crate::scheduler::{ColumnId, LearnedNeeds, LeaseRecord, ResultRow, Timing, Write};
use farm_model::{LeaseId, Log, Run, RunId, RunState, TestId};
use std::collections::BTreeMap;

/// PostgreSQL ends a transaction that stands idle, as it would while a million rows are made.
const MOST_GATHERED_WRITES: u64 = 8192;

/// How far an agent's records are committed.
#[derive(Debug, Clone, Default)]
pub struct SpoolPosition {
    pub id_hash: String,
    pub acknowledged: u64,
}

pub struct Commit {
    pub last_lease: LeaseId,
    pub writes: Vec<Write>,
    /// By agent name.
    pub spools: Vec<(String, SpoolPosition)>,
}

impl Store {
    pub async fn commit(&self, commit: Commit) -> Result<()> {
        // A large plan takes seconds to pack, for which no transaction may stand idle.
        let plans = packed_plans(&commit.writes);
        let mut transaction = self.write().await?;
        for mut rows in plans {
            rows.insert(&mut transaction).await?;
        }
        let last_lease = sqlx::query("UPDATE lab SET last_lease = $1").bind(commit.last_lease.0);
        last_lease.execute(&mut *transaction).await?;
        let mut batch = GatheredRows::new();
        for (count, write) in (1..).zip(commit.writes) {
            batch.add(write, &mut transaction).await?;
            if count % MOST_GATHERED_WRITES == 0 {
                batch.insert_new_rows(&mut transaction).await?;
            }
        }
        batch.flush(&mut transaction).await?;
        let mut spools = Rows::new(
            "spools",
            "ON CONFLICT (agent) DO UPDATE \
             SET id_hash = excluded.id_hash, acknowledged = excluded.acknowledged",
        );
        for (agent, spool) in commit.spools {
            spools.push(row![agent, spool.id_hash, spool.acknowledged as i64]);
        }
        spools.insert(&mut transaction).await?;
        Ok(transaction.commit().await?)
    }
}

fn packed_plans(writes: &[Write]) -> [Rows; 2] {
    let (mut specs, mut plans) = (Rows::new("specs", ""), Rows::new("plans", ""));
    for write in writes {
        if let Write::Plan(run, spec, columns) = write {
            specs.push(row![run.0, pack(spec)]);
            (0_i64..)
                .zip(columns)
                .for_each(|(number, plan)| plans.push(row![run.0, number, pack(plan)]));
        }
    }
    [specs, plans]
}

/// Gathers the frequent writes. A write that changes or removes such rows flushes them first.
struct GatheredRows {
    attempts: Rows,
    logs: Rows,
    processes: Rows,
    results: Rows,
    signatures: Rows,
    // One statement may not update a row twice.
    leases: BTreeMap<LeaseId, LeaseRecord>,
    timings: BTreeMap<(String, TestId), Timing>,
    needs: BTreeMap<(String, TestId), LearnedNeeds>,
    unconfirmed: BTreeMap<(ColumnId, TestId), Vec<ResultRow>>,
}

impl GatheredRows {
    fn new() -> Self {
        Self {
            attempts: Rows::new("attempts", ""),
            logs: Rows::new("logs", ""),
            processes: Rows::new("processes", "ON CONFLICT DO NOTHING"),
            results: Rows::new("results", ""),
            signatures: Rows::new("signatures", "ON CONFLICT DO NOTHING"),
            leases: BTreeMap::new(),
            timings: BTreeMap::new(),
            needs: BTreeMap::new(),
            unconfirmed: BTreeMap::new(),
        }
    }

    async fn add(&mut self, write: Write, db: &mut Connection) -> Result<()> {
        match write {
            Write::Attempt(column, test, tried, log) => {
                let id = tried.attempt.id;
                if let Log::Inline(log) = log {
                    self.logs.push(row![column.run.0, id.lease.0, id.position, log]);
                }
                self.attempts.push(attempt_row(column, test, *tried));
            }
            Write::LostAttempt(lost) => super::pages::store_lost(lost, db).await?,
            Write::Process(run, lease, process) => self.processes.push(row![
                run.0,
                lease.0,
                process.number,
                process.wall_time,
                process.cpu_time,
                process.peak_memory_bytes as i64,
                to_json(&process.command),
            ]),
            Write::Result(column, result) => {
                if let Some(signature) = &result.signature {
                    self.signatures.push(row![super::signatures::digest(signature), column.run.0]);
                }
                self.results.push(result_row(column, result));
            }
            Write::Unconfirmed(column, test, rows) => {
                drop(self.unconfirmed.insert((column, test), rows))
            }
            Write::Lease(lease) => drop(self.leases.insert(lease.id, lease)),
            Write::Timing(timing) => {
                self.timings.insert((timing.target.clone(), timing.execution), timing);
            }
            Write::Needs(needs) => {
                self.needs.insert((needs.target.clone(), needs.execution), needs);
            }
            Write::Standing(column, test, attempt, standing) => {
                self.attempts.insert(db).await?;
                let update = "UPDATE attempts SET standing = $6 WHERE run = $1 \
                    AND column_number = $2 AND test = $3 AND lease = $4 AND position = $5";
                let update = of_column(update, column).bind(test.0).bind(attempt.lease.0);
                let update = update.bind(i64::from(attempt.position));
                update.bind(standing.as_str()).execute(db).await?;
            }
            Write::Verdict(column, test, part, verdict) => {
                self.results.insert(db).await?;
                let update = "UPDATE results SET verdict = $5 \
                    WHERE run = $1 AND column_number = $2 AND test = $3 AND part = $4";
                let update = of_column(update, column).bind(test.0).bind(part_key(&part));
                update.bind(verdict.as_str()).execute(db).await?;
            }
            Write::Reopen(column, test) => {
                self.results.insert(db).await?;
                withdraw(column, test, false, db).await?;
            }
            Write::WithdrawLateFault(column, test) => {
                self.results.insert(db).await?;
                withdraw(column, test, true, db).await?;
            }
            Write::Carry(from, to, again) => carry(from, to, &again, db).await?,
            Write::Run(run) => {
                if !run.is_open() {
                    self.leases.retain(|_, lease| lease.column.run != run.id);
                    self.unconfirmed.retain(|(column, _), _| column.run != run.id);
                }
                store_run(run, db).await?;
            }
            Write::Plan(run, spec, _) => super::sweeps::link_firing(spec.firing, run, db).await?,
            Write::Agent(inventory, last_seen) => {
                let upsert = sqlx::query(
                    "INSERT INTO agents VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE \
                     SET last_seen_at = excluded.last_seen_at, detail = excluded.detail",
                );
                let upsert = upsert.bind(&inventory.agent).bind(last_seen.0);
                upsert.bind(to_json(&inventory)).execute(db).await?;
            }
            Write::Forgotten(agent) => {
                sqlx::query("DELETE FROM agents WHERE name = $1").bind(agent).execute(db).await?;
            }
            Write::PowerCycle(agent, cycle) => {
                let mut rows = Rows::new(
                    "power_cycles",
                    "ON CONFLICT (agent, started_at) DO UPDATE SET detail = excluded.detail",
                );
                rows.push(row![agent, cycle.started_at.0, to_json(&cycle)]);
                rows.insert(db).await?;
            }
            Write::Busy(at, devices) => utilization::add_busy_times(at, devices, db).await?,
            Write::WaitBegun(column, target, at) => {
                utilization::begin_wait(column, target, at, db).await?
            }
            Write::WaitEnded(column, at) => utilization::end_wait(column, at, db).await?,
            Write::Held(hold) => {
                let upsert = sqlx::query(
                    "INSERT INTO holds VALUES ($1, $2, $3) \
                     ON CONFLICT (kind, name) DO UPDATE SET detail = excluded.detail",
                );
                let upsert = upsert.bind(hold.kind.as_str()).bind(&hold.name);
                upsert.bind(to_json(&hold)).execute(db).await?;
            }
            Write::HoldEnded(kind, name) => {
                let delete = sqlx::query("DELETE FROM holds WHERE kind = $1 AND name = $2");
                delete.bind(kind.as_str()).bind(name).execute(db).await?;
            }
        }
        Ok(())
    }

    async fn insert_new_rows(&mut self, db: &mut Connection) -> Result<()> {
        for rows in [&mut self.attempts, &mut self.logs, &mut self.processes, &mut self.results] {
            rows.insert(db).await?;
        }
        self.signatures.insert(db).await
    }

    async fn flush(mut self, db: &mut Connection) -> Result<()> {
        self.insert_new_rows(db).await?;
        let mut unconfirmed = Rows::new("unconfirmed", "ON CONFLICT DO NOTHING");
        for ((column, test), rows) in self.unconfirmed {
            let delete =
                "DELETE FROM unconfirmed WHERE run = $1 AND column_number = $2 AND test = $3";
            of_column(delete, column).bind(test.0).execute(&mut *db).await?;
            rows.into_iter().for_each(|row| unconfirmed.push(result_row(column, row)));
        }
        unconfirmed.insert(db).await?;
        let mut leases =
            Rows::new("leases", "ON CONFLICT (run, id) DO UPDATE SET detail = excluded.detail");
        for lease in self.leases.into_values() {
            leases.push(row![lease.column.run.0, lease.id.0, lease.column.number, to_json(&lease)]);
        }
        let mut timings = Rows::new(
            "timings",
            "ON CONFLICT (target, execution) DO UPDATE SET \
             typical = timings.typical / 2 + excluded.typical / 2, \
             track_record = excluded.track_record, last_run = excluded.last_run, \
             longest_pass = CASE WHEN excluded.longest_pass > timings.longest_pass \
             THEN excluded.longest_pass ELSE timings.longest_pass END",
        );
        self.timings.into_values().for_each(|timing| timings.push(timing_row(timing)));
        let mut needs = Rows::new(
            "needs",
            "ON CONFLICT (target, execution) DO UPDATE SET \
             cpu_percent = excluded.cpu_percent, memory_mib = excluded.memory_mib, \
             coverage = coalesce(excluded.coverage, needs.coverage), \
             coverage_basis = coalesce(excluded.coverage_basis, needs.coverage_basis), \
             runs_alone = CASE WHEN excluded.runs_alone = 0 AND needs.runs_alone > 0 \
             THEN needs.runs_alone - 1 ELSE excluded.runs_alone END",
        );
        self.needs.into_values().for_each(|learned| needs.push(needs_row(learned)));
        needs.insert(db).await?;
        leases.insert(db).await?;
        timings.insert(db).await
    }
}

/// Removes a test's and its subtests' results, or else the fault at exit that is filed under it.
async fn withdraw(
    column: ColumnId,
    test: TestId,
    late_fault: bool,
    db: &mut Connection,
) -> Result<()> {
    let delete = "DELETE FROM results \
        WHERE run = $1 AND column_number = $2 AND test = $3 AND (part = '!') = ($4 = 1)";
    of_column(delete, column).bind(test.0).bind(i64::from(late_fault)).execute(db).await?;
    Ok(())
}

async fn carry(from: ColumnId, to: ColumnId, again: &[TestId], db: &mut Connection) -> Result<()> {
    let copy = |statement| of_column(statement, to).bind(from.run.0).bind(i64::from(from.number));
    let results = "INSERT INTO results SELECT $1, $2, test, part, outcome, verdict, duration, detail \
                   FROM results WHERE run = $3 AND column_number = $4";
    copy(results).execute(&mut *db).await?;
    for test in again {
        withdraw(to, *test, false, db).await?;
        withdraw(to, *test, true, db).await?;
    }
    for statement in [
        "INSERT INTO attempts SELECT $1, $2, lease, position, test, device, process, purpose, \
         standing, outcome, started_at, duration, detail FROM attempts \
         WHERE run = $3 AND column_number = $4 \
         AND test IN (SELECT test FROM results WHERE run = $1 AND column_number = $2)",
        "INSERT INTO logs SELECT $1, lease, position, log FROM logs WHERE run = $3 \
         AND lease IN (SELECT lease FROM attempts WHERE run = $3 AND column_number = $4)",
        "INSERT INTO processes SELECT $1, lease, number, wall_time, cpu_time, peak_memory, detail \
         FROM processes WHERE run = $3 \
         AND lease IN (SELECT lease FROM attempts WHERE run = $3 AND column_number = $4)",
    ] {
        copy(statement).execute(&mut *db).await?;
    }
    Ok(())
}

async fn store_run(run: Run, db: &mut Connection) -> Result<()> {
    let Run { id, state, submitted_at, finished_at, suites, conformance, columns, notes, .. } = run;
    let Run { labels, gate, base_for, .. } = run;
    let mut head = Rows::new(
        "runs",
        "ON CONFLICT (id) DO UPDATE SET \
         state = excluded.state, finished_at = excluded.finished_at, detail = excluded.detail",
    );
    let mut overtaken = None;
    if state != RunState::Running {
        let open = sqlx::query_scalar("SELECT id FROM runs WHERE state = 'running' AND id < $1");
        overtaken =
            Some(open.bind(id.0).fetch_all(&mut *db).await?.into_iter().map(RunId).collect());
    }
    let detail =
        to_json(&RunDetail { suites, conformance, notes, overtaken, labels, gate, base_for });
    head.push(row![id.0, state.as_str(), submitted_at.0, finished_at.map(|at| at.0), detail]);
    head.insert(db).await?;
    let mut rows = Rows::new(
        "run_columns",
        "ON CONFLICT (run, number) DO UPDATE SET detail = excluded.detail",
    );
    for (number, column) in (0_u32..).zip(columns) {
        rows.push(row![id.0, number, column.target.as_str(), to_json(&column)]);
    }
    rows.insert(db).await?;
    if state != RunState::Running {
        for statement in [
            "DELETE FROM plans WHERE run = $1",
            "DELETE FROM leases WHERE run = $1",
            "DELETE FROM unconfirmed WHERE run = $1",
        ] {
            sqlx::query(statement).bind(id.0).execute(&mut *db).await?;
        }
    }
    Ok(())
}
