//! The commands and options for setting up a machine.

use super::AgentOptions;
use clap::{Args, Subcommand};
use clap_complete::Shell;
use std::path::PathBuf;

const DOCTOR_EXAMPLES: &str = "\
Examples:
  farm doctor
  farm doctor --url agent.url --suite cts=/opt/OpenCL-CTS/build
  sudo -u farm-agent farm doctor --config /etc/farm/agent.toml --state /var/lib/farm-agent

Run it as the agent's user, with the agent's options. It exits with 1 if it finds a problem.";

#[derive(Subcommand)]
pub enum SetupCommand {
    /// Explain why this machine shows no device, or cannot join a lab
    #[command(after_help = DOCTOR_EXAMPLES)]
    Doctor(Box<DoctorOptions>),
    /// Print a shell's completions for farm
    Completions { shell: Shell },
    /// Write a manual page for each command
    Man {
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
