//! A column of an open run: moves its tests between queue, leases and verdicts.

mod attempts;
mod bottleneck;
mod costs;
mod exits;
mod needs;
mod verdicts;

use super::cell::{CellState, Evidence, OpenCell};
use super::machines::Member;
use super::queue::{Class, Queue, Rank, Subqueue};
use super::retry_policy::{Next, RetryPolicy};
use super::workload::{Demand, Width, Workload};
use super::{AttemptRecord, ColumnId, Decisions, PlannedColumn, PlannedTest, SKIPPED_BY_FILE};
use costs::Costs;
use exits::Exits;
use farm_model::{Column, DeviceId, Expectations, Isolation, LeaseId, Outcome, Purpose, RunSpec};
use farm_model::{Timestamp, TrackRecord, Verdict};
use farm_results::counted;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

/// Longer tests keep their place even if they failed last time.
const EARLY_TEST: Duration = Duration::from_secs(10);
/// Up to this long, a test that needs the whole hardware may hold up those that failed last time.
const BRIEF_TEST: Duration = Duration::from_secs(1);

const SPOILED: &str = "the lab spoiled every try";

#[derive(Default)]
pub struct OpenColumn {
    pub id: ColumnId,
    pub summary: Column,
    pub spec: Arc<RunSpec>,
    pub plan: Arc<PlannedColumn>,
    pub expectations: Expectations,
    /// One for each planned test, and then one for each process with a fault at exit.
    pub cells: Vec<OpenCell>,
    pub unsettled: usize,
    pub queue: Queue,
    /// The sum of the leased tests' estimates.
    pub leased_work: Workload,
    /// Numbers the sets of tests that may share a process.
    batches: BTreeMap<(Arc<str>, String, String, Demand), u32>,
    /// The devices that serve the column now, or are away only briefly.
    pub members: BTreeMap<DeviceId, Member>,
    /// Of all members.
    pub width: Width,
    pub deserted_since: Option<Timestamp>,
    /// Open leases.
    pub leases: BTreeSet<LeaseId>,
    /// Tests held back after two machines were lost under them, and since when.
    pub parked: BTreeMap<u32, Timestamp>,
    /// Unsettled tests whose failure has been announced.
    pub failing: BTreeSet<u32>,
    /// The verdicts so far of the unsettled tests that have been unexpected.
    unconfirmed: BTreeMap<u32, Box<[Verdict]>>,
    pub costs: Costs,
    exits: Exits,
    /// Groups whose line in the baseline has excused a test.
    pub excusing_rows: BTreeSet<String>,
    pub notes: BTreeSet<String>,
    /// Work has been queued since the members were last offered some.
    pub has_new_work: bool,
    /// Its run's time budget is spent.
    pub is_out_of_time: bool,
    /// How often a test has been given a verdict.
    pub settlements: u64,
}

impl OpenColumn {
    pub fn new(
        id: ColumnId,
        summary: Column,
        spec: Arc<RunSpec>,
        plan: Arc<PlannedColumn>,
    ) -> Self {
        let planned = plan.tests.len() as u64;
        Self {
            id,
            // Planning has compiled the same patterns.
            expectations: Expectations::for_target(&spec.expectations, &summary.target)
                .unwrap_or_default()
                .with_baseline(&plan.base),
            summary: Column {
                tally: Default::default(),
                // After a restart, what the clock has left out gets another chance.
                left_out: (summary.left_out + summary.tests).saturating_sub(planned),
                tests: planned,
                ..summary
            },
            spec,
            cells: plan.tests.iter().map(|_| OpenCell::default()).collect(),
            unsettled: plan.tests.len(),
            costs: Costs { learned: plan.learned, ..Costs::default() },
            plan,
            ..Self::default()
        }
    }

    pub fn test(&self, cell: u32) -> &PlannedTest {
        &self.plan.tests[self.planned_cell(cell) as usize]
    }

    pub fn cell(&mut self, cell: u32) -> &mut OpenCell {
        &mut self.cells[cell as usize]
    }

    pub fn evidence(&self, cell: u32) -> Evidence<'_> {
        let (test, is_exit) = (self.test(cell), self.is_exit(cell));
        Evidence {
            cell: &self.cells[cell as usize],
            test,
            is_exit,
            expectations: &self.expectations,
        }
    }

    /// Puts a test that has no verdict wherever its attempts say that it belongs.
    pub fn advance(&mut self, cell: u32, out: &mut Decisions) {
        let evidence = self.evidence(cell);
        let spec = &evidence.test.spec;
        if evidence.cell.is_settled() {
            return;
        }
        if evidence.is_exit {
            return self.advance_exit(cell, out);
        }
        if self.expectations.skips(&spec.name, &spec.group) {
            return self.settle_as(cell, Outcome::Skip, SKIPPED_BY_FILE.into(), out);
        }
        if let Some(obstacle) = spec.obstacle.clone() {
            return self.settle_as(cell, Outcome::NotRun, obstacle, out);
        }
        let is_untried = evidence.cell.tries.is_empty() && evidence.cell.strikes.is_empty();
        if self.is_out_of_time && is_untried && !self.plan.essential.contains(&evidence.test.id) {
            self.summary.tests -= 1;
            self.summary.left_out += 1;
            return self.set_state(cell, CellState::Settled(Box::new([])));
        }
        match self.policy(cell).next() {
            Next::Settle => self.settle(cell, SPOILED, out),
            Next::Try(purpose, device) => {
                self.announce(cell, out);
                self.show_unconfirmed(cell, out);
                self.enqueue(cell, purpose, device);
            }
        }
    }

    fn policy(&self, cell: u32) -> RetryPolicy<'_> {
        let (evidence, is_broken) = (self.evidence(cell), self.costs.is_broken());
        let (spec, members, time_left) =
            (&*self.spec, &self.members, self.width.time(self.work_left()));
        RetryPolicy { evidence, spec, members, is_broken, time_left }
    }

    /// The most that each of its devices may yet spend on the unexpected results so far.
    pub fn time_owed_for_retries(&self) -> Duration {
        let each = self.unconfirmed.keys().map(|cell| self.policy(*cell).time_for_retries());
        each.sum::<Duration>() / self.members.len().max(1) as u32
    }

    /// What each of its devices must spend after the last test has started: on the base, and on
    /// retrying as many of the running tests as have needed it so far.
    pub fn time_owed_at_end(&self) -> Duration {
        let costs = &self.costs;
        let running = costs.retry_time * self.leases.len() as u32 / costs.turns.max(1);
        (costs.time_on_base + running) / self.members.len().max(1) as u32
    }

    /// Leased tests count in full, since their time so far is not yet among what is spent.
    pub fn work_left(&self) -> Workload {
        (self.queue.work() + self.leased_work).map(|work| self.costs.calibrate(work))
    }

    fn enqueue(&mut self, cell: u32, purpose: Purpose, device: Option<DeviceId>) {
        let evidence = self.evidence(cell);
        let test = evidence.test;
        let failed_last_time = test.track_record != TrackRecord::Sound;
        let class = match test.spec.isolation {
            _ if purpose.is_retry() => Class::Retry,
            _ if evidence.cell.is_suspect() => Class::Suspect,
            _ if purpose != Purpose::Scheduled => Class::Confirm,
            Isolation::Hardware if test.estimate < BRIEF_TEST => Class::BrieflyExclusive,
            Isolation::Hardware => Class::Exclusive,
            _ if failed_last_time && test.estimate < EARLY_TEST => Class::Early,
            _ => Class::Ordinary,
        };
        let last = evidence.cell.tries.last().map(|tried| tried.attempt.duration);
        let retry_cost =
            last.filter(|_| class == Class::Retry).unwrap_or_default() + evidence.retry_time();
        // A replay costs a whole batch.
        let retry_cost = if evidence.is_exit { Duration::MAX } else { retry_cost };
        let rank = Rank::new(class, retry_cost, test.estimate, cell, Demand::of(&test.spec));
        // A test that is likely to fail could damage a shared process, and would be run twice.
        let likely_to_pass = !failed_last_time
            && self.expectations.judge(&test.spec.name, Outcome::Pass) == Verdict::Pass;
        let may_share = class == Class::Ordinary
            && test.spec.isolation == Isolation::None
            && evidence.cell.tries.is_empty()
            && likely_to_pass
            && self.spec.repeat == 1;
        let subqueue = match device {
            Some(device) => Subqueue::Device(device.into()),
            None if may_share => {
                let key = (
                    test.suite.clone(),
                    test.spec.group.clone(),
                    test.spec.command.clone(),
                    rank.demand,
                );
                let next = self.batches.len() as u32;
                Subqueue::Batch(*self.batches.entry(key).or_insert(next))
            }
            None => Subqueue::Single,
        };
        self.set_state(cell, CellState::Queued(purpose, subqueue, rank));
    }

    /// The one place that changes a cell's state, so that the queue and the counts follow it.
    pub fn set_state(&mut self, cell: u32, state: CellState) {
        self.parked.remove(&cell);
        let (estimate, demand) = (self.test(cell).estimate, Demand::of(&self.test(cell).spec));
        match std::mem::take(&mut self.cell(cell).state) {
            CellState::Queued(_, subqueue, rank) => self.queue.remove(&subqueue, rank),
            CellState::Settled(verdicts) => {
                counted(&verdicts).iter().for_each(|verdict| self.summary.tally.remove(*verdict));
                self.unsettled += 1;
            }
            CellState::Leased(_) => self.leased_work[demand] -= estimate,
            CellState::Idle => {}
        }
        match &state {
            CellState::Queued(_, subqueue, rank) => {
                self.queue.insert(subqueue, *rank);
                self.has_new_work = true;
            }
            CellState::Settled(verdicts) => {
                counted(verdicts).iter().for_each(|verdict| self.summary.tally.add(*verdict));
                self.unsettled -= 1;
                self.settlements += 1;
                self.failing.remove(&cell);
                let tries = &mut self.cell(cell).tries;
                if !tries.iter().any(AttemptRecord::may_be_voided) {
                    *tries = Default::default();
                }
            }
            CellState::Leased(_) => self.leased_work[demand] += estimate,
            CellState::Idle => {}
        }
        self.cell(cell).state = state;
    }
}
