//! The commands for pushed builds.

mod folder;
mod meter;
mod upload;

use crate::args::{BuildChange, BuildCommand, Place};
use crate::client::Client;
use crate::exit::{Exit, Result};
use crate::terminal::{present, tell};
use farm_model::{BuildId, BuildStatus};
use farm_proto::{Wire, v1};

pub async fn execute(place: &Place, command: BuildCommand) -> Result {
    match command {
        BuildCommand::Push(command) => {
            let (request, scan) = tokio::task::block_in_place(|| folder::read(command))?;
            upload::push(&place.lab()?, request, &scan).await
        }
        BuildCommand::Builds { json, change: None } => {
            place.reading(async |client| list(client, json).await).await
        }
        BuildCommand::Builds { change: Some(BuildChange::Remove { name, arch }), .. } => {
            place.changing(async |client| remove(client, name, arch).await).await
        }
    }
}

async fn list(client: &Client, json: bool) -> Result {
    let answer = client.connection.builds().list_builds(v1::ListBuildsRequest {}).await;
    let builds: Vec<BuildStatus> = Wire::from_wire(client.answer(answer)?.builds);
    present(&builds[..], json, farm_report::builds::list_json, farm_report::builds::list)
}

async fn remove(client: &Client, name: String, arch: Option<String>) -> Result {
    let answer =
        client.connection.builds().remove_builds(v1::RemoveBuildsRequest { name, arch }).await;
    for id in Vec::<BuildId>::from_wire(client.answer(answer)?.removed) {
        tell(&format!("{id} for {} is removed", id.arch));
    }
    Ok(Exit::Success)
}
