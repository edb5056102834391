//! What refers to each build, and the removal of those that nothing does.

use super::CHANGING;
use super::pinning::named_by;
use crate::error::Error;
use crate::lab::Lab;
use farm_model::{Build, BuildId, BuildStatus, Sweep, arch_name};
use std::time::Duration;

/// How long the files of an interrupted push wait for it to go on.
const RESUMPTION_TIME: Duration = Duration::from_secs(86_400);
const SHORTEST_ROUND: Duration = Duration::from_millis(250);
const LONGEST_ROUND: Duration = Duration::from_secs(3600);

/// Runs while this coordinator schedules a lab, and may be dropped at any await.
pub async fn upkeep(lab: Lab) {
    let round = (lab.settings.builds.keep / 4).clamp(SHORTEST_ROUND, LONGEST_ROUND);
    loop {
        if let Err(error) = lab.expire_builds().await {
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
                named_by(&spec.run, &builds).map(|id| (id.clone(), format!("sweep {}", spec.name))),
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
        let mut builds = self.build_statuses().await?;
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
        self.discard_builds(&removed).await?;
        Ok(removed)
    }

    async fn expire_builds(&self) -> Result<(), Error> {
        let _changing = CHANGING.lock().await;
        let (now, mut in_use, mut expired) = (farm_state::now(), Vec::new(), Vec::new());
        for BuildStatus { build, expires_at, .. } in self.build_statuses().await? {
            match expires_at {
                None => in_use.push(build.id),
                Some(time) if time <= now => expired.push(build.id),
                Some(_) => {}
            }
        }
        self.store.mark_builds_used(&in_use, now).await?;
        self.discard_builds(&expired).await
    }

    /// Removes builds with the files that only they have, and what abandoned pushes have left.
    async fn discard_builds(&self, builds: &[BuildId]) -> Result<(), Error> {
        // Fenced, so a deposed coordinator stops here and touches no file.
        self.store.remove_builds(builds).await?;
        builds.iter().for_each(|id| tracing::info!("{id} for {} is removed", id.arch));
        let (kept, vault) = (self.store.builds().await?, self.vault());
        let discard = || {
            let needed =
                vault.needed_by(kept.iter().filter_map(|build| build.id.digest.parse().ok()))?;
            let freed = vault.needed_by(builds.iter().filter_map(|id| id.digest.parse().ok()))?;
            vault.discard(|file, age| {
                !needed.contains(&file) && (freed.contains(&file) || age > RESUMPTION_TIME)
            })
        };
        Ok(tokio::task::block_in_place(discard)?)
    }
}
