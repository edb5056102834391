//! The commands and options for pushed builds.

use clap::{Args, Subcommand};

#[derive(Subcommand)]
pub enum BuildCommand {}

/// Those of `farm coordinator`.
#[derive(Args)]
pub struct BuildOptions {}

impl BuildOptions {
    pub fn settings(self) -> farm_coordinator::BuildSettings {
        Default::default()
    }
}
