//! Fixes which builds the names in a new run stand for.

use super::CHANGING;
use crate::error::Error;
use crate::lab::Lab;
use crate::planning::Hold;
use farm_model::{Build, BuildId, RunSpec};
use std::collections::BTreeSet;

/// The builds that the specification's names stand for at present.
pub fn named_by<'a>(spec: &'a RunSpec, builds: &'a [Build]) -> impl Iterator<Item = &'a BuildId> {
    let is_named = |build: &&Build| {
        let names = if build.role.is_driver() { &spec.with_drivers } else { &spec.suites };
        build.current && names.contains(&build.id.name)
    };
    builds.iter().filter(is_named).map(|build| &build.id)
}

impl Lab {
    /// Fills in the specification's builds. While the hold lasts, agents fetch them and they stay.
    pub async fn pin_builds(&self, spec: &mut RunSpec) -> Result<Option<Hold>, Error> {
        // Most runs have none, and need not wait for the lock.
        spec.builds = self.builds_of(spec).await?;
        if spec.builds.is_empty() {
            return Ok(None);
        }
        let _changing = CHANGING.lock().await;
        spec.builds = self.builds_of(spec).await?;
        if self.engine.schedules {
            self.store.mark_builds_used(&spec.builds, farm_state::now()).await?;
        }
        Hold::new(&self.engine, spec).await.map(Some)
    }

    async fn builds_of(&self, spec: &RunSpec) -> Result<Vec<BuildId>, Error> {
        let builds = self.store.builds().await?;
        let pinned = match spec.resumes {
            None => named_by(spec, &builds).cloned().collect(),
            Some(run) => {
                let old = self.store.run(Some(run)).await?.unwrap_or_default();
                let used: BTreeSet<_> =
                    old.columns.into_iter().flat_map(|column| column.pushed).collect();
                if let Some(gone) =
                    used.iter().find(|id| builds.iter().all(|build| build.id != **id))
                {
                    return Err(Error::failed_precondition(format!(
                        "run {run} cannot be resumed: {gone} has expired or was removed; \
                         --failed-in {run} runs what is left on what is there"
                    )));
                }
                Vec::from_iter(used)
            }
        };
        let drivers = builds.iter().filter(|build| build.role.is_driver());
        let drivers: BTreeSet<_> =
            drivers.filter(|b| pinned.contains(&b.id) || b.current).map(|b| &*b.id.name).collect();
        match spec.with_drivers.iter().find(|name| !drivers.contains(name.as_str())) {
            None => Ok(pinned),
            Some(name) => Err(Error::invalid_argument(format!(
                "no driver was pushed as {name:?}; the lab has {}. See farm push driver",
                if drivers.is_empty() { "none".into() } else { Vec::from_iter(drivers).join(", ") }
            ))),
        }
    }
}
