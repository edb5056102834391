//! The service that agents dial.

use super::{Answer, Services, Sink, Stream, logs};
use crate::engine::{Engine, Greeting, ListAnswer, Session, ToAgent};
use crate::limits;
use crate::scheduler::Event;
use farm_model::{Inventory, Record, Role, TestSpec};
use farm_proto::v1::{self, agent_message, agents_server::Agents, coordinator_message::Body};
use farm_proto::{MAX_MESSAGE_BYTES, REVISION, Wire};
use std::collections::HashMap;
use std::time::Duration;
use tokio::sync::mpsc;
use tonic::{Request, Response, Status, Streaming};

const HELLO_PATIENCE: Duration = Duration::from_secs(30);

#[tonic::async_trait]
impl Agents for Services {
    type ConnectStream = Stream<v1::CoordinatorMessage>;

    async fn connect(
        &self,
        request: Request<Streaming<v1::AgentMessage>>,
    ) -> Answer<Self::ConnectStream> {
        let caller = self.check(&request, Role::Agent)?;
        self.stream(caller, |lab, sink| converse(lab.engine, request.into_inner(), sink))
    }

    async fn upload_log(
        &self,
        request: Request<Streaming<v1::LogChunk>>,
    ) -> Answer<v1::UploadLogResponse> {
        let caller = self.check(&request, Role::Agent)?;
        tokio::select! {
            status = self.cut_off(caller) => Err(status),
            stored = logs::receive(&self.lab, request.into_inner()) => {
                stored.map(|()| Response::new(v1::UploadLogResponse {}))
            }
        }
    }
}

/// Tells the engine that a stream has ended, however its task does.
struct Parting(Engine, Session);

impl Drop for Parting {
    fn drop(&mut self) {
        let (engine, session) = (self.0.clone(), self.1.clone());
        tracing::info!("agent {} has left", session.agent);
        tokio::spawn(async move { engine.post(move |core| core.disconnect(&session)).await });
    }
}

async fn converse(
    engine: Engine,
    mut incoming: Streaming<v1::AgentMessage>,
    sink: Sink<v1::CoordinatorMessage>,
) -> Result<(), Status> {
    let first =
        tokio::time::timeout(HELLO_PATIENCE, incoming.message()).await.unwrap_or(Ok(None))?;
    let Some(agent_message::Body::Hello(hello)) = first.and_then(|message| message.body) else {
        return Err(Status::invalid_argument("the stream must open with Hello"));
    };
    let clock_offset = farm_state::now().0.saturating_sub(hello.sent_at);
    let greeting = greeting(hello)?;
    let greeted = engine.clone();
    // In a task of its own, so that a stream that breaks meanwhile is still seen to part.
    let greeted = tokio::spawn(async move {
        let (session, outgoing) = greeted.call(|core| core.greet(greeting)).await??;
        tracing::info!("agent {} has joined", session.agent);
        Ok::<_, Status>((Parting(greeted, session), outgoing))
    });
    let (parting, outgoing) =
        greeted.await.map_err(|error| Status::internal(error.to_string()))??;
    tokio::select! {
        end = listen(&engine, &parting.1, incoming, clock_offset) => end,
        end = speak(outgoing, sink) => end,
    }
}

fn greeting(hello: v1::Hello) -> Result<Greeting, Status> {
    let v1::Hello { oldest_revision, inventory, spool_id, start_id, lab_id, held, .. } = hello;
    let inventory = Inventory::from_wire(inventory);
    if oldest_revision > REVISION {
        return Err(Status::failed_precondition(format!(
            "this agent (farm {}) needs a newer coordinator than farm {}; upgrade the coordinator",
            inventory.farm_version,
            env!("CARGO_PKG_VERSION"),
        )));
    }
    limits::check_inventory(&inventory).map_err(Status::invalid_argument)?;
    Ok(Greeting { inventory, spool_id, start_id, lab_id, held: Wire::from_wire(held) })
}

async fn listen(
    engine: &Engine,
    session: &Session,
    mut incoming: Streaming<v1::AgentMessage>,
    clock_offset: i64,
) -> Result<(), Status> {
    let mut listings = Listings::default();
    while let Some(message) = incoming.message().await? {
        let session = session.clone();
        match message.body {
            Some(agent_message::Body::Records(v1::Records { records })) => {
                let convert = |record: v1::Record| {
                    (record.number, record.into_model().map(|r| on_our_clock(r, clock_offset)))
                };
                let records = records.into_iter().map(convert).collect();
                engine.post(move |core| core.take_records(&session, records)).await;
            }
            Some(agent_message::Body::Inventory(inventory)) => {
                let inventory =
                    Inventory { agent: session.agent.clone(), ..Wire::from_wire(inventory) };
                limits::check_inventory(&inventory).map_err(Status::invalid_argument)?;
                let event = Event::InventoryChanged(inventory);
                engine.post(move |core| core.handle_from(&session, event)).await;
            }
            Some(agent_message::Body::Listing(listing)) => {
                let Some((ticket, listing)) = listings.add(listing)? else { continue };
                engine.post(move |core| core.take_listing(&session, ticket, listing)).await;
            }
            Some(agent_message::Body::StockNoted(number)) => {
                let event = Event::PrepareNoted(session.agent.clone(), number);
                engine.post(move |core| core.handle_from(&session, event)).await;
            }
            Some(agent_message::Body::LiveLog(v1::LiveLog { ticket, part })) => {
                engine
                    .post(move |core| core.take_log(&session, ticket, Wire::from_wire(part)))
                    .await;
            }
            Some(agent_message::Body::Hello(_)) | None => {}
        }
    }
    Ok(())
}

/// The listings of which only a part has come, by ticket, each with its size so far.
#[derive(Default)]
struct Listings(HashMap<u64, (usize, Vec<TestSpec>)>);

impl Listings {
    /// Returns the listing with its ticket once it is whole.
    fn add(&mut self, part: v1::Listing) -> Result<Option<(u64, ListAnswer)>, Status> {
        let (ticket, more) = (part.ticket, part.more);
        let (bytes, mut tests) = self.0.remove(&ticket).unwrap_or_default();
        let bytes = bytes + part.tests.iter().map(prost::Message::encoded_len).sum::<usize>();
        if bytes > MAX_MESSAGE_BYTES {
            return Err(Status::invalid_argument("a suite's listing may take up to 64 MiB"));
        }
        match ListAnswer::from_wire(part) {
            Ok(part) => tests.extend(part),
            fault => return Ok(Some((ticket, fault))),
        }
        if more {
            self.0.insert(ticket, (bytes, tests));
            return Ok(None);
        }
        Ok(Some((ticket, Ok(tests))))
    }
}

fn on_our_clock(mut record: Record, offset: i64) -> Record {
    if let Record::Results(results) = &mut record {
        for attempt in &mut results.attempts {
            attempt.started_at.0 = attempt.started_at.0.saturating_add(offset);
        }
    }
    record
}

async fn speak(
    mut outgoing: mpsc::UnboundedReceiver<Box<ToAgent>>,
    sink: Sink<v1::CoordinatorMessage>,
) -> Result<(), Status> {
    while let Some(message) = outgoing.recv().await {
        let body = match *message {
            ToAgent::Welcome { lab_id, acknowledged } => {
                Body::Welcome(v1::Welcome { lab_id, acknowledged })
            }
            ToAgent::Acknowledged(number) => Body::Acknowledged(number),
            ToAgent::Order(order) => order.into(),
            ToAgent::List { ticket, suite, pushed_build, device, request } => {
                let (device, request) = (device.0, request.to_wire());
                Body::ListTests(v1::ListTests { ticket, suite, device, request, pushed_build })
            }
            ToAgent::ReadLog { ticket, attempt, offset } => {
                Body::ReadLog(v1::ReadLog { ticket, attempt: attempt.to_wire(), offset })
            }
        };
        sink.send(v1::CoordinatorMessage { body: Some(body) }).await?;
    }
    Err(Status::unavailable("the coordinator has closed this stream"))
}
