//! The URLs of pages. Names go only in queries, where `/` and `..` mean nothing.

use farm_model::{DeviceId, RunId};
use serde::Serialize;

pub fn query(fields: impl Serialize) -> String {
    let query = serde_urlencoded::to_string(fields).expect("queries are flat");
    // These two are legal in a query, and in nearly every name.
    query.replace("%2F", "/").replace("%40", "@")
}

pub fn with_query(path: &str, fields: impl Serialize) -> String {
    let query = query(fields);
    if query.is_empty() { path.into() } else { format!("{path}?{query}") }
}

pub fn run(run: RunId) -> String {
    format!("/runs/{run}")
}

pub fn result(run: RunId, suite: &str, test: &str, target: &str) -> String {
    about_result(run, "result", suite, test, target)
}

pub fn live(run: RunId, suite: &str, test: &str, target: &str) -> String {
    about_result(run, "live", suite, test, target)
}

pub fn about_result(run: RunId, page: &str, suite: &str, test: &str, target: &str) -> String {
    with_query(
        &format!("/runs/{run}/{page}"),
        [("suite", suite), ("test", test), ("target", target)],
    )
}

/// The place on the lab's page of an agent, or of a device's. Agents' names are safe in a URL.
pub fn machine(name: &str) -> String {
    format!("/lab#agent-{}", DeviceId(name.into()).agent())
}

pub fn history(suite: &str, test: &str) -> String {
    with_query("/history", [("suite", suite), ("test", test)])
}

/// Which part of a long list is shown.
pub struct Pager {
    pub page: usize,
    pub pages: usize,
    size: usize,
    pub previous: Option<String>,
    pub next: Option<String>,
}

impl Pager {
    /// Pages count from 1. One past the end is empty, so that a script's loop ends.
    pub fn new(
        asked: Option<usize>,
        items: usize,
        size: usize,
        link: impl Fn(usize) -> String,
    ) -> Self {
        let (page, pages) = (asked.unwrap_or(1).max(1), items.div_ceil(size).max(1));
        let previous = (page > 1).then(|| link(pages.min(page - 1)));
        Self { page, pages, size, previous, next: (page < pages).then(|| link(page + 1)) }
    }

    pub fn of<T>(&self, items: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
        items.skip((self.page - 1).saturating_mul(self.size)).take(self.size)
    }
}
