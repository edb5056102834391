//! Carries out each command.

mod agent;
mod attempts;
mod builds;
mod coordinator;
mod lab;
mod local;
mod results;
mod setup;
mod submit;
mod sweeps;
mod web;

use crate::args::{Cli, Command, Place};
use crate::client::{Client, Need};
use crate::exit::{Exit, Result};
use crate::signals::Signals;

pub async fn execute(Cli { place, command }: Cli) -> Result {
    let read = Session { place: &place, need: Need::Reading };
    let change = Session { place: &place, need: Need::Changing };
    let live = Session { place: &place, need: Need::Lab };
    match command {
        Command::Run { run, agent } => local::run(&place, &run, &agent).await,
        Command::Coordinator(options) => coordinator::run(&place, options).await,
        Command::Agent { name, suites, exit_when_idle, agent } => {
            agent::run(&place, name, agent.config(&suites)?, exit_when_idle).await
        }
        Command::Submit { detach, run } => {
            let inputs = submit::read_for_lab(&run)?;
            live.with(async |client| {
                submit::submit(client, &run, inputs, detach, &mut Signals::take()?).await
            })
            .await
        }
        Command::Devices { json } => lab::devices(&place, json).await,
        Command::Runs { json, limit } => {
            read.with(async |c| results::runs(c, limit, json).await).await
        }
        Command::Watch { run, out } => {
            read.with(async |c| submit::watch(c, run, out.as_deref()).await).await
        }
        Command::Cancel { run } => change.with(async |c| submit::cancel(c, run).await).await,
        Command::Matrix(options) => read.with(async |c| results::matrix(c, options).await).await,
        Command::Export { run, out } => {
            read.with(async |c| {
                results::export(c, &c.matrix(run).await?, &out).map(|()| Exit::Success)
            })
            .await
        }
        Command::Log { attempt, raw } => {
            read.with(async |c| attempts::log(c, &attempt, raw).await).await
        }
        Command::Repro(attempt) => read.with(async |c| attempts::repro(c, &attempt).await).await,
        Command::Diff { before, after, json, check } => {
            read.with(async |c| results::diff(c, before, after, json, check).await).await
        }
        Command::History { test, limit } => {
            read.with(async |c| results::history(c, test, limit).await).await
        }
        Command::Flaky { runs } => read.with(async |c| results::flaky(c, runs).await).await,
        Command::Claims { run, json } => {
            read.with(async |c| results::claims(c, run, json).await).await
        }
        Command::Baseline { run, expectations } => {
            read.with(async |c| results::baseline(c, run, &expectations).await).await
        }
        Command::Drain { name } => live.with(async |c| lab::set_drained(c, name, true).await).await,
        Command::Resume { name } => {
            change.with(async |c| lab::set_drained(c, name, false).await).await
        }
        Command::Backup { folder } => coordinator::backup(&place, &folder).await,
        Command::Restore { folder } => coordinator::restore(&place, &folder).await,
        Command::Token(command) => live.with(async |c| lab::token(c, command).await).await,
        Command::Build(command) => builds::execute(&place, command).await,
        Command::Sweep(command) => sweeps::execute(&place, command).await,
        Command::Web(command) => web::execute(&place, command).await,
        Command::Setup(command) => setup::execute(&place, command).await,
    }
}

struct Session<'a> {
    place: &'a Place,
    need: Need,
}

impl Session<'_> {
    async fn with(self, command: impl AsyncFnOnce(&Client) -> Result) -> Result {
        let client = Client::open(self.place, self.need).await?;
        let exit = command(&client).await;
        client.close().await;
        exit
    }
}
