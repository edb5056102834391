//! `results.json`, written one result at a time.

use super::logs::SavedLogs;
use crate::runs::run_json;
use crate::wording::instant;
use farm_model::{
    Attempt, Backtrace, Cause, Column, Diagnosis, Frame, Measurement, Outcome, Purpose, Standing,
    Thread, Verdict,
};
use farm_results::{Change, Matrix, Past, Reference, TestResult};
use serde::Serialize;
use serde_json::{Value, json};
use std::io::{self, Write};

#[derive(Serialize)]
struct ResultJson<'a> {
    suite: &'a str,
    test: &'a str,
    target: &'a str,
    outcome: Outcome,
    verdict: Verdict,
    reason: Option<&'a str>,
    seconds: f64,
    group: &'a str,
    found_in: Option<&'a str>,
    weakened: bool,
    claims: &'a [String],
    measurements: &'a [Measurement],
    cause: Option<Cause>,
    counts: Option<Diagnosis>,
    past: Option<Value>,
    change: Change,
    reference: Option<Value>,
    counted: bool,
    unconfirmed: bool,
    signature: Option<&'a str>,
    former_signature: Option<&'a str>,
    like_known_failure: Option<&'a str>,
    note: Option<&'a str>,
    backtrace: Option<&'a [Frame]>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    other_threads: &'a [Thread],
    #[serde(skip_serializing_if = "Option::is_none")]
    no_backtrace: Option<&'a str>,
    attempts: Vec<AttemptJson<'a>>,
}

#[derive(Serialize)]
struct AttemptJson<'a> {
    device: &'a str,
    outcome: Outcome,
    seconds: f64,
    id: String,
    purpose: Purpose,
    standing: Standing,
    counts: bool,
    reason: Option<&'a str>,
    started_at: String,
    /// These two are of the whole process, which may have run other tests as well.
    cpu_seconds: Option<f64>,
    peak_memory_bytes: Option<u64>,
    log: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<&'a str>,
}

pub fn write(
    matrix: &Matrix,
    folders: &[String],
    logs: &SavedLogs,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (run, changes) = (run_json(&matrix.run), json!(matrix.total().changes()));
    write!(out, "{{\"format\":1,\n\"run\":{run},\n\"changes\":{changes},\n\"targets\":")?;
    array(out, matrix.run.columns.iter().zip(folders).map(target))?;
    out.write_all(b",\n\"results\":")?;
    let columns = &matrix.run.columns;
    // A row that ran whole is a group like any other, unless it has a fault of its own.
    let results = matrix.results.iter().filter(|r| r.name != r.group || r.cell().is_listed());
    array(out, results.map(|r| result(r, &columns[r.column].name, logs)))?;
    out.write_all(b"}\n")
}

/// An element to a line, which suits `grep` and `diff`.
pub fn array(
    out: &mut dyn Write,
    elements: impl Iterator<Item = impl Serialize>,
) -> io::Result<()> {
    out.write_all(b"[")?;
    for (index, element) in elements.enumerate() {
        out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
        out.write_all(&serde_json::to_vec(&element)?)?;
    }
    out.write_all(b"\n]")
}

fn target((column, folder): (&Column, &String)) -> Value {
    let mut target = target_json(column);
    target["folder"] = json!(folder);
    target
}

/// A column as `results.json` has it, without its folder.
pub fn target_json(column: &Column) -> Value {
    let mut target = json!({
        "name": column.name,
        "driver_version": column.info.driver_version,
        "devices": column.devices,
        "target": column.target,
        "driver_fingerprint": column.driver_fingerprint,
        "builds": column.builds,
        "device": column.info,
        "host": column.host,
        "verdicts": column.tally,
    });
    if !column.kernels.is_empty() {
        target["kernels"] = json!(column.kernels);
    }
    if let Some(bottleneck) = &column.bottleneck {
        target["bottleneck"] = json!(bottleneck);
    }
    if column.left_out > 0 {
        target["left_out"] = json!(column.left_out);
    }
    if let Some(variant) = &column.variant {
        (target["variant"], target["stands_for"]) = (json!(variant), json!(column.stands_for));
    }
    if let Some(former) = &column.former_target {
        target["former_target"] = json!(former);
    }
    if !column.pushed.is_empty() {
        (target["pushed"], target["stands_for"]) = (json!(column.pushed), json!(column.stands_for));
    }
    target
}

/// A result as `results.json` has it, without the paths of logs.
pub fn result_json(one: &TestResult, target: &str) -> Value {
    json!(result(one, target, &SavedLogs::default()))
}

fn result<'a>(result: &'a TestResult, target: &'a str, logs: &'a SavedLogs) -> ResultJson<'a> {
    let (cell, signature, backtrace) =
        (result.cell(), result.signature.as_ref(), result.backtrace());
    ResultJson {
        suite: &result.suite,
        test: &result.name,
        target,
        outcome: result.outcome,
        verdict: result.verdict,
        reason: result.reason.as_deref(),
        seconds: result.duration.as_secs_f64(),
        group: &result.group,
        found_in: result.found_in.as_deref(),
        weakened: result.weakened,
        claims: &result.claims,
        measurements: &result.measurements,
        cause: result.diagnosis.as_ref().map(Diagnosis::cause),
        counts: result.diagnosis,
        past: result.past.as_ref().map(past),
        change: cell.change(),
        reference: cell.reference().map(reference_json),
        counted: cell.status.counted,
        unconfirmed: result.unconfirmed,
        signature: signature.map(|signature| &*signature.text),
        former_signature: signature.and_then(|signature| signature.former.as_deref()),
        like_known_failure: signature.and_then(|signature| signature.known_test.as_deref()),
        note: result.note.as_deref(),
        backtrace: backtrace.map(Backtrace::frames).filter(|frames| !frames.is_empty()),
        other_threads: backtrace.and_then(|all| all.threads.get(1..)).unwrap_or_default(),
        no_backtrace: backtrace.and_then(|backtrace| backtrace.missing.as_deref()),
        attempts: result.attempts.iter().map(|one| attempt(one, logs)).collect(),
    }
}

fn attempt<'a>(attempt: &'a Attempt, logs: &'a SavedLogs) -> AttemptJson<'a> {
    AttemptJson {
        device: &attempt.device.0,
        outcome: attempt.reading.outcome,
        seconds: attempt.duration.as_secs_f64(),
        id: attempt.id.to_string(),
        purpose: attempt.purpose,
        standing: attempt.standing,
        counts: attempt.counts(),
        reason: attempt.reading.reason.as_deref(),
        started_at: instant(attempt.started_at).to_string(),
        cpu_seconds: attempt.usage.map(|usage| usage.cpu_time.as_secs_f64()),
        peak_memory_bytes: attempt.usage.map(|usage| usage.peak_memory_bytes),
        log: logs.of(attempt),
        files: logs.files_of(attempt),
    }
}

pub fn reference_json(Reference { run, target, status }: &Reference) -> Value {
    json!({ "run": run, "target": target, "outcome": status.outcome })
}

fn past(past: &Past) -> Value {
    json!({
        "new": past.is_new(),
        "previous_run": past.previous.map(|(run, _)| run),
        "last_pass": past.last_pass,
        "changes": past.changes,
    })
}
