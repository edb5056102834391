//! The options of `farm import`.

use clap::Args;
use std::path::PathBuf;

#[derive(Args)]
pub struct ImportOptions {
    /// deqp-runner's results.csv, or a log of run_conformance.py. Each becomes a run; name the oldest first
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The target that they are results of, as farm devices names it
    #[arg(long, value_name = "NAME")]
    pub target: String,
    /// The suite's name in this lab, or the suite file that deqp-runner ran [default: cts, piglit
    /// or gtest, by each test's name]
    #[arg(long, value_name = "NAME")]
    pub suite: Option<String>,
    /// The CTS list that was run. It tells which rows were weakened, or for one type of device
    #[arg(long, value_name = "CSV")]
    pub list: Option<PathBuf>,
}
