//! The commands that only read results, and the options that pick among those.

use super::values::{RunName, Side};
use clap::{Args, Subcommand};
use regex::Regex;
use std::path::PathBuf;

#[derive(Subcommand)]
pub enum ResultsCommand {
    /// Show a run's results by target
    Matrix(MatrixOptions),
    /// Group a run's failures by their cause
    Triage {
        run: RunName,
        #[arg(long)]
        json: bool,
    },
    /// Write results.json, CSV, JUnit, Markdown, a trace and the logs of what failed
    Export {
        run: RunName,
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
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
    /// Compare two runs, or two targets
    Diff(DiffOptions),
    /// Show a test's results across runs
    History {
        test: String,
        #[arg(long, default_value_t = 50, value_name = "N")]
        limit: u32,
    },
    /// Rank the tests that were flakes
    Flaky {
        /// How many of the latest runs to look at
        #[arg(long, default_value_t = 50, value_name = "N")]
        runs: u32,
    },
    /// Set each advertised extension and feature against the tests' evidence
    Claims {
        run: RunName,
        #[arg(long)]
        json: bool,
    },
    /// Write or update expectation files so that they expect a run's results
    Baseline {
        run: RunName,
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
    /// RUN, or RUN:TARGET
    pub before: Side,
    /// RUN, or RUN:TARGET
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
