//! Fixes which builds the names in a new run stand for.

use super::{CHANGING, pick};
use crate::error::{Error, Result};
use crate::lab::Lab;
use crate::planning::Hold;
use farm_model::{Build, BuildId, INSTALLED, RunId, RunSpec, split_pick};
use std::collections::BTreeSet;

/// The builds that the specification's names stand for at present, as far as there are any.
pub fn named_by(spec: &RunSpec, builds: &[Build]) -> Vec<BuildId> {
    let names = spec.suites.iter().chain(&spec.with_drivers);
    let picks = names.map(|name| (&**name, spec.picks.get(name).map(String::as_str)));
    let picks = picks.chain(spec.against_driver.as_deref().map(split_pick));
    picks.flat_map(|(name, prefix)| pick(builds, name, prefix)).flat_map(|(ids, _)| ids).collect()
}

fn check_driver(builds: &[Build], name: &str) -> Result<()> {
    let drivers = builds.iter().filter(|build| build.role.is_driver());
    let drivers: BTreeSet<_> = drivers.map(|build| &*build.id.name).collect();
    if drivers.contains(name) {
        return Ok(());
    }
    Err(Error::invalid_argument(format!(
        "no driver was pushed as {name:?}; the lab has {}. See farm push driver",
        if drivers.is_empty() { "none".into() } else { Vec::from_iter(drivers).join(", ") }
    )))
}

fn pick_driver(
    builds: &[Build],
    name: &str,
    prefix: Option<&str>,
) -> Result<(Vec<BuildId>, Option<String>)> {
    check_driver(builds, name)?;
    let picked = pick(builds, name, prefix)?;
    match picked.0.is_empty() {
        true => Err(Error::invalid_argument(format!(
            "the latest push of {name} has expired or was removed; push it again, or pick one of farm builds"
        ))),
        false => Ok(picked),
    }
}

/// Spells each pick out, so that a later push cannot make it ambiguous.
fn resolve(spec: &mut RunSpec, builds: &[Build]) -> Result<()> {
    let suites: Vec<_> = builds.iter().filter(|build| !build.role.is_driver()).cloned().collect();
    (spec.builds, spec.base_builds) = Default::default();
    let names = spec.suites.iter().map(|name| (name, false));
    for (name, is_driver) in names.chain(spec.with_drivers.iter().map(|name| (name, true))) {
        let prefix = spec.picks.get(name).map(String::as_str);
        let (ids, whole) = if is_driver {
            pick_driver(builds, name, prefix)?
        } else {
            pick(&suites, name, prefix)?
        };
        spec.builds.extend(ids);
        spec.picks.extend(whole.map(|whole| (name.clone(), whole)));
    }
    if let Some(base) = spec.against_driver.as_mut().filter(|base| *base != INSTALLED) {
        let (name, prefix) = split_pick(base);
        let (ids, whole) = pick_driver(builds, name, prefix)?;
        *base = whole.map_or(name.into(), |whole| format!("{name}@{whole}"));
        spec.base_builds = ids;
    }
    Ok(())
}

impl Lab {
    /// Fills in the specification's builds. While the hold lasts, agents fetch them and they stay.
    pub async fn pin_builds(&self, spec: &mut RunSpec) -> Result<Option<Hold>> {
        // Most runs have none, and need not wait for the lock.
        self.find_builds(spec).await?;
        if !spec.needs_preparing() && spec.base_builds.is_empty() {
            return Ok(None);
        }
        let _changing = CHANGING.lock().await;
        self.find_builds(spec).await?;
        if self.engine.schedules {
            let used = [&spec.builds[..], &spec.base_builds].concat();
            self.store.mark_builds_used(&used, farm_state::now()).await?;
        }
        Hold::new(&self.engine, spec).await.map(Some)
    }

    async fn find_builds(&self, spec: &mut RunSpec) -> Result<()> {
        match spec.resumes {
            // The gated run has pinned them.
            _ if spec.base_for.is_some() => Ok(()),
            Some(run) => self.keep_builds_of(run, spec).await,
            None => resolve(spec, &self.store.builds().await?),
        }
    }

    async fn keep_builds_of(&self, run: RunId, spec: &mut RunSpec) -> Result<()> {
        let old = self.store.run(run).await?.unwrap_or_default();
        let used: BTreeSet<_> = old.columns.into_iter().flat_map(|column| column.pushed).collect();
        spec.builds = Vec::from_iter(used);
        spec.base_builds = self.store.spec(run).await?.unwrap_or_default().base_builds;
        let builds = self.store.builds().await?;
        let mut needed = spec.builds.iter().chain(&spec.base_builds);
        if let Some(gone) = needed.find(|id| builds.iter().all(|build| build.id != **id)) {
            return Err(Error::failed_precondition(format!(
                "run {run} cannot be resumed: {gone} has expired or was removed; \
                 --failed-in {run} runs what is left on what is there"
            )));
        }
        spec.with_drivers.iter().try_for_each(|name| check_driver(&builds, name))
    }
}
