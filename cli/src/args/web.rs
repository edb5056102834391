//! The commands and options for the web pages.

use clap::{Args, Subcommand};

#[derive(Subcommand)]
pub enum WebCommand {}

#[derive(Args)]
pub struct WebOptions {
    /// Show the web pages, their JSON and /metrics to anyone who can reach the port
    #[arg(long)]
    open_pages: bool,
}

impl WebOptions {
    pub fn settings(self) -> farm_coordinator::WebSettings {
        farm_coordinator::WebSettings { open: self.open_pages }
    }
}
