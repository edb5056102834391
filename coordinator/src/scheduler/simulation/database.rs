//! Applies writes as the store does, and holds them to the design's invariants.

use crate::scheduler::{
    AttemptRecord, ColumnId, LeaseRecord, Part, ResultRow, Saved, SavedRun, Write,
};
use farm_model::{
    AttemptId, Inventory, LeaseId, RunId, RunState, Tally, TestId, Timestamp, TrackRecord, Verdict,
};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct SimulatedStore {
    pub last_lease: LeaseId,
    agents: BTreeMap<String, (Inventory, Timestamp)>,
    pub runs: BTreeMap<RunId, SavedRun>,
    leases: BTreeMap<LeaseId, LeaseRecord>,
    pub attempts: BTreeMap<AttemptId, (ColumnId, TestId, AttemptRecord)>,
    pub results: BTreeMap<(ColumnId, TestId, Part), ResultRow>,
    pub track_records: BTreeMap<TestId, TrackRecord>,
}

impl SimulatedStore {
    fn assert_open(&self, run: RunId) {
        assert_eq!(self.runs[&run].run.state, RunState::Running, "run {run} changed after its end");
    }

    pub fn apply(&mut self, write: Write) {
        match write {
            Write::Agent(inventory, seen) => {
                drop(self.agents.insert(inventory.agent.clone(), (*inventory, seen)))
            }
            Write::Forgotten(agent) => drop(self.agents.remove(&agent)),
            Write::Run(run) => {
                let id = run.id;
                self.runs.entry(id).or_default();
                self.assert_open(id);
                self.runs.entry(id).or_default().run = run;
            }
            Write::Plan(run, spec, plans) => {
                let saved = self.runs.entry(run).or_default();
                (saved.spec, saved.plans) = (spec, plans);
            }
            Write::Lease(lease) => {
                // Through its stored form, which leaves out what only memory holds.
                let stored = serde_json::from_value(serde_json::json!(lease)).unwrap();
                self.leases
                    .insert(lease.id, LeaseRecord { id: lease.id, column: lease.column, ..stored });
            }
            Write::Attempt(column, test, tried, _) => {
                self.assert_open(column.run);
                let id = tried.attempt.id;
                assert!(
                    self.attempts.insert(id, (column, test, *tried)).is_none(),
                    "{id} came twice"
                );
            }
            Write::Standing(column, _, id, standing) => {
                self.assert_open(column.run);
                self.attempts.get_mut(&id).unwrap().2.attempt.standing = standing;
            }
            Write::Verdict(..) => unreachable!("no run here is gated"),
            Write::Result(column, row) => {
                self.assert_open(column.run);
                let key = (column, row.test, row.part.clone());
                assert!(
                    self.results.insert(key.clone(), row).is_none(),
                    "two verdicts for {key:?}"
                );
            }
            Write::Unconfirmed(column, test, rows) => {
                self.assert_open(column.run);
                assert!(rows.is_empty() || !self.results.contains_key(&(column, test, Part::Test)));
            }
            Write::Reopen(column, test) => {
                self.assert_open(column.run);
                let stays = |part: &Part| *part == Part::LateFault;
                self.results.retain(|key, _| (key.0, key.1) != (column, test) || stays(&key.2));
            }
            Write::WithdrawLateFault(column, test) => {
                self.assert_open(column.run);
                self.results.remove(&(column, test, Part::LateFault)).expect("it was stored");
            }
            Write::Timing(timing) => {
                self.track_records.insert(timing.execution, timing.track_record);
            }
            Write::Process(..)
            | Write::Needs(..)
            | Write::LostAttempt(..)
            | Write::PowerCycle(..)
            | Write::Busy(..)
            | Write::WaitBegun(..)
            | Write::WaitEnded(..)
            | Write::Held(..)
            | Write::HoldEnded(..)
            | Write::Carry(..) => {}
        }
    }

    pub fn saved(&self) -> Saved {
        let open = self.runs.values().filter(|saved| saved.run.state == RunState::Running);
        let fill = |saved: &SavedRun| {
            let run = saved.run.id;
            let verdicts = |number| {
                let rows = self.results.iter().filter(|(key, _)| key.0 == ColumnId { run, number });
                rows.map(|(_, row)| (row.test, row.part.clone(), row.verdict)).collect()
            };
            let attempts = self.attempts.values().filter(|(column, ..)| column.run == run);
            SavedRun {
                leases: self
                    .leases
                    .values()
                    .filter(|lease| lease.column.run == run)
                    .cloned()
                    .collect(),
                attempts: attempts.map(|(.., tried)| tried.clone()).collect(),
                verdicts: (0..saved.plans.len() as u32).map(verdicts).collect(),
                ..saved.clone()
            }
        };
        let agents = self.agents.values().cloned().collect();
        Saved {
            last_lease: self.last_lease,
            agents,
            open_runs: open.map(fill).collect(),
            ..Saved::default()
        }
    }

    /// The verdicts on a run's faults at exit.
    pub fn exits(&self, run: RunId) -> Vec<Verdict> {
        let rows =
            self.results.iter().filter(|(key, _)| key.0.run == run && key.2 == Part::LateFault);
        rows.map(|(_, row)| row.verdict).collect()
    }

    /// Checks that each column has one verdict for each test, and a tally and devices to match.
    pub fn check_run(&self, run: RunId, tests: usize) -> Vec<(usize, Verdict)> {
        let mut all = Vec::new();
        for (number, column) in (0..).zip(&self.runs[&run].run.columns) {
            let key = |test| (ColumnId { run, number }, TestId(test as i64), Part::Test);
            let verdicts: Vec<_> =
                (0..tests).map(|test| self.results[&key(test)].verdict).collect();
            let rows = self.results.iter().filter(|((of, ..), _)| *of == key(0).0);
            let mut by_test: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for ((_, test, part), row) in rows {
                by_test.entry((test, *part == Part::LateFault)).or_default().push(row.verdict);
            }
            let counted = by_test.values().flat_map(|verdicts| farm_results::counted(verdicts));
            assert_eq!(column.tally, counted.copied().collect::<Tally>());
            for (_, _, tried) in self.attempts.values().filter(|(of, ..)| *of == key(0).0) {
                assert!(column.devices.contains(&tried.attempt.device), "a device is not named");
            }
            all.extend(verdicts.into_iter().enumerate());
        }
        all
    }
}
