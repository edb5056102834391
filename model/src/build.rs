//! Pushed builds: drivers and suites that the coordinator keeps and agents fetch.

use crate::{Inventory, RunSpec, Selector, Timestamp};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;

/// The architecture of a build that has no machine code.
pub const ANY_ARCH: &str = "any";
/// Starts the name of every target of a pushed driver: `pushed/pocl7/amd-epyc`.
pub const PUSHED_TARGET: &str = "pushed/";
/// Stands for the build's own folder in a pushed driver's variables.
pub const BUILD_FOLDER: &str = "{build}";

/// One content under one name, for one architecture.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct BuildId {
    pub name: String,
    pub arch: String,
    /// Covers the files and the role.
    pub digest: String,
}

impl fmt::Display for BuildId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.name, short_digest(&self.digest))
    }
}

/// What a build's files are.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum BuildRole {
    Suite { kind: String },
    Driver { icd: String, env: BTreeMap<String, String> },
}

impl BuildRole {
    pub fn is_driver(&self) -> bool {
        matches!(self, Self::Driver { .. })
    }
}

impl fmt::Display for BuildRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Suite { kind } => write!(f, "{kind} suite"),
            Self::Driver { .. } => f.write_str("driver"),
        }
    }
}

/// A build as the coordinator keeps it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Build {
    pub id: BuildId,
    pub role: BuildRole,
    pub files: u64,
    pub bytes: u64,
    /// What new runs get. One that a later push has replaced stays until it expires.
    pub current: bool,
    pub pushed_at: Timestamp,
    /// When a push, run or sweep last referred to it.
    pub used_at: Timestamp,
    /// Several commits can give the same files. Never empty.
    pub pushes: Vec<Push>,
}

/// The first push of a build for one commit, or for none.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Push {
    /// Counts the pushes of a name. Those of the first release are all 0.
    pub number: u64,
    pub commit: Option<String>,
}

/// The name in `NAME`, `NAME@DIGEST` or `NAME@COMMIT`, and what picks one of its builds.
pub fn split_pick(text: &str) -> (&str, Option<&str>) {
    text.split_once('@').map_or((text, None), |(name, pick)| (name, Some(pick)))
}

impl Build {
    pub fn commits(&self) -> impl Iterator<Item = &String> {
        self.pushes.iter().flat_map(|push| &push.commit)
    }
}

/// A build, and what keeps it from expiring.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BuildStatus {
    pub build: Build,
    /// Such as `run 7` and `sweep nightly`.
    pub used_by: Vec<String>,
    /// None while something uses it.
    pub expires_at: Option<Timestamp>,
}

/// How far an agent has come with a build that a run needs.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct HeldBuild {
    pub id: BuildId,
    /// Verified, unpacked and loaded.
    pub ready: bool,
    /// Why it cannot be used there. With neither, it is being fetched.
    pub fault: Option<String>,
}

impl Inventory {
    pub fn held(&self, id: &BuildId) -> Option<&HeldBuild> {
        self.builds.iter().find(|held| held.id == *id)
    }

    /// Whether this very build of a suite can run there now, installed or pushed.
    pub fn has_suite(&self, name: &str, build: &str) -> bool {
        let is_it =
            |held: &HeldBuild| held.ready && held.id.name == name && held.id.digest == build;
        self.suites.get(name).is_some_and(|own| own == build) || self.builds.iter().any(is_it)
    }
}

impl RunSpec {
    /// The build that a name stands for on a machine of this architecture.
    pub fn build(&self, name: &str, arch: &str) -> Option<&BuildId> {
        let made_for = |arch| self.builds.iter().find(|id| id.name == name && id.arch == arch);
        made_for(arch_name(arch)).or(made_for(ANY_ARCH))
    }

    pub fn is_pushed(&self, name: &str) -> bool {
        self.builds.iter().any(|id| id.name == name)
    }

    /// The builds that an agent must fetch to take part, or why it cannot. None if the run is not
    /// for that agent. `selectors` are this specification's.
    pub fn builds_for(
        &self,
        selectors: &[Selector],
        agent: &Inventory,
    ) -> Result<Vec<&BuildId>, String> {
        let concerned = match self.with_drivers.is_empty() {
            true => agent.installed().any(|device| Selector::any_matches(selectors, agent, device)),
            false => Selector::any_may_match(selectors, agent, &self.with_drivers),
        };
        let (pushed, installed): (Vec<_>, Vec<_>) =
            self.suites.iter().partition(|s| self.is_pushed(s));
        if self.builds.is_empty() || !concerned {
            return Ok(Vec::new());
        }
        if !agent.allows_pushed {
            return Err("the agent's configuration lacks allow_pushed = true".into());
        }
        if let Some(suite) = installed.iter().find(|suite| !agent.suites.contains_key(**suite)) {
            return Err(format!("the agent lacks the suite {suite}"));
        }
        let arch = arch_name(&agent.host.arch);
        let find =
            |name: &String| self.build(name, arch).ok_or(format!("{name} has no build for {arch}"));
        let mut drivers: Vec<_> = self.with_drivers.iter().map(find).collect();
        // One of several drivers is enough to take part.
        if drivers.iter().any(Result::is_ok) {
            drivers.retain(Result::is_ok);
        }
        pushed.into_iter().map(find).chain(drivers).collect()
    }
}

/// One name for an architecture that kernels and distributions spell in several ways.
pub fn arch_name(spelling: &str) -> &str {
    match spelling {
        "amd64" => "x86_64",
        "arm64" => "aarch64",
        "i386" | "i486" | "i586" | "i686" => "x86",
        "ppc64el" => "ppc64le",
        _ if spelling.starts_with("arm") => "arm",
        _ => spelling,
    }
}

pub fn short_digest(digest: &str) -> String {
    digest.chars().take(12).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_machine_gets_the_build_for_its_architecture_before_one_for_any() {
        let id =
            |arch: &str| BuildId { name: "cts".into(), arch: arch.into(), digest: arch.into() };
        let spec = RunSpec { builds: vec![id("any"), id("arm")], ..RunSpec::default() };
        assert_eq!(spec.build("cts", "armv7l"), Some(&id("arm")));
        assert_eq!(spec.build("cts", "aarch64"), Some(&id("any")));
        assert_eq!(spec.build("piglit", "arm"), None);
    }
}
