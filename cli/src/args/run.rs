//! The options that `farm run` and `farm submit` share.

use super::agent::suite_name;
use super::change::ChangeOptions;
use super::files::{read_list, rows_of_run};
use super::help::with_default;
use super::suite_file::SuiteFile;
use super::values::{RunName, duration};
use crate::exit::{Failure, Result};
use crate::terminal::tell;
use clap::{Args, value_parser};
use farm_expectations::Sources;
use farm_model::{ExpectationSet, RunSpec, Selector, SuiteEntry, TestList};
use std::path::PathBuf;
use std::time::Duration;

const TESTS: &str = "Picking tests";
const DEVICES: &str = "Picking devices";
const LIMITS: &str = "Limits and retries";
const EXPECTED: &str = "Expected results";

#[derive(Args)]
#[command(next_help_heading = "The run")]
pub struct RunOptions {
    /// The suite: in farm run KIND=PATH, such as cts=DIR; in a lab, its name. Or a suite
    /// file of deqp-runner, FILE.toml [default: builtin]
    #[arg(long = "suite", value_name = "NAME", help_heading = TESTS)]
    pub suites: Vec<String>,
    /// Run on this pushed driver in place of the installed ones: NAME, NAME@DIGEST or NAME@COMMIT
    #[arg(long = "with-driver", value_name = "BUILD", help_heading = DEVICES)]
    pub with_drivers: Vec<String>,
    /// One of the CTS's lists of tests [default: every binary that the build has]
    #[arg(long, value_name = "CSV", help_heading = TESTS)]
    list: Option<PathBuf>,
    /// Only tests whose name matches one of these
    #[arg(long = "test", value_name = "REGEX", help_heading = TESTS)]
    tests: Vec<String>,
    /// Only devices that match one of these: a name, or KEY=VALUE joined by commas. Keys: target,
    /// vendor, driver, type, extension, agent, device, or an agent's label
    #[arg(long = "device", value_name = "SELECTOR", help_heading = DEVICES)]
    devices: Vec<String>,
    /// Run every test on every device, instead of sharing them among equal devices
    #[arg(long, help_heading = DEVICES)]
    each_device: bool,
    /// The time limit for each test [default: by the suite and by history]
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = LIMITS)]
    timeout: Option<Duration>,
    #[arg(help = with_default(
        "The most retries of one unexpected result",
        RunSpec::default().retries,
    ))]
    #[arg(long, value_name = "N", help_heading = LIMITS)]
    retries: Option<u32>,
    /// Expected failures, in deqp-runner's format or as the CTS's results JSON
    #[arg(long = "baseline", value_name = "FILE", num_args = 1.., help_heading = EXPECTED)]
    baselines: Vec<PathBuf>,
    /// Patterns of tests not to run
    #[arg(long, value_name = "FILE", num_args = 1.., help_heading = EXPECTED)]
    skips: Vec<PathBuf>,
    /// Patterns of tests that are known to be flaky
    #[arg(long, value_name = "FILE", num_args = 1.., help_heading = EXPECTED)]
    flakes: Vec<PathBuf>,
    /// Patterns of tests that run alone on the hardware
    #[arg(long, value_name = "FILE", num_args = 1.., help_heading = EXPECTED)]
    single_thread: Vec<PathBuf>,
    /// A folder of all these files, as farm baseline writes it
    #[arg(long, value_name = "DIR", help_heading = EXPECTED)]
    expectations: Option<PathBuf>,
    /// Write the reports into this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Run what failed or did not run there, with that run's options unless others are given
    #[arg(long, value_name = "RUN", help_heading = TESTS)]
    pub failed_in: Option<RunName>,
    /// Go on with an interrupted or cancelled run [default: latest]
    #[arg(
        long, value_name = "RUN", num_args = 0..=1, default_missing_value = "latest",
        conflicts_with_all = [
            "list", "tests", "devices", "each_device", "timeout", "retries", "baselines", "skips",
            "flakes", "expectations", "failed_in", "repeat", "fraction", "max_fails", "seed",
            "conformance", "dry_run", "priority", "device_wait", "with_drivers", "single_thread",
            "against", "against_driver", "budget", "variants", "title", "tags", "supersede",
            "wrapper",
        ],
    )]
    pub resume: Option<RunName>,
    /// Run each test this often, to hunt flakes
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..), help_heading = TESTS)]
    repeat: Option<u32>,
    /// Run only every Nth test
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..), help_heading = TESTS)]
    fraction: Option<u32>,
    /// Stop after this many unexpected failures
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..), help_heading = LIMITS)]
    max_fails: Option<u32>,
    #[arg(help = with_default(
        "Runs with a higher number get devices first",
        RunSpec::default().priority,
    ))]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    #[arg(help = with_default(
        "The seed for tests that take one",
        RunSpec::default().seed,
    ))]
    #[arg(long, value_name = "N", help_heading = TESTS)]
    seed: Option<u32>,
    #[arg(help = with_default(
        "How long tests wait once their target's last device is gone",
        humantime::format_duration(RunSpec::default().device_wait),
    ))]
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = LIMITS)]
    device_wait: Option<Duration>,
    /// Run the list as a Khronos submission requires: on one device, each line as one process, with no retries
    #[arg(long, requires = "list", conflicts_with = "retries")]
    conformance: bool,
    /// Show what would run where, and run nothing
    #[arg(long, conflicts_with = "out")]
    pub dry_run: bool,
    #[command(flatten)]
    pub change: ChangeOptions,
}

/// The content of the files that the options name. Read once: a pipe cannot be read again.
pub struct Inputs {
    expectations: Vec<ExpectationSet>,
    list: Option<TestList>,
    entries: Vec<SuiteEntry>,
}

impl RunOptions {
    /// Checks the options and reads their files. `known` is the suite file, if that is read already.
    pub fn read(&self, known: Option<SuiteFile>) -> Result<Inputs> {
        for selector in &self.devices {
            selector.parse::<Selector>().map_err(Failure::usage)?;
        }
        farm_model::pattern_set(&self.tests)
            .map_err(|error| Failure::usage(farm_model::bad_pattern("--test", &error)))?;
        let list = self.list.as_deref().map(read_list).transpose()?;
        let file = known.map_or_else(|| SuiteFile::read_if_one(&self.suites), Ok)?;
        file.warnings.iter().for_each(|warning| tell(&format!("warning: {warning}")));
        let entries = file.entries.iter().map(|entry| entry.load()).collect::<Result<Vec<_>>>()?;
        let sources = Sources {
            rows: rows_of_run(list.as_ref(), &entries)?,
            baselines: self.baselines.clone(),
            skips: self.skips.clone(),
            flakes: self.flakes.clone(),
            single_thread: self.single_thread.clone(),
            directory: self.expectations.clone(),
        };
        let expectations = farm_expectations::load(&sources).map_err(Failure::usage)?;
        Ok(Inputs { expectations, list, entries })
    }

    /// Puts the options that were given on top of `spec`.
    pub fn apply(&self, inputs: Inputs, mut spec: RunSpec) -> Result<RunSpec> {
        let given = self.suites.iter().chain(&self.with_drivers);
        given.for_each(|name| drop(spec.picks.remove(farm_model::split_pick(name).0)));
        replace(&mut spec.expectations, inputs.expectations);
        let named = self.suites.iter().filter(|suite| !SuiteFile::is_one(suite));
        let of_entries = inputs.entries.iter().map(|entry| &*entry.suite);
        let suites = named.map(|suite| suite_name(suite)).chain(of_entries);
        replace(&mut spec.suites, suites.map(String::from).collect());
        if !inputs.entries.is_empty() || inputs.list.is_some() {
            (spec.entries, spec.listing.list) = (inputs.entries, None);
        }
        let suites = Vec::from_iter(spec.suites.iter().map(|name| farm_model::split_pick(name).0));
        spec.entries.retain(|entry| suites.contains(&&*entry.suite));
        replace(&mut spec.with_drivers, self.with_drivers.clone());
        replace(&mut spec.tests, self.tests.clone());
        replace(&mut spec.devices, self.devices.clone());
        spec.listing.list = inputs.list.or(spec.listing.list);
        spec.listing.conformance = self.conformance;
        if spec.listing.list.is_some() && spec.suites == ["builtin"] {
            return Err(Failure::usage("--list is for the CTS; pick that with --suite"));
        }
        self.change.apply(RunSpec {
            each_device: self.each_device || spec.each_device,
            timeout: self.timeout.or(spec.timeout),
            retries: self.retries.unwrap_or(spec.retries),
            repeat: self.repeat.unwrap_or(1),
            fraction: self.fraction.unwrap_or(1),
            max_fails: self.max_fails,
            priority: self.priority.unwrap_or(spec.priority),
            seed: self.seed.unwrap_or(spec.seed),
            device_wait: self.device_wait.unwrap_or(spec.device_wait),
            resumes: None,
            ..spec
        })
    }
}

fn replace<T>(old: &mut Vec<T>, new: Vec<T>) {
    if !new.is_empty() {
        *old = new;
    }
}
