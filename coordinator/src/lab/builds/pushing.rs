//! Takes in a build once all its files have arrived.

use super::CHANGING;
use crate::error::Error;
use crate::lab::Lab;
use farm_builds::{Digest, Manifest};
use farm_model::{Build, BuildId, BuildRole, ByteSize, Push, arch_name, check_name};
use tokio::task::block_in_place;

pub enum Pushed {
    Whole(Build),
    /// Each file that is to be uploaded, and from which offset.
    Lacking(Vec<(Digest, u64)>),
}

/// A build's pushes with this one. A repeat keeps its place in the line.
fn with_push(builds: &[Build], id: &BuildId, commit: Option<String>) -> Vec<Push> {
    let named = || builds.iter().filter(|build| build.id.name == id.name);
    let mut pushes = named().find(|b| b.id == *id).map(|b| b.pushes.clone()).unwrap_or_default();
    if pushes.iter().all(|push| commit.is_some() && push.commit != commit) {
        let last = named().flat_map(|build| &build.pushes).map(|push| push.number).max();
        pushes.push(Push { number: last.unwrap_or(0) + 1, commit });
    }
    pushes
}

impl Lab {
    pub async fn push_build(
        &self,
        name: String,
        arch: &str,
        commit: Option<String>,
        manifest_bytes: &[u8],
    ) -> Result<Pushed, Error> {
        check_name("a build", &name).map_err(Error::invalid_argument)?;
        check_name("an architecture", arch).map_err(Error::invalid_argument)?;
        let check_commit = |commit: &String| check_name("a commit", commit);
        commit.iter().try_for_each(check_commit).map_err(Error::invalid_argument)?;
        let manifest = block_in_place(|| Manifest::parse(manifest_bytes))?;
        let (size, limit) = (ByteSize(manifest.bytes()), self.settings.builds.most_bytes);
        if size > limit {
            return Err(Error::invalid_argument(format!(
                "the build takes {size}, and the limit is {limit}; leave files out with --exclude, \
                 or raise the coordinator's --max-build-size"
            )));
        }
        let _changing = CHANGING.lock().await;
        self.check_use_of(&name, &manifest.role).await?;
        let vault = self.vault();
        let lack = |digest| Some((digest, vault.lacks(digest)?));
        let lacking: Vec<_> =
            block_in_place(|| manifest.contents().into_keys().filter_map(lack).collect());
        if !lacking.is_empty() {
            return Ok(Pushed::Lacking(lacking));
        }
        let digest = block_in_place(|| vault.put(manifest_bytes))?;
        let now = farm_state::now();
        let id = BuildId { name, arch: arch_name(arch).into(), digest: digest.into() };
        let build = Build {
            pushes: with_push(&self.store.builds().await?, &id, commit),
            id,
            files: manifest.files().count() as u64,
            bytes: size.0,
            role: manifest.role,
            current: true,
            pushed_at: now,
            used_at: now,
        };
        self.store.add_build(&build).await?;
        tracing::info!("{} was pushed for {}", build.id, build.id.arch);
        Ok(Pushed::Whole(build))
    }

    /// A push must not change what kind of thing a name in someone's run means.
    async fn check_use_of(&self, name: &str, role: &BuildRole) -> Result<(), Error> {
        let taken =
            |cause: String| Err(Error::already_exists(format!("{cause}; choose another --name")));
        if name == "builtin" {
            return taken("builtin is part of farm".into());
        }
        let builds = self.store.builds().await?;
        if let Some(other) = builds.iter().find(|build| build.id.name == name) {
            let alike = other.role == *role || (other.role.is_driver() && role.is_driver());
            return if alike {
                Ok(())
            } else {
                taken(format!("{name} is a pushed {}", other.role))
            };
        }
        let BuildRole::Suite { kind } = role else { return Ok(()) };
        check_name("a kind of suite", kind).map_err(Error::invalid_argument)?;
        let lab = self.agents().await?;
        match lab.iter().find(|agent| agent.online && agent.inventory.suites.contains_key(name)) {
            Some(agent) => {
                taken(format!("{} has an installed suite named {name}", agent.inventory.agent))
            }
            None => Ok(()),
        }
    }
}
