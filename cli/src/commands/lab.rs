//! Commands for the lab's devices and tokens.

use crate::args::{Place, TokenCommand};
use crate::client::Client;
use crate::exit::{Exit, Failure, Result};
use crate::terminal::{present, show, tell};
use farm_agent::{Agent, Config, StartError};
use farm_model::{AgentStatus, Token, text};
use farm_proto::{Wire, v1};
use farm_state::FolderError;
use std::time::Duration;

pub async fn devices(place: &Place, json: bool) -> Result {
    let agents = match place.running_coordinator()? {
        Some(client) => client.agents().await?,
        None => without_coordinator(place).await?,
    };
    present(&agents[..], json, farm_report::devices_json, farm_report::devices)
}

/// The agents that the state folder remembers; if there are none, what `farm run` would find here.
async fn without_coordinator(place: &Place) -> Result<Vec<AgentStatus>> {
    let state = place.state()?;
    if farm_coordinator::has_database(&state) {
        let agents = place.reading(Client::agents).await?;
        if !agents.is_empty() {
            tell("no coordinator is running; these are the devices as they were last seen");
            return Ok(agents);
        }
    }
    let agent = match tokio::task::block_in_place(|| Agent::start(Config::default(), &state)) {
        Err(StartError::Folder(FolderError::InUse(folder))) => {
            return Err(Failure::incomplete(format!(
                "an agent is running on {}; give --url for its lab's devices, or see farm doctor",
                folder.display()
            )));
        }
        started => started?,
    };
    Ok(vec![AgentStatus {
        inventory: agent.inventory(),
        online: true,
        last_seen: farm_state::now(),
        power_cycles: Vec::new(),
    }])
}

pub async fn drain(client: &Client, name: String, reason: Option<String>) -> Result {
    let request = v1::SetDrainedRequest { name: name.clone(), drained: true, reason };
    client.answer(client.connection.lab().set_drained(request).await)?;
    tell(&format!("{name} takes no more work; its running tests go on to their end"));
    Ok(Exit::Success)
}

pub async fn resume(client: &Client, name: String) -> Result {
    let request = v1::SetDrainedRequest { name: name.clone(), drained: false, reason: None };
    client.answer(client.connection.lab().set_drained(request).await)?;
    tell(&format!("{name} is no longer drained"));
    warn_if_still_out(client, &name).await
}

pub async fn reserve(
    client: &Client,
    name: String,
    time: Duration,
    reason: Option<String>,
) -> Result {
    let request = v1::ReserveRequest { name: name.clone(), time_us: time.to_wire(), reason };
    let hold = client.answer(client.connection.lab().reserve(request).await)?;
    tell(&format!("{name} is {}", farm_report::hold(&Wire::from_wire(hold))));
    tell("its running tests go on to their end");
    Ok(Exit::Success)
}

pub async fn release(client: &Client, name: String) -> Result {
    let request = v1::EndReservationRequest { name: name.clone() };
    client.answer(client.connection.lab().end_reservation(request).await)?;
    tell(&format!("{name} is no longer reserved"));
    warn_if_still_out(client, &name).await
}

pub async fn retire(client: &Client, agent: String) -> Result {
    let request = v1::RetireRequest { agent: agent.clone() };
    client.answer(client.connection.lab().retire(request).await)?;
    tell(&format!("{agent} is retired; its results stay"));
    Ok(Exit::Success)
}

async fn warn_if_still_out(client: &Client, name: &str) -> Result {
    let devices = client.agents().await?.into_iter().flat_map(|agent| agent.inventory.devices);
    for device in devices.filter(|device| device.id.0 == name || device.id.agent() == name) {
        if let Some(cause) = device.out_of_service {
            tell(&format!("warning: {} is still out of service: {cause}", device.id));
        }
    }
    Ok(Exit::Success)
}

pub async fn token(client: &Client, command: TokenCommand) -> Result {
    let mut lab = client.connection.lab();
    match command {
        TokenCommand::Create { name, role } => {
            let request = v1::CreateTokenRequest { name, role: role.to_wire() };
            show(&text::printable(&client.answer(lab.create_token(request).await)?.url))?;
        }
        TokenCommand::List => {
            let tokens = client.answer(lab.list_tokens(v1::ListTokensRequest {}).await)?.tokens;
            for Token { name, role, created_at } in Vec::<Token>::from_wire(tokens) {
                let created = std::time::UNIX_EPOCH + created_at.since(Default::default());
                let created = humantime::format_rfc3339_seconds(created);
                show(&format!("{role:9}  {created}  {}", text::printable(&name)))?;
            }
        }
        TokenCommand::Revoke { name } => {
            client.answer(lab.revoke_token(v1::RevokeTokenRequest { name: name.clone() }).await)?;
            tell(&format!("the token {name} is revoked"));
        }
    }
    Ok(Exit::Success)
}
