//! Gives a column's tests their verdicts, and tells watchers of failures.

use super::OpenColumn;
use crate::scheduler::cell::{CellState, Evidence};
use crate::scheduler::{Decisions, Part, ResultRow, Timing, Write};
use farm_model::{Alert, Health, Outcome, Standing, Tally, text};
use farm_results::counted;
use std::time::Duration;

impl OpenColumn {
    /// Tells watchers of a failure once no other test of its process can be to blame.
    pub(super) fn announce(&mut self, cell: u32, out: &mut Decisions) {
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

    /// Lets readers see an unexpected result at once, though its retries come last in the run.
    pub(super) fn show_unconfirmed(&mut self, cell: u32, out: &mut Decisions) {
        let evidence = self.evidence(cell);
        if !evidence.counting().any(|tried| evidence.is_unexpected(tried)) {
            return self.withdraw_unconfirmed(cell, out);
        }
        let (test, rows) = (evidence.test.id, evidence.results());
        let earlier = self.unconfirmed.insert(cell, rows.iter().map(|row| row.verdict).collect());
        if earlier.is_none() && self.spec.against_driver.is_some() {
            self.costs.time_on_base += self.policy(cell).time_of_tries(1 + self.spec.retries);
        }
        out.writes.push(Write::Unconfirmed(self.id, test, rows));
    }

    fn withdraw_unconfirmed(&mut self, cell: u32, out: &mut Decisions) {
        if self.unconfirmed.remove(&cell).is_some() {
            out.writes.push(Write::Unconfirmed(self.id, self.test(cell).id, Vec::new()));
        }
    }

    /// With the unconfirmed results, as readers see it.
    pub fn tally_so_far(&self) -> Tally {
        let mut tally = self.summary.tally.clone();
        self.unconfirmed
            .values()
            .flat_map(|verdicts| counted(verdicts))
            .for_each(|v| tally.add(*v));
        tally
    }

    /// Gives the verdict that the attempts so far support; without one, `not_run` and why.
    pub fn settle(&mut self, cell: u32, why_no_more: &str, out: &mut Decisions) {
        if self.is_exit(cell) {
            let next = self.settle_exit(cell, why_no_more, out);
            return next.into_iter().for_each(|next| self.advance_exit(next, out));
        }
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
        let shares = evidence.cell.tries.iter().filter(|t| t.attempt.standing == Standing::Partial);
        let other_shares: Duration = shares.map(|tried| tried.attempt.work()).sum();
        out.writes.push(Write::Timing(Timing {
            target: self.summary.target.clone(),
            execution: evidence.test.execution,
            typical: first.attempt.work() + other_shares,
            longest_pass: passes
                .map(|tried| tried.attempt.work() + other_shares)
                .max()
                .unwrap_or_default(),
            track_record: evidence.track_record(),
            last_run: self.id.run,
        }));
        let rows = evidence.results();
        let cut = evidence.cell.tries.iter().find(|tried| tried.was_cut_short());
        if let Some(cut) = cut.filter(|cut| last.attempt.duration < cut.attempt.duration) {
            self.notes.insert(format!(
                "{}: {} was stopped after {} and needed less on its next try, so it may hang at \
                 times; --timeout gives every try the same limit",
                self.summary.name,
                evidence.test.spec.name,
                text::duration(cut.attempt.duration)
            ));
        }
        self.record(cell, rows, out);
    }

    pub fn settle_as(&mut self, cell: u32, outcome: Outcome, reason: String, out: &mut Decisions) {
        if self.is_exit(cell) {
            return self.settle(cell, &reason, out);
        }
        let row = ResultRow::new(self.test(cell).id, Part::Test, outcome, Some(reason));
        self.record(cell, vec![row], out);
    }

    fn record(&mut self, cell: u32, rows: Vec<ResultRow>, out: &mut Decisions) {
        self.withdraw_unconfirmed(cell, out);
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
