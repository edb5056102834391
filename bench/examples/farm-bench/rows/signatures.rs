//! How well signatures tell planted faults apart.

use crate::lab::Lab;
use crate::options::Options;
use crate::planted::{self, Runner};
use crate::table::{Figure, Finding, Samples, Target};
use anyhow::{Result, ensure};
use std::collections::{BTreeMap, BTreeSet};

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
    let work = "failures that share their signature with another fault's";
    Ok(Finding::Measured { figures: vec![Figure::new(work, &share, Target::AtMost(0.0))], notes })
}
