//! Following a run to its end and its reports, and cancelling it.

use super::export;
use crate::args::RunName;
use crate::client::{Client, Wanted, is_transient};
use crate::exit::{Exit, Failure, Result};
use crate::progress::ProgressDisplay;
use crate::signals::Signals;
use crate::terminal::{show, style, tell};
use farm_model::{Run, RunId, RunState};
use farm_proto::{Wire, describe};
use farm_report::View;
use std::path::Path;
use std::time::Duration;

const REPORT_TRIES: u32 = 5;
const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

/// Finds out before a run of hours, not after it, that its reports cannot be written.
pub fn prepare_folder(out: Option<&Path>) -> Result<()> {
    let Some(out) = out else { return Ok(()) };
    let writable = std::fs::create_dir_all(out)
        .and_then(|()| Ok(rustix::fs::access(out, rustix::fs::Access::WRITE_OK)?));
    writable.map_err(|error| Failure::usage(format!("cannot write to {}: {error}", out.display())))
}

pub async fn watch(client: &Client, name: RunName, out: Option<&Path>) -> Result {
    prepare_folder(out)?;
    let id = client.run(name).await?.id;
    let watched = async { conclude(client, follow(client, id).await?, out).await };
    let left = || Failure::incomplete(format!("no longer watching; run {id} goes on"));
    Signals::take()?.unless_stopped(watched).await.ok_or_else(left)?
}

pub async fn cancel(client: &Client, name: RunName) -> Result {
    let run = client.cancel(name).await?;
    let state =
        if run.state == RunState::Cancelled { "is cancelled" } else { "had already finished" };
    tell(&format!("run {} {state}", run.id));
    Ok(Exit::Success)
}

/// Shows progress until the run ends, across restarts and failovers of the coordinator.
pub async fn follow(client: &Client, id: RunId) -> Result<Run> {
    tokio::select! {
        ended = show_progress(client, id) => ended,
        never = client.connection.learn_addresses(|_| ()) => match never {},
    }
}

async fn show_progress(client: &Client, id: RunId) -> Result<Run> {
    let mut display = ProgressDisplay::new();
    let mut linked = true;
    loop {
        let status = match client.connection.runs().watch(RunName(Some(id)).request()).await {
            Err(status) => status,
            Ok(mut updates) => loop {
                let update = match updates.get_mut().message().await {
                    Ok(Some(update)) => update,
                    Ok(None) => break tonic::Status::unavailable("the stream has closed"),
                    Err(status) => break status,
                };
                linked = true;
                update.alerts.into_iter().for_each(|alert| display.alert(Wire::from_wire(alert)));
                update
                    .trouble
                    .into_iter()
                    .for_each(|cause| display.tell_once(format!("warning: {cause}")));
                display.update(Wire::from_wire(update.progress));
                if let Some(run) = update.ended {
                    return Ok(Wire::from_wire(run));
                }
            },
        };
        if !is_transient(&status) {
            return Err(client.failure(status));
        }
        if std::mem::take(&mut linked) {
            display.tell(&format!(
                "lost the coordinator ({}); the run goes on, reconnecting",
                describe(&status)
            ));
        }
        tokio::time::sleep(RECONNECT_PAUSE).await;
    }
}

/// Shows and exports a run that has ended, and gives its exit status.
pub async fn conclude(client: &Client, run: Run, out: Option<&Path>) -> Result {
    let mut shown = false;
    let mut report = async || {
        let wanted = Wanted { brief: out.is_none(), references: true, ..Wanted::default() };
        let matrix = client.results(run.clone(), wanted).await?;
        if !std::mem::replace(&mut shown, true) {
            show(&farm_report::matrix(&matrix, &View::default(), style()))?;
        }
        if let Some(out) = out {
            export::reports(client, &matrix, out).await?;
        }
        Ok(matrix.run.conclusion().into())
    };
    // A restart of the coordinator just now must not cost a finished run its reports.
    for _ in 0..REPORT_TRIES {
        client.take_link_failure();
        match report().await {
            Err(_) if client.take_link_failure() => follow(client, run.id).await?,
            end => return end,
        };
    }
    report().await
}
