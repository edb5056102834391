//! Tests of any run, by words of their names.

use super::matrix::MatrixQuery;
use super::prelude::*;
use farm_model::{RunId, Tally};
use std::collections::BTreeMap;
use tokio::task::block_in_place;

const MOST_TESTS: usize = 200;

#[derive(Deserialize)]
pub struct Query {
    #[serde(default)]
    q: String,
}

#[derive(Default, Template)]
#[template(path = "search.html")]
pub struct Search {
    words: String,
    latest: Option<RunId>,
    /// By suite and name, each with its verdicts in the latest run.
    tests: BTreeMap<(String, String), Tally>,
    is_partial: bool,
}

impl Page for Search {
    type Query = Query;
    const SECTION: &'static str = "";

    async fn load(site: &Site, _: &Visitor, _: &str, Query { q }: Query) -> Result<Self> {
        let (store, mut page) =
            (&site.lab.store, Self { words: q.trim().into(), ..Self::default() });
        let latest = store.runs_tagged(1, &BTreeMap::new()).await?.pop();
        let Some(run) = latest.filter(|_| !page.words.is_empty()) else { return Ok(page) };
        // The catalogue has no subtests. These are found in the latest run, or by their whole name.
        let matrix = site.lab.matrices.recent(&run).await?.matrix;
        let columns = Vec::from_iter(0..run.columns.len());
        let (rows, _) = block_in_place(|| page.view().pick(&matrix, &columns))?;
        for &row in rows.iter().take(MOST_TESTS) {
            let verdicts =
                columns.iter().filter_map(|c| Some(matrix.cell(row, *c)?.status.verdict));
            page.tests
                .insert((matrix.suite(row).into(), matrix.name(row).into()), verdicts.collect());
        }
        let words = Vec::from_iter(page.words.split_whitespace());
        let (mut others, has_more) = store.tests_with(&words, MOST_TESTS as u32).await?;
        if others.is_empty() {
            let named = store.history(&page.words, 1).await?.pop();
            others.extend(named.map(|entry| (entry.suite, page.words.clone())));
        }
        // Tests of the latest run that were cut off must not look as if it lacked them.
        if rows.len() <= MOST_TESTS {
            others.into_iter().for_each(|test| _ = page.tests.entry(test).or_default());
        }
        Ok(Self { latest: Some(run.id), is_partial: has_more || rows.len() > MOST_TESTS, ..page })
    }

    fn title(&self) -> String {
        format!("Search for {}", self.words)
    }

    fn json(&self) -> Value {
        let test = |((suite, test), verdicts): (&(String, String), &Tally)| json!({ "suite": suite, "test": test, "verdicts": verdicts });
        let tests: Value = self.tests.iter().map(test).collect();
        json!({ "run": self.latest, "tests": tests, "partial": self.is_partial })
    }

    fn sought(&self) -> &str {
        &self.words
    }
}

impl Search {
    fn view(&self) -> MatrixQuery {
        MatrixQuery { q: self.words.clone(), ..MatrixQuery::default() }
    }

    fn link_into(&self, run: &RunId) -> String {
        self.view().link(*run, |_| ())
    }
}
