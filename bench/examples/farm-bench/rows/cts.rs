//! Part of the CTS on one driver with a cold compiler cache, under each of three runners.

use crate::driver::{self, Cache};
use crate::lab::Lab;
use crate::options::Options;
use crate::outcomes::Outcomes;
use crate::process::{PATIENCE, cores};
use crate::table::{Figure, Finding, Samples, Target::AtMost};
use anyhow::{Context, Result, ensure};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const LIST: &str = include_str!("cts.csv");

struct Work<'a> {
    options: &'a Options,
    build: &'a Path,
    library: &'a str,
    list: PathBuf,
}

/// Each runner's times.
struct Times {
    tests: usize,
    fresh: Samples,
    learned: Samples,
    /// Of the runs with history.
    floor: Samples,
    khronos: Samples,
    deqp: Samples,
    notes: BTreeSet<String>,
}

impl Times {
    fn fresh(&self, most: f64) -> Figure {
        let work = format!("{} CTS tests, cold compiler cache, no history", self.tests);
        Figure::new(work, &self.fresh, AtMost(most))
    }

    fn learned(&self, most: f64) -> Figure {
        let work = format!("{} CTS tests, cold compiler cache, with history", self.tests);
        Figure::new(work, &self.learned, AtMost(most))
    }
}

/// These only wait for their contexts, so the targets are what the driver allows.
pub fn quick_tests(options: &Options) -> Result<Finding> {
    let (Some(build), Some(library)) = (&options.cts, &options.gpu_driver) else {
        return Ok(Finding::Needs("--cts and --gpu-driver"));
    };
    let times = measure(options, build, library, options.run_conformance.as_deref())?;
    let figures = vec![
        times.learned(0.52).beside("`run_conformance.py`", &times.khronos),
        times.learned(0.87).beside("deqp-runner", &times.deqp),
        times.fresh(0.97).beside("deqp-runner", &times.deqp),
    ];
    Ok(Finding::Measured { figures, notes: times.notes })
}

pub fn any_list(options: &Options) -> Result<Finding> {
    let (Some(build), Some(library), Some(_)) = (&options.cts, &options.gpu_driver, &options.list)
    else {
        return Ok(Finding::Needs("--cts, --gpu-driver and --list"));
    };
    let times = measure(options, build, library, None)?;
    let figures = vec![
        times.learned(0.6).beside("deqp-runner", &times.deqp),
        times.learned(1.15).beside("the floor", &times.floor),
        times.fresh(0.75).beside("deqp-runner", &times.deqp),
    ];
    Ok(Finding::Measured { figures, notes: times.notes })
}

fn measure(
    options: &Options,
    build: &Path,
    library: &str,
    run_conformance: Option<&Path>,
) -> Result<Times> {
    let folder = options.folder()?;
    let list = folder.path().join("list.csv");
    fs::write(&list, options.list.as_ref().map_or(Ok(LIST.into()), fs::read_to_string)?)?;
    let work = Work { options, build, library, list };
    let tests = work.tests()?;
    let arguments = [
        format!("--suite=cts={}", build.display()),
        format!("--list={}", work.list.display()),
        format!("--device=type={}", options.device_type),
    ];

    let [mut fresh, mut learned, mut floor, mut khronos, mut deqp] = ["s"; 5].map(Samples::new);
    let mut notes = BTreeSet::new();
    for round in 0..options.runs {
        let lab = Lab::new(options)?;
        let (seconds, ours) = lab.run(library, Cache::Cold, &arguments)?;
        ours.must_cover("farm", &tests)?;
        fresh.record("farm, no history", seconds);
        notes.insert(format!("farm on {}: {}", ours.target, ours.tally(&tests)));

        if let Some(program) = &options.deqp_runner {
            let (seconds, theirs) = work.deqp_runner(program)?;
            notes.extend(ours.compare("deqp-runner", &theirs, &tests)?);
            deqp.record("deqp-runner", seconds);
        }

        let (seconds, again) = lab.run(library, Cache::Cold, &arguments)?;
        again.must_cover("farm", &tests)?;
        notes.extend(ours.compare("farm with history", &again, &tests)?);
        learned.record("farm, with history", seconds);
        floor.record("the floor", again.longest_seconds.max(again.cpu_seconds / cores() as f64));

        // It takes as long as two of the others, and GPU time is scarce.
        if let Some(script) = run_conformance.filter(|_| round % 2 == 0) {
            let (seconds, theirs) = work.run_conformance(script, &tests)?;
            notes.extend(ours.compare("run_conformance.py", &theirs, &tests)?);
            khronos.record("run_conformance.py", seconds);
            notes.insert("run_conformance.py runs in every other round".into());
        }
    }
    Ok(Times { tests: tests.len(), fresh, learned, floor, khronos, deqp, notes })
}

impl Work<'_> {
    fn binaries(&self) -> PathBuf {
        self.build.join("test_conformance")
    }

    fn device_type(&self) -> String {
        format!("CL_DEVICE_TYPE_{}", self.options.device_type.to_uppercase())
    }

    /// Asks the binaries, so that no runner is the judge of its own completeness.
    fn tests(&self) -> Result<BTreeSet<String>> {
        let (list, mut tests) = (fs::read_to_string(&self.list)?, BTreeSet::new());
        let rows = list.lines().filter(|line| !line.starts_with('#'));
        for (row, command) in rows.filter_map(|line| line.split_once(',')) {
            let words: Vec<_> = command.split_whitespace().collect();
            let (binary, words) = words.split_first().context("a row has no command")?;
            let folder = self.options.folder()?;
            let mut command = Command::new(self.binaries().join(binary));
            let mut listing =
                driver::start(command.arg("--list"), self.library, Cache::Cold, folder.path())?;
            listing.finish(&[0])?;
            let output = listing.output();
            let mut names: Vec<_> = output.lines().filter_map(|l| l.strip_prefix('\t')).collect();
            ensure!(!names.is_empty(), "{binary} --list names no test; use a newer CTS");
            let is_picked = |name: &&str| {
                let mut starts = words.iter().filter_map(|word| word.strip_suffix('*'));
                words.contains(name) || starts.any(|start| name.starts_with(start))
            };
            if names.iter().any(is_picked) {
                names.retain(is_picked);
            }
            tests.extend(names.iter().map(|name| format!("{row}@{name}")));
        }
        Ok(tests)
    }

    fn deqp_runner(&self, program: &Path) -> Result<(f64, Outcomes)> {
        let folder = self.options.folder()?;
        let (suite, out) = (folder.path().join("suite.toml"), folder.path().join("out"));
        let (build, list, timeout) = (self.build, &self.list, PATIENCE.as_secs());
        let entry = format!("cl_folder = {build:?}\nprofile = {list:?}\ntimeout = {timeout}.0");
        fs::write(&suite, format!("[[cl_cts]]\n{entry}\n"))?;
        let mut command = Command::new(program);
        command.args(["suite", "--suite"]).arg(suite).arg("--output").arg(&out);
        command.env("CL_DEVICE_TYPE", self.device_type());
        let seconds = driver::start(&mut command, self.library, Cache::Cold, folder.path())?
            .finish(&[0, 1])?;
        Ok((seconds, Outcomes::of_deqp_runner(&out)?))
    }

    fn run_conformance(&self, script: &Path, tests: &BTreeSet<String>) -> Result<(f64, Outcomes)> {
        let folder = self.options.folder()?;
        let logs = folder.path().join("logs");
        fs::create_dir(&logs)?;
        let mut command = Command::new("python3");
        command.current_dir(self.binaries()).arg(script).arg(&self.list).arg(self.device_type());
        command.arg(format!("log={}", logs.display()));
        let seconds =
            driver::start(&mut command, self.library, Cache::Cold, folder.path())?.finish(&[0])?;
        let log = fs::read_dir(logs)?.next().context("run_conformance.py wrote no log")??;
        Ok((seconds, Outcomes::of_conformance_log(&log.path(), tests)?))
    }
}
