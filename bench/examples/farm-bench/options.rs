//! The command line: what to measure, how large, and where the programs are.

use crate::fleet::Shape;
use crate::rows::Row;
use clap::builder::RangedI64ValueParser;
use clap::{Parser, value_parser};
use std::path::PathBuf;
use tempfile::TempDir;

const ON_A_CPU: &str = "piglit and pytest";
const STAND_IN: &str = "sharding and overhead";
const REST: &str = "throughput, growth and idle";

/// Measures farm against its performance targets, and prints a Markdown table.
///
/// Exits with 1 if a target is missed or a row's outcomes are wrong.
#[derive(Parser)]
pub struct Options {
    /// The rows to measure [default: all]
    pub rows: Vec<Row>,
    /// Each figure is the median of this many runs
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = positive())]
    pub runs: u32,
    #[arg(long, value_name = "FILE", default_value = "target/release/farm", value_parser = existing)]
    pub farm: PathBuf,
    /// A further word for farm run in the list, cts, piglit and pytest rows, such as --jobs=4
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
    /// Rows of the form NAME,COMMAND, for the list row. The cts row takes them in place of its seven
    #[arg(long, value_name = "CSV", value_parser = existing, help_heading = "cts")]
    pub list: Option<PathBuf>,
    /// The CTS's run_conformance.py
    #[arg(long, value_name = "FILE", value_parser = existing, help_heading = "cts")]
    pub run_conformance: Option<PathBuf>,
    #[arg(long, value_name = "FILE", value_parser = existing, help_heading = "cts")]
    pub deqp_runner: Option<PathBuf>,

    /// The folder that holds piglit's bin and tests
    #[arg(long, value_name = "DIR", value_parser = existing, help_heading = ON_A_CPU)]
    pub piglit: Option<PathBuf>,
    /// The ICD library of the only driver that the runners see
    #[arg(long, value_name = "LIBRARY", help_heading = ON_A_CPU)]
    pub cpu_driver: Option<String>,
    #[arg(long, value_name = "FILE", value_parser = existing, help_heading = ON_A_CPU)]
    pub piglit_runner: Option<PathBuf>,
    /// Only tests whose name matches
    #[arg(long, value_name = "REGEX", help_heading = ON_A_CPU)]
    pub piglit_tests: Option<String>,
    /// A folder of tests for the pytest on PATH, which needs pytest-xdist
    #[arg(long, value_name = "DIR", value_parser = existing, help_heading = ON_A_CPU)]
    pub pytest: Option<PathBuf>,

    /// The library of fault-layer, which plants faults in --agent-driver
    #[arg(long, value_name = "FILE", value_parser = existing, help_heading = "budget")]
    pub fault_layer: Option<PathBuf>,
    /// Another release of that driver, which counts as one more change
    #[arg(long = "other-driver", value_name = "LIBRARY", help_heading = "budget")]
    pub other_drivers: Vec<String>,

    /// [default: cts-stand-in, beside this program]
    #[arg(long, value_name = "FILE", value_parser = existing, help_heading = STAND_IN)]
    pub stand_in: Option<PathBuf>,
    /// An ICD library with one device, for the agents to offer. Only the budget row's tests load it
    #[arg(long, value_name = "LIBRARY", default_value = "libpocl.so.2", help_heading = STAND_IN)]
    pub agent_driver: String,
    /// The numbers of agents that share the sleeping tests
    #[arg(long, value_name = "N,…", default_value = "1,4,16", value_delimiter = ',', value_parser = positive(), help_heading = STAND_IN)]
    pub agents: Vec<u32>,
    /// The slots of each of those agents
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = positive(), help_heading = STAND_IN)]
    pub jobs: u32,
    /// The sleeping tests' total time for each slot
    #[arg(long, value_name = "SECONDS", default_value_t = 8, value_parser = positive(), help_heading = STAND_IN)]
    pub bound: u32,
    /// The number of tests that do nothing
    #[arg(long, value_name = "N", default_value_t = 2000, value_parser = positive(), help_heading = STAND_IN)]
    pub empty_tests: u32,

    /// Targets x agents of each target x tests, for throughput
    #[arg(long, value_name = "SHAPE", default_value = "50x20x20000", help_heading = REST)]
    pub fleet: Shape,
    /// The same for growth, before it is made ten times larger
    #[arg(long, value_name = "SHAPE", default_value = "2x10x10000", help_heading = REST)]
    pub small_fleet: Shape,
    /// How long idle agents are watched
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = positive(), help_heading = REST)]
    pub idle_time: u32,
}

impl Options {
    pub fn folder(&self) -> std::io::Result<TempDir> {
        let parent = self.scratch.clone().unwrap_or_else(std::env::temp_dir);
        tempfile::Builder::new().prefix("farm-bench-").disable_cleanup(self.keep).tempdir_in(parent)
    }
}

fn positive() -> RangedI64ValueParser<u32> {
    value_parser!(u32).range(1..)
}

/// Absolute, since programs run in folders of their own.
fn existing(path: &str) -> std::io::Result<PathBuf> {
    std::fs::metadata(path)?;
    std::path::absolute(path)
}
