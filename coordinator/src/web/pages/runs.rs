//! The list of runs.

use super::prelude::*;
use farm_model::{Run, RunId};

const PAGE_RUNS: u32 = 30;

#[derive(Deserialize)]
pub struct Query {
    below: Option<i64>,
}

#[derive(Template)]
#[template(path = "runs.html")]
pub struct Runs {
    runs: Vec<Run>,
    /// The `below` of the next page.
    more: Option<RunId>,
}

impl Page for Runs {
    type Query = Query;
    const SECTION: &'static str = "/runs";

    async fn load(site: &Site, _: &str, query: Query) -> Result<Self> {
        let below = query.below.unwrap_or(i64::MAX);
        let mut runs = site.lab.store.runs_below(below, PAGE_RUNS + 1, false).await?;
        let has_more = runs.len() > PAGE_RUNS as usize;
        runs.truncate(PAGE_RUNS as usize);
        Ok(Self { more: runs.last().filter(|_| has_more).map(|run| run.id), runs })
    }

    fn title(&self) -> String {
        "Runs".into()
    }

    fn json(&self) -> Value {
        json!({ "runs": farm_report::runs_json(&self.runs), "next_below": self.more })
    }

    fn refresh(&self) -> Option<u32> {
        self.runs.iter().any(Run::is_open).then_some(BUSY)
    }
}
