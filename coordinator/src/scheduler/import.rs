//! Stores another runner's results as a run that has finished.

use super::{AttemptRecord, ColumnId, Part, ResultRow, SKIPPED_BY_FILE, Scheduler, Timing, Write};
use farm_model::{Attempt, AttemptId, Column, DeviceId, ImportedResult, ImportedTest, Labels, Log};
use farm_model::{Outcome, Reading, Run, RunId, RunSpec, RunState, Subtest, TestId};
use farm_results::{counted, signature};
use std::collections::BTreeSet;

/// Stands for the device of an imported attempt.
const DEVICE: &str = "imported";

#[derive(Debug, Clone)]
pub struct Import {
    /// Without its counts.
    pub column: Column,
    pub labels: Labels,
    pub notes: Vec<String>,
    /// Each with its id and its execution in the catalogue.
    pub tests: Vec<(TestId, TestId, ImportedTest)>,
}

impl Scheduler {
    pub(super) fn store_import(&mut self, id: RunId, import: Import) {
        let Import { mut column, labels, notes, tests } = import;
        let suites = BTreeSet::from_iter(tests.iter().map(|(.., test)| &test.suite));
        let suites = Vec::from_iter(suites.into_iter().cloned());
        let (column_id, writes) = (ColumnId { run: id, number: 0 }, &mut self.decisions.writes);
        self.last_lease.0 += 1;
        for (position, (test_id, execution, test)) in (0..).zip(tests) {
            let rows = result_rows(test_id, &test);
            let verdicts = Vec::from_iter(rows.iter().map(|row| row.verdict));
            counted(&verdicts).iter().for_each(|verdict| column.tally.add(*verdict));
            column.tests += 1;
            column.skipped_by_file += u64::from(test.skipped_by_file);
            writes.extend(rows.into_iter().map(|row| Write::Result(column_id, row)));
            if test.skipped_by_file {
                continue;
            }
            // What a crash has cut short says little of the time that the test needs.
            let is_whole = !matches!(test.result.outcome, Outcome::Crash | Outcome::NotRun);
            if is_whole && !test.duration.is_zero() {
                let (target, typical) = (column.target.clone(), test.duration);
                writes.push(Write::Timing(Timing {
                    target,
                    execution,
                    typical,
                    last_run: id,
                    ..Timing::default()
                }));
            }
            let attempt = Attempt {
                id: AttemptId { lease: self.last_lease, position },
                device: DeviceId(DEVICE.into()),
                reading: reading(test.result, test.subtests),
                started_at: self.now,
                duration: test.duration,
                ..Attempt::default()
            };
            // Readers are told of a log that never came that none is stored.
            let log = if test.log.is_empty() { Log::Uploaded } else { Log::Inline(test.log) };
            let tried = AttemptRecord { attempt, ..AttemptRecord::default() };
            writes.push(Write::Attempt(column_id, test_id, tried.into(), log));
        }
        // With this, `--failed-in` can run its failures.
        let spec = RunSpec { suites: suites.clone(), ..RunSpec::default() };
        writes.push(Write::Run(Run {
            id,
            state: RunState::Finished,
            submitted_at: self.now,
            finished_at: Some(self.now),
            suites,
            columns: vec![column],
            notes,
            labels,
            ..Run::default()
        }));
        writes.push(Write::Plan(id, spec.into(), Vec::new()));
    }
}

/// The test's own comes first.
fn result_rows(id: TestId, test: &ImportedTest) -> Vec<ResultRow> {
    if test.skipped_by_file {
        return vec![ResultRow::new(id, Part::Test, Outcome::Skip, Some(SKIPPED_BY_FILE.into()))];
    }
    let row = |part: Part, result: &ImportedResult| {
        let name = part.name(&test.result.name, &test.group);
        let reading = reading(result.clone(), Vec::new());
        let signature =
            result.outcome.is_failure().then(|| signature(&reading, &name, &test.group));
        let row = ResultRow::new(id, part, result.outcome, reading.reason);
        ResultRow { verdict: result.verdict, signature, ..row }
    };
    let own = ResultRow { duration: test.duration, ..row(Part::Test, &test.result) };
    let subtests = test.subtests.iter().map(|one| row(Part::Subtest(one.name.clone()), one));
    [own].into_iter().chain(subtests).collect()
}

fn reading(result: ImportedResult, subtests: Vec<ImportedResult>) -> Reading {
    let subtest = |ImportedResult { name, outcome, reason, .. }| Subtest { name, outcome, reason };
    let mut subtests = Vec::from_iter(subtests.into_iter().map(subtest));
    subtests.sort_by(|a, b| a.name.cmp(&b.name));
    Reading { outcome: result.outcome, reason: result.reason, subtests, ..Reading::default() }
}
