//! A run's failures, grouped by their causes.

use super::matrix::MatrixQuery;
use super::prelude::*;
use crate::lab::Snapshot;
use crate::web::links::Pager;
use farm_model::{Cluster, Run, RunId, Timestamp};
use farm_report::triage::cluster_json;
use moka::future::Cache;
use moka::policy::EvictionPolicy;
use std::sync::Arc;

const PAGE_CLUSTERS: usize = 50;
/// The clusters of runs are kept until they come to this many failures.
const KEPT_FAILURES: u64 = 200_000;

/// By the time at which the run's matrix was read, so that the two are renewed together.
pub struct KnownClusters(Cache<(RunId, Timestamp), Arc<[Cluster]>>);

impl Default for KnownClusters {
    fn default() -> Self {
        let weight = |_: &_, clusters: &Arc<[Cluster]>| {
            let failures: u64 = clusters.iter().map(|cluster| cluster.failures).sum();
            failures.clamp(100, KEPT_FAILURES / 2) as u32
        };
        let kept = Cache::builder().max_capacity(KEPT_FAILURES).weigher(weight);
        Self(kept.eviction_policy(EvictionPolicy::lru()).build())
    }
}

impl Site {
    pub(super) async fn clusters(&self, run: &Run) -> Result<Arc<[Cluster]>> {
        let Snapshot { matrix, read_at, .. } = self.lab.matrices.recent(run).await?;
        let find = async { crate::lab::clusters(&self.lab.store, &matrix).await.map(Arc::from) };
        let found = self.clusters.0.try_get_with((run.id, read_at), find).await;
        Ok(found.map_err(Arc::unwrap_or_clone)?)
    }
}

/// The matrix of the tests that have failed with this signature.
pub fn tests_link(run: &Run, signature: &str) -> String {
    MatrixQuery::default().link(run.id, |view| view.cause = Some(signature.into()))
}

/// The result that shows it in the least time.
pub fn example_link(run: &Run, cluster: &Cluster) -> String {
    links::result(run.id, "", &cluster.shortest_test, &cluster.shortest_target)
}

#[derive(Deserialize)]
pub struct Query {
    page: Option<usize>,
}

#[derive(Template)]
#[template(path = "causes.html")]
pub struct Causes {
    run: Run,
    controls: RunControls,
    has_previous: bool,
    all: Arc<[Cluster]>,
    pager: Pager,
}

fn link(run: RunId, page: usize) -> String {
    format!("/runs/{run}/causes?page={page}")
}

impl Page for Causes {
    type Query = Query;
    const SECTION: &'static str = "/runs";

    async fn load(site: &Site, visitor: &Visitor, run: &str, query: Query) -> Result<Self> {
        let run = site.run(run).await?;
        let (all, controls) = (site.clusters(&run).await?, site.controls(visitor, &run).await?);
        let pager = Pager::new(query.page, all.len(), PAGE_CLUSTERS, |page| link(run.id, page));
        Ok(Self { has_previous: site.has_previous(&run).await?, run, controls, all, pager })
    }

    fn title(&self) -> String {
        format!("Causes · Run {}", self.run.id)
    }

    fn json(&self) -> Value {
        json!({
            "run": farm_report::run_json(&self.run),
            "clusters": self.shown().map(|one| cluster_json(one, self.run.id)).collect::<Value>(),
            "page": self.pager.page, "pages": self.pager.pages,
        })
    }

    fn refresh(&self) -> Option<u32> {
        self.run.refresh()
    }

    fn source(&self) -> Option<String> {
        Some(link(self.run.id, self.pager.page))
    }
}

impl Causes {
    fn shown(&self) -> impl Iterator<Item = &Cluster> {
        self.pager.of(self.all.iter())
    }

    fn failures(&self) -> u64 {
        self.all.iter().map(|cluster| cluster.failures).sum()
    }
}
