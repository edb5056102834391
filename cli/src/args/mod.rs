//! The command line.

mod agent;
mod builds;
mod place;
mod run;
mod setup;
mod sweeps;
mod values;
mod web;

pub use agent::AgentOptions;
pub use builds::*;
pub use place::{LogFormat, Place, read_url};
pub use run::{Inputs, RunOptions};
pub use setup::*;
pub use sweeps::*;
pub use values::{RunName, Side};
pub use web::*;

use clap::{Args, Parser, Subcommand};
use farm_model::Role;
use regex::Regex;
use std::path::PathBuf;
use std::time::Duration;
use values::duration;

const EXAMPLES: &str = "\
Examples:
  farm run                                    the built-in suite on every device of this machine
  farm run --suite cts=OpenCL-CTS/build --test '^api@'
  farm coordinator                            on one machine; it writes admin.url and agent.url
  farm agent --url URL --suite cts=/opt/cts   on each machine with devices
  farm submit --url URL --suite cts --list opencl_conformance_tests_quick.csv --out results
  farm matrix latest --failing

Exit status of run, submit and watch:
  0   all as expected, flakes included
  1   unexpected failures
  2   only unexpected improvements
  3   incomplete: something did not run, nothing matched, cancelled, or no coordinator
  64  bad usage or input";

const RUN_EXAMPLES: &str = "\
Examples:
  farm run --device type=gpu --test svm
  farm run --suite cts=OpenCL-CTS/build --list opencl_conformance_tests_quick.csv --out results
  farm run --driver mine=build/libmydriver.so --env MY_DEBUG=1 --baseline mine-fails.txt
  farm run --suite cts=OpenCL-CTS/build --failed-in latest --repeat 20";

const SUBMIT_EXAMPLES: &str = "\
Examples:
  farm submit --suite cts --device vendor=nvidia --expectations ci/expectations --out results
  farm submit --suite cts --fraction 10 --max-fails 5 --priority 10
  farm watch $(farm submit --suite piglit --detach)";

const AGENT_EXAMPLES: &str = "\
Examples:
  farm agent --url agent.url --suite cts=/opt/OpenCL-CTS/build --label rack=7
  farm agent --config /etc/farm/agent.toml

SIGTERM lets the running tests end first; Ctrl-C or a second signal does not.";

/// Runs OpenCL conformance suites on every device of a lab.
#[derive(Parser)]
#[command(name = "farm", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(flatten)]
    pub place: Place,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run tests on this machine, with no set-up
    #[command(after_help = RUN_EXAMPLES)]
    Run {
        #[command(flatten)]
        run: Box<RunOptions>,
        #[command(flatten)]
        agent: AgentOptions,
    },
    /// Schedule runs across agents, and keep their results
    Coordinator(CoordinatorOptions),
    /// Offer this machine's devices to a coordinator
    #[command(after_help = AGENT_EXAMPLES)]
    Agent {
        /// This agent's name in device ids [default: the host's]
        #[arg(long)]
        name: Option<String>,
        /// Offer a suite: cts=DIR, piglit=DIR or gtest=PATH; NAME:KIND=PATH gives it another name
        #[arg(long = "suite", value_name = "KIND=PATH")]
        suites: Vec<String>,
        /// Leave once there has been no work for this long, as on a borrowed cluster node
        #[arg(long, value_name = "TIME", value_parser = duration, num_args = 0..=1, default_missing_value = "1m")]
        exit_when_idle: Option<Duration>,
        #[command(flatten)]
        agent: AgentOptions,
    },
    /// Run tests across the lab. Ctrl-C cancels the run
    #[command(after_help = SUBMIT_EXAMPLES)]
    Submit {
        /// Print the run's number and return at once
        #[arg(long, conflicts_with_all = ["out", "dry_run"])]
        detach: bool,
        #[command(flatten)]
        run: Box<RunOptions>,
    },
    /// List the lab's devices; without a coordinator, this machine's
    Devices {
        #[arg(long)]
        json: bool,
    },
    /// List the latest runs
    Runs {
        #[arg(long)]
        json: bool,
        #[arg(long, default_value_t = 20, value_name = "N")]
        limit: u32,
    },
    /// Follow a run to its end. Ctrl-C leaves it running
    Watch {
        run: RunName,
        /// Write the reports into this folder
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Stop a run; what has no verdict ends as not_run
    Cancel { run: RunName },
    /// Show a run's results by target
    Matrix(MatrixOptions),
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
    },
    /// Print the command that runs a test as it was run
    Repro(AttemptOptions),
    /// Compare two runs, or two targets
    Diff {
        /// RUN, or RUN:TARGET
        before: Side,
        /// RUN, or RUN:TARGET
        after: Side,
        #[arg(long)]
        json: bool,
        /// Exit with 1 if there are regressions
        #[arg(long)]
        check: bool,
    },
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
    /// Give a device or an agent no more work
    Drain {
        /// An agent's name or a device's id
        name: String,
    },
    /// Put a drained device or agent back in service
    Resume {
        /// An agent's name or a device's id
        name: String,
    },
    /// Copy the state folder's database, logs, uploads and URLs, while the coordinator runs or not
    Backup {
        /// A new folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Put a backup into a state folder that has no database
    Restore {
        /// What farm backup wrote
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Create, list and revoke tokens
    #[command(subcommand)]
    Token(TokenCommand),
    #[command(flatten)]
    Build(BuildCommand),
    #[command(flatten)]
    Sweep(SweepCommand),
    #[command(flatten)]
    Web(WebCommand),
    #[command(flatten)]
    Setup(SetupCommand),
}

#[derive(Args)]
pub struct CoordinatorOptions {
    /// Port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:7878")]
    pub listen: String,
    /// The host, and perhaps port, to put in URLs [default: the address, or this host's name]
    #[arg(long, value_name = "HOST")]
    pub advertise: Option<String>,
    /// sqlite://FILE, or postgres://USER@HOST/NAME, which several coordinators can share
    /// [default: in the state folder]
    #[arg(long, value_name = "URL", env = "FARM_DATABASE", hide_env_values = true)]
    pub database: Option<String>,
    /// The folder for logs, uploads and the certificate: the same one for all coordinators of a
    /// database [default: in the state folder]
    #[arg(long, value_name = "DIR")]
    pub files: Option<PathBuf>,
    /// The lab's own certificate chain, as PEM [default: beyond loopback, a generated one]
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// Its private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// Use no TLS, even beyond loopback: tokens cross the network in the clear
    #[arg(long, conflicts_with = "tls_cert")]
    pub plaintext: bool,
    /// How long a disconnected agent keeps its work before that moves to a twin [default: 15s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub lease_time: Option<Duration>,
    #[command(flatten)]
    pub builds: BuildOptions,
    #[command(flatten)]
    pub retention: RetentionOptions,
    #[command(flatten)]
    pub web: WebOptions,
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
    /// Only tests whose outcome has changed since RUN [default: the last run of the same suites
    /// on one of the same targets]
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

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Print a URL with a new token. It cannot be shown again
    Create {
        name: String,
        /// viewer, submitter, pusher, agent or admin
        #[arg(long)]
        role: Role,
    },
    /// List the tokens' names and roles
    List,
    /// Refuse a token from now on, on open streams too
    Revoke { name: String },
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_definitions_are_consistent() {
        <super::Cli as clap::CommandFactory>::command().debug_assert();
    }
}
