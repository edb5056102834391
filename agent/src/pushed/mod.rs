//! Pushed builds on this machine: which are wanted, and how far each has come.
//!
//! The coordinator says which builds open runs need. `fetch` brings each into the `cache`, and
//! `load` makes a suite or devices of its working `copy`. One that is damaged goes round again.

mod cache;
mod copy;
mod fetch;
mod load;

pub use copy::WorkingCopy;
pub use fetch::supply;

use crate::lock;
use crate::offer::{LocalDevice, Suite};
use crate::shared::Core;
use farm_model::{BuildId, HeldBuild};
use load::Loaded;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::sync::Notify;

/// A test that spoils its own build each time that it runs must not keep its run open for ever.
const MOST_REPAIRS: u32 = 3;
const RETRY_PAUSE: Duration = Duration::from_secs(30);
/// `farm devices` shows a fault this long, though no run needs the build any more.
const FAULT_MEMORY: Duration = Duration::from_secs(3600);
const MOST_OLD_FAULTS: usize = 16;

#[derive(Default)]
pub struct Stock {
    items: Mutex<BTreeMap<BuildId, Item>>,
    /// Wakes the task that fetches.
    changed: Notify,
}

struct Item {
    wanted: bool,
    state: State,
    repairs: u32,
}

enum State {
    Pending,
    Ready(Loaded),
    Faulty(Fault),
}

struct Fault {
    cause: String,
    since: Instant,
    may_pass: bool,
}

impl Fault {
    /// The build is tried again after a pause.
    fn passing(cause: impl ToString) -> Self {
        Self { may_pass: true, ..Self::lasting(cause) }
    }

    fn lasting(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), since: Instant::now(), may_pass: false }
    }
}

impl Item {
    fn loaded(&self) -> Option<&Loaded> {
        if let State::Ready(loaded) = &self.state { Some(loaded) } else { None }
    }

    fn fault(&self) -> Option<&Fault> {
        if let State::Faulty(fault) = &self.state { Some(fault) } else { None }
    }

    fn review(&mut self, id: &BuildId) {
        if let Some(file) = self.loaded().and_then(|loaded| loaded.copy.damage()) {
            tracing::warn!("{id} is damaged here: {file} has changed");
            self.state = match self.repairs < MOST_REPAIRS {
                true => State::Pending,
                false => {
                    State::Faulty(Fault::lasting(format!("something there keeps changing {file}")))
                }
            };
            self.repairs += 1;
        } else if self.fault().is_some_and(|f| f.may_pass && f.since.elapsed() > RETRY_PAUSE) {
            self.state = State::Pending;
        }
    }
}

impl Stock {
    /// What the inventory says: the builds, and the devices of those that are drivers.
    pub fn describe(&self) -> (Vec<HeldBuild>, Vec<Arc<LocalDevice>>) {
        let items = lock(&self.items);
        let held = items.iter().map(|(id, item)| HeldBuild {
            id: id.clone(),
            ready: item.loaded().is_some(),
            fault: item.fault().map(|fault| fault.cause.clone()),
        });
        let devices = items.values().filter_map(Item::loaded).flat_map(|loaded| &loaded.devices);
        (held.collect(), devices.cloned().collect())
    }

    pub fn find_device(&self, picks: impl Fn(&LocalDevice) -> bool) -> Option<Arc<LocalDevice>> {
        let items = lock(&self.items);
        let mut devices =
            items.values().filter_map(Item::loaded).flat_map(|loaded| &loaded.devices);
        devices.find(|local| picks(local)).cloned()
    }

    pub fn suite(&self, name: &str, digest: &str) -> Option<Arc<Suite>> {
        let items = lock(&self.items);
        let mut named = items.iter().filter(|(id, _)| id.name == name && id.digest == digest);
        named.find_map(|(_, item)| item.loaded()?.suite.clone())
    }

    fn wanted(&self) -> Vec<BuildId> {
        lock(&self.items).iter().filter(|(_, item)| item.wanted).map(|(id, _)| id.clone()).collect()
    }

    fn is_pending(&self, id: &BuildId) -> bool {
        lock(&self.items).get(id).is_some_and(|item| matches!(item.state, State::Pending))
    }

    async fn next_pending(&self) -> BuildId {
        loop {
            if let Some(id) = self.wanted().into_iter().find(|id| self.is_pending(id)) {
                return id;
            }
            self.changed.notified().await;
        }
    }
}

impl Core {
    /// Takes the coordinator's word for which builds are needed, if this agent's owner allows any.
    pub fn want(&self, mut builds: Vec<BuildId>) {
        builds
            .retain(|id| self.config.allow_pushed && farm_model::check_name("", &id.name).is_ok());
        let mut items = lock(&self.stock.items);
        let mut old_faults = 0;
        items.retain(|id, item| {
            item.wanted = builds.contains(id);
            // A fault is forgotten once its name is asked for again, which gives it a fresh try.
            let is_asked_for = builds.iter().any(|other| other.name == id.name);
            match item.fault() {
                None => item.wanted,
                Some(_) => {
                    old_faults += 1;
                    !is_asked_for && old_faults <= MOST_OLD_FAULTS
                }
            }
        });
        for id in builds {
            items.entry(id).or_insert(Item { wanted: true, state: State::Pending, repairs: 0 });
        }
        drop(items);
        self.stock.changed.notify_one();
        self.publish();
    }

    /// Takes damaged builds out of service until they are restored, and tries failed ones again.
    pub fn review_stock(&self) {
        let loaded: Vec<_> =
            lock(&self.stock.items).values().filter_map(Item::loaded).cloned().collect();
        loaded.iter().for_each(Loaded::inspect);
        let mut items = lock(&self.stock.items);
        items.retain(|_, item| {
            item.wanted || item.fault().is_some_and(|f| f.since.elapsed() < FAULT_MEMORY)
        });
        items.iter_mut().filter(|(_, item)| item.wanted).for_each(|(id, item)| item.review(id));
        self.stock.changed.notify_one();
    }

    fn settle(&self, id: &BuildId, outcome: Result<Loaded, Fault>) {
        if let Some(item) = lock(&self.stock.items).get_mut(id) {
            match &outcome {
                Ok(_) => tracing::info!("{id} is ready"),
                Err(fault) => tracing::warn!("{id} cannot be used here: {}", fault.cause),
            }
            item.state = outcome.map_or_else(State::Faulty, State::Ready);
        }
        self.publish();
    }
}
