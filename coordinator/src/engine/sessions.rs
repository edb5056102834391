//! Agents' streams: who holds which name, which records are new, and what is waiting to go out.

use super::EngineState;
use crate::error::Error;
use crate::lab::access::hash;
use crate::scheduler::Event;
use crate::store::SpoolPosition;
use farm_model::{AttemptId, LogPart, SuiteError, TestSpec};
use farm_model::{DeviceId, Inventory, LeaseId, ListRequest, Order, Record, RunId};
use std::collections::{BTreeMap, BTreeSet};
use tokio::sync::{mpsc, oneshot};

pub type ListAnswer = Result<Vec<TestSpec>, SuiteError>;

pub struct Greeting {
    pub inventory: Inventory,
    pub spool_id: String,
    pub start_id: String,
    pub lab_id: String,
    pub held: Vec<LeaseId>,
}

pub enum ToAgent {
    Welcome {
        lab_id: String,
        acknowledged: u64,
    },
    Acknowledged(u64),
    Order(Order),
    List {
        ticket: u64,
        suite: String,
        pushed_build: Option<String>,
        device: DeviceId,
        request: ListRequest,
    },
    ReadLog {
        ticket: u64,
        attempt: AttemptId,
        offset: u64,
    },
}

/// Names one stream, so that what comes from a replaced one is ignored.
#[derive(Clone, PartialEq, Eq)]
pub struct Session {
    pub agent: String,
    id: String,
}

struct Link {
    session: Session,
    start_id: String,
    outbox: Outbox,
    listings: BTreeMap<u64, oneshot::Sender<ListAnswer>>,
    log_readers: BTreeMap<u64, oneshot::Sender<Option<LogPart>>>,
}

#[derive(Default)]
pub struct Sessions {
    lab_id: String,
    links: BTreeMap<String, Link>,
    spools: BTreeMap<String, SpoolPosition>,
    changed_spools: BTreeSet<String>,
    last_ticket: u64,
}

impl Sessions {
    pub fn new(lab_id: String, spools: BTreeMap<String, SpoolPosition>) -> Self {
        Self { lab_id, spools, ..Self::default() }
    }

    fn link(&mut self, session: &Session) -> Option<&mut Link> {
        self.links.get_mut(&session.agent).filter(|link| link.session == *session)
    }

    pub fn take_changed_spools(&mut self) -> Vec<(String, SpoolPosition)> {
        let changed = std::mem::take(&mut self.changed_spools).into_iter();
        changed
            .filter_map(|agent| Some((agent.clone(), self.spools.get(&agent)?.clone())))
            .collect()
    }

    /// To the streams of this moment: an agent that connects again meanwhile starts afresh, and
    /// what its broken stream has missed is made good then.
    pub fn address(
        &self,
        spools: &[(String, SpoolPosition)],
        orders: Vec<(String, Order)>,
    ) -> Outgoing {
        let outbox = |agent: &str| Some(self.links.get(agent)?.outbox.clone());
        let acknowledgements = spools.iter().filter_map(|(agent, spool)| {
            Some((outbox(agent)?, ToAgent::Acknowledged(spool.acknowledged)))
        });
        let orders = orders.into_iter();
        let orders =
            orders.filter_map(|(agent, order)| Some((outbox(&agent)?, ToAgent::Order(order))));
        acknowledgements.chain(orders).collect()
    }
}

/// Messages that wait for a commit.
pub type Outgoing = Vec<(Outbox, ToAgent)>;

/// A channel reserves room for dozens of messages, so each agent's holds only pointers.
#[derive(Clone)]
pub struct Outbox(mpsc::UnboundedSender<Box<ToAgent>>);

impl Outbox {
    pub fn send(&self, message: ToAgent) {
        let _ = self.0.send(Box::new(message));
    }
}

impl EngineState {
    pub fn greet(
        &mut self,
        greeting: Greeting,
    ) -> Result<(Session, mpsc::UnboundedReceiver<Box<ToAgent>>), Error> {
        let Greeting { inventory, spool_id, start_id, lab_id, mut held } = greeting;
        let (sessions, agent, id_hash) =
            (&mut self.sessions, inventory.agent.clone(), hash(&spool_id));
        let same_spool = sessions.spools.get(&agent).is_some_and(|spool| spool.id_hash == id_hash);
        match sessions.links.get(&agent).filter(|link| !link.outbox.0.is_closed()) {
            Some(_) if !same_spool => {
                let message =
                    format!("another agent is connected as {agent}; choose one with --name");
                return Err(Error::already_exists(message));
            }
            // A restart whose old stream has yet to time out, or a clone of the machine's disk.
            Some(link) if link.start_id != start_id => {
                let message =
                    format!("an agent with this state folder is still connected as {agent}");
                return Err(Error::unavailable(message));
            }
            _ => {}
        }
        if !same_spool {
            sessions.spools.insert(agent.clone(), SpoolPosition { id_hash, acknowledged: 0 });
            sessions.changed_spools.insert(agent.clone());
        }
        if lab_id != sessions.lab_id {
            held.clear();
        }
        let (outbox, inbox) = mpsc::unbounded_channel();
        let outbox = Outbox(outbox);
        let acknowledged = sessions.spools[&agent].acknowledged;
        outbox.send(ToAgent::Welcome { lab_id: sessions.lab_id.clone(), acknowledged });
        let session = Session { agent: agent.clone(), id: farm_state::secret() };
        let (listings, log_readers) = Default::default();
        let link = Link { session: session.clone(), start_id, outbox, listings, log_readers };
        sessions.links.insert(agent, link);
        self.handle(Event::Connected { inventory, held, new_spool: !same_spool });
        Ok((session, inbox))
    }

    /// Ignores it if the stream has been replaced.
    pub fn handle_from(&mut self, session: &Session, event: Event) {
        if self.sessions.link(session).is_some() {
            self.handle(event);
        }
    }

    /// A record without content is of a kind that only a later version knows.
    pub fn take_records(&mut self, session: &Session, records: Vec<(u64, Option<Record>)>) {
        // What is not committed must never be acknowledged.
        if self.sessions.link(session).is_none() || self.numbers.is_none() {
            return;
        }
        for (number, record) in records {
            let spool = self.sessions.spools.entry(session.agent.clone()).or_default();
            if number > spool.acknowledged {
                spool.acknowledged = number;
                if let Some(record) = record {
                    self.handle(Event::Reported(session.agent.clone(), record));
                }
            }
        }
        self.sessions.changed_spools.insert(session.agent.clone());
    }

    pub fn disconnect(&mut self, session: &Session) {
        if self.sessions.link(session).is_some() {
            self.sessions.links.remove(&session.agent);
            self.handle(Event::Disconnected(session.agent.clone()));
        }
    }

    /// The answer is dropped if the device's agent is not connected, or leaves first.
    pub fn ask_for_listing(
        &mut self,
        device: DeviceId,
        suite: String,
        pushed_build: Option<String>,
        request: ListRequest,
    ) -> oneshot::Receiver<ListAnswer> {
        let (answer, receiver) = oneshot::channel();
        self.sessions.last_ticket += 1;
        let ticket = self.sessions.last_ticket;
        if let Some(link) = self.sessions.links.get_mut(device.agent()) {
            link.listings.insert(ticket, answer);
            link.outbox.send(ToAgent::List { ticket, suite, pushed_build, device, request });
        }
        receiver
    }

    pub fn take_listing(&mut self, session: &Session, ticket: u64, listing: ListAnswer) {
        if let Some(answer) = self.sessions.link(session).and_then(|l| l.listings.remove(&ticket)) {
            let _ = answer.send(listing);
        }
    }

    /// The answer is none unless the attempt is running, and is dropped like a listing's.
    pub fn ask_for_log(
        &mut self,
        agent: &str,
        attempt: AttemptId,
        offset: u64,
    ) -> oneshot::Receiver<Option<LogPart>> {
        let (answer, receiver) = oneshot::channel();
        self.sessions.last_ticket += 1;
        let ticket = self.sessions.last_ticket;
        if let Some(link) = self.sessions.links.get_mut(agent) {
            link.log_readers.retain(|_, reader| !reader.is_closed());
            link.log_readers.insert(ticket, answer);
            link.outbox.send(ToAgent::ReadLog { ticket, attempt, offset });
        }
        receiver
    }

    pub fn take_log(&mut self, session: &Session, ticket: u64, part: Option<LogPart>) {
        if let Some(answer) =
            self.sessions.link(session).and_then(|l| l.log_readers.remove(&ticket))
        {
            let _ = answer.send(part);
        }
    }

    /// The open run of a lease, if the lease is this spool's.
    pub fn run_of_upload(&self, agent: &str, spool_id: &str, lease: LeaseId) -> Option<RunId> {
        self.sessions.spools.get(agent).filter(|spool| spool.id_hash == hash(spool_id))?;
        self.scheduler.run_of_lease(agent, lease)
    }
}
