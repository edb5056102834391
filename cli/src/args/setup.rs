//! The commands and options for setting up a machine.

use clap::Subcommand;

#[derive(Subcommand)]
pub enum SetupCommand {}
