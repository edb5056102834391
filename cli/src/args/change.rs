//! The options that make a run the test of one change, and those of `farm bisect`.

use super::RunOptions;
use super::values::{RunName, duration, pair};
use crate::exit::{Failure, Result};
use clap::Args;
use farm_model::{RunSpec, Variant};
use std::collections::BTreeMap;
use std::time::Duration;

/// The name of the plain column among variants.
const PLAIN: &str = "default";

/// The run options that a bisection cannot take.
const NOT_FOR_BISECTING: [&str; 8] =
    ["out", "resume", "failed_in", "dry_run", "conformance", "against", "against_driver", "budget"];
/// Those that it sets for itself.
const SET_BY_BISECTING: [&str; 6] =
    ["repeat", "retries", "fraction", "max_fails", "each_device", "supersede"];

#[derive(Args)]
#[command(next_help_heading = "Testing a change")]
pub struct ChangeOptions {
    /// Fail only for what passed in this run, or is not in it
    #[arg(long, value_name = "RUN", conflicts_with = "against_driver")]
    pub against: Option<RunName>,
    /// Try each failure on this pushed driver, or on `installed`, and fail only for what passes there
    #[arg(long, value_name = "BUILD")]
    against_driver: Option<String>,
    /// Run only the tests that are likeliest to find a regression in this time
    #[arg(long, value_name = "TIME", value_parser = duration)]
    budget: Option<Duration>,
    /// Also run the tests with this variable set, as TARGET+NAME; repeat it for more
    #[arg(long = "variant", value_name = "NAME:K=V")]
    variants: Vec<String>,
    /// Run each test under this command of the agents' configuration, as TARGET+NAME
    #[arg(long, value_name = "NAME")]
    wrapper: Option<String>,
    /// What the run is for
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// Something to find the run by, with farm runs --tag
    #[arg(long = "tag", value_name = "K=V", value_parser = pair)]
    tags: Vec<(String, String)>,
    /// Cancel the open runs that were submitted with this key
    #[arg(long, value_name = "KEY")]
    supersede: Option<String>,
}

impl ChangeOptions {
    /// Puts the options that were given on top of `spec`. A budget and a key are for one run only.
    pub fn apply(&self, mut spec: RunSpec) -> Result<RunSpec> {
        if self.against.is_some() || self.against_driver.is_some() {
            spec.against = self.against.and_then(|name| name.0);
            spec.against_driver = self.against_driver.clone();
        }
        if !self.variants.is_empty() {
            spec.variants = self.variants()?;
        }
        self.wrapper.iter().for_each(|name| spec.wrap(name));
        spec.labels.title = self.title.clone().or(spec.labels.title);
        spec.labels.tags.extend(self.tags.iter().cloned());
        Ok(RunSpec { budget: self.budget, supersede: self.supersede.clone(), ..spec })
    }

    pub fn is_against_latest(&self) -> bool {
        matches!(self.against, Some(RunName(None)))
    }

    /// Options with one name add up to one variant.
    fn variants(&self) -> Result<Vec<Variant>> {
        let mut variants: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
        for text in self.variants.iter().filter(|text| *text != PLAIN) {
            let bad = |cause| Failure::usage(format!("--variant {text}: {cause}"));
            let parts =
                text.split_once(':').and_then(|(name, rest)| Some((name, pair(rest).ok()?)));
            let (name, (key, value)) =
                parts.ok_or(bad("write it as NAME:K=V, such as fp64:RUSTICL_FEATURES=fp64"))?;
            if name == PLAIN {
                return Err(bad("default stands for the plain driver, and takes no variable"));
            }
            if variants.entry(name).or_default().insert(key, value).is_some() {
                return Err(bad("that variant sets this variable twice"));
            }
        }
        Ok(variants
            .into_iter()
            .map(|(name, env)| Variant { name: name.into(), env, wrapper: None })
            .collect())
    }
}

#[derive(Args)]
pub struct BisectOptions {
    /// A test's whole name, or a pattern for several
    pub test: String,
    /// A build on which it passes: NAME@COMMIT or NAME@DIGEST
    #[arg(long, value_name = "BUILD", conflicts_with_all = NOT_FOR_BISECTING)]
    pub good: String,
    /// A later build of that name on which it fails
    #[arg(long, value_name = "BUILD")]
    pub bad: String,
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub run: RunOptions,
}

pub fn hide_if_not_for_bisecting(arg: clap::Arg) -> clap::Arg {
    let is_refused = NOT_FOR_BISECTING.iter().chain(&SET_BY_BISECTING).any(|id| arg.get_id() == id);
    arg.hide(is_refused)
}
