//! The command line: what to measure, how large, and where the programs are.

use crate::rows::Row;
use clap::{Parser, value_parser};
use std::path::PathBuf;
use tempfile::TempDir;

/// Measures farm against its performance targets, and prints a Markdown table.
///
/// Exits with 1 if a target is missed or a row's outcomes are wrong.
#[derive(Parser)]
pub struct Options {
    /// The rows to measure [default: all]
    pub rows: Vec<Row>,
    /// Each figure is the median of this many runs
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    pub runs: u32,
    #[arg(long, value_name = "FILE", default_value = "target/release/farm", value_parser = existing)]
    pub farm: PathBuf,
    /// A further word for farm run in the cts and piglit rows, such as --jobs=4
    #[arg(long = "farm-option", value_name = "WORD", allow_hyphen_values = true)]
    pub farm_options: Vec<String>,
    /// Where states and outputs go. Its disk is part of what is measured [default: TMPDIR]
    #[arg(long, value_name = "DIR", value_parser = existing)]
    scratch: Option<PathBuf>,
    /// Leave states and outputs behind
    #[arg(long)]
    keep: bool,

    /// A build of the CTS: the parent of test_conformance
    #[arg(long, value_name = "DIR", value_parser = existing, help_heading = "cts")]
    pub cts: Option<PathBuf>,
    /// The ICD library of the only driver that the runners see
    #[arg(long, value_name = "LIBRARY", help_heading = "cts")]
    pub gpu_driver: Option<String>,
    #[arg(long, default_value = "gpu", value_parser = ["gpu", "cpu", "accelerator"], help_heading = "cts")]
    pub device_type: String,
    /// Rows of the form NAME,COMMAND, in place of the seven that the targets are for
    #[arg(long, value_name = "CSV", value_parser = existing, help_heading = "cts")]
    pub list: Option<PathBuf>,
    /// The CTS's run_conformance.py
    #[arg(long, value_name = "FILE", value_parser = existing, help_heading = "cts")]
    pub run_conformance: Option<PathBuf>,
    #[arg(long, value_name = "FILE", value_parser = existing, help_heading = "cts")]
    pub deqp_runner: Option<PathBuf>,
}

impl Options {
    pub fn folder(&self) -> std::io::Result<TempDir> {
        let parent = self.scratch.clone().unwrap_or_else(std::env::temp_dir);
        tempfile::Builder::new().prefix("farm-bench-").disable_cleanup(self.keep).tempdir_in(parent)
    }
}

/// Absolute, since programs run in folders of their own.
fn existing(path: &str) -> std::io::Result<PathBuf> {
    std::fs::metadata(path)?;
    std::path::absolute(path)
}
