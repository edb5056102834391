//! The commands and options for the web pages.

use clap::{Args, Subcommand};

#[derive(Subcommand)]
pub enum WebCommand {
    /// Show this machine's runs as web pages
    Serve {
        /// The address to listen on. Port 0 picks a free one
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7879")]
        listen: String,
        #[command(flatten)]
        web: WebOptions,
    },
}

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
