//! A project's pytest tests on a CPU driver, against pytest-xdist on the same cores.

use crate::driver::{self, Cache};
use crate::lab::Lab;
use crate::options::Options;
use crate::process::cores;
use crate::table::{Figure, Finding, Samples, Target::AtMost};
use anyhow::{Result, ensure};
use std::collections::BTreeSet;
use std::process::Command;

pub fn measure(options: &Options) -> Result<Finding> {
    let (Some(tests), Some(library)) = (&options.pytest, &options.cpu_driver) else {
        return Ok(Finding::Needs("--pytest and --cpu-driver"));
    };
    let peer_name = format!("pytest -n {}", cores());
    let pytest = || -> Result<_> {
        let folder = options.folder()?;
        let mut command = Command::new("pytest");
        command.current_dir(tests).args(["-q", "-rpX", "-n", &cores().to_string()]);
        let mut process = driver::start(&mut command, library, Cache::Warm, folder.path())?;
        let seconds = process.finish(&[0, 1])?;
        let is_pass = |line: &&str| line.starts_with("PASSED ") || line.starts_with("XPASS ");
        Ok((seconds, process.output().lines().filter(is_pass).count()))
    };
    // With nothing left to compile, what a runner adds weighs most.
    pytest()?;

    let [mut farm, mut peer] = ["s"; 2].map(Samples::new);
    let (lab, mut notes) = (Lab::new(options)?, BTreeSet::new());
    for _ in 0..options.runs {
        let suite = format!("--suite=pytest={}", tests.display());
        let (seconds, ours) = lab.run(library, Cache::Warm, &[suite])?;
        farm.record("farm", seconds);
        let (seconds, passes) = pytest()?;
        peer.record(&peer_name, seconds);

        // Names hold the device, which `farm` leaves out, so only the numbers can be compared.
        let tally = ours.tally(&ours.tests());
        ensure!(passes == ours.count("pass"), "pytest passed {passes} tests; farm had {tally}");
        notes.insert(format!("farm on {}: {tally}; pytest passed as many", ours.target));
    }
    notes.insert("farm has history from its second run on".into());
    let figure = Figure::new("pytest, warm compiler cache", &farm, AtMost(1.0));
    Ok(Finding::Measured { figures: vec![figure.beside(peer_name, &peer)], notes })
}
