//! What pushed builds add to planning: agents must fetch them before a run's columns are known.

use super::columns::online;
use super::unmatched::some_of;
use crate::engine::Engine;
use crate::error::Error;
use crate::scheduler::{Awaited, Event};
use farm_model::{AgentStatus, Column, ExpectationSet, Inventory, RunSpec, Selector, split_pick};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Mutex;

/// Covers a large build on a slow link.
const FETCH_PATIENCE: Duration = Duration::from_secs(1800);
/// An agent that takes this much longer than its twins joins the run when it is ready.
const STRAGGLER_PATIENCE: Duration = Duration::from_secs(15);
const LOOK_INTERVAL: Duration = Duration::from_millis(100);

/// Has agents fetch a run's builds and try its variants, and keeps the builds from removal, until it is dropped.
pub struct Hold {
    engine: Engine,
    key: String,
    spec: Arc<RunSpec>,
    start: Instant,
    /// When an agent without a ready twin was last waited for.
    last_essential: Mutex<Instant>,
}

impl Hold {
    pub async fn new(engine: &Engine, spec: &RunSpec) -> Result<Self, Error> {
        let hold = Self {
            engine: engine.clone(),
            key: farm_state::secret(),
            spec: Arc::new(spec.clone()),
            start: Instant::now(),
            last_essential: Mutex::new(Instant::now()),
        };
        hold.announce().await.map(|()| hold)
    }

    async fn announce(&self) -> Result<(), Error> {
        let event = Event::DraftBegun(self.key.clone(), self.spec.clone());
        self.engine.call(|core| core.handle(event)).await
    }

    /// Waits until the agents have said whether the builds work there.
    pub(super) async fn answered(&self) -> Result<(), Error> {
        let mut last_essential = self.last_essential.lock().await;
        while self.start.elapsed() < FETCH_PATIENCE {
            let key = self.key.clone();
            match self.engine.call(move |core| core.scheduler.awaited_by(&key)).await? {
                Some(Awaited::Nobody) => break,
                Some(Awaited::Stragglers) if last_essential.elapsed() > STRAGGLER_PATIENCE => break,
                Some(Awaited::Stragglers) => tokio::time::sleep(LOOK_INTERVAL).await,
                Some(Awaited::Essential) => {
                    tokio::time::sleep(LOOK_INTERVAL).await;
                    *last_essential = Instant::now();
                }
                None => self.announce().await?,
            }
        }
        Ok(())
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let (engine, event) = (self.engine.clone(), Event::DraftEnded(self.key.clone()));
        tokio::spawn(async move { engine.post(|core| core.handle(event)).await });
    }
}

/// Leaves the bare names of suites and drivers, and notes what picks a build of each.
pub fn take_picks(spec: &mut RunSpec) -> Result<(), String> {
    let mut given = BTreeMap::new();
    for text in spec.suites.iter_mut().chain(&mut spec.with_drivers) {
        let (name, pick) = split_pick(text);
        let (name, pick) = (name.to_owned(), pick.map(String::from));
        if given.insert(name.clone(), pick.clone()).is_some_and(|other| other != pick) {
            return Err(format!(
                "a run takes one build of {name}; --against-driver holds it against another"
            ));
        }
        spec.picks.extend(pick.map(|pick| (name.clone(), pick)));
        *text = name;
    }
    spec.picks.retain(|name, _| given.contains_key(name));
    Ok(())
}

/// What an agent that the run is for cannot use of its builds, and why.
pub fn obstacles(spec: &RunSpec, selectors: &[Selector], agent: &Inventory) -> Vec<[String; 2]> {
    let builds = match spec.builds_for(selectors, agent) {
        Ok(builds) => builds,
        Err(why) => return vec![["the run's pushed builds cannot be used on".into(), why]],
    };
    let unready = builds.iter().filter_map(|id| agent.held(id)).filter(|held| !held.ready);
    let obstacles = unready.map(|held| match &held.fault {
        Some(why) => [format!("{} cannot be used on", held.id), why.clone()],
        None => [format!("{} is not yet ready on", held.id), "it is being fetched".into()],
    });
    obstacles.collect()
}

/// The drivers that a new run names and that have no column.
pub fn idle_drivers<'a>(
    spec: &'a RunSpec,
    columns: &'a [Column],
) -> impl Iterator<Item = &'a String> {
    let is_narrowed = !spec.only.is_empty() || spec.resumes.is_some();
    let has_column =
        |name: &String| columns.iter().flat_map(|c| &c.pushed).any(|id| id.name == *name);
    spec.with_drivers.iter().filter(move |name| !is_narrowed && !has_column(name))
}

/// An agent that joined after the push may have a suite of the same name.
pub fn namesakes(spec: &RunSpec, lab: &[AgentStatus]) -> Vec<String> {
    let note = |suite: &String| {
        let agents = online(lab).filter(|agent| agent.suites.contains_key(suite));
        let agents: Vec<_> = agents.map(|agent| &agent.agent).collect();
        (!agents.is_empty()).then(|| {
            format!("the pushed suite {suite} runs, not the one installed on {}", some_of(&agents))
        })
    };
    spec.suites.iter().filter(|suite| spec.is_pushed(suite)).filter_map(note).collect()
}

/// Judges a pushed driver by the installed one's expectations, and a renamed target by those under
/// its former name. A baseline of its own replaces that one's, while skips and flakes add up.
pub fn inherit_expectations(sets: &mut Vec<ExpectationSet>, columns: &[Column]) {
    let heirs =
        columns.iter().flat_map(|c| c.target_names().skip(1).map(|name| (&*c.target, name)));
    for (target, original) in heirs {
        let of = |name| sets.iter().filter(move |set| set.target.as_deref() == Some(name));
        let has_baseline = of(target).any(|set| !set.baseline.is_empty());
        // A run that is resumed has inherited before.
        let inherit = |patterns: fn(&ExpectationSet) -> &Vec<String>| {
            let own: BTreeSet<_> = of(target).flat_map(patterns).collect();
            of(original).flat_map(patterns).filter(|p| !own.contains(p)).cloned().collect()
        };
        let baselines = of(original).filter(|_| !has_baseline).flat_map(|set| set.baseline.clone());
        let heritage = ExpectationSet {
            target: Some(target.into()),
            baseline: baselines.collect(),
            skips: inherit(|set| &set.skips),
            flakes: inherit(|set| &set.flakes),
            single_thread: inherit(|set| &set.single_thread),
            ..ExpectationSet::default()
        };
        if !heritage.is_empty() {
            sets.push(heritage);
        }
    }
}
