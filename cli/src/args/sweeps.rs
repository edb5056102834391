//! The commands and options for sweeps and retention.

use super::RunOptions;
use super::values::{age, duration};
use crate::exit::{Failure, Result};
use clap::{Args, Subcommand};
use farm_model::{Notify, Webhook, text};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

/// The run options that make sense only for one run, and what to do in their place.
pub const NOT_FOR_SWEEPS: [(&str, &str); 4] = [
    ("out", "farm export writes the reports of any of its runs"),
    ("failed-in", "each of its runs has all its tests"),
    ("resume", "each of its runs starts afresh"),
    ("dry-run", "farm submit --dry-run shows what its options pick"),
];

#[derive(Subcommand)]
pub enum SweepAction {
    /// Store a sweep: a run on a schedule. The files that it names are read now
    #[command(mut_args(hide_if_not_for_sweeps), mut_args(take_one_file))]
    Add {
        /// The sweep's name
        name: String,
        /// Replace the sweep of this name, if there is one, and keep its history
        #[arg(long)]
        replace: bool,
        #[command(flatten)]
        options: Box<SweepOptions>,
    },
    /// Add or replace the sweeps of a TOML file, all or none
    Apply {
        /// The file, whose keys are the options of farm sweep add
        file: PathBuf,
        /// Remove the sweeps that the file does not have
        #[arg(long)]
        prune: bool,
        /// Show what would change, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// List the sweeps, each with its latest result
    List {
        #[arg(long)]
        json: bool,
    },
    /// Show a sweep, its latest results, and what its last run changed
    Show {
        /// The sweep's name
        name: String,
        #[arg(long)]
        json: bool,
        /// How many of its latest results
        #[arg(long, default_value_t = 10, value_name = "N")]
        #[arg(value_parser = clap::value_parser!(u32).range(1..=100))]
        limit: u32,
    },
    /// Start a sweep now, and follow its run. Ctrl-C leaves it running
    Run {
        /// The sweep's name
        name: String,
        /// Print the run's number and return once it has started
        #[arg(long, conflicts_with = "out")]
        detach: bool,
        /// Write the reports into this folder
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Stop a sweep's schedule; an open run goes on
    Pause {
        /// The sweep's name
        name: String,
    },
    /// Go on with a paused sweep at its next time
    Resume {
        /// The sweep's name
        name: String,
    },
    /// Remove a sweep; its runs stay
    Remove {
        /// The sweep's name
        name: String,
    },
}

fn hide_if_not_for_sweeps(arg: clap::Arg) -> clap::Arg {
    let refused = NOT_FOR_SWEEPS.iter().any(|(name, _)| arg.get_long() == Some(name));
    if refused { arg.hide(true) } else { arg }
}

/// The sweep's name may follow an option, and must not be taken for one more of its files.
fn take_one_file(arg: clap::Arg) -> clap::Arg {
    let takes_several = arg.get_num_args().is_some_and(|count| count.max_values() > 1);
    if takes_several { arg.num_args(1) } else { arg }
}

/// Also the keys of a sweep in a file.
#[derive(Args)]
pub struct SweepOptions {
    /// Minute, hour, day, month and weekday, as for cron: '30 2 * * mon-fri'
    #[arg(long, value_name = "CRON")]
    pub schedule: String,
    /// The schedule's time zone, such as Europe/Berlin
    #[arg(long, value_name = "ZONE", default_value = "UTC")]
    pub time_zone: String,
    /// Cancel a run that is still open this long after the sweep came due
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub deadline: Option<Duration>,
    /// Where to post regressions: a URL, or a file that holds one. Needs the role admin
    #[arg(long, value_name = "URL|FILE")]
    webhook: Option<String>,
    /// Take the webhook's URL from this environment variable
    #[arg(long, value_name = "NAME", conflicts_with = "webhook")]
    webhook_env: Option<String>,
    /// When to post: on trouble, or always
    #[arg(long, value_name = "WHEN", default_value = "trouble")]
    pub notify: Notify,
    /// Find the pushed build that each night's regressions came with, before posting them
    #[arg(long)]
    pub bisect: bool,
    #[command(flatten)]
    pub run: RunOptions,
}

impl SweepOptions {
    /// What is no file may be a mistyped URL, so no message shows it.
    pub fn webhook(&self) -> Result<Option<Webhook>> {
        let url = match (&self.webhook, &self.webhook_env) {
            (Some(url), _) if url.contains("://") => url.clone(),
            (Some(file), _) => match std::fs::read(file) {
                Ok(bytes) => text::decode(&bytes).into(),
                Err(error) => {
                    let message =
                        format!("the webhook is neither a URL nor a readable file: {error}");
                    return Err(Failure::usage(message));
                }
            },
            (_, Some(name)) if name.contains("://") => {
                return Err(Failure::usage("webhook-env takes a variable's name, not the URL"));
            }
            (_, Some(name)) => std::env::var(name).map_err(|_| {
                Failure::usage(format!(
                    "the variable {name}, which should hold the webhook, is not set"
                ))
            })?,
            (None, None) => return Ok(None),
        };
        Ok(Some(Webhook(url.trim().into())))
    }
}

/// Those of `farm coordinator`.
#[derive(Args)]
pub struct RetentionOptions {
    /// Remove a run this long after its end, unless it is pinned; or `forever`
    #[arg(long, value_name = "TIME", default_value = "400d", env = "FARM_KEEP_RUNS")]
    keep_runs: Keep,
    /// Remove the logs of passing tests after this long; or `forever`
    #[arg(long, value_name = "TIME", default_value = "30d", env = "FARM_KEEP_PASSING_LOGS")]
    keep_passing_logs: Keep,
}

impl RetentionOptions {
    pub fn settings(self) -> farm_coordinator::SweepSettings {
        let (keep_runs, keep_passing_logs) = (self.keep_runs.0, self.keep_passing_logs.0);
        farm_coordinator::SweepSettings { fires: true, keep_runs, keep_passing_logs }
    }
}

/// None is for ever.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Keep(Option<Duration>);

impl FromStr for Keep {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        (text != "forever").then(|| age(text)).transpose().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_that_could_be_misread_is_refused() {
        assert_eq!("90d".parse(), Ok(Keep(Some(Duration::from_secs(90 * 86_400)))));
        assert_eq!("forever".parse(), Ok(Keep(None)));
        for text in ["90", "6m", "0", "0d", "-1d", "never", ""] {
            assert!(text.parse::<Keep>().is_err(), "{text}");
        }
    }
}
