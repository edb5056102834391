//! Pushed builds on this machine: which are wanted, and how far each has come.
//!
//! The coordinator says which builds open runs need. `fetch` brings each into the `cache`, and
//! `load` makes a suite or devices of its working `copy`. One that is damaged goes round again.

mod cache;
mod copy;
mod fetch;
mod load;

pub use copy::WorkingCopy;
pub use fetch::fetch_wanted;

use crate::lock;
use crate::offer::{LocalDevice, Suite};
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
pub struct PushedBuilds {
    builds: Mutex<BTreeMap<BuildId, PushedBuild>>,
    /// Wakes the task that fetches.
    changed: Notify,
}

struct PushedBuild {
    wanted: bool,
    state: BuildState,
    repairs: u32,
}

enum BuildState {
    Pending,
    Ready(Loaded),
    Faulty(BuildFault),
}

struct BuildFault {
    cause: String,
    since: Instant,
    may_pass: bool,
}

impl BuildFault {
    /// The build is tried again after a pause.
    fn passing(cause: impl ToString) -> Self {
        Self { may_pass: true, ..Self::lasting(cause) }
    }

    fn lasting(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), since: Instant::now(), may_pass: false }
    }
}

impl PushedBuild {
    fn loaded(&self) -> Option<&Loaded> {
        if let BuildState::Ready(loaded) = &self.state { Some(loaded) } else { None }
    }

    fn fault(&self) -> Option<&BuildFault> {
        if let BuildState::Faulty(fault) = &self.state { Some(fault) } else { None }
    }

    fn review(&mut self, id: &BuildId) {
        if let Some(file) = self.loaded().and_then(|loaded| loaded.copy.damage()) {
            tracing::warn!("{id} is damaged here: {file} has changed");
            self.state = match self.repairs < MOST_REPAIRS {
                true => BuildState::Pending,
                false => BuildState::Faulty(BuildFault::lasting(format!(
                    "something there keeps changing {file}"
                ))),
            };
            self.repairs += 1;
        } else if self.loaded().is_some_and(Loaded::is_outdated)
            || self.fault().is_some_and(|f| f.may_pass && f.since.elapsed() > RETRY_PAUSE)
        {
            self.state = BuildState::Pending;
        }
    }
}

impl PushedBuilds {
    /// What the inventory says: the builds, and the devices of those that are drivers.
    pub fn describe(&self) -> (Vec<HeldBuild>, Vec<Arc<LocalDevice>>) {
        let builds = lock(&self.builds);
        let held = builds.iter().map(|(id, build)| HeldBuild {
            id: id.clone(),
            ready: build.loaded().is_some(),
            fault: build.fault().map(|fault| fault.cause.clone()),
        });
        let devices =
            builds.values().filter_map(PushedBuild::loaded).flat_map(|loaded| &loaded.devices);
        (held.collect(), devices.cloned().collect())
    }

    pub fn suite(&self, name: &str, digest: &str) -> Option<Arc<Suite>> {
        let builds = lock(&self.builds);
        let mut named = builds.iter().filter(|(id, _)| id.name == name && id.digest == digest);
        named.find_map(|(_, build)| build.loaded()?.suite.clone())
    }

    fn wanted(&self) -> Vec<BuildId> {
        lock(&self.builds)
            .iter()
            .filter(|(_, build)| build.wanted)
            .map(|(id, _)| id.clone())
            .collect()
    }

    fn is_pending(&self, id: &BuildId) -> bool {
        lock(&self.builds).get(id).is_some_and(|build| matches!(build.state, BuildState::Pending))
    }

    async fn next_pending(&self) -> BuildId {
        loop {
            if let Some(id) = self.wanted().into_iter().find(|id| self.is_pending(id)) {
                return id;
            }
            self.changed.notified().await;
        }
    }

    /// Takes the coordinator's word for which builds are needed.
    pub fn want(&self, mut wanted: Vec<BuildId>) {
        wanted.retain(|id| farm_model::check_name("", &id.name).is_ok());
        let mut builds = lock(&self.builds);
        let mut old_faults = 0;
        builds.retain(|id, build| {
            build.wanted = wanted.contains(id);
            // A fault is forgotten once its name is asked for again, which gives it a fresh try.
            let is_asked_for = wanted.iter().any(|other| other.name == id.name);
            match build.fault() {
                None => build.wanted,
                Some(_) => {
                    old_faults += 1;
                    !is_asked_for && old_faults <= MOST_OLD_FAULTS
                }
            }
        });
        for id in wanted {
            builds.entry(id).or_insert(PushedBuild {
                wanted: true,
                state: BuildState::Pending,
                repairs: 0,
            });
        }
        self.changed.notify_one();
    }

    /// Takes damaged builds out of service until they are restored, and tries failed ones again.
    pub fn review(&self) {
        let loaded: Vec<_> =
            lock(&self.builds).values().filter_map(PushedBuild::loaded).cloned().collect();
        loaded.iter().for_each(Loaded::inspect);
        let mut builds = lock(&self.builds);
        builds.retain(|_, build| {
            build.wanted || build.fault().is_some_and(|f| f.since.elapsed() < FAULT_MEMORY)
        });
        builds
            .iter_mut()
            .filter(|(_, build)| build.wanted)
            .for_each(|(id, build)| build.review(id));
        self.changed.notify_one();
    }

    fn settle(&self, id: &BuildId, outcome: Result<Loaded, BuildFault>) {
        if let Some(build) = lock(&self.builds).get_mut(id) {
            match &outcome {
                Ok(_) => tracing::info!("{id} is ready"),
                Err(fault) => tracing::warn!("{id} cannot be used here: {}", fault.cause),
            }
            build.state = outcome.map_or_else(BuildState::Faulty, BuildState::Ready);
        }
    }
}
