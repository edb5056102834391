//! The command line.

mod agent;
mod builds;
mod change;
mod coordinator;
mod coordinator_file;
mod examples;
mod files;
mod help;
mod import;
mod place;
mod results;
mod run;
mod setup;
mod suite_file;
mod sweeps;
mod values;

pub use agent::AgentOptions;
pub use builds::{BuildChange, BuildCommand, PushCommand, PushOptions};
pub use change::BisectOptions;
pub use coordinator::{CoordinatorOptions, StorageOptions, TokenCommand, WebOptions};
pub use coordinator_file::read_power_cycles;
pub use files::{error_at, read_list, read_text, rows_of, rows_of_run};
pub use help::command;
pub use import::ImportOptions;
pub use place::{LogFormat, Place, read_url};
pub use results::{AttemptOptions, DiffOptions, MatrixOptions, ResultsCommand};
pub use run::{Inputs, RunOptions};
pub use setup::{DoctorOptions, SetupCommand};
pub use suite_file::{Entry, SuiteFile, SuiteKind};
pub use sweeps::{NOT_FOR_SWEEPS, SweepAction, SweepOptions};
pub use values::RunName;

use clap::{Parser, Subcommand};
use std::path::PathBuf;
use std::time::Duration;
use values::duration;

/// Runs OpenCL conformance suites on every device of a machine or a lab, and says what has changed
#[derive(Parser)]
#[command(name = "farm", version)]
pub struct Cli {
    #[command(flatten)]
    pub place: Place,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run tests on this machine, with no set-up
    Run {
        #[command(flatten)]
        run: Box<RunOptions>,
        #[command(flatten)]
        agent: AgentOptions,
    },
    /// Start the server that shares runs out among agents and keeps their results
    Coordinator(CoordinatorOptions),
    /// Offer this machine's devices to a coordinator
    Agent {
        /// This agent's name in device ids [default: the host's]
        #[arg(long)]
        name: Option<String>,
        /// Offer a suite: cts=DIR, piglit=DIR, gtest=PATH, ctest=BUILD_DIR, pytest=DIR or
        /// command=FILE.toml; NAME:KIND=PATH gives it another name
        #[arg(long = "suite", value_name = "KIND=PATH")]
        suites: Vec<String>,
        /// Leave once there has been no work for this long, as on a borrowed cluster node
        #[arg(long, value_name = "TIME", value_parser = duration, num_args = 0..=1, default_missing_value = "1m")]
        exit_when_idle: Option<Duration>,
        #[command(flatten)]
        agent: AgentOptions,
    },
    /// Run tests across the lab. Ctrl-C cancels the run
    Submit {
        /// Print the run's number and return at once
        #[arg(long, conflicts_with_all = ["out", "dry_run"])]
        detach: bool,
        #[command(flatten)]
        run: Box<RunOptions>,
    },
    /// Find the pushed build with which a test began to fail
    #[command(mut_args(change::hide_if_not_for_bisecting))]
    Bisect(Box<BisectOptions>),
    /// List the lab's devices; without a coordinator, this machine's
    Devices {
        #[arg(long)]
        json: bool,
    },
    /// List the latest runs
    Runs {
        #[arg(long)]
        json: bool,
        /// How many runs
        #[arg(long, default_value_t = 20, value_name = "N")]
        limit: u32,
        /// Only runs that have all of these
        #[arg(long = "tag", value_name = "K=V", value_parser = values::pair)]
        tags: Vec<(String, String)>,
    },
    /// Follow a run to its end. Ctrl-C leaves it running
    Watch {
        run: RunName,
        /// Write the reports into this folder
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Stop a run. Its unfinished tests are reported as not run
    Cancel { run: RunName },
    #[command(flatten)]
    Results(ResultsCommand),
    /// Store another runner's results, for later runs to be compared with
    Import(ImportOptions),
    /// Give a device or an agent no more work, until farm resume
    Drain {
        /// An agent's name or a device's id
        name: String,
        /// Why, for others to read in farm devices
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Put a drained device or agent back in service
    Resume {
        /// An agent's name or a device's id
        name: String,
    },
    /// Keep a device for yourself for a while. It returns to service by itself
    Reserve {
        /// A device's id, or an agent's name for all its devices
        #[arg(value_name = "DEVICE")]
        name: String,
        /// How long, such as 2h
        #[arg(long = "for", value_name = "TIME", value_parser = duration)]
        time: Duration,
        /// Why, for others to read in farm devices
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// End a reservation early
    Release {
        /// A device's id or an agent's name
        #[arg(value_name = "DEVICE")]
        name: String,
    },
    /// Take an agent that has gone for good off the lists. Its results stay
    Retire {
        /// The agent's name
        agent: String,
    },
    /// Copy the lab's results, logs and builds, even while the coordinator runs
    Backup {
        /// A new folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        #[command(flatten)]
        storage: StorageOptions,
    },
    /// Put a backup into a state folder that has no database, or into an empty --database
    Restore {
        /// What farm backup wrote
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        #[command(flatten)]
        storage: StorageOptions,
    },
    /// Create, list and revoke the tokens that give access to the lab
    #[command(subcommand)]
    Token(TokenCommand),
    #[command(flatten)]
    Build(BuildCommand),
    /// Run tests on a schedule, and hear what changed
    #[command(subcommand)]
    Sweep(SweepAction),
    /// Keep a run and its logs for good; without a run, list the pinned ones
    Pin {
        run: Option<RunName>,
        /// Why it is kept
        #[arg(long, value_name = "TEXT", requires = "run")]
        note: Option<String>,
        #[arg(long, conflicts_with = "run")]
        json: bool,
    },
    /// Let a pinned run expire again
    Unpin { run: RunName },
    /// Show this machine's runs as web pages
    Serve {
        /// The address to listen on. Port 0 picks a free one
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7879")]
        listen: String,
        #[command(flatten)]
        web: WebOptions,
    },
    #[command(flatten)]
    Setup(SetupCommand),
}
