//! The commands and options for setting up a machine.

use super::AgentOptions;
use clap::{Args, Subcommand};
use clap_complete::Shell;
use std::path::PathBuf;

#[derive(Subcommand)]
pub enum SetupCommand {
    /// Explain why this machine shows no device, or cannot join a lab
    Doctor(Box<DoctorOptions>),
    /// Print a shell's completions for farm
    Completions {
        /// The shell
        shell: Shell,
    },
    /// Write a manual page for each command
    Man {
        /// The folder for them
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
}

#[derive(Args)]
pub struct DoctorOptions {
    /// The agent's name [default: the host's]
    #[arg(long)]
    pub name: Option<String>,
    /// A suite that the agent offers
    #[arg(long = "suite", value_name = "KIND=PATH")]
    pub suites: Vec<String>,
    /// Print the findings as JSON
    #[arg(long)]
    pub json: bool,
    /// The folder that holds dev and sys, so that tests can have GPUs
    #[arg(long, hide = true, default_value = "/")]
    pub system: PathBuf,
    #[command(flatten)]
    pub agent: AgentOptions,
}
