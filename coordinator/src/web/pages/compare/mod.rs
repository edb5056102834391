//! Two runs compared.

mod lists;

use super::run::{RunMarks, columns_named, gist_json};
use crate::scheduler::ColumnId;
use crate::web::comparison::Comparison;
use crate::web::links::Pager;
use crate::web::moment::Moment;
use crate::web::page::Page;
use crate::web::problem::{Problem, Result};
use crate::web::{Site, links};
use askama::Template;
use farm_model::{Column, Matrix, Run, TestResult};
use farm_report::html::{Quantity, VerdictMarks};
use farm_report::{Difference, Gist};
use lists::{Entry, Kind, Lists};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::task::block_in_place;

/// Of each list, and of a list alone.
const GLIMPSE: usize = 20;
const PAGE_ENTRIES: usize = 100;
/// Figures are read from the database, so beyond this many results only for one target.
const MOST_FIGURES: u64 = 200_000;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Query {
    before: String,
    after: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    target: String,
    list: Option<Kind>,
    page: Option<usize>,
}

#[derive(Template)]
#[template(path = "compare.html")]
pub struct Compare {
    /// With both runs as numbers.
    query: Query,
    comparison: Comparison,
    /// Those that are asked for and have a counterpart.
    columns: Vec<usize>,
    lists: Lists,
    has_figures: bool,
    pager: Pager,
}

impl Page for Compare {
    type Query = Query;
    const SECTION: &'static str = "/runs";

    async fn load(site: &Site, _: &str, mut query: Query) -> Result<Self> {
        let after = site.run(if query.after.is_empty() { "latest" } else { &query.after }).await?;
        if query.before.is_empty() {
            let none = format!(
                "no finished run before {} has its suites and one of its targets",
                after.id
            );
            query.before =
                site.previous(&after).await?.ok_or(Problem::not_found(none))?.to_string();
        }
        let before = site.run(&query.before).await?;
        (query.before, query.after) = (before.id.to_string(), after.id.to_string());
        let mut columns = columns_named(&after, &query.target)?;
        let (before, after) = (site.sheets.of(before).await?, site.sheets.of(after).await?);
        let comparison = block_in_place(|| Comparison::new(before, after));
        let run = &comparison.after.run;
        columns.retain(|column| comparison.columns[*column].is_some());

        let start = query.page.unwrap_or(1).saturating_sub(1).saturating_mul(PAGE_ENTRIES);
        let shown = query.list.map_or(0..GLIMPSE, |_| start..start.saturating_add(PAGE_ENTRIES));
        let mut lists = Lists::new(run.columns.len(), query.list, shown);
        block_in_place(|| lists.add_outcomes(&comparison, &columns));
        let results: u64 = columns.iter().map(|column| run.columns[*column].tests).sum();
        let has_figures = columns.len() == 1 || results <= MOST_FIGURES;
        for column in columns.iter().filter(|_| has_figures) {
            add_figures(site, &comparison, *column, &mut lists).await?;
        }
        for entry in lists.entries.iter_mut().flatten() {
            if entry.detail.is_none() && entry.now.is_some_and(|now| !now.verdict.is_fine()) {
                let result = site.result(run, entry.column, &entry.suite, &entry.test).await?;
                entry.detail = result.and_then(|result| result.reason);
            }
        }
        let listed = query.list.map_or(0, |kind| lists.totals[kind as usize]);
        let turn_to =
            |page| links::with_query("/compare", Query { page: Some(page), ..query.clone() });
        let pager = Pager::new(query.page, listed, PAGE_ENTRIES, turn_to);
        Ok(Self { query, comparison, columns, lists, has_figures, pager })
    }

    fn title(&self) -> String {
        format!("Run {} against run {}", self.query.after, self.query.before)
    }

    fn json(&self) -> Value {
        let key = |kind: Kind| json!(kind).as_str().unwrap_or_default().to_owned();
        let counts = |counts: &[usize]| -> Value {
            self.kinds().map(|kind| (key(kind), counts[kind as usize])).collect()
        };
        let entry = |entry: &Entry| {
            json!({
                "suite": entry.suite, "test": entry.test, "target": self.column(&entry.column).name,
                "before": entry.was.map(gist_json), "after": entry.now.map(gist_json),
                "detail": entry.detail,
            })
        };
        let list = |kind| (key(kind), self.entries(&kind).iter().map(entry).collect::<Value>());
        let target = |column: &usize| {
            json!({
                "name": self.column(column).name, "changes": self.comparison.setup_changes(*column),
                "counts": counts(&self.lists.counts[*column]),
            })
        };
        json!({
            "before": farm_report::run_json(&self.comparison.before.run),
            "after": farm_report::run_json(self.run()),
            "compared": self.lists.compared, "not_compared": self.lists.not_compared,
            "counts": counts(&self.lists.totals),
            "targets": self.columns.iter().map(target).collect::<Value>(),
            "new_targets": self.new_targets(), "vanished_targets": self.comparison.vanished_targets(),
            "lists": self.listed().map(list).collect::<Value>(),
            "page": self.pager.page, "pages": self.pager.pages,
        })
    }
}

async fn add_figures(
    site: &Site,
    runs: &Comparison,
    column: usize,
    lists: &mut Lists,
) -> Result<()> {
    let Some(earlier) = runs.columns[column] else { return Ok(()) };
    let before = ColumnId { run: runs.before.run.id, number: earlier as u32 };
    let after = ColumnId { run: runs.after.run.id, number: column as u32 };
    let [before, after] = site.lab.store.figures(before, after).await?.map(|mut results| {
        results.sort_by(|a, b| (&a.suite, &a.name).cmp(&(&b.suite, &b.name)));
        Matrix { run: Run { columns: vec![Column::default()], ..Run::default() }, results }
    });
    let diff = block_in_place(|| farm_report::diff_columns(&before, 0, &after, 0));
    for (kind, list) in [(Kind::Slower, diff.slower), (Kind::LessAccurate, diff.less_accurate)] {
        for Difference { suite, test, detail, .. } in list {
            lists.add(kind, column, || {
                let is_it = |result: &&TestResult| result.name == test && result.suite == suite;
                let [was, now] =
                    [&before, &after].map(|m| m.results.iter().find(is_it).map(Gist::of));
                Entry { suite, test, column, was, now, detail }
            });
        }
    }
    Ok(())
}

impl Compare {
    fn run(&self) -> &Run {
        &self.comparison.after.run
    }

    fn column(&self, column: &usize) -> &Column {
        &self.run().columns[*column]
    }

    /// Those that were looked for.
    fn kinds(&self) -> impl Iterator<Item = Kind> {
        Kind::ALL.into_iter().filter(|kind| self.has_figures || !kind.is_figure())
    }

    fn listed(&self) -> impl Iterator<Item = Kind> {
        self.kinds().filter(|kind| self.query.list.is_none_or(|only| only == *kind))
    }

    fn total(&self, kind: &Kind) -> usize {
        self.lists.totals[*kind as usize]
    }

    fn count(&self, column: &usize, kind: &Kind) -> usize {
        self.lists.counts[*column][*kind as usize]
    }

    fn setup_changes(&self, column: &usize) -> String {
        Vec::from_iter(self.comparison.setup_changes(*column)).join("; ")
    }

    fn entries(&self, kind: &Kind) -> &[Entry] {
        &self.lists.entries[*kind as usize]
    }

    fn new_targets(&self) -> Vec<&str> {
        let columns = self.run().columns.iter().zip(&self.comparison.columns);
        columns.filter(|(_, earlier)| earlier.is_none()).map(|(column, _)| &*column.name).collect()
    }

    fn link(&self, target: &str, list: Option<Kind>) -> String {
        let query = Query { target: target.into(), list, page: None, ..self.query.clone() };
        links::with_query("/compare", query)
    }

    fn list_link(&self, target: &str, kind: &Kind) -> String {
        self.link(target, Some(*kind))
    }

    /// The later result's page, or the earlier's if there is no later.
    fn entry_link(&self, entry: &Entry) -> String {
        let (run, column) = match (entry.now, self.comparison.columns[entry.column]) {
            (None, Some(earlier)) => (&*self.comparison.before.run, earlier),
            _ => (self.run(), entry.column),
        };
        links::result(run.id, &entry.suite, &entry.test, &run.columns[column].name)
    }
}
