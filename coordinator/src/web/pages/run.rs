//! What several pages say of a run, and look up in one.

use super::Badge;
use super::compare;
use crate::web::Site;
use crate::web::page::BUSY;
use crate::web::problem::{Problem, Result};
use crate::web::visitor::Visitor;
use farm_model::{Column, Pin, Progress, Run, Verdict, text};
use farm_report::wording::{self, some_of};
use farm_results::{Cell, Status, TestResult};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::time::Duration;

pub trait RunMarks {
    fn refresh(&self) -> Option<u32>;
    fn badge(&self) -> Badge;
    fn took(&self) -> String;
    /// A column's name as a reader would put it.
    fn label(&self, column: &Column) -> String;
    /// Whether it has failures or tests that did not run.
    fn has_gone_wrong(&self) -> bool;
    /// The comparison of its first two targets, if it has two.
    fn targets_link(&self) -> Option<String>;
}

impl RunMarks for Run {
    fn refresh(&self) -> Option<u32> {
        self.is_open().then_some(BUSY)
    }

    fn badge(&self) -> Badge {
        let standing = wording::standing(self);
        standing.like.map_or(Badge::RUNNING, |verdict| Badge::like(verdict, standing.word))
    }

    fn took(&self) -> String {
        wording::took(self, farm_state::now())
    }

    fn label(&self, column: &Column) -> String {
        wording::column_label(self, column)
    }

    fn has_gone_wrong(&self) -> bool {
        self.tally().failures() + self.tally().count(Verdict::NotRun) > 0
    }

    fn targets_link(&self) -> Option<String> {
        let [first, second, ..] = &self.columns[..] else { return None };
        Some(compare::link_to_targets(self.id, &first.name, &second.name))
    }
}

/// What the buttons in a run's heading go by.
#[derive(Default)]
pub struct RunControls {
    pub visitor: Visitor,
    pub pin: Option<Pin>,
}

/// The columns that a list of names picks, each a column's or a driver's; all if it is empty.
pub fn columns_named(run: &Run, names: &str) -> Result<Vec<usize>> {
    if names.is_empty() {
        return Ok((0..run.columns.len()).collect());
    }
    let mut picked = BTreeSet::new();
    for name in names.split_terminator(',') {
        let columns = run.columns_named(name);
        if columns.is_empty() {
            let known: Vec<_> = run.columns.iter().map(|column| &column.name).collect();
            let (id, known) = (run.id, some_of(&known, 10));
            return Err(Problem::not_found(format!(
                "run {id} has no target {name:?}; it has {known}"
            )));
        }
        picked.extend(columns);
    }
    Ok(picked.into_iter().collect())
}

/// The one column that a name picks.
pub fn column_named(run: &Run, name: &str) -> Result<usize> {
    match columns_named(run, name)?[..] {
        [column] => Ok(column),
        _ => Err(Problem::bad_request(format!("{name:?} is several targets; name one"))),
    }
}

pub fn status_json(status: Status) -> Value {
    json!({ "outcome": status.outcome, "verdict": status.verdict, "weakened": status.weakened })
}

pub fn cell_json(cell: &Cell) -> Value {
    let Status { outcome, verdict, weakened, counted, unconfirmed, .. } = cell.status;
    json!({
        "outcome": outcome, "verdict": verdict, "weakened": weakened, "counted": counted,
        "unconfirmed": unconfirmed, "change": cell.change(),
        "reference": cell.reference().map(farm_report::reference_json),
        "was": cell.was().map(status_json), "new": cell.is_new_failure(),
    })
}

/// How far an open run has come.
pub struct Underway {
    pub columns: Vec<Progress>,
}

impl Underway {
    pub fn done(&self) -> u64 {
        self.columns.iter().map(|column| column.done).sum()
    }

    pub fn tests(&self) -> u64 {
        self.columns.iter().map(|column| column.tests).sum()
    }

    pub fn failed(&self) -> u64 {
        self.columns.iter().map(|column| column.failed).sum()
    }

    /// None where no coordinator is scheduling the run.
    pub fn time_left(&self) -> Option<String> {
        let longest = self.columns.iter().map(|column| column.time_left).max();
        let rough = |left: Duration| text::duration(left.max(Duration::from_secs(10)));
        longest.filter(|left| !left.is_zero()).map(rough)
    }

    /// The columns that have no device in service.
    pub fn waiting(&self) -> String {
        let waiting = self.columns.iter().filter(|column| column.waiting.is_some());
        some_of(&waiting.map(|column| &column.column).collect::<Vec<_>>(), 5)
    }

    pub fn json(&self) -> Value {
        let column = |column: &Progress| {
            json!({
                "target": column.column, "tests": column.tests, "done": column.done,
                "failed": column.failed, "seconds_left": column.time_left.as_secs_f64(),
                "waiting": column.waiting.is_some(),
            })
        };
        self.columns.iter().map(column).collect()
    }
}

impl Site {
    pub(super) async fn controls(&self, visitor: &Visitor, run: &Run) -> Result<RunControls> {
        let pin = self.lab.store.pins().await?.into_iter().find(|pin| pin.run == run.id);
        Ok(RunControls { visitor: visitor.clone(), pin })
    }

    /// Whether the run has anything to be compared with.
    pub(super) async fn has_previous(&self, run: &Run) -> Result<bool> {
        Ok(self.lab.matrices.recent(run).await?.matrix.previous_run().is_some())
    }

    pub(super) async fn underway(&self, run: &Run) -> Underway {
        Underway { columns: self.lab.progress(run).await }
    }

    /// An empty `suite` stands for any.
    pub(super) async fn result(
        &self,
        run: &Run,
        column: usize,
        suite: &str,
        test: &str,
    ) -> Result<Option<TestResult>> {
        let results = self.lab.results_named(run, column, test).await?;
        Ok(results.into_iter().find(|result| suite.is_empty() || result.suite == suite))
    }
}
