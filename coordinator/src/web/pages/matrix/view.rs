//! Which part of a run's matrix is asked for. Every view is a URL.

use crate::web::problem::{Problem, Result};
use crate::web::{Site, links};
use farm_model::{Cluster, RunId, Verdict};
use farm_results::{Filter, Matrix};
use regex::RegexBuilder;
use serde::{Deserialize, Serialize};
use std::ops::Not;
use std::sync::Arc;

const LONGEST_SEARCH: usize = 1000;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MatrixQuery {
    pub suite: Option<String>,
    pub group: Option<String>,
    /// Words that a test's name must all hold.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub q: String,
    /// Columns' or drivers' names, with commas between them.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub target: String,
    pub claim: Option<String>,
    /// A signature.
    pub cause: Option<String>,
    /// The failures that have it, once the view is prepared.
    #[serde(skip)]
    pub cluster: Option<Arc<Cluster>>,
    pub verdict: Option<Verdict>,
    #[serde(skip_serializing_if = "Not::not")]
    pub new: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub failing: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub differing: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub changed: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub flaky: bool,
    /// The run that `new` and `changed` go by, in place of each result's reference.
    pub since: Option<RunId>,
    pub level: Option<Level>,
    /// The level that a live page was opened at. Its updates keep it, and its links do not.
    #[serde(skip_serializing)]
    pub opened_at: Option<Level>,
    pub page: Option<usize>,
}

/// What a line of the matrix stands for.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Suites,
    Groups,
    Tests,
}

/// A filter's key in URLs and JSON, its label, and what it picks.
pub fn words(filter: Filter) -> [&'static str; 3] {
    match filter {
        Filter::New => ["new", "New failures", "Unexpected failures that are regressions"],
        Filter::Failing => ["failing", "Failing", "Anything but pass, warn or skip"],
        Filter::Differing => ["differing", "Differing", "Not the same outcome on all targets"],
        Filter::Changed => ["changed", "Changed", "New tests, and those with another outcome"],
        Filter::Flaky => ["flaky", "Flaky", "Flakes, known or not"],
    }
}

impl MatrixQuery {
    pub fn switch(&mut self, filter: Filter) -> &mut bool {
        match filter {
            Filter::New => &mut self.new,
            Filter::Failing => &mut self.failing,
            Filter::Differing => &mut self.differing,
            Filter::Changed => &mut self.changed,
            Filter::Flaky => &mut self.flaky,
        }
    }

    /// Those that are on.
    pub fn filters(&self) -> Vec<Filter> {
        let mut view = self.clone();
        Filter::ALL.iter().copied().filter(|filter| *view.switch(*filter)).collect()
    }

    /// Looks up its cause, and returns the matrix with the references that it asks for.
    pub(in crate::web) async fn prepare(
        &mut self,
        site: &Site,
        matrix: Arc<Matrix>,
    ) -> Result<Arc<Matrix>> {
        if let Some(signature) = &self.cause {
            let clusters = site.clusters(&matrix.run).await?;
            self.cluster =
                clusters.iter().find(|c| c.signature == *signature).cloned().map(Arc::new);
        }
        match self.since {
            Some(_) => Ok(site.lab.against(&matrix, &site.lab.run(self.since).await?).await?),
            None => Ok(matrix),
        }
    }

    /// The rows that it shows in these columns, and how many of them meet each filter.
    pub fn pick(
        &self,
        matrix: &Matrix,
        columns: &[usize],
    ) -> Result<(Vec<usize>, [u64; Filter::ALL.len()])> {
        Ok(matrix.pick(self.named_rows(matrix)?, columns, &self.filters(), self.verdict))
    }

    /// The rows that it picks by suite, group, name, claim and cause.
    fn named_rows(&self, matrix: &Matrix) -> Result<Vec<usize>> {
        let too_long =
            || Problem::bad_request(format!("a search has {LONGEST_SEARCH} bytes at most"));
        if self.q.len() > LONGEST_SEARCH {
            return Err(too_long());
        }
        let word = |word| RegexBuilder::new(&regex::escape(word)).case_insensitive(true).build();
        let words: std::result::Result<Vec<_>, _> = self.q.split_whitespace().map(word).collect();
        let words = words.map_err(|_| too_long())?;
        let allows =
            |asked: &Option<String>, name| asked.as_ref().is_none_or(|asked| asked == name);
        let groups = matrix.groups().iter();
        let groups =
            groups.filter(|g| allows(&self.suite, &g.suite) && allows(&self.group, &g.name));
        let has_cause = |name| self.cluster.as_ref().is_some_and(|c| c.tests.contains(name));
        let matches = |row: &usize| {
            words.iter().all(|word| word.is_match(matrix.name(*row)))
                && self.claim.as_ref().is_none_or(|claim| matrix.claims(*row).contains(claim))
                && (self.cause.is_none() || has_cause(matrix.name(*row)))
        };
        Ok(groups.flat_map(|group| group.rows.clone()).filter(matches).collect())
    }

    pub fn is_filtered(&self) -> bool {
        let picks = self.claim.is_some() || self.cause.is_some() || self.verdict.is_some();
        picks || !self.filters().is_empty() || !self.q.is_empty()
    }

    /// The URL of this view's first page, with a change.
    pub fn link(&self, run: RunId, change: impl FnOnce(&mut Self)) -> String {
        self.link_to(&links::run(run), change)
    }

    pub fn link_to(&self, path: &str, change: impl FnOnce(&mut Self)) -> String {
        let mut view = Self { page: None, ..self.clone() };
        change(&mut view);
        links::with_query(path, view)
    }
}
