//! How well signatures tell planted faults apart, and how long `farm triage` takes for very many.

use crate::fleet::{CAUSES, Fleet, Shape};
use crate::lab::Lab;
use crate::options::Options;
use crate::planted::{self, Runner};
use crate::table::{Figure, Finding, Samples, Target};
use anyhow::{Result, ensure};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

const CRASHES: Shape = Shape { targets: 10, agents: 2, tests: 10_000, crashes: true };

pub fn measure(options: &Options) -> Result<Finding> {
    let Some(layer) = &options.fault_layer else { return Ok(Finding::Needs("--fault-layer")) };
    let (driver, cache) = (&options.agent_driver, options.folder()?);
    let runner = Runner { options, lab: Lab::new(options)?, cache: cache.path() };
    runner.run(driver, &[])?;

    // For each signature, the true cause of each of its failures.
    let mut clusters: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (fault, words) in planted::faults(layer) {
        for result in runner.regressions(driver, &words)? {
            if let Some(signature) = result["signature"].as_str() {
                eprintln!("  {fault}: {signature}");
                clusters.entry(signature.into()).or_default().push(fault);
            }
        }
    }
    let failures: usize = clusters.values().map(Vec::len).sum();
    ensure!(failures > 0, "no fault has broken a test; is {} the fault layer?", layer.display());

    let (mut notes, mut merged) = (BTreeSet::new(), 0);
    let mut parts: BTreeMap<&str, usize> = BTreeMap::new();
    for (signature, causes) in &clusters {
        let faults = BTreeSet::from_iter(causes);
        faults.iter().for_each(|fault| *parts.entry(fault).or_default() += 1);
        if faults.len() > 1 {
            merged += causes.len();
            notes.insert(format!("{faults:?} share \"{signature}\""));
        }
    }
    let split = parts.values().filter(|count| **count > 1).count();
    notes.insert(format!(
        "{failures} failures make {} clusters, and {split} of {} faults are split: {parts:?}",
        clusters.len(),
        parts.len()
    ));
    let mut share = Samples::new("%");
    share.record("merged", 100.0 * merged as f64 / failures as f64);
    let many = format!("`farm triage` on {} crashes of {CAUSES} causes", CRASHES.results());
    let figures = vec![
        Figure::new("failures in a cluster with another fault's", &share, Target::AtMost(0.0)),
        Figure::new(many, &time_many(options)?, Target::Under(10.0)),
    ];
    Ok(Finding::Measured { figures, notes })
}

fn time_many(options: &Options) -> Result<Samples> {
    let (lab, mut times) = (Lab::new(options)?, Samples::new("s"));
    let fleet = Fleet::start(&lab, CRASHES)?;
    fleet.run()?;
    for _ in 0..options.runs {
        let (seconds, output) = lab.time(lab.farm("triage").args(["latest", "--json"]))?;
        let found = serde_json::from_str::<Value>(&output)?["clusters"].as_array().map(Vec::len);
        ensure!(found == Some(CAUSES), "there are {found:?} clusters, not {CAUSES}");
        times.record("farm triage", seconds);
    }
    Ok(times)
}
