//! The list of runs, with what tells each from the others.

use super::prelude::*;
use crate::lab::RunChanges;
use farm_model::{Run, RunId, Timestamp, text};
use farm_report::wording;
use farm_results::Change;
use moka::future::Cache;
use std::sync::Arc;
use std::time::Duration;

const PAGE_RUNS: u32 = 30;
const KNOWN_RUNS: u64 = 10_000;
/// Large runs take longer to compare. The page then comes without them, and updates itself.
const PATIENCE: Duration = Duration::from_secs(1);

/// What has changed in ended runs. A restored lab may reuse a number, so the key has the time too.
pub struct KnownChanges(Cache<(RunId, Timestamp), Arc<RunChanges>>);

impl Default for KnownChanges {
    fn default() -> Self {
        Self(Cache::new(KNOWN_RUNS))
    }
}

pub struct ListedRun {
    pub run: Run,
    sweep: Option<String>,
    /// None while it is open, or is being compared.
    pub changes: Option<Arc<RunChanges>>,
}

impl Site {
    pub(super) async fn listed(&self, runs: Vec<Run>) -> Result<Vec<ListedRun>> {
        let (lab, known) = (self.lab.clone(), self.changes.0.clone());
        let key = |run: &Run| (run.id, run.submitted_at);
        let ended = Vec::from_iter(runs.iter().filter(|run| !run.is_open()).cloned());
        let comparing = tokio::spawn(async move {
            for run in ended {
                let compare = async { lab.changes(&run).await.map(Arc::new) };
                if let Err(error) = known.try_get_with(key(&run), compare).await {
                    tracing::warn!("cannot tell what has changed in run {}: {error}", run.id);
                }
            }
        });
        let _ = tokio::time::timeout(PATIENCE, comparing).await;
        let mut listed = Vec::new();
        for run in runs {
            let sweep = self.lab.store.firing_of(run.id).await?.map(|firing| firing.sweep);
            listed.push(ListedRun { changes: self.changes.0.get(&key(&run)).await, sweep, run });
        }
        Ok(listed)
    }
}

impl ListedRun {
    pub fn title(&self) -> Option<String> {
        let base =
            self.run.base_for.map(|id| format!("the failures of run {id} on its base driver"));
        base.or_else(|| Some(text::shorten(self.run.labels.title.as_ref()?, 80).into()))
    }

    pub fn submitter(&self) -> String {
        let sweep = self.sweep.as_ref().map(|name| format!("sweep {name}"));
        sweep.or(self.run.labels.submitter.clone()).unwrap_or("–".into())
    }

    pub fn tags(&self) -> String {
        text::shorten(&wording::tags(&self.run), 80).into()
    }

    pub fn drivers(&self) -> String {
        wording::some_of(&wording::drivers(&self.run), 3)
    }

    pub fn has_regressed(&self) -> bool {
        self.changes.as_ref().is_some_and(|known| known.counts.with_change(Change::Regression) > 0)
    }

    pub fn json(&self) -> Value {
        let (mut run, changes) = (farm_report::run_json(&self.run), self.changes.as_ref());
        run["sweep"] = json!(self.sweep);
        run["drivers"] = json!(wording::drivers(&self.run));
        run["changes"] = json!(changes.map(|known| known.counts.changes()));
        run["setup_changes"] = json!(changes.map(|known| &known.setup));
        run
    }
}

#[derive(Deserialize)]
pub struct Query {
    below: Option<i64>,
}

#[derive(Template)]
#[template(path = "runs.html")]
pub struct Runs {
    runs: Vec<ListedRun>,
    /// The `below` of the next page.
    more: Option<RunId>,
}

impl Page for Runs {
    type Query = Query;
    const SECTION: &'static str = "/runs";

    async fn load(site: &Site, _: &Visitor, _: &str, query: Query) -> Result<Self> {
        let below = query.below.unwrap_or(i64::MAX);
        let mut runs = site.lab.store.runs_below(below, PAGE_RUNS + 1, false).await?;
        let has_more = runs.len() > PAGE_RUNS as usize;
        runs.truncate(PAGE_RUNS as usize);
        let more = runs.last().filter(|_| has_more).map(|run| run.id);
        Ok(Self { more, runs: site.listed(runs).await? })
    }

    fn title(&self) -> String {
        "Runs".into()
    }

    fn json(&self) -> Value {
        let runs: Value = self.runs.iter().map(ListedRun::json).collect();
        json!({ "runs": runs, "next_below": self.more })
    }

    fn refresh(&self) -> Option<u32> {
        self.runs.iter().any(|listed| listed.changes.is_none()).then_some(BUSY)
    }
}
