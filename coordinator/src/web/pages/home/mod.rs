//! The home page: runs under way, and what broke in each sweep's latest run.

mod board;

use super::run::{RunMarks, Underway};
use super::runs::ListedRun;
use crate::web::Site;
use crate::web::moment::Moment;
use crate::web::page::{BUSY, IDLE, NoQuery, Page};
use crate::web::problem::Result;
use crate::web::visitor::Visitor;
use askama::Template;
use board::RunBoard;
use farm_model::{Firing, FiringState, Run, Sweep, Verdict};
use farm_report::html::{Quantity, TallyMarks, VerdictMarks};
use farm_results::Age;
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::sync::Arc;
use tokio::sync::Mutex;

const MOST_OPEN_RUNS: u32 = 20;
const RECENT_RUNS: u32 = 5;

/// Those last shown. A board is of a run that has ended, so it holds for as long as it is shown.
#[derive(Default)]
pub struct Boards(Mutex<Vec<Arc<RunBoard>>>);

#[derive(Template)]
#[template(path = "home.html")]
pub struct Home {
    underway: Vec<(Run, Underway)>,
    /// The one with most new failures first. Until a sweep has run, that of the latest run.
    boards: Vec<Arc<RunBoard>>,
    /// Each with its latest firing.
    sweeps: Vec<(Sweep, Option<Firing>)>,
    runs: Vec<ListedRun>,
}

impl Page for Home {
    type Query = NoQuery;
    const SECTION: &'static str = "/";

    async fn load(site: &Site, _: &Visitor, _: &str, _: NoQuery) -> Result<Self> {
        let store = &site.lab.store;
        let mut underway = Vec::new();
        for run in
            store.runs(MOST_OPEN_RUNS, true).await?.into_iter().filter(|run| !run.interrupted)
        {
            let progress = site.underway(&run).await;
            underway.push((run, progress));
        }
        let runs = store.runs_below(i64::MAX, RECENT_RUNS, true).await?;
        let (mut sweeps, mut subjects) = (Vec::new(), Vec::new());
        for sweep in store.sweeps().await? {
            let compared = store.last_compared(&sweep.spec.name).await?;
            subjects.extend(compared.and_then(|firing| Some((firing.run?, Some(firing)))));
            let latest = store.firings(&sweep.spec.name, 1).await?.pop();
            sweeps.push((sweep, latest));
        }
        if subjects.is_empty() {
            subjects
                .extend(runs.iter().find(|run| run.base_for.is_none()).map(|run| (run.id, None)));
        }
        let (mut shown, mut boards) = (site.boards.0.lock().await, Vec::new());
        for (id, firing) in subjects {
            let is_it = |board: &&Arc<RunBoard>| {
                board.run.id == id && board.sweep.is_some() == firing.is_some()
            };
            if let Some(board) = shown.iter().find(is_it) {
                boards.push(board.clone());
            } else if let Some(run) = store.run(id).await? {
                boards.push(Arc::new(RunBoard::new(site, run, firing).await?));
            }
        }
        boards.sort_by_key(|board| Reverse((board.count(Age::New), board.run.id)));
        shown.clone_from(&boards);
        drop(shown);
        Ok(Self { underway, boards, sweeps, runs: site.listed(runs).await? })
    }

    fn title(&self) -> String {
        self.boards.first().map_or("Home".into(), |board| board.headline())
    }

    fn json(&self) -> Value {
        let open = |(run, progress): &(Run, Underway)| {
            let run = farm_report::run_json(run);
            json!({ "run": run, "progress": progress.json() })
        };
        let sweep = |(sweep, latest): &(Sweep, Option<Firing>)| {
            farm_report::sweeps::sweep_json(sweep, latest.as_slice())
        };
        json!({
            "underway": self.underway.iter().map(open).collect::<Value>(),
            "boards": self.boards.iter().map(|board| board.json()).collect::<Value>(),
            "sweeps": self.sweeps.iter().map(sweep).collect::<Value>(),
            "runs": self.runs.iter().map(ListedRun::json).collect::<Value>(),
        })
    }

    fn refresh(&self) -> Option<u32> {
        Some(if self.underway.is_empty() { IDLE } else { BUSY })
    }
}

impl Home {
    /// Why a sweep's board is older than its schedule promises, or lacks results.
    fn warnings(&self) -> impl Iterator<Item = String> {
        self.sweeps.iter().filter_map(|(_, latest)| {
            let Firing { sweep, state, fired_at, reason, .. } = latest.as_ref()?;
            let what = match state {
                FiringState::NotStarted => "did not start",
                FiringState::Waiting if reason.is_some() => "is waiting",
                FiringState::Skipped => "was skipped",
                FiringState::Overdue => "was cancelled at its deadline",
                _ => return None,
            };
            let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            Some(format!("The sweep {sweep}, due {}, {what}{reason}", fired_at.relative()))
        })
    }
}
