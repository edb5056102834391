//! Holds the manual's page of commands to the definitions. `FARM_UPDATE=1` rewrites the page.

use super::tests::with_inner;
use super::{command, jobs};
use clap::{Arg, Command};

const INTRODUCTION: &str = "\
# Commands
This page is generated from the command line's definitions, and `farm COMMAND --help` says the same with
examples. `RUN` is a run's number or `latest`. A `TIME` is written as `90s`, `10m`, `2h` or `30d`.
Options that several commands share are [at the end](#shared-options).
";

fn name(arg: &Arg) -> String {
    let id = arg.get_id().as_str().to_uppercase();
    let value = arg.get_value_names().map_or(id, |names| names[0].to_string());
    match arg.get_long() {
        None if arg.is_required_set() => value,
        None => format!("[{value}]"),
        Some(long) if arg.get_action().takes_values() => format!("--{long} {value}"),
        Some(long) => format!("--{long}"),
    }
}

fn row(left: &str, right: &str) -> String {
    format!(
        "| {} | {} |\n",
        left.replace('|', "\\|"),
        right.replace('|', "\\|").replace('*', "\\*")
    )
}

fn option_row(indent: &str, arg: &Arg) -> String {
    let mut help = arg.get_help().unwrap().to_string();
    help.extend(arg.get_default_values().iter().map(|v| format!(" [default: {}]", v.display())));
    help.extend(arg.get_env().map(|name| format!(" [variable: {}]", name.display())));
    row(&format!("{indent}`{}`", name(arg)), &help)
}

fn shown(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|arg| !arg.is_hide_set())
}

fn command_rows(path: &str, command: &Command) -> String {
    let own = shown(command).filter(|arg| arg.get_help_heading().is_none());
    let (inline, listed): (Vec<_>, Vec<_>) =
        own.partition(|arg| arg.is_positional() || arg.get_id() == "json");
    let words = inline.iter().map(|arg| match arg.is_positional() {
        true => format!(" {}", name(arg)),
        false => format!(" [{}]", name(arg)),
    });
    let usage = format!("`farm {path}{}`", String::from_iter(words));
    let rows = listed.iter().map(|arg| option_row("&emsp;", arg));
    row(&usage, &command.get_about().unwrap().to_string()) + &String::from_iter(rows)
}

fn page() -> String {
    let (farm, mut page) = (command(), String::from(INTRODUCTION));
    for (job, commands) in jobs(&farm) {
        page += &format!("\n## {job}\n| command | meaning |\n|---|---|\n");
        let all = commands.into_iter().flat_map(|one| with_inner(one, one.get_name()));
        let all = all.filter(|(_, command)| !command.is_subcommand_required_set());
        page.extend(all.map(|(path, command)| command_rows(&path, command)));
    }
    page += "\n## Shared options\n| option | meaning |\n|---|---|\n";
    let (all, mut headings) = (with_inner(&farm, ""), Vec::new());
    for arg in all.iter().flat_map(|(_, command)| shown(command)) {
        let Some(heading) = arg.get_help_heading().filter(|new| !headings.contains(new)) else {
            continue;
        };
        headings.push(heading);
        let is_under = |arg: &&Arg| arg.get_help_heading() == Some(heading);
        let users = Vec::from_iter(all.iter().filter(|(_, one)| shown(one).any(|a| is_under(&a))));
        let names = users.iter().map(|(path, _)| format!("`{}`", format!("farm {path}").trim()));
        page += &row(&format!("**{heading}**"), &Vec::from_iter(names).join(", "));
        page.extend(shown(users[0].1).filter(is_under).map(|arg| option_row("", arg)));
    }
    page
}

#[test]
fn the_page_of_commands_is_up_to_date() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/commands.md");
    if std::env::var_os("FARM_UPDATE").is_some() {
        std::fs::write(path, page()).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == page();
    assert!(is_current, "docs/commands.md is out of date; run this test with FARM_UPDATE=1");
}
