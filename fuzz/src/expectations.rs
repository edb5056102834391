//! Baseline, skips and flakes files: read, and brought in line with a run.

use crate::fixture::Fixture;
use crate::input::{expand, pick, text};
use farm_expectations::{Sources, load};
use farm_model::{Attempt, Column, Expectations, Outcome, Run, RunState};
use farm_results::{Matrix, TestResult};
use std::sync::LazyLock;

const PHRASES: &[&str] = &[
    ",Fail\n",
    ";crash\r\n",
    "Timeout",
    ",at exit",
    "ExpectedFail",
    "Pass",
    "\u{feff}",
    ".txt",
    "a@b",
    "\"\"",
];

static FIXTURE: LazyLock<Fixture> = LazyLock::new(|| Fixture::new(&[]));

/// Whether a line might include a file from outside the fixture.
fn reaches_out(content: &[u8]) -> bool {
    let text = farm_model::text::decode(content);
    text.contains(".txt") && text.contains('/')
}

pub fn baseline(bytes: &[u8]) {
    let baselines = vec![FIXTURE.write("fails.txt", expand(bytes, PHRASES))];
    match load(&Sources { baselines, ..Sources::default() }) {
        Ok(sets) => assert!(sets.iter().all(|set| !set.baseline.contains_key(""))),
        Err(error) => assert!(error.to_string().contains("fails.txt"), "{error}"),
    }
}

/// Skips and flakes files have one format.
pub fn patterns(bytes: &[u8]) {
    let content = expand(bytes, PHRASES);
    if reaches_out(&content) {
        return;
    }
    let skips = vec![FIXTURE.write("skips.txt", content)];
    match load(&Sources { skips, ..Sources::default() }) {
        Ok(sets) => drop(Expectations::for_target(&sets, "a/b").unwrap()),
        Err(error) => assert!(error.to_string().contains("skips.txt"), "{error}"),
    }
}

/// The input is an outcome, then a test's name, a baseline and a flakes file with NUL between them.
pub fn update(mut bytes: &[u8]) {
    let outcome = pick(&mut bytes, Outcome::ALL);
    let mut parts = bytes.splitn(3, |byte| *byte == 0);
    let [name, fails, flakes] = [(); 3].map(|()| parts.next().unwrap_or_default());
    let (name, flakes) = (text(name, PHRASES), expand(flakes, PHRASES));
    if name.is_empty() || reaches_out(&flakes) {
        return;
    }
    FIXTURE.write("a/b/fails.txt", expand(fails, PHRASES));
    FIXTURE.write("a/b/flakes.txt", flakes);

    let columns = vec![Column { target: "a/b".into(), ..Column::default() }];
    let result = TestResult {
        name: name.clone(),
        group: name.split('@').next().unwrap_or_default().into(),
        outcome,
        verdict: outcome.into(),
        attempts: vec![Attempt::default()],
        ..TestResult::default()
    };
    let run = Run { state: RunState::Finished, columns, ..Run::default() };
    let matrix = Matrix::new(run, vec![result]);
    if farm_expectations::update(&matrix, &FIXTURE.root()).is_err() {
        return;
    }
    let sets = load(&Sources { directory: Some(FIXTURE.root()), ..Sources::default() }).unwrap();
    let verdict = Expectations::for_target(&sets, "a/b").unwrap().judge(&name, outcome);
    assert!(!verdict.is_unexpected(), "{name:?} is still {verdict}");
    let again = farm_expectations::update(&matrix, &FIXTURE.root()).unwrap();
    assert!(again.targets.iter().all(|target| target.written.is_empty()), "{again}");
}
