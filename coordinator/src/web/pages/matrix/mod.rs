//! A run's matrix: tests × targets, from suite to group to test.

mod lines;
mod scan;
mod view;

pub use view::View;

use super::run::{RunMarks, Underway, columns_named};
use crate::web::Site;
use crate::web::comparison::Comparison;
use crate::web::links::Pager;
use crate::web::moment::Moment;
use crate::web::page::Page;
use crate::web::problem::Result;
use crate::web::sheets::Results;
use askama::Template;
use farm_model::{Column, Run, RunId, Tally, Timestamp, Verdict};
use farm_report::html::{Density, Quantity, TallyMarks, VerdictMarks};
use lines::{Line, split, sum_json};
use scan::{Scan, Sum};
use serde_json::{Value, json};
use std::sync::Arc;
use tokio::task::block_in_place;
use view::{Filter, Level};

/// With more, the browser's layout takes far longer than the answer.
const PAGE_CELLS: usize = 2500;
const PAGE_LINES: usize = 500;

#[derive(Template)]
#[template(path = "matrix.html")]
pub struct Matrix {
    run: Arc<Run>,
    underway: Option<Underway>,
    read_at: Timestamp,
    view: View,
    since: Option<RunId>,
    columns: Vec<usize>,
    density: Density,
    switches: Vec<Switch>,
    tests: usize,
    totals: Vec<Sum>,
    level: Level,
    lines: Vec<Line>,
    pager: Pager,
}

struct Switch {
    key: &'static str,
    label: &'static str,
    meaning: &'static str,
    is_on: bool,
    tests: u64,
    /// Turns it over.
    link: String,
}

impl Page for Matrix {
    type Query = View;
    const SECTION: &'static str = "/runs";

    async fn load(site: &Site, run: &str, view: View) -> Result<Self> {
        let run = site.run(run).await?;
        let columns = columns_named(&run, &view.target)?;
        let since = match view.since {
            Some(id) => Some(site.run(&id.to_string()).await?.id),
            None => site.previous(&run).await?,
        };
        let underway = if run.is_open() { Some(site.underway(&run).await) } else { None };
        let results = site.sheets.of(run).await?;
        let earlier = site.compare(since, &results).await?;
        let page = block_in_place(|| Self::new(results, earlier, view, columns))?;
        Ok(Self { underway, ..page })
    }

    fn title(&self) -> String {
        let place = self.view.group.as_ref().or(self.view.suite.as_ref());
        format!("{}Run {}", place.map(|name| format!("{name} · ")).unwrap_or_default(), self.run.id)
    }

    fn json(&self) -> Value {
        let filters = self.switches.iter().map(|switch| (switch.key, switch.tests));
        json!({
            "run": farm_report::run_json(&self.run),
            "progress": self.underway.as_ref().map(Underway::json),
            "read_at": self.read_at.rfc3339(),
            "since": self.since,
            "targets": self.targets().map(farm_report::target_json).collect::<Value>(),
            "tests": self.tests,
            "filters": filters.collect::<Value>(),
            "totals": self.totals.iter().map(sum_json).collect::<Value>(),
            "level": self.level,
            "rows": self.lines.iter().map(Line::json).collect::<Value>(),
            "page": self.pager.page,
            "pages": self.pager.pages,
        })
    }

    fn refresh(&self) -> Option<u32> {
        self.run.refresh()
    }
}

impl Matrix {
    fn new(
        results: Results,
        earlier: Option<Comparison>,
        view: View,
        columns: Vec<usize>,
    ) -> Result<Self> {
        let Results { run, sheet, read_at } = results;
        let scan = Scan { sheet: &sheet, earlier: earlier.as_ref(), columns: &columns };
        let picked = scan.pick(&view)?;
        let size = (PAGE_CELLS / columns.len().max(1)).clamp(20, PAGE_LINES);
        let lines = |level| split(&sheet, &picked.rows, level);
        // What a filter finds is listed at once if it fits, and no level has a single line.
        let fits = view.is_filtered() && picked.rows.len() <= size;
        let divides = |level: &Level| !fits && lines(*level).nth(1).is_some();
        let natural = [Level::Suites, Level::Groups].into_iter().find(divides);
        let level = view.level.or(natural).unwrap_or(Level::Tests);
        let turn_to = |page| view.link(run.id, |view| view.page = Some(page));
        let pager = Pager::new(view.page, lines(level).count(), size, turn_to);
        let line = |rows| Line::new(&scan, &run, &view, level, rows);
        let switch = |(filter, tests): (Filter, u64)| {
            let ([key, label, meaning], is_on) =
                (filter.words(), view.filters() & filter.bit() != 0);
            let link = view.link(run.id, |view| *filter.switch(view) = !is_on);
            Switch { key, label, meaning, is_on, tests, link }
        };
        Ok(Self {
            switches: Filter::ALL.into_iter().zip(picked.with_filter).map(switch).collect(),
            lines: pager.of(lines(level)).map(line).collect(),
            totals: scan.sums(&picked.rows),
            tests: picked.rows.len(),
            since: earlier.map(|earlier| earlier.before.run.id),
            density: Density::of(columns.len()),
            underway: None,
            run,
            read_at,
            view,
            columns,
            level,
            pager,
        })
    }

    fn targets(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().map(|column| &self.run.columns[*column])
    }

    fn link(&self, change: impl FnOnce(&mut View)) -> String {
        self.view.link(self.run.id, change)
    }

    fn only_target(&self, name: &str) -> String {
        self.link(|view| view.target = name.into())
    }

    fn only_verdict(&self, verdict: &Verdict) -> String {
        self.link(|view| view.verdict = Some(*verdict))
    }

    fn as_tests(&self) -> Option<String> {
        (self.level != Level::Tests).then(|| self.link(|view| view.level = Some(Level::Tests)))
    }

    /// The way down to this view, each step with its URL.
    fn trail(&self) -> Vec<(&str, String)> {
        let up = |suite: Option<&String>| {
            self.link(|view| (view.suite, view.group, view.level) = (suite.cloned(), None, None))
        };
        let suite = self.view.suite.as_ref().filter(|_| self.run.suites.len() > 1);
        let suite = suite.map(|suite| (&**suite, up(Some(suite))));
        let group = self.view.group.as_deref().map(|group| (group, self.link(|_| ())));
        [("All tests", up(None))].into_iter().chain(suite).chain(group).collect()
    }

    /// What else narrows the view, each with the URL that is rid of it.
    fn limits(&self) -> Vec<(String, String)> {
        let View { q, target, claim, verdict, since, .. } = &self.view;
        let limit = |what: &str, value: Option<&str>, lift: fn(&mut View)| {
            let value = farm_model::text::shorten(value.filter(|value| !value.is_empty())?, 60);
            Some((format!("{what}: {value}"), self.link(lift)))
        };
        let limits = [
            limit("Search", Some(q), |view| view.q.clear()),
            limit("Target", Some(target), |view| view.target.clear()),
            limit("Claim", claim.as_deref(), |view| view.claim = None),
            limit("Verdict", verdict.map(|v| v.words()), |view| view.verdict = None),
            limit("Since run", since.map(|id| id.to_string()).as_deref(), |view| view.since = None),
        ];
        limits.into_iter().flatten().collect()
    }

    /// What the search form carries along. A search goes through the whole run.
    fn kept_by_search(&self) -> Vec<(String, String)> {
        let link = self.link(|v| (v.suite, v.group, v.q) = (None, None, String::new()));
        let query = link.split_once('?').unwrap_or_default().1;
        serde_urlencoded::from_str(query).unwrap_or_default()
    }

    fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        self.totals.iter().for_each(|sum| tally.merge(&sum.tally));
        tally
    }

    /// The matrix of a large open run is not read anew for every visit.
    fn is_behind(&self) -> bool {
        self.run.is_open() && farm_state::now().since(self.read_at).as_secs() >= 10
    }

    fn subject(&self) -> &'static str {
        match self.level {
            Level::Suites => "Suite",
            Level::Groups => "Group",
            Level::Tests => "Test",
        }
    }
}
