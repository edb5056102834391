//! The commands and options for the web pages.

use clap::{Args, Subcommand};

#[derive(Subcommand)]
pub enum WebCommand {}

/// Those of `farm coordinator`.
#[derive(Args)]
pub struct WebOptions {}

impl WebOptions {
    pub fn settings(self) -> farm_coordinator::WebSettings {
        Default::default()
    }
}
