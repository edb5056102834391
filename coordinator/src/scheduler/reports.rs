//! Takes in what agents report.

use super::cell::CellState;
use super::{AttemptRecord, LeaseState, Scheduler, Write};
use farm_model::{Attempt, AttemptId, AttemptReport, Health, LeaseId, Outcome, Process, Purpose};
use farm_model::{Reading, Record, Results, Standing, Usage, text};
use std::time::Duration;

/// What is known of a process's end, along with its last result.
#[derive(Default)]
pub struct ProcessEnd {
    late_fault: Option<Reading>,
    /// Present if it was seen to its end.
    wall_time: Option<Duration>,
    usage: Option<Usage>,
}

impl ProcessEnd {
    /// Only a process that had all its tests, and came to exit, can show that the exit is sound.
    fn of_replay(self, report: &AttemptReport, is_last: bool) -> Reading {
        let outcome = report.reading.outcome;
        let exited =
            self.wall_time.is_some() && !outcome.is_violent() && outcome != Outcome::NotRun;
        match self.late_fault {
            Some(fault) => fault,
            None if exited && is_last && report.process == 0 => Reading::pass(),
            None => {
                Reading::new(Outcome::NotRun, "the process did not come to exit with all its tests")
            }
        }
    }
}

impl Scheduler {
    pub(super) fn report(&mut self, agent: &str, record: Record) {
        match &record {
            Record::Released(id, how) => self.end_stalls_of(agent, *id, *how),
            Record::Started(id) | Record::Results(Results { lease: id, .. })
                if self.run_of_lease(agent, *id).is_some() =>
            {
                self.end_wait(self.leases[id].column);
                self.hear_of(*id)
            }
            _ => {}
        }
        let owns = |lease| self.run_of_lease(agent, lease).is_some();
        match record {
            Record::Started(id) if owns(id) => {
                let lease = self.leases.entry(id).or_default();
                // It may have crossed a recall, and can be asked to shorten later.
                (lease.started_at, lease.recalled) = (Some(self.now), false);
            }
            Record::Results(results) if owns(results.lease) => self.take_results(results),
            Record::Shortened(id, positions) if owns(id) => self.shorten(id, &positions),
            Record::Released(id, release) if owns(id) => self.release(id, release),
            Record::Voided(mut attempts) => {
                attempts.retain(|attempt| owns(attempt.lease));
                attempts.into_iter().for_each(|attempt| self.void(attempt));
            }
            // The lease is another agent's, or its run has ended.
            _ => {}
        }
    }

    fn take_results(&mut self, results: Results) {
        let Results { lease, attempts, process, late_fault, exit_unseen, coverage } = results;
        let wall_time = process.as_ref().filter(|_| !exit_unseen).map(|process| process.wall_time);
        let usage = process.as_ref().map(Process::usage);
        let mut end = ProcessEnd { late_fault, wall_time, usage };
        if let Some(share) = self.leases.get_mut(&lease).filter(|lease| lease.is_share()) {
            share.covered = coverage.unwrap_or(share.covered);
            self.decisions.writes.push(Write::Lease(share.clone()));
        }
        let mut attempts = attempts.into_iter().peekable();
        while let Some(report) = attempts.next() {
            let end = attempts.peek().is_none().then(|| std::mem::take(&mut end));
            self.take_attempt(lease, report, end.unwrap_or_default());
        }
        if let Some(process) = process {
            let (record, out) = (&self.leases[&lease], &mut self.decisions);
            self.columns[&record.column].learn(record, &process, coverage, out);
            out.writes.push(Write::Process(record.column.run, lease, process));
        }
    }

    pub(super) fn take_attempt(&mut self, id: LeaseId, mut report: AttemptReport, end: ProcessEnd) {
        let Some(lease) = self.leases.get_mut(&id) else { return };
        let Some(column) = self.columns.get_mut(&lease.column) else { return };
        let is_last = || lease.tests.iter().filter(|test| test.ran.is_none()).count() == 1;
        let is_replay =
            lease.replays.is_some() && report.position as usize + 1 == lease.tests.len();
        let (usage, is_share) = (end.usage, lease.is_share());
        let replay_time = is_replay.then(|| end.wall_time.unwrap_or(report.duration));
        let late_fault =
            if is_replay { Some(end.of_replay(&report, is_last())) } else { end.late_fault };
        let leased = lease.tests.get_mut(report.position as usize);
        // The attempt's id makes a repeat harmless.
        let Some(leased) = leased.filter(|leased| leased.ran.is_none()) else { return };
        leased.ran = Some((report.started_at, report.started_at + report.duration));
        leased.process = report.process;
        let (cell, purpose) = (leased.cell, leased.purpose);
        let standing =
            match late_fault.as_ref().filter(|_| is_replay).unwrap_or(&report.reading).outcome {
                Outcome::NotRun => Standing::Void,
                _ if report.health == Health::Sick || leased.voided => Standing::Void,
                Outcome::Timeout if leased.limit_is_learned => Standing::Superseded,
                _ if purpose != Purpose::Company && column.cell(cell).is_settled() => {
                    Standing::Superseded
                }
                _ if is_share && report.health == Health::Well => Standing::Partial,
                _ => Standing::Valid,
            };
        report.reading.subtests.iter_mut().for_each(|subtest| fit_as_key(&mut subtest.name));
        report.reading.subtests.sort_by(|a, b| a.name.cmp(&b.name));
        report.reading.subtests.dedup_by(|a, b| a.name == b.name);
        let attempt = Attempt {
            id: AttemptId { lease: id, position: report.position },
            device: lease.device.clone(),
            purpose,
            standing,
            reading: report.reading,
            started_at: report.started_at,
            duration: report.duration,
            slot: report.slot,
            process: report.process,
            solo_arguments: report.solo_arguments,
            crowded: !report.beside.is_empty(),
            usage,
        };
        let tried = AttemptRecord {
            attempt,
            beside: report.beside,
            health: report.health,
            late_fault,
            replay_time,
        };
        let out = &mut self.decisions;
        out.writes.push(Write::Attempt(
            column.id,
            column.test(cell).id,
            tried.clone().into(),
            report.log,
        ));
        if let Some(exit) = (!is_replay).then(|| column.add_exit(leased, &tried)).flatten() {
            column.advance(exit, out);
        }
        if purpose == Purpose::Company || column.cell(cell).is_settled() {
            return column.account(cell, &tried);
        }
        column.remember(cell, tried);
        if purpose == Purpose::Alone {
            column.excuse_crowding(cell, out);
        }
        if is_share {
            return self.join_shares(id);
        }
        // A late try that says nothing must not take the test from the lease that has it now.
        let elsewhere = matches!(column.cell(cell).state, CellState::Leased(other) if other != id);
        if standing == Standing::Valid || !elsewhere {
            column.advance(cell, out);
        }
    }

    fn shorten(&mut self, id: LeaseId, positions: &[u32]) {
        let lease = self.leases.entry(id).or_default();
        let mut cells = Vec::new();
        for position in positions {
            if let Some(test) = lease.tests.get_mut(*position as usize).filter(|t| t.is_pending()) {
                test.returned = true;
                cells.push(test.cell);
            }
        }
        self.decisions.writes.push(Write::Lease(lease.clone()));
        if lease.state == LeaseState::Open {
            self.take_back(id, &cells);
        }
    }

    fn void(&mut self, id: AttemptId) {
        let lease = self.leases.entry(id.lease).or_default();
        let Some(test) = lease.tests.get_mut(id.position as usize) else { return };
        if test.ran.is_none() {
            test.voided = true;
            return self.decisions.writes.push(Write::Lease(lease.clone()));
        }
        let cell = test.cell;
        let Some(column) = self.columns.get_mut(&lease.column) else { return };
        let cells = [Some(cell), column.exit_after(id)];
        cells.into_iter().flatten().for_each(|cell| column.void(cell, id, &mut self.decisions));
    }
}

/// A subtest's name is part of a key, where PostgreSQL takes no NUL and no more than 2,700 bytes.
fn fit_as_key(name: &mut String) {
    const MOST_BYTES: usize = 2000;
    *name = text::without_nul(std::mem::take(name));
    if name.len() > MOST_BYTES {
        let digest = blake3::hash(name.as_bytes()).to_hex();
        *name = format!("{}…{}", &name[..name.floor_char_boundary(MOST_BYTES)], &digest[..16]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_process_that_was_seen_to_exit_clears_a_fault_at_exit() {
        use Outcome::{Crash, Fail, NotRun, Pass};
        for (last_test, process, is_last, was_seen, exit) in [
            (Pass, 0, true, true, Pass),
            (Fail, 0, true, true, Pass),
            (Crash, 0, true, true, NotRun),
            // An earlier test has crashed, and the cause may have gone with it.
            (Pass, 1, true, true, NotRun),
            (Pass, 0, false, true, NotRun),
            (Pass, 0, true, false, NotRun),
        ] {
            let reading = Reading::new(last_test, "");
            let report = AttemptReport { reading, process, ..AttemptReport::default() };
            let end = ProcessEnd {
                wall_time: was_seen.then_some(Duration::ZERO),
                ..ProcessEnd::default()
            };
            assert_eq!(end.of_replay(&report, is_last).outcome, exit, "{report:?}");
        }
    }
}
