//! Finds the pushed build with which tests began to fail. `farm_results::bisection` says which
//! builds to try, and each try is a run on the devices where the tests have failed.

mod search;
mod step;

use super::Lab;
use super::builds::{line, pick};
use crate::error::{Error, Result};
use farm_model::{BisectionStep, Build, Culprit, Revision, RunSpec, split_pick};
use search::Search;
use step::Steps;

/// Marks a bisection's runs. Its value is the builds' name.
pub const TAG: &str = "bisect";

pub struct BisectRequest {
    /// Its patterns pick tests besides those named here.
    pub spec: RunSpec,
    /// Whole names of tests or subtests.
    pub tests: Vec<String>,
    pub good: String,
    pub bad: String,
}

impl Lab {
    /// Those that name a build come first. The runs that are open end when this is dropped.
    pub async fn bisect(
        &self,
        request: BisectRequest,
        tell: impl Fn(BisectionStep) + Send + Sync,
    ) -> Result<Vec<Culprit>> {
        let builds = self.store.builds().await?;
        let line = between(&builds, &request.good, &request.bad)?;
        let name = &line[0][0].name;
        let is_driver = builds.iter().any(|build| build.id.name == *name && build.role.is_driver());
        let steps = Steps::new(self, request.spec, &request.tests, is_driver, &tell)?;
        let mut culprits = Search::new(steps, line).run().await?;
        culprits.sort_by_key(|culprit| culprit.doubt.is_some());
        Ok(culprits)
    }
}

/// The line from the one build to the other. Neighbours with the same files share a place.
fn between(builds: &[Build], good: &str, bad: &str) -> Result<Vec<Vec<Revision>>> {
    let (name, other) = (split_pick(good).0, split_pick(bad).0);
    if name != other {
        return Err(Error::invalid_argument(format!(
            "--good and --bad must be builds of one name, as NAME@COMMIT, not of {name:?} and {other:?}"
        )));
    }
    let line = line(builds, name);
    let places = |text| {
        let (ids, whole) = pick(builds, name, split_pick(text).1)?;
        let is_commit = line.iter().any(|revision| whole.is_some() && revision.commit == whole);
        let is_it = |revision: &Revision| match is_commit {
            true => revision.commit == whole,
            false => ids.iter().any(|id| id.digest == revision.digest),
        };
        let places: Vec<_> = (0..line.len()).filter(|place| is_it(&line[*place])).collect();
        match places[..] {
            [] => Err(Error::invalid_argument(format!("no build is {text:?}; see farm builds"))),
            _ => Ok((places[0], places[places.len() - 1])),
        }
    };
    let ((first, _), (_, last)) = (places(good)?, places(bad)?);
    if line[first].digest == line[last].digest {
        return Err(Error::invalid_argument(format!("{good} and {bad} are the same build")));
    }
    if first > last {
        return Err(Error::invalid_argument(format!(
            "the builds are in the wrong order: the good one, {good}, was pushed after the bad one, {bad}"
        )));
    }
    Ok(line[first..=last].chunk_by(|a, b| a.digest == b.digest).map(Vec::from).collect())
}
