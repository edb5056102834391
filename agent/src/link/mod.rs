//! The agent's one stream to the coordinator.

mod coordinators;
mod listing;
mod logs;

use crate::board::Directive;
use crate::leases::Leases;
use crate::machine::Machine;
use crate::offer::Offer;
use crate::{lock, pushed, spool};
use backon::{BackoffBuilder, ExponentialBuilder};
use coordinators::Coordinators;
use farm_model::{AttemptId, Inventory, Lease, Record, Release};
use farm_proto::v1::{self, agent_message::Body as Up, coordinator_message::Body as Down};
use farm_proto::{Connection, FarmUrl, Wire, describe};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Code, Status, Streaming};

const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const RECONNECTION: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(LONGEST_PAUSE)
    .without_max_times();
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
    async fn send_inventory(&self, offer: &Offer) -> Result<(), Status> {
        let room = self.room().await?;
        let inventory = offer.inventory.borrow();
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

pub struct Link {
    pub machine: Arc<Machine>,
    pub offer: Arc<Offer>,
    pub leases: Arc<Leases>,
    /// Whether the coordinator has welcomed this agent.
    pub joined: watch::Sender<bool>,
}

impl Link {
    pub async fn serve(&self, url: &FarmUrl) -> Refusal {
        let start_id = farm_state::secret();
        let known = Coordinators::new(self.machine.folder.path(), url);
        let coordinator = watch::Sender::new(known.url());
        // Ends when this does.
        let mut fetcher = tokio::task::JoinSet::new();
        let (machine, offer) = (self.machine.clone(), self.offer.clone());
        fetcher.spawn(pushed::fetch_wanted(machine, offer, coordinator.subscribe()));
        let (mut pauses, mut last_cause) = (RECONNECTION.build(), String::new());
        loop {
            let url = &coordinator.borrow().clone();
            let connection = match Connection::new(url) {
                Ok(connection) => connection,
                Err(cause) => return Refusal(cause),
            };
            let Err(status) = tokio::select! {
                end = self.converse(&connection, url, &start_id) => end,
                never = connection.learn_addresses(|url| known.remember(url)) => Ok(never),
            };
            coordinator.send_replace(connection.url());
            let cause = describe(&status);
            if REFUSALS.contains(&status.code()) {
                return Refusal(format!("the coordinator at {url} refuses this agent: {cause}"));
            }
            if self.joined.send_replace(false) {
                (pauses, last_cause) = (RECONNECTION.build(), String::new());
            }
            if cause != last_cause {
                tracing::warn!("no link to the coordinator at {url}: {cause}; trying again");
            }
            last_cause = cause;
            tokio::time::sleep(pauses.next().unwrap_or(LONGEST_PAUSE)).await;
        }
    }

    async fn converse(
        &self,
        connection: &Connection,
        url: &FarmUrl,
        start_id: &str,
    ) -> Result<Infallible, Status> {
        let (leases, spool) = (&self.leases, &self.machine.spool);
        let (sender, receiver) = mpsc::channel(4);
        let uplink = Uplink(sender);
        let mut downlink =
            connection.agents().connect(ReceiverStream::new(receiver)).await?.into_inner();
        let mut inventory = self.offer.inventory.subscribe();
        let ((spool_id, lab_id), held) = (spool.ids(), leases.held());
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
        let Some(Down::Welcome(welcome)) = downlink.message().await?.and_then(|m| m.body) else {
            return Err(Status::unavailable("the stream closed before the welcome"));
        };
        let same_lab = welcome.lab_id == lab_id;
        if !same_lab {
            if !held.is_empty() {
                tracing::warn!("this is another lab than before: the work for that one is dropped");
            }
            leases.withdraw_all(Directive::Stop).await;
            spool.join_lab(welcome.lab_id);
        }
        spool.acknowledge(welcome.acknowledged);
        // Their last records count as committed. Should that be wrong, as with a spool from an old
        // copy of the disk, the coordinator would wait for ever; saying it again is harmless.
        let ended = (&held - &leases.held()).into_iter().filter(|_| same_lab);
        spool.append(ended.map(|id| Record::Released(id, Release::Returned)));
        self.joined.send_replace(true);
        tracing::info!("{} has joined the coordinator at {url}", self.machine.name);
        tokio::select! {
            biased;
            end = self.listen(downlink, &uplink) => end,
            end = self.report(connection, &uplink, inventory, welcome.acknowledged) => end,
        }
    }

    async fn listen(
        &self,
        mut downlink: Streaming<v1::CoordinatorMessage>,
        uplink: &Uplink,
    ) -> Result<Infallible, Status> {
        let Self { offer, leases, machine, .. } = self;
        while let Some(message) = downlink.message().await? {
            match message.body {
                Some(Down::Acknowledged(number)) => machine.spool.acknowledge(number),
                Some(Down::Lease(lease)) => {
                    let lease = Lease::from_wire(lease);
                    let returned = Record::Released(lease.id, Release::Returned);
                    match offer.job(lease) {
                        Some(job) => leases.add(job),
                        None => _ = machine.spool.append([returned]),
                    }
                }
                Some(Down::Recall(id)) => leases.withdraw(Directive::Shorten, |l| l.id.0 == id),
                Some(Down::Revoke(id)) => leases.withdraw(Directive::Stop, |l| l.id.0 == id),
                Some(Down::ListTests(asked)) => {
                    tokio::spawn(listing::answer(offer.clone(), asked, uplink.clone()));
                }
                Some(Down::Stock(v1::Stock { number, mut builds, variants })) => {
                    builds.retain(|_| machine.config.allow_pushed);
                    offer.pushed.want(Wire::from_wire(builds));
                    let own = offer.inventory.borrow().clone();
                    offer.variants.want(&own, Wire::from_wire(variants));
                    offer.publish();
                    let prober = offer.clone();
                    tokio::task::spawn_blocking(move || prober.refresh_variants());
                    uplink.send_inventory(offer).await?;
                    uplink.send(Up::StockNoted(number)).await?;
                }
                Some(Down::ReadLog(v1::ReadLog { ticket, attempt, offset })) => {
                    let AttemptId { lease, position } = Wire::from_wire(attempt);
                    let job = leases.board().running(lease);
                    let part = job.and_then(|job| lock(&job.live_log).read(position, offset));
                    uplink.send(Up::LiveLog(v1::LiveLog { ticket, part: part.to_wire() })).await?;
                }
                Some(Down::Welcome(_)) | None => {}
            }
        }
        Err(Status::unavailable("the coordinator has closed the stream"))
    }

    /// Sends the spool's records as they come, and the inventory whenever it changes.
    async fn report(
        &self,
        connection: &Connection,
        uplink: &Uplink,
        mut inventory: watch::Receiver<Inventory>,
        mut sent: u64,
    ) -> Result<Infallible, Status> {
        let mut changes = self.machine.spool.changes.subscribe();
        loop {
            changes.mark_unchanged();
            let records = self.machine.spool.after(sent);
            // First, so that the coordinator never takes a sick device's results for a well one's.
            if inventory.has_changed().unwrap_or(false) {
                inventory.mark_unchanged();
                uplink.send_inventory(&self.offer).await?;
            }
            let Some(last) = records.last().map(|record| record.number) else {
                tokio::select! {
                    _ = changes.changed() => tokio::time::sleep(HANDOVER).await,
                    _ = inventory.changed() => inventory.mark_changed(),
                }
                continue;
            };
            let machine = self.machine.clone();
            let _ = tokio::task::spawn_blocking(move || machine.spool.sync(last)).await;
            for attempt in records.iter().flat_map(spool::uploads).collect::<Vec<_>>() {
                logs::deliver(&self.machine, connection, attempt).await?;
            }
            uplink.send(Up::Records(v1::Records { records })).await?;
            sent = last;
            tokio::time::sleep(GATHERING).await;
        }
    }
}
