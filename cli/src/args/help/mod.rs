//! Makes `--help` readable: commands by job, an example for each, and the words that many share.

#[cfg(test)]
mod manual;
#[cfg(test)]
mod tests;

use super::{Cli, examples};
use clap::{Arg, Command, CommandFactory};
use std::fmt::Display;

const JOBS: [(&str, &str); 7] = [
    ("Run tests", "run submit watch cancel runs"),
    ("Read results", "matrix triage log repro diff history flaky claims serve"),
    ("Exchange files", "export baseline import"),
    ("Test a change", "push builds bisect"),
    ("Test every night", "sweep pin unpin"),
    ("Set up a lab", "coordinator agent doctor token completions man"),
    ("Look after a lab", "devices drain resume reserve release retire backup restore"),
];

/// The whole command line, for parsing and for manual pages.
pub fn command() -> Command {
    let farm = explain(Cli::command(), "");
    let heading = *farm.get_styles().get_header();
    let mut list = String::new();
    for (job, commands) in jobs(&farm) {
        list += &format!("{heading}{job}:{heading:#}\n");
        for command in commands {
            let about = command.get_about().cloned().unwrap_or_default();
            list += &format!("  {:13}{about}\n", command.get_name());
        }
        list.push('\n');
    }
    let options = format!("{heading}Options of every command:{heading:#}\n{{options}}");
    farm.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{options}{{after-help}}"
    ))
}

fn jobs(farm: &Command) -> impl Iterator<Item = (&'static str, Vec<&Command>)> {
    let commands = |names: &str| names.split(' ').filter_map(|n| farm.find_subcommand(n)).collect();
    JOBS.into_iter().map(move |(job, names)| (job, commands(names)))
}

fn explain(command: Command, path: &str) -> Command {
    let command = command.mut_args(explain_usual).mut_subcommands(|inner| {
        let path = format!("{path} {}", inner.get_name());
        explain(inner, path.trim_start())
    });
    let Some(text) = examples::of(path) else { return command };
    let (commands, notes) = text.split_at(text.find("\n\n").unwrap_or(text.len()));
    command.after_help(format!("Examples:\n  {}{notes}", commands.replace('\n', "\n  ")))
}

fn explain_usual(arg: Arg) -> Arg {
    match arg.get_id().as_str() {
        _ if arg.get_help().is_some() => arg,
        "run" => arg.help("A run's number, or latest"),
        "json" => arg.help("Print JSON, for scripts"),
        _ => arg,
    }
}

/// For an option whose default is not clap's to fill in, since its absence means something.
pub fn with_default(help: &str, default: impl Display) -> String {
    format!("{help} [default: {default}]")
}
