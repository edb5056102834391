//! A column of an open run: moves its tests between queue, leases and verdicts.

use super::SKIPPED_BY_FILE;
use super::cell::{Cell, CellState, Evidence};
use super::ladder::{self, Ladder, Step};
use super::machines::Member;
use super::queue::{Class, Line, Queue, Rank};
use super::{ColumnId, Decisions, Part, PlannedColumn, PlannedTest, ResultRow, Timing, Write};
use farm_model::{Alert, Column, DeviceId, Expectations, Health, Isolation, LeaseId, Outcome};
use farm_model::{Purpose, RunSpec, TestId, Timestamp, TrackRecord, Verdict};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

/// Longer tests keep their place even if they failed last time.
const EARLY_TEST: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct OpenColumn {
    pub id: ColumnId,
    pub summary: Column,
    pub spec: Arc<RunSpec>,
    pub plan: Arc<PlannedColumn>,
    pub expectations: Expectations,
    /// One for each planned test.
    pub cells: Vec<Cell>,
    pub unsettled: usize,
    pub queue: Queue,
    /// Numbers the sets of tests that may share a process.
    batches: BTreeMap<(Arc<str>, String, String), u32>,
    /// The devices that serve the column now, or are away only briefly.
    pub members: BTreeMap<DeviceId, Member>,
    /// Of all members. Hardware that several share counts once.
    pub slots: u32,
    pub deserted_since: Option<Timestamp>,
    /// Open leases.
    pub leases: BTreeSet<LeaseId>,
    /// Tests held back after two machines were lost under them, and since when.
    pub parked: BTreeMap<u32, Timestamp>,
    /// Unsettled tests whose failure has been announced.
    pub failing: BTreeSet<u32>,
    pub spent: Spent,
    /// By suite and group, the result for a crash at exit: the test that it is filed under.
    pub late_faults: BTreeMap<(Arc<str>, String), (TestId, Verdict)>,
    /// Groups whose line in the baseline has excused a test.
    pub excusing_rows: BTreeSet<String>,
    pub notes: BTreeSet<String>,
    /// Work has been queued since the members were last offered some.
    pub has_new_work: bool,
}

/// What the column's attempts have cost so far.
#[derive(Default)]
pub struct Spent {
    pub turns: u32,
    pub turn_time: Duration,
    /// What those turns were expected to take.
    pub turn_estimate: Duration,
    pub unexpected_turns: u32,
    pub retries: u32,
    pub retry_time: Duration,
}

impl Spent {
    /// Corrects an estimate by how far off the others have been.
    pub fn calibrate(&self, estimate: Duration) -> Duration {
        let prior = Duration::from_millis(500);
        let ratio = (self.turn_time + prior).div_duration_f64(self.turn_estimate + prior);
        // An agent may report any time at all, and the sums must not overflow.
        Duration::from_secs_f64((estimate.as_secs_f64() * ratio).min(1e9))
    }

    /// So many results are unexpected that their cause is the driver as a whole.
    pub fn is_broken(&self) -> bool {
        self.unexpected_turns >= 30
    }
}

impl OpenColumn {
    pub fn new(
        id: ColumnId,
        summary: Column,
        spec: Arc<RunSpec>,
        plan: Arc<PlannedColumn>,
    ) -> Self {
        Self {
            id,
            // Planning has compiled the same patterns.
            expectations: Expectations::for_target(&spec.expectations, &summary.target)
                .unwrap_or_default(),
            summary: Column { tally: Default::default(), ..summary },
            spec,
            cells: plan.tests.iter().map(|_| Cell::default()).collect(),
            unsettled: plan.tests.len(),
            plan,
            ..Self::default()
        }
    }

    pub fn test(&self, cell: u32) -> &PlannedTest {
        &self.plan.tests[cell as usize]
    }

    pub fn cell(&mut self, cell: u32) -> &mut Cell {
        &mut self.cells[cell as usize]
    }

    pub fn evidence(&self, cell: u32) -> Evidence<'_> {
        let (test, cell) = (self.test(cell), &self.cells[cell as usize]);
        Evidence { cell, test, expectations: &self.expectations }
    }

    /// Puts a test that has no verdict wherever its attempts say that it belongs.
    pub fn advance(&mut self, cell: u32, out: &mut Decisions) {
        let evidence = self.evidence(cell);
        let spec = &evidence.test.spec;
        if evidence.cell.is_settled() {
            return;
        }
        if self.expectations.skips(&spec.name, &spec.group) {
            return self.settle_as(cell, Outcome::Skip, SKIPPED_BY_FILE.into(), out);
        }
        if let Some(obstacle) = spec.obstacle.clone() {
            return self.settle_as(cell, Outcome::NotRun, obstacle, out);
        }
        let step = (Ladder { evidence, spec: &self.spec, members: &self.members }).next();
        match step {
            Step::Settle => self.settle(cell, "the lab spoiled every try", out),
            Step::Try(purpose, device) => {
                self.announce(cell, out);
                self.enqueue(cell, purpose, device);
            }
        }
    }

    fn enqueue(&mut self, cell: u32, purpose: Purpose, device: Option<DeviceId>) {
        let evidence = self.evidence(cell);
        let test = evidence.test;
        let failed_last_time = test.track_record != TrackRecord::Sound;
        let class = match test.spec.isolation {
            _ if ladder::is_retry(purpose) => Class::Retry,
            _ if evidence.cell.is_suspect() => Class::Suspect,
            _ if purpose == Purpose::Confirm => Class::Confirm,
            Isolation::Hardware => Class::Exclusive,
            _ if failed_last_time && test.estimate < EARLY_TEST => Class::Early,
            _ => Class::Ordinary,
        };
        let last = evidence.counting().next_back().map(|tried| tried.attempt.duration);
        let retry_cost = last.filter(|_| class == Class::Retry).unwrap_or_default()
            + ladder::retry_time(evidence);
        let rank = Rank::new(class, retry_cost, test.estimate, cell);
        // A test that is likely to fail could damage a shared process, and would be run twice.
        let likely_to_pass = !failed_last_time
            && self.expectations.judge(&test.spec.name, Outcome::Pass) == Verdict::Pass;
        let may_share = class == Class::Ordinary
            && test.spec.isolation == Isolation::None
            && evidence.cell.tries.is_empty()
            && likely_to_pass
            && self.spec.repeat == 1;
        let line = match device {
            Some(device) => Line::Device(device.into()),
            None if may_share => {
                let key = (test.suite.clone(), test.spec.group.clone(), test.spec.command.clone());
                let next = self.batches.len() as u32;
                Line::Batch(*self.batches.entry(key).or_insert(next))
            }
            None => Line::Single,
        };
        self.set_state(cell, CellState::Queued(purpose, line, rank));
    }

    /// The one place that changes a cell's state, so that the queue and the counts follow it.
    pub fn set_state(&mut self, cell: u32, state: CellState) {
        self.parked.remove(&cell);
        match std::mem::take(&mut self.cell(cell).state) {
            CellState::Queued(_, line, rank) => self.queue.remove(&line, rank),
            CellState::Settled(verdicts) => {
                verdicts.iter().for_each(|verdict| self.summary.tally.remove(*verdict));
                self.unsettled += 1;
            }
            CellState::Idle | CellState::Leased(_) => {}
        }
        match &state {
            CellState::Queued(_, line, rank) => {
                self.queue.insert(line, *rank);
                self.has_new_work = true;
            }
            CellState::Settled(verdicts) => {
                verdicts.iter().for_each(|verdict| self.summary.tally.add(*verdict));
                self.unsettled -= 1;
                self.failing.remove(&cell);
                let tries = &mut self.cell(cell).tries;
                if !tries.iter().any(|tried| tried.attempt.reading.outcome.is_failure()) {
                    *tries = Default::default();
                }
            }
            CellState::Idle | CellState::Leased(_) => {}
        }
        self.cell(cell).state = state;
    }

    /// Tells watchers of a failure once no other test of its process can be to blame.
    fn announce(&mut self, cell: u32, out: &mut Decisions) {
        let evidence = self.evidence(cell);
        let Some(last) = evidence.counting().next_back() else { return };
        let Some(verdict) = evidence.unexpected_failure(last) else { return };
        if evidence.is_unconfirmed() || self.failing.contains(&cell) {
            return;
        }
        let (column, test) = (self.summary.name.clone(), evidence.test.spec.name.clone());
        let reason = last.attempt.reading.reason.clone();
        out.alerts.push((self.id.run, Alert { column, test, verdict, reason }));
        self.failing.insert(cell);
    }

    /// Gives the verdict that the attempts so far support; without one, `not_run` and why.
    pub fn settle(&mut self, cell: u32, why_no_more: &str, out: &mut Decisions) {
        self.announce(cell, out);
        let evidence = self.evidence(cell);
        let harmful = evidence.counting().any(|tried| tried.health == Health::Sickened);
        let failed = evidence.counting().any(|tried| evidence.unexpected_failure(tried).is_some());
        let short_of_repeats =
            evidence.counting().count() < self.spec.repeat as usize && !failed && !harmful;
        let last = evidence.counting().next_back();
        let Some(last) =
            last.filter(|_| !short_of_repeats && (harmful || !evidence.is_unconfirmed()))
        else {
            let reason = why_not_run(evidence, why_no_more);
            return self.settle_as(cell, Outcome::NotRun, reason, out);
        };
        let passes = evidence.counting().filter(|t| t.attempt.reading.outcome == Outcome::Pass);
        let first = evidence.counting().next().unwrap_or(last);
        out.writes.push(Write::Timing(Timing {
            target: self.summary.target.clone(),
            execution: evidence.test.execution,
            typical: first.attempt.duration,
            longest_pass: passes.map(|tried| tried.attempt.duration).max().unwrap_or_default(),
            track_record: evidence.track_record(),
        }));
        let rows = evidence.results();
        self.record(cell, rows, out);
    }

    pub fn settle_as(&mut self, cell: u32, outcome: Outcome, reason: String, out: &mut Decisions) {
        let row = ResultRow::new(self.test(cell).id, Part::Test, outcome, Some(reason));
        self.record(cell, vec![row], out);
    }

    fn record(&mut self, cell: u32, rows: Vec<ResultRow>, out: &mut Decisions) {
        self.set_state(cell, CellState::Settled(rows.iter().map(|row| row.verdict).collect()));
        out.writes.extend(rows.into_iter().map(|row| Write::Result(self.id, row)));
    }

    /// Ends every test that has no verdict.
    pub fn close(&mut self, why: &str, out: &mut Decisions) {
        for cell in 0..self.cells.len() as u32 {
            if !self.cell(cell).is_settled() {
                self.settle(cell, why, out);
            }
        }
    }
}

fn why_not_run(evidence: Evidence, why_no_more: &str) -> String {
    let Some(last) = evidence.cell.tries.last() else { return why_no_more.into() };
    let reading = &last.attempt.reading;
    match reading.outcome {
        Outcome::NotRun => reading.reason.clone().unwrap_or(why_no_more.into()),
        outcome if !last.attempt.counts() => {
            format!("{why_no_more}; its {outcome} on {} does not count", last.attempt.device)
        }
        outcome if evidence.is_unconfirmed() => {
            format!("{why_no_more}; its {outcome} in a shared process was not confirmed")
        }
        _ => format!("{why_no_more} before the last repeat"),
    }
}
