//! The commands and options for pushed builds.

use super::help::with_default;
use super::values::{age, pair};
use clap::{Args, Subcommand};
use farm_coordinator::BuildSettings;
use farm_model::ByteSize;
use regex::Regex;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Subcommand)]
pub enum BuildCommand {
    /// Send a build of a suite or a driver to the whole lab
    #[command(subcommand)]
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
    /// Send a suite, for farm submit --suite NAME
    Suite {
        /// What kind of suite it is
        #[arg(value_parser = clap::builder::PossibleValuesParser::new(farm_suites::KINDS))]
        kind: String,
        #[command(flatten)]
        options: PushOptions,
    },
    /// Send a driver, for farm submit --with-driver NAME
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
    /// The folder that holds the build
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
    #[arg(long, value_name = "SIZE", help = with_default(
        "The most that one pushed build's files may take", BuildSettings::default().most_bytes
    ))]
    max_build_size: Option<ByteSize>,
    #[arg(long, value_name = "TIME", value_parser = age, help = with_default(
        "How long a pushed build stays once no run or sweep uses it",
        humantime::format_duration(BuildSettings::default().keep),
    ))]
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
