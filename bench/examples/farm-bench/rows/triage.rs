//! How long `farm triage` takes for very many failures.

use crate::fleet::{CAUSES, Fleet, Shape};
use crate::lab::Lab;
use crate::options::Options;
use crate::table::{Figure, Finding, Samples, Target};
use anyhow::{Result, ensure};
use serde_json::Value;

const CRASHES: Shape = Shape { targets: 10, agents: 2, tests: 10_000, crashes: true };

pub fn measure(options: &Options) -> Result<Finding> {
    let (lab, mut times) = (Lab::new(options)?, Samples::new("s"));
    let fleet = Fleet::start(&lab, CRASHES)?;
    fleet.run()?;
    for _ in 0..options.runs {
        let (seconds, output) = lab.time(lab.farm("triage").args(["latest", "--json"]))?;
        let found = serde_json::from_str::<Value>(&output)?["clusters"].as_array().map(Vec::len);
        ensure!(found == Some(CAUSES), "there are {found:?} clusters, not {CAUSES}");
        times.record("farm triage", seconds);
    }
    let work = format!("`farm triage` on {} crashes of {CAUSES} causes", CRASHES.results());
    let figures = vec![Figure::new(work, &times, Target::Under(10.0))];
    Ok(Finding::Measured { figures, notes: Default::default() })
}
