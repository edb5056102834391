//! The options that `farm agent` and `farm run` share.

use super::files::with_home;
use super::help::with_default;
use super::suite_file::SuiteFile;
use super::values::pair;
use crate::exit::{Failure, Result};
use clap::Args;
use farm_agent::{Config, SuiteOffer};
use farm_model::ByteSize;
use std::path::PathBuf;

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "This machine")]
pub struct AgentOptions {
    /// A TOML file with these options and more. The command line outranks it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Use only these drivers, in place of the registered ones
    #[arg(long = "driver", value_name = "NAME=LIBRARY", value_parser = pair)]
    drivers: Vec<(String, String)>,
    /// Set a variable for every driver
    #[arg(long, value_name = "K=V", value_parser = pair)]
    env: Vec<(String, String)>,
    /// Something that --device can pick this agent by
    #[arg(long = "label", value_name = "K=V", value_parser = pair)]
    labels: Vec<(String, String)>,
    /// The most tests at once on one GPU, or on the CPU [default: as many as cores and memory allow]
    #[arg(long, short, value_name = "N")]
    jobs: Option<u32>,
    /// Consent to execute the drivers and suites that are pushed to the coordinator
    #[arg(long)]
    allow_pushed: bool,
    /// Let a run's --variant set the variables that match, such as 'MESA_*' [default: none; any in farm run]
    #[arg(long, value_name = "GLOB")]
    allow_env: Vec<String>,
    #[arg(long, value_name = "SIZE", help = with_default(
        "The most disk space for pushed builds", Config::default().build_cache()
    ))]
    build_cache: Option<ByteSize>,
}

/// The name in `NAME`, `KIND=PATH` or `NAME:KIND=PATH`.
pub fn suite_name(option: &str) -> &str {
    option.split(['=', ':']).next().unwrap_or(option)
}

impl AgentOptions {
    /// `suites` are `KIND=PATH` or `NAME:KIND=PATH`, and perhaps one suite file.
    pub fn config<'a>(&self, suites: impl IntoIterator<Item = &'a String>) -> Result<Config> {
        let file = self.config.as_deref().map(Config::load).transpose().map_err(Failure::usage)?;
        let mut config = file.unwrap_or_default();
        let (files, suites): (Vec<_>, Vec<_>) =
            suites.into_iter().partition(|s| SuiteFile::is_one(s));
        let entries = SuiteFile::read_if_one(files)?.entries;
        for entry in &entries {
            let offer = config.suites.entry(entry.suite.clone()).or_default();
            let allow_path_options = offer.allow_path_options;
            *offer = SuiteOffer { allow_path_options, ..entry.offer.clone() };
        }
        let mut offered = Vec::from_iter(entries.iter().map(|entry| &*entry.suite));
        for suite in suites {
            let Some((head, path)) = suite.split_once('=').filter(|(_, path)| !path.is_empty())
            else {
                return Err(Failure::usage(format!(
                    "--suite {suite}: write it as KIND=PATH, such as cts=DIR"
                )));
            };
            let (name, kind) = head.split_once(':').unwrap_or((head, head));
            if offered.contains(&name) {
                return Err(Failure::usage(format!(
                    "two suites are named {name}; write one as NAME:{kind}=PATH"
                )));
            }
            offered.push(name);
            let path = std::path::absolute(with_home(path.as_ref()))?;
            let offer: &mut SuiteOffer = config.suites.entry(name.into()).or_default();
            (offer.kind, offer.path) = (Some(kind.into()), path);
        }
        if !self.drivers.is_empty() {
            config.drivers.retain(|name, _| self.drivers.iter().any(|(given, _)| given == name));
            config.discover = Some(false);
        }
        for (name, library) in &self.drivers {
            if self.drivers.iter().any(|(other, its)| other == name && its != library) {
                return Err(Failure::usage(format!(
                    "two drivers are named {name}; give each its own name"
                )));
            }
            config.drivers.entry(name.clone()).or_default().library = Some(library.clone());
        }
        config.env.extend(self.env.iter().cloned());
        for entry in &entries {
            config.check_env(&entry.offer).map_err(|cause| entry.refuse(cause))?;
        }
        config.labels.extend(self.labels.iter().cloned());
        config.jobs = self.jobs.or(config.jobs);
        config.allow_env.extend(self.allow_env.iter().cloned());
        config.allow_pushed |= self.allow_pushed;
        config.build_cache = self.build_cache.or(config.build_cache);
        Ok(config)
    }
}
