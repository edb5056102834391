//! The forms that values take in the database, in both directions.

use super::rows::{Value, row};
use super::{Result, Row, StoreError};
use crate::scheduler::{AttemptRecord, ColumnId, Coverage, LearnedNeeds, Part, ResultRow, Timing};
use farm_model::{Attempt, AttemptId, DeviceId, Diagnosis, Health, LeaseId, Measurement, Reading};
use farm_model::{RunId, Subtest, TestId, Timestamp, from_micros, is_default};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sqlx::Row as _;
use std::fmt::Display;
use std::io::{BufReader, BufWriter};
use std::str::FromStr;
use std::time::Duration;

fn unreadable(error: impl Display) -> StoreError {
    StoreError::Unreadable(error.to_string())
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored types have only string keys")
}

pub fn json<T: DeserializeOwned>(row: &Row, column: &str) -> Result<T> {
    serde_json::from_str(row.try_get(column)?).map_err(unreadable)
}

pub fn word<T: FromStr<Err: Display>>(row: &Row, column: &str) -> Result<T> {
    row.try_get::<&str, _>(column)?.parse().map_err(unreadable)
}

pub fn number(row: &Row, column: &str) -> Result<u32> {
    row.try_get::<i64, _>(column)?.try_into().map_err(unreadable)
}

pub fn pack(value: &impl Serialize) -> Vec<u8> {
    let pack = || -> std::io::Result<_> {
        let mut writer = BufWriter::new(zstd::Encoder::new(Vec::new(), 1)?);
        serde_json::to_writer(&mut writer, value)?;
        writer.into_inner()?.finish()
    };
    pack().expect("writing to memory cannot fail")
}

pub fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let reader = BufReader::new(zstd::Decoder::new(bytes).map_err(unreadable)?);
    serde_json::from_reader(reader).map_err(unreadable)
}

/// Declares the JSON of a `detail` column, which leaves out whatever is empty.
macro_rules! detail {
    ($name:ident { $($field:ident: $type:ty,)* }) => {
        #[derive(Default, Serialize, Deserialize)]
        #[serde(default)]
        pub struct $name {
            $(#[serde(skip_serializing_if = "is_default")] pub $field: $type,)*
        }
    };
}

detail!(RunDetail {
    suites: Vec<String>,
    conformance: bool,
    notes: Vec<String>,
    overtaken: Option<Vec<RunId>>,
    labels: farm_model::Labels,
    gate: Option<farm_model::Gate>,
    base_for: Option<RunId>,
});

detail!(AttemptDetail {
    reason: Option<String>,
    subtests: Vec<Subtest>,
    measurements: Vec<Measurement>,
    slot: u32,
    solo_arguments: Option<Vec<String>>,
    beside: Vec<LeaseId>,
    health: Health,
    late_fault: Option<Reading>,
    replay_time: Option<Duration>,
    clue: Option<String>,
    backtrace: Option<Box<farm_model::Backtrace>>,
    files: Vec<farm_model::KeptFile>,
});

detail!(ResultDetail {
    reason: Option<String>,
    measurements: Vec<Measurement>,
    diagnosis: Option<Diagnosis>,
    signature: Option<String>,
    note: Option<String>,
});

pub fn attempt_row(column: ColumnId, test: TestId, tried: AttemptRecord) -> [Value; 13] {
    let AttemptRecord { attempt, beside, health, late_fault, replay_time } = tried;
    let Reading { outcome, reason, subtests, measurements, clue, backtrace, files } =
        attempt.reading;
    let Attempt { id, slot, process, solo_arguments, .. } = attempt;
    let detail = AttemptDetail {
        reason,
        subtests,
        measurements,
        slot,
        solo_arguments,
        beside,
        health,
        late_fault,
        replay_time,
        clue,
        backtrace,
        files,
    };
    row![
        column.run.0,
        column.number,
        id.lease.0,
        id.position,
        test.0,
        attempt.device.0,
        process,
        attempt.purpose.as_str(),
        attempt.standing.as_str(),
        outcome.as_str(),
        attempt.started_at.0,
        attempt.duration,
        to_json(&detail),
    ]
}

pub fn read_attempt(row: &Row) -> Result<AttemptRecord> {
    let detail: AttemptDetail = json(row, "detail")?;
    let AttemptDetail { reason, subtests, measurements, beside, health, late_fault, .. } = detail;
    let AttemptDetail { clue, backtrace, files, .. } = detail;
    let outcome = word(row, "outcome")?;
    let attempt = Attempt {
        id: AttemptId { lease: LeaseId(row.try_get("lease")?), position: number(row, "position")? },
        device: DeviceId(row.try_get("device")?),
        purpose: word(row, "purpose")?,
        standing: word(row, "standing")?,
        reading: Reading { outcome, reason, subtests, measurements, clue, backtrace, files },
        started_at: Timestamp(row.try_get("started_at")?),
        duration: from_micros(row.try_get("duration")?),
        slot: detail.slot,
        process: number(row, "process")?,
        solo_arguments: detail.solo_arguments,
        crowded: !beside.is_empty(),
        usage: None,
    };
    Ok(AttemptRecord { attempt, beside, health, late_fault, replay_time: detail.replay_time })
}

pub fn result_row(column: ColumnId, result: ResultRow) -> [Value; 8] {
    let ResultRow { test, part, outcome, verdict, reason, duration, measurements, .. } = result;
    let ResultRow { diagnosis, signature, note, .. } = result;
    let detail = to_json(&ResultDetail { reason, measurements, diagnosis, signature, note });
    let (outcome, verdict) = (outcome.as_str(), verdict.as_str());
    row![column.run.0, column.number, test.0, part_key(&part), outcome, verdict, duration, detail]
}

pub fn read_result(row: &Row) -> Result<ResultRow> {
    let ResultDetail { reason, measurements, diagnosis, signature, note } = json(row, "detail")?;
    Ok(ResultRow {
        test: TestId(row.try_get("test")?),
        part: read_part(row.try_get("part")?),
        outcome: word(row, "outcome")?,
        verdict: word(row, "verdict")?,
        reason,
        duration: from_micros(row.try_get("duration")?),
        measurements,
        diagnosis,
        signature,
        note,
    })
}

pub fn timing_row(timing: Timing) -> [Value; 6] {
    let Timing { target, execution, typical, longest_pass, track_record, last_run } = timing;
    row![target, execution.0, typical, longest_pass, track_record.as_str(), last_run.0]
}

/// Without its target.
pub fn read_timing(row: &Row) -> Result<Timing> {
    Ok(Timing {
        target: String::new(),
        execution: TestId(row.try_get("execution")?),
        typical: from_micros(row.try_get("typical")?),
        longest_pass: from_micros(row.try_get("longest_pass")?),
        track_record: word(row, "track_record")?,
        last_run: RunId(row.try_get("last_run")?),
    })
}

pub fn needs_row(needs: LearnedNeeds) -> [Value; 7] {
    let LearnedNeeds { target, execution, cpu_percent, memory_mib, runs_alone, coverage } = needs;
    let (sum, basis) = coverage.map(|Coverage { sum, basis }| (i64::from(sum), basis)).unzip();
    row![target, execution.0, cpu_percent, memory_mib, runs_alone, sum, basis]
}

pub fn read_needs(row: &Row) -> Result<LearnedNeeds> {
    Ok(LearnedNeeds {
        target: row.try_get("target")?,
        execution: TestId(row.try_get("execution")?),
        cpu_percent: number(row, "cpu_percent")?,
        memory_mib: number(row, "memory_mib")?,
        runs_alone: number(row, "runs_alone")?,
        coverage: match row.try_get("coverage_basis")? {
            Some(basis) => Some(Coverage { sum: number(row, "coverage")?, basis }),
            None => None,
        },
    })
}

pub fn read_part(key: &str) -> Part {
    match key.strip_prefix('@') {
        Some(subtest) => Part::Subtest(subtest.into()),
        None if key.is_empty() => Part::Test,
        None => Part::LateFault,
    }
}

pub fn part_key(part: &Part) -> String {
    match part {
        Part::Test => String::new(),
        Part::Subtest(name) => format!("@{name}"),
        Part::LateFault => "!".into(),
    }
}
