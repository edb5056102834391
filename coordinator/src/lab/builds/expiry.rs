//! What refers to each build, and the removal of those that nothing does.

use super::pinning::named_by;
use super::{CHANGING, pick};
use crate::error::Error;
use crate::lab::Lab;
use farm_builds::Digest;
use farm_model::{Build, BuildId, BuildStatus, Sweep, arch_name, split_pick};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// How long the files of an interrupted push wait for it to go on.
const RESUMPTION_TIME: Duration = Duration::from_secs(86_400);
const SHORTEST_ROUND: Duration = Duration::from_millis(250);
const LONGEST_ROUND: Duration = Duration::from_secs(3600);

/// The files that no build has, and when each was first seen. A file's own time goes by a clock
/// that can jump.
type Strays = BTreeMap<Digest, Instant>;

/// Runs while this coordinator schedules a lab, and may be dropped at any await.
pub async fn upkeep(lab: Lab) {
    let round = (lab.settings.builds.keep / 4).clamp(SHORTEST_ROUND, LONGEST_ROUND);
    let mut strays = Strays::new();
    loop {
        if let Err(error) = lab.expire_builds(&mut strays).await {
            tracing::error!("cannot remove expired builds: {}", error.message);
        }
        tokio::time::sleep(round).await;
    }
}

impl Lab {
    pub async fn build_statuses(&self) -> Result<Vec<BuildStatus>, Error> {
        let builds = self.store.builds().await?;
        let mut users = self.engine.call(|core| core.scheduler.builds_in_use()).await?;
        for Sweep { spec, .. } in self.store.sweeps().await? {
            users.extend(
                named_by(&spec.run, &builds)
                    .into_iter()
                    .map(|id| (id, format!("sweep {}", spec.name))),
            );
        }
        let status = |build: Build| {
            let its_own = users.iter().filter(|(id, _)| *id == build.id);
            let used_by: Vec<_> = its_own.map(|(_, user)| user.clone()).collect();
            let expires_at = used_by.is_empty().then(|| build.used_at + self.settings.builds.keep);
            BuildStatus { build, used_by, expires_at }
        };
        Ok(builds.into_iter().map(status).collect())
    }

    pub async fn remove_named_builds(
        &self,
        name: &str,
        arch: Option<&str>,
    ) -> Result<Vec<BuildId>, Error> {
        let _changing = CHANGING.lock().await;
        let (name, prefix) = split_pick(name);
        let (picked, _) = pick(&self.store.builds().await?, name, prefix)?;
        let mut builds = self.build_statuses().await?;
        builds.retain(|status| prefix.is_none() || picked.contains(&status.build.id));
        builds.retain(|BuildStatus { build: Build { id, .. }, .. }| {
            id.name == name && arch.is_none_or(|arch| id.arch == arch_name(arch))
        });
        if builds.is_empty() {
            let arch = arch.map(|arch| format!(" for {arch:?}")).unwrap_or_default();
            return Err(Error::not_found(format!(
                "no build is named {name:?}{arch}; see farm builds"
            )));
        }
        if let Some(BuildStatus { build, used_by, .. }) =
            builds.iter().find(|b| !b.used_by.is_empty())
        {
            let (id, users) = (&build.id, used_by.join(", "));
            return Err(Error::failed_precondition(format!(
                "{id} is in use by {users}; end that first"
            )));
        }
        let removed: Vec<_> = builds.into_iter().map(|status| status.build.id).collect();
        self.discard_builds(&removed, &mut Strays::new()).await?;
        Ok(removed)
    }

    async fn expire_builds(&self, strays: &mut Strays) -> Result<(), Error> {
        let _changing = CHANGING.lock().await;
        let (uses, uptime) = (self.store.build_uses().await?, self.store.uptime().await?);
        let is_old = |id: &_| {
            uses.get(id)
                .is_some_and(|used| uptime.saturating_sub(*used) >= self.settings.builds.keep)
        };
        let (mut in_use, mut expired) = (Vec::new(), Vec::new());
        for BuildStatus { build, used_by, .. } in self.build_statuses().await? {
            if !used_by.is_empty() {
                in_use.push(build.id);
            } else if is_old(&build.id) {
                expired.push(build.id);
            }
        }
        self.store.mark_builds_used(&in_use, farm_state::now()).await?;
        self.discard_builds(&expired, strays).await
    }

    /// Removes builds with the files that only they have, and what abandoned pushes have left.
    async fn discard_builds(&self, builds: &[BuildId], strays: &mut Strays) -> Result<(), Error> {
        // Fenced, so a deposed coordinator stops here and touches no file.
        self.store.remove_builds(builds).await?;
        builds.iter().for_each(|id| tracing::info!("{id} for {} is removed", id.arch));
        let (kept, vault) = (self.store.builds().await?, self.vault());
        let still_there = RefCell::new(Strays::new());
        let is_abandoned = |file, age| {
            let since = strays.get(&file).copied().unwrap_or_else(Instant::now);
            still_there.borrow_mut().insert(file, since);
            since.elapsed().min(age) > RESUMPTION_TIME
        };
        let discard = || {
            let needed =
                vault.needed_by(kept.iter().filter_map(|build| build.id.digest.parse().ok()))?;
            let freed = vault.needed_by(builds.iter().filter_map(|id| id.digest.parse().ok()))?;
            vault.discard(|file, age| {
                !needed.contains(&file) && (freed.contains(&file) || is_abandoned(file, age))
            })
        };
        tokio::task::block_in_place(discard)?;
        *strays = still_there.into_inner();
        Ok(())
    }
}
