//! How many faults a tenth of the built-in suite's time catches, having learned only from others.
//!
//! The changes are dealt into two halves. A lab that has seen one half picks its tests, and those
//! are held against what the whole suite found of each change in the other half.

use crate::lab::Lab;
use crate::options::Options;
use crate::planted::{self, Runner};
use crate::table::{Figure, Finding, Samples, Target};
use anyhow::{Result, ensure};
use serde_json::Value;
use std::collections::BTreeSet;

const PART: u32 = 10;

struct Half {
    /// Each change's name, and the tests that it breaks.
    broken: Vec<(String, BTreeSet<String>)>,
    by_budget: BTreeSet<String>,
    by_fraction: BTreeSet<String>,
}

fn tests(results: &[Value]) -> BTreeSet<String> {
    let names = results.iter().filter_map(|r| r["found_in"].as_str().or(r["test"].as_str()));
    names.map(String::from).collect()
}

pub fn measure(options: &Options) -> Result<Finding> {
    let Some(layer) = &options.fault_layer else { return Ok(Finding::Needs("--fault-layer")) };
    let (own, cache) = (&options.agent_driver, options.folder()?);
    let planted = planted::faults(layer).map(|(fault, words)| (fault, own, words));
    let real = options.other_drivers.iter().map(|library| (library.as_str(), library, Vec::new()));
    let changes: Vec<_> = planted.chain(real).collect();

    let [mut budgets, mut took, mut fraction_took] = ["s"; 3].map(Samples::new);
    let mut halves = Vec::new();
    for half in 0..2 {
        let runner = Runner { options, lab: Lab::new(options)?, cache: cache.path() };
        let all = |words: &[String]| runner.run(own, words).map(|(time, all)| (time, tests(&all)));
        all(&[])?;
        let mut broken = Vec::new();
        for (name, library, words) in changes.iter().skip(half).step_by(2) {
            let tests = tests(&runner.regressions(library, words)?);
            eprintln!("  {name} breaks {} tests", tests.len());
            broken.push((name.to_string(), tests));
        }
        // The faults have left their mark on the tests' times.
        all(&[])?;
        let budget = all(&[])?.0 / f64::from(PART);
        let (seconds, by_budget) = all(&[format!("--budget={budget}")])?;
        budgets.record("the budget", budget);
        took.record("--budget", seconds);
        let (seconds, by_fraction) = all(&[format!("--fraction={PART}")])?;
        fraction_took.record("--fraction", seconds);
        halves.push(Half { broken, by_budget, by_fraction });
    }

    let scored = (0..2).flat_map(|half| halves[half].broken.iter().map(move |one| (one, 1 - half)));
    let scored: Vec<_> = scored.filter(|((_, tests), _)| !tests.is_empty()).collect();
    ensure!(
        !scored.is_empty(),
        "no change has broken a test; is {} the fault layer?",
        layer.display()
    );
    let mut notes = BTreeSet::from([format!("--fraction {PART} took {fraction_took}")]);
    let mut share = |option: &str, picked: fn(&Half) -> &BTreeSet<String>| {
        let missed =
            scored.iter().filter(|((_, tests), other)| tests.is_disjoint(picked(&halves[*other])));
        let missed: Vec<_> = missed.map(|((name, _), _)| name.as_str()).collect();
        let counts = [0, 1].map(|half| picked(&halves[half]).len());
        notes.insert(format!("{option} ran {counts:?} tests, and missed: {}", missed.join(", ")));
        let mut share = Samples::new("%");
        share.record(option, 100.0 - 100.0 * missed.len() as f64 / scored.len() as f64);
        share
    };
    let (budget, fraction) =
        (share("--budget", |half| &half.by_budget), share("--fraction", |half| &half.by_fraction));
    let work = format!("of {} changes, those caught in a tenth of the time", scored.len());
    let figures = vec![
        Figure::new(&work, &budget, Target::AtLeast(95.0)),
        Figure::new(&work, &budget, Target::AtLeast(1.25)).beside("`--fraction`", &fraction),
        Figure::new("a run with that budget", &took, Target::AtMost(1.2))
            .beside("the budget", &budgets),
    ];
    Ok(Finding::Measured { figures, notes })
}
