//! Which part of a run's matrix is asked for. Every view is a URL.

use crate::web::links;
use farm_model::{RunId, Verdict};
use serde::{Deserialize, Serialize};
use std::ops::Not;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct View {
    pub suite: Option<String>,
    pub group: Option<String>,
    /// Words that a test's name must all hold.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub q: String,
    /// Columns' or drivers' names, with commas between them.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub target: String,
    pub claim: Option<String>,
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
    /// The run that `new` and `changed` go by, in place of the previous one.
    pub since: Option<RunId>,
    pub level: Option<Level>,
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

#[derive(Clone, Copy)]
pub enum Filter {
    New,
    Failing,
    Differing,
    Changed,
    Flaky,
}

impl Filter {
    pub const ALL: [Self; 5] =
        [Self::New, Self::Failing, Self::Differing, Self::Changed, Self::Flaky];

    /// Its bit in a set of filters.
    pub fn bit(self) -> u8 {
        1 << self as u8
    }

    /// Its key in URLs and JSON, its label, and what it picks.
    pub fn words(self) -> [&'static str; 3] {
        match self {
            Self::New => ["new", "New failures", "Unexpected failures that are regressions"],
            Self::Failing => ["failing", "Failing", "Anything but pass, warn or skip"],
            Self::Differing => ["differing", "Differing", "Not the same outcome on all targets"],
            Self::Changed => ["changed", "Changed", "New tests, and those with another outcome"],
            Self::Flaky => ["flaky", "Flaky", "Flakes, known or not"],
        }
    }

    pub fn switch(self, view: &mut View) -> &mut bool {
        match self {
            Self::New => &mut view.new,
            Self::Failing => &mut view.failing,
            Self::Differing => &mut view.differing,
            Self::Changed => &mut view.changed,
            Self::Flaky => &mut view.flaky,
        }
    }
}

impl View {
    /// The set of filters that are on.
    pub fn filters(&self) -> u8 {
        let mut view = self.clone();
        Filter::ALL.into_iter().filter(|filter| *filter.switch(&mut view)).map(Filter::bit).sum()
    }

    pub fn is_filtered(&self) -> bool {
        let picks = self.claim.is_some() || self.verdict.is_some();
        picks || self.filters() != 0 || !self.q.is_empty()
    }

    /// The URL of this view's first page, with a change.
    pub fn link(&self, run: RunId, change: impl FnOnce(&mut Self)) -> String {
        let mut view = Self { page: None, ..self.clone() };
        change(&mut view);
        links::with_query(&format!("/runs/{run}"), view)
    }
}
