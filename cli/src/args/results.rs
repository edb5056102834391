//! The options that pick among a run's results.

use super::values::RunName;
use clap::Args;
use regex::Regex;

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
