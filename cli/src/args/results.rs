//! The commands that only read results, and the options that pick among those.

use super::values::{RunName, Side};
use clap::{Args, Subcommand};
use regex::Regex;
use std::path::PathBuf;

#[derive(Subcommand)]
pub enum ResultsCommand {
    /// Show a run's results on each kind of device
    Matrix(MatrixOptions),
    /// Group a run's failures by their cause
    Triage {
        run: RunName,
        #[arg(long)]
        json: bool,
    },
    /// Write a run's reports: HTML, JSON, JUnit, CSV, and the logs of what failed
    Export {
        run: RunName,
        /// The folder for them
        #[arg(long, value_name = "DIR", required_unless_present = "submission")]
        out: Option<PathBuf>,
        /// Say whether a --conformance run could be submitted to Khronos, and write its package.
        /// Exits with 1 if it could not
        #[arg(long, value_name = "FILE.zip")]
        submission: Option<PathBuf>,
    },
    /// Print a test's log
    Log {
        #[command(flatten)]
        attempt: AttemptOptions,
        /// Print the bytes as they are, terminal escapes included
        #[arg(long)]
        raw: bool,
        /// Wait for the test to start, and print its output as it comes
        #[arg(long, short, conflicts_with = "attempt")]
        follow: bool,
    },
    /// Print the command that runs a test as it was run
    Repro(AttemptOptions),
    /// Compare two runs, or two kinds of device
    Diff(DiffOptions),
    /// Show a test's results across runs
    History {
        /// The test's whole name
        test: String,
        /// How many of its latest results
        #[arg(long, default_value_t = 50, value_name = "N")]
        limit: u32,
    },
    /// Rank the tests that sometimes pass and sometimes fail
    Flaky {
        /// How many of the latest runs to look at
        #[arg(long, default_value_t = 50, value_name = "N")]
        runs: u32,
    },
    /// Show whether the tests bear out each extension that a device advertises
    Claims {
        run: RunName,
        #[arg(long)]
        json: bool,
    },
    /// Record a run's failures as expected, so that later runs report only what differs
    Baseline {
        run: RunName,
        /// The folder of baselines to write or update
        #[arg(long, value_name = "DIR")]
        expectations: PathBuf,
    },
}

#[derive(Args)]
pub struct MatrixOptions {
    pub run: RunName,
    /// One row for each test, in place of the summary by group
    #[arg(long)]
    pub all: bool,
    /// Only tests that fail somewhere
    #[arg(long)]
    pub failing: bool,
    /// Only tests whose outcome differs between targets
    #[arg(long)]
    pub differing: bool,
    /// Only tests whose outcome has changed since RUN [default: since each test's last
    /// known result on the same target]
    #[arg(long, value_name = "RUN", require_equals = true)]
    pub changed: Option<Option<RunName>>,
    /// Only tests whose name matches
    #[arg(long, value_name = "REGEX")]
    pub test: Option<Regex>,
}

#[derive(Args)]
pub struct DiffOptions {
    /// The earlier side: RUN, or RUN:TARGET
    pub before: Side,
    /// The later side: RUN, or RUN:TARGET
    pub after: Side,
    #[arg(long, group = "format")]
    pub json: bool,
    /// Write Markdown, for a merge request
    #[arg(long, group = "format")]
    pub markdown: bool,
    /// Write JUnit XML, in which the regressions fail
    #[arg(long, group = "format")]
    pub junit: bool,
    /// Exit with 1 if there are regressions
    #[arg(long)]
    pub check: bool,
}

#[derive(Args, Clone)]
pub struct AttemptOptions {
    pub run: RunName,
    /// The test's whole name, as the matrix shows it
    pub test: String,
    /// Only on this target or driver [default: on each]
    #[arg(long)]
    pub target: Option<String>,
    /// An attempt's id, as in results.json [default: the last failure, else the last attempt]
    #[arg(long, value_name = "ID")]
    pub attempt: Option<String>,
}
