//! `farm claims`: what each device advertises, against what its tests did.

use crate::terminal::{Printout, Style, Tone, sentence};
use crate::wording::{count, some_of, weakened_mark};
use farm_model::Column;
use farm_results::{Claim, ClaimStatus, Matrix, TestResult, weigh_claims};
use serde_json::{Value, json};
use std::collections::BTreeMap;

fn weigh(matrix: &Matrix) -> impl Iterator<Item = (&Column, BTreeMap<String, Claim<&TestResult>>)> {
    matrix.run.columns.iter().zip(matrix.results_by_column()).map(|(column, results)| {
        let tests = results.into_iter().map(|test| (&test.claims[..], test.status(), test));
        (column, weigh_claims(&column.info, tests))
    })
}

pub fn claims(matrix: &Matrix, style: Style) -> String {
    if matrix.run.columns.is_empty() {
        return sentence(style, &format!("Run {} has no target.", matrix.run.id));
    }
    let mut page = Printout::new(style);
    for (column, claims) in weigh(matrix) {
        let with = |status| claims.iter().filter(move |(_, claim)| claim.status() == status);
        let [contradicted, confirmed, untested] =
            [ClaimStatus::Contradicted, ClaimStatus::Confirmed, ClaimStatus::Untested]
                .map(|s| with(s).count());
        let counts =
            format!("{confirmed} confirmed, {contradicted} contradicted, {untested} untested");
        page.heading(Tone::Strong, &format!("{}: {counts}", column.name));
        for (name, claim) in with(ClaimStatus::Contradicted) {
            let failed: Vec<_> =
                claim.showing(ClaimStatus::Contradicted).copied().map(failure).collect();
            let text =
                format!("{name} by {} of {}", failed.len(), count(claim.tests.len(), "test"));
            page.item("  CONTRADICTED  ", Tone::Bad, &text);
            page.line(18, Tone::Plain, &some_of(&failed, 10));
        }
        for (name, claim) in with(ClaimStatus::Confirmed) {
            let passed = claim.showing(ClaimStatus::Confirmed);
            let passed: Vec<_> =
                passed.map(|test| test.name.clone() + weakened_mark(test.weakened)).collect();
            page.item("  confirmed     ", Tone::Good, name);
            page.line(18, Tone::Faint, &some_of(&passed, 2));
        }
        for (name, claim) in with(ClaimStatus::Untested) {
            let text = match claim.tests.len() {
                0 => name.clone(),
                tests => format!("{name} ({} skipped or not run)", count(tests, "test")),
            };
            page.item("  untested      ", Tone::Plain, &text);
        }
    }
    page.finish()
}

fn failure(test: &TestResult) -> String {
    let how = if test.verdict.is_flake() { "flaky" } else { test.outcome.as_str() };
    format!("{}{} ({how})", test.name, weakened_mark(test.weakened))
}

pub fn claims_json(matrix: &Matrix) -> Value {
    let test = |(_, test): &(_, &TestResult)| {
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
