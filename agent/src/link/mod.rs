//! The agent's one stream to the coordinator.

mod coordinators;
mod listing;
mod logs;

use crate::board::Wish;
use crate::shared::Core;
use crate::{lock, pushed, spool};
use coordinators::Coordinators;
use farm_model::{LeaseId, Record, Release};
use farm_proto::v1::{self, agent_message::Body as Up, coordinator_message::Body as Down};
use farm_proto::{Connection, FarmUrl, Wire, describe};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Code, Status, Streaming};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// The least time between two messages, so that quick tests share a sync here and a commit there.
const GATHERING: Duration = Duration::from_millis(10);
/// Long enough for a slot's next start to join its last result, and share its sync and commit.
const HANDOVER: Duration = Duration::from_millis(2);
/// The oldest revision of the protocol that this agent can work with.
const OLDEST_REVISION: u32 = 1;

const REFUSALS: &[Code] = &[
    Code::Unauthenticated,
    Code::PermissionDenied,
    Code::AlreadyExists,
    Code::FailedPrecondition,
    Code::InvalidArgument,
];

/// The coordinator will not have this agent, and trying again would not help.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(String);

#[derive(Clone)]
struct Uplink(mpsc::Sender<v1::AgentMessage>);

impl Uplink {
    async fn send(&self, body: Up) -> Result<(), Status> {
        self.room().await?.send(v1::AgentMessage { body: Some(body) });
        Ok(())
    }

    /// Several tasks do this, and an older inventory must never overtake a newer one.
    async fn send_inventory(&self, core: &Core) -> Result<(), Status> {
        let room = self.room().await?;
        let inventory = core.inventory.borrow();
        room.send(v1::AgentMessage { body: Some(Up::Inventory(inventory.clone().to_wire())) });
        Ok(())
    }

    async fn room(&self) -> Result<mpsc::Permit<'_, v1::AgentMessage>, Status> {
        if let Ok(room) = self.0.reserve().await {
            return Ok(room);
        }
        // The reading side learns why the stream has closed, so let that end first.
        tokio::time::sleep(LONGEST_PAUSE).await;
        Err(Status::unavailable("the stream has closed"))
    }
}

pub async fn serve(core: &Arc<Core>, url: &FarmUrl) -> Refusal {
    let start_id = farm_state::secret();
    let known = Coordinators::new(core.folder.path(), url);
    let coordinator = watch::Sender::new(known.url());
    // Ends when this does.
    let mut supplier = tokio::task::JoinSet::new();
    supplier.spawn(pushed::supply(core.clone(), coordinator.subscribe()));
    let (mut pause, mut last_cause) = (FIRST_PAUSE, String::new());
    loop {
        let url = &coordinator.borrow().clone();
        let connection = match Connection::new(url) {
            Ok(connection) => connection,
            Err(cause) => return Refusal(cause),
        };
        let Err(status) = tokio::select! {
            end = converse(core, &connection, url, &start_id) => end,
            never = connection.learn_addresses(|url| known.remember(url)) => Ok(never),
        };
        coordinator.send_replace(connection.url());
        let cause = describe(&status);
        if REFUSALS.contains(&status.code()) {
            return Refusal(format!("the coordinator at {url} refuses this agent: {cause}"));
        }
        if core.joined.send_replace(false) {
            (pause, last_cause) = (FIRST_PAUSE, String::new());
        }
        if cause != last_cause {
            tracing::warn!("no link to the coordinator at {url}: {cause}; trying again");
        }
        tokio::time::sleep(pause).await;
        (pause, last_cause) = ((pause * 2).min(LONGEST_PAUSE), cause);
    }
}

fn held_leases(core: &Core) -> BTreeSet<LeaseId> {
    let board = lock(&core.board);
    board.leases().chain(core.spool.leases()).collect()
}

async fn converse(
    core: &Arc<Core>,
    connection: &Connection,
    url: &FarmUrl,
    start_id: &str,
) -> Result<std::convert::Infallible, Status> {
    let (sender, receiver) = mpsc::channel(4);
    let uplink = Uplink(sender);
    let mut downlink =
        connection.agents().connect(ReceiverStream::new(receiver)).await?.into_inner();
    let mut inventory = core.inventory.subscribe();
    let ((spool_id, lab_id), held) = (core.spool.ids(), held_leases(core));
    let hello = v1::Hello {
        oldest_revision: OLDEST_REVISION,
        inventory: inventory.borrow_and_update().clone().to_wire(),
        spool_id,
        start_id: start_id.into(),
        lab_id: lab_id.clone(),
        held: held.clone().to_wire(),
        sent_at: farm_state::now().0,
    };
    uplink.send(Up::Hello(hello)).await?;
    let Some(Down::Welcome(welcome)) = downlink.message().await?.and_then(|message| message.body)
    else {
        return Err(Status::unavailable("the stream closed before the welcome"));
    };
    let same_lab = welcome.lab_id == lab_id;
    if !same_lab {
        if !held.is_empty() {
            tracing::warn!("this is another lab than before: the work for that one is dropped");
        }
        core.withdraw(Wish::Stop, |_| true);
        core.until_idle().await;
        core.spool.join_lab(welcome.lab_id);
    }
    core.spool.acknowledge(welcome.acknowledged);
    // Their last records count as committed. Should that be wrong, as with a spool from an old
    // copy of the disk, the coordinator would wait for ever; saying it again is harmless.
    let ended = &held - &held_leases(core);
    core.spool.append(
        ended.into_iter().filter(|_| same_lab).map(|id| Record::Released(id, Release::Returned)),
    );
    core.joined.send_replace(true);
    tracing::info!("{} has joined the coordinator at {url}", core.name);
    tokio::select! {
        biased;
        end = listen(core, downlink, &uplink) => end,
        end = report(core, connection, &uplink, inventory, welcome.acknowledged) => end,
    }
}

async fn listen(
    core: &Arc<Core>,
    mut downlink: Streaming<v1::CoordinatorMessage>,
    uplink: &Uplink,
) -> Result<std::convert::Infallible, Status> {
    while let Some(message) = downlink.message().await? {
        match message.body {
            Some(Down::Acknowledged(number)) => core.spool.acknowledge(number),
            Some(Down::Lease(lease)) => core.accept(Wire::from_wire(lease)),
            Some(Down::Recall(id)) => core.withdraw(Wish::Shorten, |lease| lease.id.0 == id),
            Some(Down::Revoke(id)) => core.withdraw(Wish::Stop, |lease| lease.id.0 == id),
            Some(Down::ListTests(asked)) => {
                drop(tokio::spawn(listing::answer(core.clone(), asked, uplink.clone())))
            }
            Some(Down::Stock(v1::Stock { number, builds })) => {
                core.want(Wire::from_wire(builds));
                uplink.send_inventory(core).await?;
                uplink.send(Up::StockNoted(number)).await?;
            }
            Some(Down::Welcome(_)) | None => {}
        }
    }
    Err(Status::unavailable("the coordinator has closed the stream"))
}

/// Sends the spool's records as they come, and the inventory whenever it changes.
async fn report(
    core: &Arc<Core>,
    connection: &Connection,
    uplink: &Uplink,
    mut inventory: watch::Receiver<farm_model::Inventory>,
    mut sent: u64,
) -> Result<std::convert::Infallible, Status> {
    let mut changes = core.spool.changes.subscribe();
    loop {
        changes.mark_unchanged();
        let records = core.spool.after(sent);
        // First, so that the coordinator never takes a sick device's results for a well one's.
        if inventory.has_changed().unwrap_or(false) {
            inventory.mark_unchanged();
            uplink.send_inventory(core).await?;
        }
        let Some(last) = records.last().map(|record| record.number) else {
            tokio::select! {
                _ = changes.changed() => tokio::time::sleep(HANDOVER).await,
                _ = inventory.changed() => inventory.mark_changed(),
            }
            continue;
        };
        let syncer = core.clone();
        let _ = tokio::task::spawn_blocking(move || syncer.spool.sync(last)).await;
        for attempt in records.iter().flat_map(spool::uploads).collect::<Vec<_>>() {
            logs::deliver_log(core, connection, attempt).await?;
        }
        uplink.send(Up::Records(v1::Records { records })).await?;
        sent = last;
        tokio::time::sleep(GATHERING).await;
    }
}
