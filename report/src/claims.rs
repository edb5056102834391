//! `farm claims`: what each device advertises, against what its tests did.

use crate::gist::Gist;
use crate::rows::by_column;
use crate::terminal::{Page, Style, Tone, sentence};
use crate::wording::{count, is_flake, some_of, weakened_mark};
use farm_model::{Column, Matrix, Outcome, TestResult};
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// What tests show of a claim. Of several tests, the least status holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Contradicted,
    Confirmed,
    Untested,
}

impl Status {
    /// A test that fails only at times still shows that the device cannot be relied on.
    pub fn shown_by(result: Gist) -> Self {
        match result.outcome {
            outcome if outcome.is_failure() || result.failed_at_times => Self::Contradicted,
            Outcome::Pass | Outcome::Warn => Self::Confirmed,
            _ => Self::Untested,
        }
    }
}

struct Claim<'a> {
    kind: &'static str,
    tests: Vec<&'a TestResult>,
}

impl Claim<'_> {
    fn tests(&self, status: Status) -> impl Iterator<Item = &TestResult> {
        self.tests.iter().copied().filter(move |test| Status::shown_by(Gist::of(test)) == status)
    }

    fn status(&self) -> Status {
        let shown = self.tests.iter().map(|test| Status::shown_by(Gist::of(test)));
        shown.min().unwrap_or(Status::Untested)
    }
}

fn weigh(matrix: &Matrix) -> impl Iterator<Item = (&Column, BTreeMap<&str, Claim<'_>>)> {
    matrix.run.columns.iter().zip(by_column(matrix)).map(|(column, results)| {
        let mut claims = BTreeMap::new();
        for (kind, names) in
            [("feature", &column.info.features), ("extension", &column.info.extensions)]
        {
            claims.extend(names.iter().map(|name| (&**name, Claim { kind, tests: Vec::new() })));
        }
        for result in results {
            for name in &result.claims {
                claims.entry(name).and_modify(|claim| claim.tests.push(result));
            }
        }
        (column, claims)
    })
}

pub fn claims(matrix: &Matrix, style: Style) -> String {
    if matrix.run.columns.is_empty() {
        return sentence(style, &format!("Run {} has no target.", matrix.run.id));
    }
    let mut page = Page::new(style);
    for (column, claims) in weigh(matrix) {
        let with = |status| claims.iter().filter(move |(_, claim)| claim.status() == status);
        let [contradicted, confirmed, untested] =
            [Status::Contradicted, Status::Confirmed, Status::Untested].map(|s| with(s).count());
        let counts =
            format!("{confirmed} confirmed, {contradicted} contradicted, {untested} untested");
        page.heading(Tone::Strong, &format!("{}: {counts}", column.name));
        for (name, claim) in with(Status::Contradicted) {
            let failed: Vec<_> = claim.tests(Status::Contradicted).map(failure).collect();
            let text =
                format!("{name} by {} of {}", failed.len(), count(claim.tests.len(), "test"));
            page.item("  CONTRADICTED  ", Tone::Bad, &text);
            page.line(18, Tone::Plain, &some_of(&failed, 10));
        }
        for (name, claim) in with(Status::Confirmed) {
            let passed = claim.tests(Status::Confirmed);
            let passed: Vec<_> =
                passed.map(|test| test.name.clone() + weakened_mark(test.weakened)).collect();
            page.item("  confirmed     ", Tone::Good, name);
            page.line(18, Tone::Faint, &some_of(&passed, 2));
        }
        for (name, claim) in with(Status::Untested) {
            let text = match claim.tests.len() {
                0 => (*name).into(),
                tests => format!("{name} ({} skipped or not run)", count(tests, "test")),
            };
            page.item("  untested      ", Tone::Plain, &text);
        }
    }
    page.finish()
}

fn failure(test: &TestResult) -> String {
    let how = if is_flake(test.verdict) { "flaky" } else { test.outcome.as_str() };
    format!("{}{} ({how})", test.name, weakened_mark(test.weakened))
}

pub fn claims_json(matrix: &Matrix) -> Value {
    let test = |test: &&TestResult| {
        json!({
            "suite": test.suite, "test": test.name, "outcome": test.outcome,
            "verdict": test.verdict, "weakened": test.weakened,
        })
    };
    let targets = weigh(matrix).map(|(column, claims)| {
        let claims = claims.iter().map(|(name, claim)| {
            let tests: Value = claim.tests.iter().map(test).collect();
            json!({ "name": name, "kind": claim.kind, "status": claim.status(), "tests": tests })
        });
        json!({ "name": column.name, "claims": claims.collect::<Value>() })
    });
    json!({ "run": matrix.run.id, "targets": targets.collect::<Value>() })
}
