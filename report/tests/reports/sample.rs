//! Runs to report on.

use farm_model::*;
use farm_report::Style;
use farm_results::*;
use proptest::prelude::*;
use std::time::Duration;

pub const PLAIN: Style = Style { width: 80, color: false };
pub const START: Timestamp = Timestamp(1_800_000_000_000_000);
pub const TARGETS: [&str; 3] = ["nvidia/h100-80gb-hbm3", "pocl/amd-epyc", "rusticl/llvmpipe"];
/// Text that means something to a shell, a terminal, a spreadsheet, XML or Markdown.
pub const AWKWARD: &str =
    "(\\]\\]>|\\.\\./|<b>|\\$\\(x\\)|[-a=@;,|`*'\"\\\\ #!&é\n\r\t\x1b\x07\u{202e}\u{ffff}]){1,10}";

pub fn seeded() -> ProptestConfig {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(3);
    ProptestConfig { cases: 96, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

pub fn result(name: &str, column: usize, outcome: Outcome) -> TestResult {
    TestResult {
        suite: "cts".into(),
        name: name.into(),
        group: name.split('@').next().unwrap().into(),
        column,
        outcome,
        verdict: outcome.into(),
        reason: outcome.is_failure().then(|| "element 3: expected 7, got 0".into()),
        duration: Duration::from_millis(310),
        ..TestResult::default()
    }
}

/// A finished run in which each result has one attempt, a second after the one given before it.
pub fn run(targets: &[impl AsRef<str>], mut results: Vec<TestResult>) -> Matrix {
    let device = |column: usize| {
        DeviceId::new("box1", targets[column].as_ref().split('/').next().unwrap(), 0)
    };
    for (result, position) in results.iter_mut().zip(0..) {
        result.attempts = vec![Attempt {
            id: AttemptId { lease: LeaseId(1), position },
            device: device(result.column),
            reading: Reading {
                outcome: result.outcome,
                reason: result.reason.clone(),
                ..Reading::default()
            },
            started_at: START + Duration::from_secs(position.into()),
            duration: result.duration,
            slot: result.column as u32,
            ..Attempt::default()
        }];
    }
    let columns = targets.iter().enumerate().map(|(index, name)| Column {
        name: name.as_ref().into(),
        target: name.as_ref().split('#').next().unwrap().into(),
        devices: [device(index)].into(),
        info: DeviceInfo {
            driver_version: "3.1".into(),
            version: "OpenCL 3.0 X".into(),
            ..DeviceInfo::default()
        },
        ..Column::default()
    });
    let run = Run {
        id: RunId(7),
        state: RunState::Finished,
        submitted_at: START,
        finished_at: Some(START + Duration::from_secs(185)),
        suites: vec!["cts".into()],
        columns: columns.collect(),
        ..Run::default()
    };
    Matrix::new(run, results)
}

pub fn diff(before: &Matrix, after: &Matrix) -> Diff {
    Diff::between(before, after.clone(), counterparts(&before.run, &after.run))
}

/// Every verdict on three targets, and `padding` more tests that pass.
pub fn mixed(padding: usize) -> Matrix {
    use Outcome::*;
    let judged =
        |name, column, outcome, verdict| TestResult { verdict, ..result(name, column, outcome) };
    let lost =
        |name| TestResult { reason: Some("box1 went offline".into()), ..result(name, 2, NotRun) };
    let count = |unexpected, tries| Count { unexpected, tries };
    let changes = vec!["driver version 3.0 → 3.1".into()];
    let mut results = vec![
        result("API@binary_get", 0, Pass),
        TestResult {
            diagnosis: Some(Diagnosis {
                beside: count(1, 1),
                alone: count(4, 4),
                twin: count(0, 0),
            }),
            reference: Some(Box::new(Reference {
                run: RunId(6),
                target: TARGETS[1].into(),
                status: result("API@binary_get", 1, Pass).status(),
            })),
            past: Some(Past {
                previous: Some((RunId(6), farm_results::Age::New)),
                last_pass: Some(RunId(6)),
                changes,
            }),
            ..result("API@binary_get", 1, Fail)
        },
        judged("API@binary_get", 2, Crash, Verdict::ExpectedFail),
        judged("Events@marker", 0, Fail, Verdict::Flake),
        judged("Events@marker", 1, Pass, Verdict::UnexpectedImprovement),
        lost("Events@marker"),
        result("Images (clReadWriteImage max size)@read_write_2Darray", 0, Timeout),
        result("Images (clReadWriteImage max size)@read_write_2Darray", 1, Skip),
        lost("Images (clReadWriteImage max size)@read_write_2Darray"),
        TestResult { weakened: true, ..result("Math@sin", 0, Pass) },
        TestResult { weakened: true, ..result("Math@sin", 1, Pass) },
    ];
    results.extend((0..padding * 3).map(|n| result(&format!("API@t{}", n / 3), n % 3, Pass)));
    let mut matrix = run(&TARGETS, results);
    matrix.run.notes.push("1 baseline entry matches no test: API@gone".into());
    matrix
}

/// One failure, with the same text in every place that holds any.
pub fn saying(text: &str) -> Matrix {
    let mut matrix = run(
        &[text],
        vec![TestResult { reason: Some(text.into()), ..result(text, 0, Outcome::Fail) }],
    );
    matrix.run.notes.push(text.into());
    matrix.run.columns[0].info.driver_version = text.into();
    matrix
}
