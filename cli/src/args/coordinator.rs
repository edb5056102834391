//! The options of `farm coordinator`, and the commands for its tokens.

use super::Place;
use super::builds::BuildOptions;
use super::help::with_default;
use super::sweeps::RetentionOptions;
use super::values::duration;
use crate::exit::Failure;
use clap::{Args, Subcommand};
use farm_coordinator::Storage;
use farm_model::Role;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Args)]
pub struct CoordinatorOptions {
    /// The address to listen on. Port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:7878")]
    pub listen: String,
    /// The host, and perhaps port, to put in URLs [default: the address, or this host's name]
    #[arg(long, value_name = "HOST")]
    pub advertise: Option<String>,
    #[command(flatten)]
    pub storage: StorageOptions,
    /// A TOML file with the commands that power-cycle silent machines
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The lab's own certificate chain, as PEM [default: beyond loopback, a generated one]
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// Its private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// Use no TLS, even beyond loopback: tokens cross the network in the clear
    #[arg(long, conflicts_with = "tls_cert")]
    pub plaintext: bool,
    #[arg(long, value_name = "TIME", value_parser = duration, help = with_default(
        "How long a disconnected agent keeps its tests before they move to an equal device",
        humantime::format_duration(farm_coordinator::DEFAULT_LEASE_TIME),
    ))]
    pub lease_time: Option<Duration>,
    #[command(flatten)]
    pub builds: BuildOptions,
    #[command(flatten)]
    pub retention: RetentionOptions,
    #[command(flatten)]
    pub web: WebOptions,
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

#[derive(Args)]
pub struct StorageOptions {
    /// sqlite://FILE, or postgres://USER@HOST/NAME, which several coordinators can share
    /// [default: in the state folder]
    #[arg(long, value_name = "URL", env = "FARM_DATABASE", hide_env_values = true)]
    database: Option<String>,
    /// The folder for logs, uploads and the certificate: the same one for all coordinators of a
    /// database [default: in the state folder]
    #[arg(long, value_name = "DIR")]
    files: Option<PathBuf>,
}

impl StorageOptions {
    pub fn storage(self, place: &Place) -> crate::exit::Result<Storage> {
        // Not parsed by clap, whose errors would show a password.
        let database = self.database.filter(|url| !url.is_empty()).map(|url| url.parse());
        let database = database.transpose().map_err(Failure::usage)?;
        Ok(Storage { state: place.state()?, database, files: self.files })
    }
}

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Print a URL with a new token. It cannot be shown again
    Create {
        /// What to call the token. Its runs show this name
        name: String,
        /// What it may do: viewer, submitter, pusher, agent or admin
        #[arg(long)]
        role: Role,
    },
    /// List the tokens' names and roles
    List,
    /// Refuse a token from now on, on open streams too
    Revoke {
        /// The token's name
        name: String,
    },
}
