//! The options of every command: which state folder, and which coordinator.

use crate::exit::{Failure, Result};
use clap::{Args, ValueEnum};
use farm_proto::FarmUrl;
use std::path::{Path, PathBuf};

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Place {
    /// The state folder, where results and logs are kept [default: $XDG_STATE_HOME/farm]
    #[arg(long, global = true, value_name = "DIR")]
    state: Option<PathBuf>,
    /// The lab to use: a coordinator's admin.url or agent.url, or the line in that file
    /// [default: the state folder]
    #[arg(long, global = true, env = "FARM_URL", hide_env_values = true)]
    pub url: Option<String>,
    /// The form of what coordinators and agents write to standard error
    #[arg(
        long,
        global = true,
        env = "FARM_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "text"
    )]
    pub log_format: LogFormat,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

impl Place {
    pub fn state(&self) -> Result<PathBuf> {
        let state =
            self.state.clone().or(farm_state::user_folder("XDG_STATE_HOME", ".local/state"));
        state.ok_or(Failure::usage("HOME is not set; name a state folder with --state DIR"))
    }

    pub fn url(&self) -> Result<Option<FarmUrl>> {
        self.url.as_deref().filter(|url| !url.is_empty()).map(read_url).transpose()
    }
}

/// A file keeps the token out of the list of processes.
pub fn read_url(url_or_file: &str) -> Result<FarmUrl> {
    // What is no file may be a mistyped URL, with a token that must not be shown.
    match std::fs::read(url_or_file) {
        Ok(bytes) => farm_model::text::decode(&bytes).parse(),
        Err(error) if url_or_file.ends_with(".url") || Path::new(url_or_file).exists() => {
            Err(format!("cannot read {url_or_file}: {error}"))
        }
        Err(_) => url_or_file.parse(),
    }
    .map_err(Failure::usage)
}
