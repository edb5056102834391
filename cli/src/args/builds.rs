//! The commands and options for pushed builds.

use super::values::{age, pair};
use clap::{Args, Subcommand};
use farm_coordinator::BuildSettings;
use farm_model::ByteSize;
use regex::Regex;
use std::path::PathBuf;
use std::time::Duration;

const PUSH_EXAMPLES: &str = "\
Examples:
  farm push suite cts OpenCL-CTS/build --name cts-main
  farm push driver install --name mine --icd lib/libmine.so --env 'LD_LIBRARY_PATH={build}/lib'
  farm submit --suite cts-main --with-driver mine

Only agents with allow_pushed = true, or --allow-pushed, run what is pushed.";

#[derive(Subcommand)]
pub enum BuildCommand {
    /// Ship a suite or a driver to the whole lab
    #[command(subcommand, after_help = PUSH_EXAMPLES)]
    Push(PushCommand),
    /// List the pushed suites and drivers, or remove one
    #[command(args_conflicts_with_subcommands = true)]
    Builds {
        #[arg(long)]
        json: bool,
        #[command(subcommand)]
        change: Option<BuildChange>,
    },
}

#[derive(Subcommand)]
pub enum PushCommand {
    /// A suite, for farm submit --suite NAME
    #[command(after_help = PUSH_EXAMPLES)]
    Suite {
        #[arg(value_parser = clap::builder::PossibleValuesParser::new(farm_suites::KINDS))]
        kind: String,
        #[command(flatten)]
        options: PushOptions,
    },
    /// A driver, for farm submit --with-driver NAME
    #[command(after_help = PUSH_EXAMPLES)]
    Driver {
        /// The driver's library, inside DIR
        #[arg(long, value_name = "LIBRARY")]
        icd: PathBuf,
        /// Set a variable for the driver; {build} stands for DIR on each agent
        #[arg(long, value_name = "K=V", value_parser = pair)]
        env: Vec<(String, String)>,
        #[command(flatten)]
        options: PushOptions,
    },
}

#[derive(Args)]
pub struct PushOptions {
    #[arg(value_name = "DIR")]
    pub folder: PathBuf,
    /// What runs call it. NAME alone means its latest push, and NAME@DIGEST this one
    #[arg(long)]
    pub name: String,
    /// What it was built from, so that runs can call it NAME@COMMIT
    #[arg(long, value_name = "SHA")]
    pub commit: Option<String>,
    /// The machines that it is for, as uname -m says, or any [default: by its ELF files]
    #[arg(long)]
    pub arch: Option<String>,
    /// Leave out the files and folders whose path within DIR matches
    #[arg(long = "exclude", value_name = "REGEX")]
    pub excluded: Vec<Regex>,
}

#[derive(Subcommand)]
pub enum BuildChange {
    /// Remove all builds of a name, unless an open run or a sweep uses one
    Remove {
        /// NAME, or only one of its builds: NAME@DIGEST or NAME@COMMIT
        name: String,
        /// Only those for this architecture
        #[arg(long)]
        arch: Option<String>,
    },
}

/// Those of `farm coordinator`.
#[derive(Args)]
pub struct BuildOptions {
    /// The most that one pushed build's files may take [default: 8GiB]
    #[arg(long, value_name = "SIZE")]
    max_build_size: Option<ByteSize>,
    /// How long a pushed build stays once no run or sweep uses it [default: 30days]
    #[arg(long, value_name = "TIME", value_parser = age)]
    keep_builds: Option<Duration>,
}

impl BuildOptions {
    pub fn settings(self) -> BuildSettings {
        let default = BuildSettings::default();
        BuildSettings {
            most_bytes: self.max_build_size.unwrap_or(default.most_bytes),
            keep: self.keep_builds.unwrap_or(default.keep),
        }
    }
}
