//! `farm bisect`: its steps, and the builds that it has found.

use crate::terminal::{Printout, Style, Tone};
use crate::wording::{count, some_of};
use farm_model::{BisectionStep, Culprit};
use serde_json::{Value, json};

const MOST_TESTS: usize = 5;

pub fn step(BisectionStep { build, run, tries, failures, fault }: &BisectionStep) -> String {
    let run = run.map(|run| format!("run {run}: ")).unwrap_or_default();
    match fault {
        Some(fault) => format!("{run}{build} cannot be tried: {fault}"),
        None => format!("{run}{build} has {} in {tries} tries", count(failures, "failure")),
    }
}

pub fn sentence(culprit: &Culprit) -> String {
    let (tests, target) = (some_of(&culprit.tests, MOST_TESTS), &culprit.target);
    match (&culprit.first_bad, &culprit.last_good, &culprit.doubt) {
        (Some(bad), Some(good), _) => {
            format!(
                "The first bad build for {tests} on {target} is {bad}. The last good one is {good}."
            )
        }
        (.., doubt) => {
            format!(
                "No build can be named for {tests} on {target}: {}.",
                doubt.as_deref().unwrap_or_default()
            )
        }
    }
}

pub fn render(culprits: &[Culprit], style: Style) -> String {
    let mut page = Printout::new(style);
    for culprit in culprits {
        let tone = if culprit.doubt.is_some() { Tone::Notable } else { Tone::Strong };
        page.line(0, tone, &sentence(culprit));
    }
    page.finish()
}

/// At its top stands the first of the culprits.
pub fn json(culprits: &[Culprit], steps: &[BisectionStep]) -> Value {
    let Culprit { first_bad, last_good, doubt, .. } = culprits.first().cloned().unwrap_or_default();
    json!({
        "first_bad": first_bad, "last_good": last_good, "doubt": doubt, "steps": steps,
        "culprits": culprits,
    })
}
