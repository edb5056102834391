//! Faults at exit: a process crashes or hangs after its last result.
//!
//! Any test of the process may be the cause, so a try of such a fault is a *replay* of the whole
//! process. Each faulty process gets a cell behind the planned ones, whose tries are how the process
//! and its replays ended. The retry policy treats that cell like any other.
//!
//! A group has one result for all its processes. They are examined one after another, until one
//! proves to be a failure.

use super::{OpenColumn, SPOILED};
use crate::scheduler::cell::{CellState, OpenCell};
use crate::scheduler::lease::LeasedCell;
use crate::scheduler::retry_policy::Next;
use crate::scheduler::{AttemptRecord, Decisions, Part, ResultRow, Write};
use farm_model::{Alert, Attempt, AttemptId, Outcome, Purpose, Standing, TestId, Verdict};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

#[derive(Default)]
pub struct Exits {
    /// One for each cell behind the planned ones.
    processes: Vec<FaultyProcess>,
    /// By the attempt that each process ended with.
    cells: BTreeMap<AttemptId, u32>,
    /// By suite and group.
    groups: BTreeMap<(Arc<str>, String), Group>,
}

struct FaultyProcess {
    last_attempt: AttemptId,
    last_test: u32,
    /// What its tries have come to; provisional until its cell is settled.
    result: Option<ResultRow>,
}

#[derive(Default)]
struct Group {
    cells: Vec<u32>,
    /// The group's result in the store: the test that it is filed under, and its verdict.
    stored: Option<(TestId, Verdict)>,
}

/// Of several results, a group shows the one for which this is greatest.
fn gravity(verdict: Verdict) -> (bool, Verdict) {
    (verdict.is_failure(), verdict)
}

impl AttemptRecord {
    /// The end of its process, as a try of its own.
    pub(in crate::scheduler) fn exit(&self) -> Option<Self> {
        let attempt = Attempt {
            reading: self.late_fault.clone()?,
            duration: self.replay_time.unwrap_or(self.attempt.duration),
            solo_arguments: None,
            ..self.attempt.clone()
        };
        Some(Self { attempt, beside: self.beside.clone(), ..Self::default() })
    }
}

impl OpenColumn {
    fn process(&self, cell: u32) -> Option<&FaultyProcess> {
        self.exits.processes.get((cell as usize).checked_sub(self.plan.tests.len())?)
    }

    pub fn is_exit(&self, cell: u32) -> bool {
        cell as usize >= self.plan.tests.len()
    }

    /// The cell itself, or for an exit that of its process's last test.
    pub(super) fn planned_cell(&self, cell: u32) -> u32 {
        self.process(cell).map_or(cell, |process| process.last_test)
    }

    /// For an exit's cell, the attempt that its process ended with.
    pub fn origin(&self, cell: u32) -> Option<AttemptId> {
        self.process(cell).map(|process| process.last_attempt)
    }

    pub fn exit_after(&self, attempt: AttemptId) -> Option<u32> {
        self.exits.cells.get(&attempt).copied()
    }

    fn group_key(&self, cell: u32) -> (Arc<str>, String) {
        (self.test(cell).suite.clone(), self.test(cell).spec.group.clone())
    }

    fn group(&self, cell: u32) -> &Group {
        &self.exits.groups[&self.group_key(cell)]
    }

    /// Gives the attempt's process a cell, if it had a fault at exit.
    pub fn add_exit(&mut self, leased: &LeasedCell, tried: &AttemptRecord) -> Option<u32> {
        let mut exit = tried.exit().filter(|_| tried.attempt.purpose.decides())?;
        exit.attempt.purpose = Purpose::Scheduled;
        exit.attempt.standing = match (tried.attempt.standing, exit.attempt.reading.outcome) {
            (Standing::Void, _) => Standing::Void,
            (_, Outcome::Timeout) if leased.limit_is_learned => Standing::Superseded,
            // Even if another try has given the test its verdict, none has seen this process end.
            _ => Standing::Valid,
        };
        let verdict =
            self.evidence(leased.cell).judge(&Part::LateFault, exit.attempt.reading.outcome);
        let (cell, key) = (self.cells.len() as u32, self.group_key(leased.cell));
        let group = self.exits.groups.entry(key).or_default();
        self.costs.unexpected_turns += u32::from(group.cells.is_empty() && verdict.is_unexpected());
        group.cells.push(cell);
        let (last_attempt, last_test) = (tried.attempt.id, leased.cell);
        self.exits.processes.push(FaultyProcess { last_attempt, last_test, result: None });
        self.exits.cells.insert(last_attempt, cell);
        self.cells.push(OpenCell { tries: [exit].into(), ..OpenCell::default() });
        self.unsettled += 1;
        Some(cell)
    }

    fn verdict_on_exit(&self, cell: u32) -> Option<Verdict> {
        Some(self.process(cell)?.result.as_ref()?.verdict)
    }

    /// The process that is being examined, or that has proved to be a failure.
    fn leading_exit(&self, cell: u32) -> Option<u32> {
        self.group(cell).cells.iter().copied().find(|other| {
            let has_failed = self.verdict_on_exit(*other).is_some_and(Verdict::is_failure);
            has_failed || !self.cells[*other as usize].is_settled()
        })
    }

    /// Holds back or dismisses an exit that is not next in its group. Returns whether it did.
    fn defer_exit(&mut self, cell: u32) -> bool {
        let Some(leading) = self.leading_exit(cell).filter(|leading| *leading < cell) else {
            return false;
        };
        let is_decided = self.cell(leading).is_settled();
        self.set_state(
            cell,
            if is_decided { CellState::Settled([].into()) } else { CellState::Idle },
        );
        true
    }

    /// Whether another process of its group has already been examined.
    pub fn follows_another_exit(&self, cell: u32) -> bool {
        self.is_exit(cell) && self.group(cell).cells[0] != cell
    }

    /// Brings the group's result up to date with what an exit's tries have come to.
    fn show_exit(&mut self, cell: u32, row: Option<ResultRow>, out: &mut Decisions) {
        let saw_fault =
            self.evidence(cell).counting().any(|t| t.attempt.reading.outcome.is_failure());
        let row = row.filter(|row| saw_fault || row.verdict == Verdict::NotRun);
        let row =
            row.map(|row| ResultRow { part: Part::LateFault, duration: Duration::ZERO, ..row });
        self.exits.processes[cell as usize - self.plan.tests.len()].result = row;

        let Group { cells, stored } = self.group(cell);
        let rows = cells.iter().rev().filter_map(|cell| self.process(*cell)?.result.as_ref());
        let (stored, gravest) = (*stored, rows.max_by_key(|row| gravity(row.verdict)).cloned());
        if let Some((test, verdict)) = stored {
            // A result that was taken over from a resumed run has no cell.
            let is_carried = cells.iter().all(|cell| self.test(*cell).id != test);
            let stands = |row: &ResultRow| match is_carried {
                true => gravity(row.verdict) <= gravity(verdict),
                false => (row.test, row.verdict) == (test, verdict) && self.test(cell).id != test,
            };
            if gravest.as_ref().map_or(is_carried, stands) {
                return;
            }
            self.summary.tally.remove(verdict);
            out.writes.push(Write::WithdrawLateFault(self.id, test));
        }
        self.set_stored_exit(cell, gravest.as_ref().map(|row| (row.test, row.verdict)));
        let Some(row) = gravest else { return };
        if row.verdict.is_failure() && stored.is_none_or(|(_, verdict)| !verdict.is_failure()) {
            let (column, test) = (self.summary.name.clone(), self.test(cell).spec.group.clone());
            let alert = Alert { column, test, verdict: row.verdict, reason: row.reason.clone() };
            out.alerts.push((self.id.run, alert));
        }
        out.writes.push(Write::Result(self.id, row));
    }

    pub fn set_stored_exit(&mut self, cell: u32, stored: Option<(TestId, Verdict)>) {
        stored.into_iter().for_each(|(_, verdict)| self.summary.tally.add(verdict));
        self.exits.groups.entry(self.group_key(cell)).or_default().stored = stored;
    }

    /// Moves on an exit, and then those that have waited for it.
    pub(super) fn advance_exit(&mut self, mut cell: u32, out: &mut Decisions) {
        while !self.defer_exit(cell) {
            let result = self.evidence(cell).results().pop();
            if let Next::Try(purpose, device) = self.policy(cell).next() {
                self.show_exit(cell, result, out);
                return self.enqueue(cell, purpose, device);
            }
            let Some(next) = self.settle_exit(cell, SPOILED, out) else { return };
            cell = next;
        }
    }

    /// Ends an exit's examination. Returns the next of its group that waits for its own.
    pub(super) fn settle_exit(
        &mut self,
        cell: u32,
        why_no_more: &str,
        out: &mut Decisions,
    ) -> Option<u32> {
        let evidence = self.evidence(cell);
        let unseen = || {
            let reason = format!("{why_no_more} before a fault at exit could be confirmed");
            ResultRow::new(evidence.test.id, Part::LateFault, Outcome::NotRun, Some(reason))
        };
        let result = evidence.results().pop().unwrap_or_else(unseen);
        self.set_state(cell, CellState::Settled([].into()));
        self.show_exit(cell, Some(result), out);
        let leading = self.leading_exit(cell)?;
        if !self.cell(leading).is_settled() {
            return (self.cell(leading).state == CellState::Idle).then_some(leading);
        }
        for other in self.group(cell).cells.clone() {
            self.set_state(other, CellState::Settled([].into()));
        }
        None
    }

    /// After one of an exit's tries is voided, the exits that it has dismissed count again.
    pub fn reopen_exits(&mut self, cell: u32, out: &mut Decisions) {
        for other in self.group(cell).cells.clone().into_iter().filter(|other| *other >= cell) {
            if !matches!(self.cell(other).state, CellState::Leased(_)) {
                self.set_state(other, CellState::Idle);
            }
        }
        self.show_exit(cell, self.evidence(cell).results().pop(), out);
        if let Some(leading) = self.leading_exit(cell) {
            if self.cell(leading).state == CellState::Idle {
                self.advance(leading, out);
            } else if self.cell(leading).is_settled() {
                self.settle_exit(leading, SPOILED, out);
            }
        }
    }

    /// How many groups show a failure that retries may yet make a flake.
    pub fn unconfirmed_exits(&self) -> u64 {
        let is_unconfirmed = |group: &&Group| {
            let leading = group.cells.first().and_then(|cell| self.leading_exit(*cell));
            group.stored.is_some_and(|(_, verdict)| verdict.is_failure())
                && leading.is_some_and(|cell| !self.cells[cell as usize].is_settled())
        };
        self.exits.groups.values().filter(is_unconfirmed).count() as u64
    }

    /// How many planned tests have their verdict.
    pub fn settled_tests(&self) -> usize {
        let exits = &self.cells[self.plan.tests.len()..];
        self.cells.len() - self.unsettled - exits.iter().filter(|exit| exit.is_settled()).count()
    }
}
