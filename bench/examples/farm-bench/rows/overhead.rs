//! Tests that do nothing, a process each, against `xargs` starting the same processes.

use crate::lab::Lab;
use crate::options::Options;
use crate::process::cores;
use crate::stand_in::{StandIn, Suite};
use crate::table::{Figure, Finding, Samples, Target::AtMost};
use anyhow::{Result, ensure};
use std::collections::BTreeSet;
use std::process::Command;

pub fn measure(options: &Options) -> Result<Finding> {
    let (stand_in, count, jobs) = (StandIn::new(options)?, options.empty_tests, cores());
    let new_lab = || -> Result<_> {
        let lab = Lab::new(options)?;
        let mut suite = stand_in.install(&lab, "printf", &vec![String::new(); count as usize])?;
        suite.agent_options.push(format!("--jobs={jobs}"));
        Ok((lab, suite))
    };
    let [mut submitted, mut local, mut peer] = ["s"; 3].map(Samples::new);
    for _ in 0..options.runs {
        let (lab, suite) = new_lab()?;
        submitted.record("farm submit", submit(&lab, &suite)?);
        peer.record("xargs", xargs(&lab, &suite, jobs)?);

        let (lab, suite) = new_lab()?;
        let (seconds, _) = lab.time(lab.farm("run").args(&suite.agent_options))?;
        check(&lab, &suite)?;
        local.record("farm run", seconds);
    }
    let figure = |how, samples| {
        let work = format!("{count} tests that do nothing, a process each, {how}");
        Figure::new(work, samples, AtMost(2.0)).beside(format!("`xargs -P{jobs}`"), &peer)
    };
    let figures = vec![figure("`farm submit`", &submitted), figure("`farm run`", &local)];
    Ok(Finding::Measured { figures, notes: BTreeSet::new() })
}

fn submit(lab: &Lab, suite: &Suite) -> Result<f64> {
    let _coordinator = lab.coordinator()?;
    let _agents = lab.agents(1, &suite.agent_options)?;
    let (seconds, _) = lab.time(lab.farm("submit").arg("--suite=cts"))?;
    check(lab, suite)?;
    Ok(seconds)
}

fn check(lab: &Lab, suite: &Suite) -> Result<()> {
    let outcomes = lab.latest_outcomes()?;
    ensure!(outcomes.batches >= suite.tests.len(), "farm ran several tests in one process");
    outcomes.must_pass(&suite.tests)
}

fn xargs(lab: &Lab, suite: &Suite, jobs: usize) -> Result<f64> {
    let names = lab.path("names");
    std::fs::write(&names, suite.cases.join("\n"))?;
    let mut command = Command::new("xargs");
    command.arg("-a").arg(names).args(["-n1", &format!("-P{jobs}")]).arg(&suite.binary);
    let (seconds, output) = lab.time(&mut command)?;
    let passed = BTreeSet::from_iter(output.lines().filter_map(|l| l.strip_suffix(" passed")));
    let (passed, all) = (passed.len(), suite.cases.len());
    ensure!(passed == all, "{passed} of {all} tests passed under xargs");
    Ok(seconds)
}
