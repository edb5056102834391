//! The commands for setting up a machine.

mod doctor;
mod reach;

use crate::args::{self, Place, SetupCommand};
use crate::exit::{Exit, Failure, Result};
use crate::terminal::show;
use std::path::Path;

pub async fn execute(place: &Place, command: SetupCommand) -> Result {
    match command {
        SetupCommand::Doctor(options) => return doctor::run(place, *options).await,
        SetupCommand::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut args::command(), "farm", &mut script);
            show(&String::from_utf8_lossy(&script))?;
        }
        SetupCommand::Man { out } => write_manual(&out).map_err(|error| {
            Failure::incomplete(format!("cannot write to {}: {error}", out.display()))
        })?,
    }
    Ok(Exit::Success)
}

fn write_manual(folder: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let mut farm = args::command().disable_help_subcommand(true);
    farm.build();
    write_pages(&farm, folder)
}

fn write_pages(command: &clap::Command, folder: &Path) -> std::io::Result<()> {
    let page = clap_mangen::Man::new(command.clone().after_help(None::<&str>))
        .source(concat!("farm ", env!("CARGO_PKG_VERSION")));
    let mut text = Vec::new();
    page.render(&mut text)?;
    // Left to the generator, the examples' lines would be run together.
    if let Some(examples) = command.get_after_help() {
        let examples = examples.to_string().replace('\\', "\\e").replace('-', "\\-");
        let lines: String = examples.lines().map(|line| format!("\\&{line}\n")).collect();
        text.extend(format!(".SH NOTES\n.nf\n{}.fi\n", lines.replace('\'', "\\(aq")).bytes());
    }
    std::fs::write(folder.join(page.get_filename()), text)?;
    command.get_subcommands().try_for_each(|subcommand| write_pages(subcommand, folder))
}
