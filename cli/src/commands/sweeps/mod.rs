//! `farm sweep`, `farm pin` and `farm unpin`.

mod definition;
mod file;
mod firing;

use crate::args::{Place, RunName, SweepAction};
use crate::client::Client;
use crate::exit::{Exit, Result};
use crate::terminal::{present, show, style, tell};
use farm_model::{AppliedSweep, Pin, Sweep, SweepStatus};
use farm_proto::{Wire, v1};
use farm_report::sweeps as report;
use file::SweepFile;

pub async fn execute(place: &Place, action: SweepAction) -> Result {
    match action {
        SweepAction::Add { name, replace, options } => {
            let sweeps = vec![definition::read(&name, &options)?].to_wire();
            let request =
                v1::ApplySweepsRequest { sweeps, only_new: !replace, ..Default::default() };
            apply(&place.lab()?, request).await
        }
        SweepAction::Apply { file, prune, dry_run } => {
            let file = SweepFile::read(&file)?;
            let sweeps = file.definitions()?.to_wire();
            let request = v1::ApplySweepsRequest { sweeps, only_new: false, prune, dry_run };
            apply(&place.lab()?, request).await.map_err(|error| file.locate(error))
        }
        SweepAction::List { json } => place.reading(async |c| list(c, json).await).await,
        SweepAction::Show { name, json, limit } => {
            place
                .reading(async |c| show_one(c, v1::GetSweepRequest { name, limit }, json).await)
                .await
        }
        SweepAction::Run { name, detach, out } => {
            firing::run(&place.lab()?, name, detach, out.as_deref()).await
        }
        SweepAction::Pause { name } => {
            place.changing(async |c| set_paused(c, name, true).await).await
        }
        SweepAction::Resume { name } => {
            place.changing(async |c| set_paused(c, name, false).await).await
        }
        SweepAction::Remove { name } => place.changing(async |c| remove(c, name).await).await,
    }
}

async fn apply(client: &Client, request: v1::ApplySweepsRequest) -> Result {
    let dry_run = request.dry_run;
    let answer = client.answer(client.connection.sweeps().apply_sweeps(request).await)?;
    show(&report::applied(&Vec::<AppliedSweep>::from_wire(answer.sweeps), style()))?;
    if dry_run {
        tell("nothing was changed, because of --dry-run");
    }
    Ok(Exit::Success)
}

async fn list(client: &Client, json: bool) -> Result {
    let answer = client.connection.sweeps().list_sweeps(v1::ListSweepsRequest {}).await;
    let sweeps = Vec::<SweepStatus>::from_wire(client.answer(answer)?.sweeps);
    present(&sweeps[..], json, |all| all.iter().map(status_json).collect(), report::list)
}

async fn show_one(client: &Client, request: v1::GetSweepRequest, json: bool) -> Result {
    let status = client.answer(client.connection.sweeps().get_sweep(request).await)?;
    present(&SweepStatus::from_wire(status), json, status_json, report::show)
}

fn status_json(status: &SweepStatus) -> serde_json::Value {
    report::sweep_json(&status.sweep, &status.firings)
}

async fn set_paused(client: &Client, name: String, paused: bool) -> Result {
    let answer = client.connection.sweeps().set_paused(v1::SetPausedRequest { name, paused }).await;
    let sweep = Sweep::from_wire(client.answer(answer)?);
    let name = &sweep.spec.name;
    match sweep.paused {
        true => tell(&format!("sweep {name} is paused; farm sweep resume {name} goes on with it")),
        false => tell(&format!("sweep {name} is next due {}", report::next_time(&sweep))),
    }
    Ok(Exit::Success)
}

async fn remove(client: &Client, name: String) -> Result {
    let request = v1::SweepRequest { name: name.clone() };
    client.answer(client.connection.sweeps().remove_sweep(request).await)?;
    tell(&format!("sweep {name} is removed; its runs stay"));
    Ok(Exit::Success)
}

pub async fn set_pinned(client: &Client, run: RunName, pinned: bool, note: String) -> Result {
    let request = v1::SetPinnedRequest { run: run.request().run, pinned, note };
    let answer = client.answer(client.connection.sweeps().set_pinned(request).await)?;
    let state = match (pinned, answer.thinned) {
        (true, false) => "pinned",
        (true, true) => "pinned, but the logs of its passing tests had already expired",
        (false, _) => "not pinned",
    };
    tell(&format!("run {} is {state}", answer.run));
    Ok(Exit::Success)
}

pub async fn pins(client: &Client, json: bool) -> Result {
    let answer = client.connection.sweeps().list_pins(v1::ListPinsRequest {}).await;
    let pins = Vec::<Pin>::from_wire(client.answer(answer)?.pins);
    present(&pins[..], json, report::pins_json, report::pins)
}
