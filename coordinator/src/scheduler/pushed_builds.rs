//! Which pushed builds and variants each agent is to have ready: those of open runs, and of runs being planned.

use super::Scheduler;
use super::machines::Presence;
use super::runs::columns_of;
use farm_model::{BuildId, HeldBuild, Inventory, Order, RunId, RunSpec, Selector, Variant};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

#[derive(Default)]
pub struct PushedBuilds {
    /// The runs that are being planned.
    drafts: BTreeMap<String, (Arc<RunSpec>, Vec<Selector>)>,
    /// The open runs with pushed builds, as of the last orders.
    runs: Vec<RunId>,
    last_number: u64,
    /// By agent. One without an entry gets an order even if nothing has changed.
    told: BTreeMap<String, SentOrder>,
    /// Agents whose order may be out of date.
    stale: BTreeSet<String>,
}

struct SentOrder {
    number: u64,
    builds: BTreeSet<BuildId>,
    variants: BTreeSet<Variant>,
    /// Its inventory answers this order, and no earlier one.
    noted: bool,
}

/// The agents that have yet to say whether a planned run's builds work there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Awaited {
    Nobody,
    /// Each has a twin that is ready, so the run would have the same columns without them.
    Stragglers,
    Essential,
}

impl PushedBuilds {
    pub(super) fn reconsider(&mut self, agent: &str) {
        self.stale.insert(agent.into());
    }

    pub(super) fn tell_again(&mut self, agent: &str) {
        self.told.remove(agent);
        self.reconsider(agent);
    }

    pub(super) fn note(&mut self, agent: &str, number: u64) {
        self.told.get_mut(agent).into_iter().for_each(|told| told.noted |= told.number == number);
    }
}

impl Scheduler {
    pub(super) fn begin_draft(&mut self, key: String, spec: Arc<RunSpec>) {
        let selectors: Vec<_> = spec.devices.iter().filter_map(|text| text.parse().ok()).collect();
        for (name, agent) in &self.agents {
            // What has failed there before gets another try.
            if spec.builds_for(&selectors, &agent.inventory).is_ok_and(|builds| !builds.is_empty())
                || !spec.variants.is_empty()
            {
                self.builds.tell_again(name);
            }
        }
        self.builds.drafts.insert(key, (spec, selectors));
    }

    pub(super) fn end_draft(&mut self, key: &str) {
        self.builds.drafts.remove(key);
        self.builds.stale.extend(self.agents.keys().cloned());
    }

    pub(super) fn order_builds(&mut self) {
        let runs =
            self.runs.iter().filter(|(_, run)| run.spec.needs_preparing()).map(|(id, _)| *id);
        if !runs.clone().eq(self.builds.runs.iter().copied()) {
            self.builds.runs = runs.collect();
            self.builds.stale.extend(self.agents.keys().cloned());
        }
        for name in std::mem::take(&mut self.builds.stale) {
            let agent = self.agents.get(&name).filter(|agent| agent.presence == Presence::Online);
            let consents = |agent: &&Inventory| {
                agent.allows_pushed || !agent.allow_env.is_empty() || !agent.wrappers.is_empty()
            };
            let Some(agent) = agent.map(|agent| &agent.inventory).filter(consents) else {
                continue;
            };
            let (builds, variants) = (self.needed_on(agent), self.variants_on(agent));
            let told = self.builds.told.get(&name);
            if told.is_none_or(|told| told.builds != builds || told.variants != variants) {
                self.builds.last_number += 1;
                let number = self.builds.last_number;
                let order = Order::Prepare(
                    number,
                    builds.iter().cloned().collect(),
                    variants.iter().cloned().collect(),
                );
                self.decisions.orders.push((name.clone(), order));
                self.builds.told.insert(name, SentOrder { number, builds, variants, noted: false });
            }
        }
    }

    fn builds_of<'a>(
        &self,
        spec: &'a RunSpec,
        selectors: &[Selector],
        agent: &Inventory,
    ) -> Vec<&'a BuildId> {
        let builds = spec.builds_for(selectors, agent).ok();
        builds.filter(|_| !self.is_held(&agent.agent)).unwrap_or_default()
    }

    fn variants_of<'a>(
        &self,
        spec: &'a RunSpec,
        selectors: &[Selector],
        agent: &Inventory,
    ) -> Vec<&'a Variant> {
        let variants = spec.variants_for(selectors, agent).into_iter().flatten();
        variants.filter(|_| !self.is_held(&agent.agent)).collect()
    }

    fn variants_on(&self, agent: &Inventory) -> BTreeSet<Variant> {
        let drafts = self.builds.drafts.values().map(|(spec, selectors)| (spec, selectors));
        let runs = self.builds.runs.iter().map(|id| &self.runs[id]);
        let all = drafts.chain(runs.map(|run| (&run.spec, &run.selectors)));
        all.flat_map(|(spec, selectors)| self.variants_of(spec, selectors, agent))
            .cloned()
            .collect()
    }

    fn needed_on(&self, agent: &Inventory) -> BTreeSet<BuildId> {
        let drafts = self.builds.drafts.values();
        let mut needed: Vec<_> =
            drafts.flat_map(|(spec, selectors)| self.builds_of(spec, selectors, agent)).collect();
        for (id, run) in self.builds.runs.iter().map(|id| (*id, &self.runs[id])) {
            let builds = self.builds_of(&run.spec, &run.selectors, agent).into_iter();
            needed.extend(builds.filter(|build| self.pushed_in(id).any(|used| used == *build)));
        }
        needed.into_iter().cloned().collect()
    }

    fn pushed_in(&self, run: RunId) -> impl Iterator<Item = &BuildId> {
        self.columns.range(columns_of(run)).flat_map(|(_, column)| &column.summary.pushed)
    }

    /// Tells open runs of a build that has failed on an agent since they were planned.
    pub(super) fn note_build_faults(&mut self, agent: &Inventory) {
        for HeldBuild { id, fault, .. } in &agent.builds {
            let Some(cause) = fault else { continue };
            for run in self.builds.runs.clone() {
                let is_news = |notes: Vec<String>| notes.iter().all(|note| !note.ends_with(cause));
                let is_told =
                    self.builds.told.get(&agent.agent).is_some_and(|told| told.builds.contains(id));
                if is_told && self.run(run).is_some_and(|run| is_news(run.notes)) {
                    let mut columns =
                        self.columns.range_mut(columns_of(run)).map(|(_, column)| column);
                    let note = format!("{id} cannot be used on {}: {cause}", agent.agent);
                    columns.find(|c| c.summary.pushed.contains(id)).map(|c| c.notes.insert(note));
                }
            }
        }
    }

    /// None if the draft is unknown, as after a reload from the database.
    pub fn awaited_by(&self, draft: &str) -> Option<Awaited> {
        let (spec, selectors) = self.builds.drafts.get(draft)?;
        let (mut ready, mut busy) = (BTreeSet::new(), BTreeSet::new());
        for (name, agent) in &self.agents {
            let is_away = agent.presence != Presence::Online;
            if is_away && !agent.is_expected_back(self.now) {
                continue;
            }
            let agent = &agent.inventory;
            let builds = self.builds_of(spec, selectors, agent);
            let variants = self.variants_of(spec, selectors, agent);
            if builds.is_empty() && variants.is_empty() {
                continue;
            }
            let drivers: BTreeSet<_> =
                agent.installed().map(|d| (&d.target, &d.driver_fingerprint)).collect();
            // Nothing says what hardware an agent without drivers has.
            let is_unique = spec.each_device || drivers.is_empty();
            // Each selector needs a device, so a twin that another picks is no substitute.
            let picks = |selector| !self.builds_of(spec, selector, agent).is_empty();
            let picked_by: Vec<_> = selectors.chunks(1).map(picks).collect();
            let likeness = (
                &agent.host.arch,
                drivers,
                picked_by,
                variants.clone(),
                &agent.suites,
                is_unique.then_some(name),
            );
            let held = || builds.iter().map(|id| agent.held(id));
            let noted = !is_away && self.builds.told.get(name).is_some_and(|told| told.noted);
            let is_probing = variants.iter().any(|one| !agent.variants.contains_key(&one.id()));
            if !noted
                || is_probing
                || held().any(|held| held.is_some_and(|h| !h.ready && h.fault.is_none()))
            {
                busy.insert(likeness);
            } else if held().all(|held| held.is_some_and(|held| held.ready)) {
                ready.insert(likeness);
            }
        }
        Some(match () {
            _ if busy.is_empty() => Awaited::Nobody,
            _ if busy.is_subset(&ready) => Awaited::Stragglers,
            _ => Awaited::Essential,
        })
    }

    /// Each build with something that uses it, in words.
    pub fn builds_in_use(&self) -> Vec<(BuildId, String)> {
        let drafted = self
            .builds
            .drafts
            .values()
            .flat_map(|(spec, _)| spec.builds.iter().chain(&spec.base_builds));
        let mut users: BTreeSet<_> =
            drafted.map(|id| (id.clone(), "a run that is being planned".into())).collect();
        for (run, open) in &self.runs {
            users.extend(
                self.pushed_in(*run)
                    .chain(&open.spec.base_builds)
                    .map(|id| (id.clone(), format!("run {run}"))),
            );
        }
        users.into_iter().collect()
    }
}
