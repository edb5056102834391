//! The commands and options for sweeps and retention.

use clap::{Args, Subcommand};

#[derive(Subcommand)]
pub enum SweepCommand {}

/// Those of `farm coordinator`.
#[derive(Args)]
pub struct RetentionOptions {}

impl RetentionOptions {
    pub fn settings(self) -> farm_coordinator::SweepSettings {
        Default::default()
    }
}
