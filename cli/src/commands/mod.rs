//! Carries out each command.

mod agent;
mod attempts;
mod bisect;
mod builds;
mod coordinator;
mod export;
mod import;
mod lab;
mod live_log;
mod local;
mod results;
mod setup;
mod submit;
mod sweeps;
mod watch;
mod web;

use crate::args::{Cli, Command};
use crate::exit::Result;
use crate::signals::Signals;

pub async fn execute(Cli { place, command }: Cli) -> Result {
    match command {
        Command::Run { run, agent } => local::run(&place, &run, &agent).await,
        Command::Coordinator(options) => coordinator::run(&place, options).await,
        Command::Agent { name, suites, exit_when_idle, agent } => {
            agent::run(&place, name, agent.config(&suites)?, exit_when_idle).await
        }
        Command::Submit { detach, run } => {
            let inputs = submit::read_for_lab(&run)?;
            submit::submit(&place.lab()?, &run, inputs, detach, &mut Signals::take()?).await
        }
        Command::Bisect(options) => {
            let inputs = submit::read_for_lab(&options.run)?;
            bisect::run(&place.lab()?, &options, inputs).await
        }
        Command::Devices { json } => lab::devices(&place, json).await,
        Command::Runs { json, limit, tags } => {
            place
                .reading(async |c| results::runs(c, limit, tags.into_iter().collect(), json).await)
                .await
        }
        Command::Watch { run, out } => {
            place.reading(async |c| watch::watch(c, run, out.as_deref()).await).await
        }
        Command::Cancel { run } => place.changing(async |c| watch::cancel(c, run).await).await,
        Command::Results(command) => {
            place.reading(async |c| results::execute(c, command).await).await
        }
        Command::Import(options) => import::run(&place, options).await,
        Command::Drain { name, reason } => lab::drain(&place.lab()?, name, reason).await,
        Command::Resume { name } => place.changing(async |c| lab::resume(c, name).await).await,
        Command::Reserve { name, time, reason } => {
            lab::reserve(&place.lab()?, name, time, reason).await
        }
        Command::Release { name } => place.changing(async |c| lab::release(c, name).await).await,
        Command::Retire { agent } => place.changing(async |c| lab::retire(c, agent).await).await,
        Command::Backup { folder, storage } => coordinator::backup(&place, storage, &folder).await,
        Command::Restore { folder, storage } => {
            coordinator::restore(&place, storage, &folder).await
        }
        Command::Token(command) => lab::token(&place.lab()?, command).await,
        Command::Build(command) => builds::execute(&place, command).await,
        Command::Sweep(action) => sweeps::execute(&place, action).await,
        Command::Pin { run: None, json, .. } => {
            place.reading(async |c| sweeps::pins(c, json).await).await
        }
        Command::Pin { run: Some(run), note, .. } => {
            let note = note.unwrap_or_default();
            place.changing(async |c| sweeps::set_pinned(c, run, true, note).await).await
        }
        Command::Unpin { run } => {
            place.changing(async |c| sweeps::set_pinned(c, run, false, String::new()).await).await
        }
        Command::Serve { listen, web } => web::serve(&place, &listen, web).await,
        Command::Setup(command) => setup::execute(&place, command).await,
    }
}
