//! `farm run`: a coordinator, an agent and a submission in one process, over the same gRPC.

use super::submit;
use crate::args::{AgentOptions, Inputs, Place, RunName, RunOptions, SuiteFile};
use crate::client::Client;
use crate::exit::{Failure, Result};
use crate::signals::Signals;
use crate::terminal::{start_log, tell};
use farm_agent::{Agent, Config};
use farm_coordinator::{LocalCoordinator, has_database};
use std::path::Path;

/// The agent's configuration in the last `farm run`, so that a resumption need not repeat it.
const LAST_CONFIG: &str = "last-run.json";

pub async fn run(place: &Place, options: &RunOptions, agent_options: &AgentOptions) -> Result {
    start_log(tracing::Level::WARN);
    let state = place.state()?;
    // Bad input is told before any driver is probed.
    let inputs = options.read(None)?;
    let is_offer = |suite: &&String| suite.contains('=') || SuiteFile::is_one(suite);
    let offers: Vec<_> = options.suites.iter().filter(is_offer).collect();
    let follows_a_run = options.resume.is_some() || options.failed_in.is_some();
    let as_last_time =
        follows_a_run && offers.is_empty() && *agent_options == AgentOptions::default();
    let last = as_last_time.then(|| last_config(&state)).flatten();
    let config = last.map_or_else(|| agent_options.config(offers), Ok)?;
    // Whoever gives the variables is the machine's own user.
    let config = Config { allow_env: vec!["*".into()], ..config };

    // A dry run leaves no lab where there was none.
    let scratch = (options.dry_run && !has_database(&state)).then(tempfile::tempdir).transpose()?;
    let state = scratch.as_ref().map_or(state, |scratch| scratch.path().into());
    let mut coordinator = match options.dry_run {
        true => LocalCoordinator::start_for_planning(&state).await?,
        false => LocalCoordinator::start_private(&state).await?,
    };
    let exit = run_on(&mut coordinator, &state, config, options, inputs).await;
    coordinator.stop().await;
    exit
}

async fn run_on(
    coordinator: &mut LocalCoordinator,
    state: &Path,
    config: Config,
    options: &RunOptions,
    inputs: Inputs,
) -> Result {
    let client = Client::new(&coordinator.admin_url)?;
    let saved =
        serde_json::to_vec(&Config { url: None, ..config.clone() }).map_err(Failure::usage)?;
    let agent = tokio::task::block_in_place(|| Agent::start(config, state))?;
    let mut signals = Signals::take()?;
    if !options.dry_run && std::fs::read(state.join(LAST_CONFIG)).ok().as_ref() != Some(&saved) {
        farm_state::write_private(&state.join(LAST_CONFIG), &saved)?;
    }
    let inventory = agent.inventory();
    // A registered driver without hardware is everyday; one that is broken is news.
    let broken = inventory.driver_faults.iter().filter(|(_, fault)| *fault != "no device");
    for (driver, fault) in broken.filter(|_| !inventory.devices.is_empty()) {
        tell(&format!("warning: the driver {driver} is left out: {fault}"));
    }
    if !options.dry_run {
        end_interrupted_runs(&client, options.resume).await?;
    }
    let submission = async {
        agent.joined().await;
        let exit = submit::submit(&client, options, inputs, false, &mut signals).await;
        if !options.dry_run {
            agent.halt().await;
        }
        exit
    };
    let url = coordinator.agent_url.clone();
    tokio::select! {
        // Its failure is the cause of whatever the others would say.
        biased;
        failure = coordinator.failure() => Err(failure.into()),
        refusal = agent.serve(&url) => Err(Failure::incomplete(refusal)),
        exit = submission => exit,
    }
}

fn last_config(state: &Path) -> Option<Config> {
    serde_json::from_slice(&std::fs::read(state.join(LAST_CONFIG)).ok()?).ok()
}

/// Keeps a run that was left open from taking this one's devices. It can still be resumed.
async fn end_interrupted_runs(client: &Client, resumed: Option<RunName>) -> Result<()> {
    let resumed = match resumed {
        Some(name) => Some(client.run(name).await?.id),
        None => None,
    };
    for run in client.open_runs().await? {
        // A base run ends or goes on with the run that it serves.
        if Some(run.id) != resumed && run.base_for.is_none() {
            client.cancel(RunName(Some(run.id))).await?;
            tell(&format!(
                "run {0} was interrupted; farm run --resume {0} goes on with it",
                run.id
            ));
        }
    }
    Ok(())
}
