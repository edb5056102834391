//! A run's matrix: tests × targets, from suite to group to test.

mod lines;
mod view;

pub use view::MatrixQuery;

use super::run::{RunControls, RunMarks, Underway, columns_named};
use crate::lab::{Snapshot, access::Action};
use crate::scheduler::RunningTest;
use crate::web::Site;
use crate::web::links::{self, Pager};
use crate::web::moment::Moment;
use crate::web::page::Page;
use crate::web::problem::Result;
use crate::web::visitor::Visitor;
use askama::Template;
use farm_model::{Cluster, Column, Culprit, Run, RunId, Tally, Timestamp, Verdict};
use farm_report::html::{Density, Quantity, TallyMarks, VerdictMarks};
use farm_report::triage::{MOST_LEADING, cluster_json};
use farm_results::{Age, Counts, Filter, Matrix};
use lines::{MatrixLine, split, sum_json};
use serde_json::{Value, json};
use tokio::task::block_in_place;
use view::Level;

/// With more, the browser's layout takes far longer than the answer.
const PAGE_CELLS: usize = 2500;
const PAGE_LINES: usize = 500;
/// About as many as fit on a line.
const MOST_RUNNING: usize = 6;

#[derive(Template)]
#[template(path = "matrix.html")]
pub struct MatrixPage {
    run: Run,
    controls: RunControls,
    underway: Option<Underway>,
    running: Vec<RunningTest>,
    /// What its sweep has found by bisecting.
    culprits: Vec<Culprit>,
    /// Those that lead the page, and how many others have an unexpected failure.
    clusters: Vec<Cluster>,
    more_clusters: usize,
    read_at: Timestamp,
    view: MatrixQuery,
    /// The previous run, and what the references are in words.
    since: Option<RunId>,
    compared_with: String,
    columns: Vec<usize>,
    density: Density,
    switches: Vec<Switch>,
    tests: usize,
    totals: Vec<Counts>,
    level: Level,
    lines: Vec<MatrixLine>,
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

impl Page for MatrixPage {
    type Query = MatrixQuery;
    const SECTION: &'static str = "/runs";

    async fn load(
        site: &Site,
        visitor: &Visitor,
        run: &str,
        mut view: MatrixQuery,
    ) -> Result<Self> {
        let run = site.run(run).await?;
        let columns = columns_named(&run, &view.target)?;
        let underway =
            if run.is_open() && !run.interrupted { Some(site.underway(&run).await) } else { None };
        let Snapshot { matrix, read_at, .. } = site.lab.matrices.recent(&run).await?;
        let matrix = view.prepare(site, matrix).await?;
        let mut page = block_in_place(|| Self::new(&matrix, read_at, view, columns))?;
        if page.is_whole_run() {
            let all = site.clusters(&run).await?;
            let mut unexpected = all.iter().filter(|cluster| cluster.unexpected > 0);
            page.clusters.extend(unexpected.by_ref().take(MOST_LEADING).cloned());
            page.more_clusters = unexpected.count();
        }
        let comparison = site.lab.store.firing_of(run.id).await?.and_then(|f| f.comparison);
        page.running = site.lab.running_tests(&run).await?;
        let controls = site.controls(visitor, &run).await?;
        Ok(Self { controls, underway, culprits: comparison.unwrap_or_default().culprits, ..page })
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
            "culprits": self.culprits,
            "clusters": self.clusters.iter().map(|c| cluster_json(c, self.run.id)).collect::<Value>(),
            "more_clusters": self.more_clusters,
            "targets": self.targets().map(farm_report::target_json).collect::<Value>(),
            "tests": self.tests,
            "filters": filters.collect::<Value>(),
            "totals": self.totals.iter().map(sum_json).collect::<Value>(),
            "changes": self.totals.iter().sum::<Counts>().changes(),
            "level": self.level,
            "rows": self.lines.iter().map(MatrixLine::json).collect::<Value>(),
            "page": self.pager.page,
            "pages": self.pager.pages,
        })
    }

    fn refresh(&self) -> Option<u32> {
        self.run.refresh()
    }

    fn source(&self) -> Option<String> {
        let link = self.link(|view| view.page = Some(self.pager.page));
        Some(format!("{link}&opened_at={}", json!(self.level).as_str()?))
    }
}

impl MatrixPage {
    fn new(
        matrix: &Matrix,
        read_at: Timestamp,
        view: MatrixQuery,
        columns: Vec<usize>,
    ) -> Result<Self> {
        let (run, filters) = (matrix.run.clone(), view.filters());
        let (rows, with_filter) = view.pick(matrix, &columns)?;
        let size = (PAGE_CELLS / columns.len().max(1)).clamp(20, PAGE_LINES);
        let lines = |level| split(matrix, &rows, level);
        // What a filter finds is listed at once if it fits, and no level has a single line.
        let fits = view.is_filtered() && rows.len() <= size;
        // A large open run is laid out for the lines that are still to come.
        let will_grow = run.is_open() && run.columns.iter().any(|c| c.tests > size as u64);
        let divides = |level: &Level| match level {
            _ if fits => false,
            Level::Suites if will_grow => view.suite.is_none() && run.suites.len() > 1,
            Level::Groups if will_grow => view.group.is_none(),
            _ => lines(*level).nth(1).is_some(),
        };
        let natural = [Level::Suites, Level::Groups].into_iter().find(divides);
        let level = view.level.or(view.opened_at).or(natural).unwrap_or(Level::Tests);
        let turn_to = |page| view.link(run.id, |view| view.page = Some(page));
        let pager = Pager::new(view.page, lines(level).count(), size, turn_to);
        let line = |rows| MatrixLine::new(matrix, &columns, &view, level, rows);
        let switch = |(filter, tests): (Filter, u64)| {
            let ([key, label, meaning], is_on) = (view::words(filter), filters.contains(&filter));
            let link = view.link(run.id, |view| *view.switch(filter) = !is_on);
            Switch { key, label, meaning, is_on, tests, link }
        };
        Ok(Self {
            switches: Filter::ALL.iter().copied().zip(with_filter).map(switch).collect(),
            lines: pager.of(lines(level)).map(line).collect(),
            totals: columns
                .iter()
                .map(|column| matrix.count(rows.iter().copied(), *column))
                .collect(),
            tests: rows.len(),
            since: view.since.or(matrix.previous_run()),
            compared_with: farm_report::wording::compared_with(matrix),
            density: Density::of(columns.len()),
            controls: RunControls::default(),
            underway: None,
            running: Vec::new(),
            culprits: Vec::new(),
            clusters: Vec::from_iter(view.cluster.as_deref().cloned()),
            more_clusters: 0,
            run,
            read_at,
            view,
            columns,
            level,
            pager,
        })
    }

    /// Nothing narrows it, and it is the first page.
    fn is_whole_run(&self) -> bool {
        self.pager.page == 1 && self.link(|view| view.level = None) == links::run(self.run.id)
    }

    fn targets(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().map(|column| &self.run.columns[*column])
    }

    fn link(&self, change: impl FnOnce(&mut MatrixQuery)) -> String {
        self.view.link(self.run.id, change)
    }

    fn only_target(&self, name: &str) -> String {
        self.link(|view| view.target = name.into())
    }

    fn only_verdict(&self, verdict: &Verdict) -> String {
        self.link(|view| view.verdict = Some(*verdict))
    }

    /// Where to ask for the tests that are shown to be run again, if the visitor may.
    fn again_link(&self) -> Option<String> {
        let may =
            self.controls.visitor.may(Action::Submit) && !self.run.is_open() && self.tests > 0;
        may.then(|| self.view.link_to(&format!("/runs/{}/again/shown", self.run.id), |_| ()))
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
        let MatrixQuery { q, target, claim, cause, verdict, since, .. } = &self.view;
        let limit = |what: &str, value: Option<&str>, lift: fn(&mut MatrixQuery)| {
            let value = farm_model::text::shorten(value.filter(|value| !value.is_empty())?, 60);
            Some((format!("{what}: {value}"), self.link(lift)))
        };
        let limits = [
            limit("Search", Some(q), |view| view.q.clear()),
            limit("Target", Some(target), |view| view.target.clear()),
            limit("Claim", claim.as_deref(), |view| view.claim = None),
            limit("Cause", cause.as_deref(), |view| view.cause = None),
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
        self.totals.iter().sum::<Counts>().verdicts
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
