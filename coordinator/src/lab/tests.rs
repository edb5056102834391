//! The search for references, on a real database, against going through every run.

use super::Matrices;
use crate::scheduler::{ColumnId, Part, PlannedTest, ResultRow, Write};
use crate::store::{Commit, Store};
use farm_model::{Column, LeaseId, Outcome, Run, RunId, RunSpec, RunState, TestSpec, Timestamp};
use farm_results::Scope;
use std::sync::Arc;
use tempfile::TempDir;

/// A target, a test's number, whether it is weakened, and its outcome.
type Entry = (&'static str, usize, bool, Outcome);

struct History {
    _folder: TempDir,
    store: Store,
    matrices: Matrices,
}

impl History {
    async fn new() -> Self {
        let _folder = TempDir::new().unwrap();
        let mut store = Store::open(&_folder.path().join("farm.db")).await.unwrap();
        store.take_over().await.unwrap();
        Self { _folder, matrices: Matrices::new(store.clone(), Some(Timestamp(0))), store }
    }

    async fn commit(&self, writes: Vec<Write>) {
        let commit = Commit { last_lease: LeaseId(0), writes, spools: Vec::new() };
        self.store.commit(commit).await.unwrap();
    }

    /// Stores an open run with these results.
    async fn open(&self, id: i64, entries: &[Entry], resumes: Option<RunId>) -> Run {
        let mut targets: Vec<_> = entries.iter().map(|entry| entry.0).collect();
        targets.dedup();
        let column = |name: &&str| Column {
            name: (*name).into(),
            target: (*name).into(),
            ..Column::default()
        };
        let run =
            Run { id: RunId(id), columns: targets.iter().map(column).collect(), ..Run::default() };
        let spec = Arc::new(RunSpec { resumes, ..RunSpec::default() });
        let mut writes = vec![Write::Run(run.clone()), Write::Plan(run.id, spec, Vec::new())];
        let planned = |&(_, test, weakened, _): &Entry| {
            let spec = TestSpec { name: test.to_string(), weakened, ..TestSpec::default() };
            PlannedTest { spec: Arc::new(spec), ..PlannedTest::default() }
        };
        let mut tests: Vec<_> = entries.iter().map(planned).collect();
        self.store.catalogue(tests.iter_mut().collect()).await.unwrap();
        for ((target, .., outcome), test) in entries.iter().zip(tests) {
            let number = targets.iter().position(|name| name == target).unwrap() as u32;
            let row = ResultRow::new(test.id, Part::Test, *outcome, None);
            writes.push(Write::Result(ColumnId { run: run.id, number }, row));
        }
        self.commit(writes).await;
        run
    }

    /// Ends a run, and finds its references as the coordinator then does.
    async fn end(&self, run: Run, state: RunState) -> Run {
        let run = Run { state, finished_at: Some(Timestamp(1)), ..run };
        self.commit(vec![Write::Run(run.clone())]).await;
        self.matrices.current(&run).await.unwrap();
        run
    }
}

/// For each entry, the run of its reference.
async fn references(matrices: &Matrices, run: &Run, entries: &[Entry]) -> Vec<Option<i64>> {
    let matrix = matrices.current(run).await.unwrap();
    let reference = |(target, test, ..): &Entry| {
        let row = matrix.rows().find(|row| matrix.name(*row) == test.to_string())?;
        let column = run.columns.iter().position(|column| column.name == *target)?;
        Some(matrix.cell(row, column)?.reference()?.run.0)
    };
    entries.iter().map(reference).collect()
}

fn random_entries(random: &mut fastrand::Rng) -> Vec<Entry> {
    let (weakened, share) = (random.u8(..4) == 0, random.u8(1..=4));
    let targets = [&["a"][..], &["b"], &["a", "b"]][random.usize(..3)];
    let mut entries = Vec::new();
    for (target, test) in targets.iter().flat_map(|target| (0..5).map(move |test| (*target, test)))
    {
        let outcome =
            [Outcome::Pass, Outcome::Pass, Outcome::Fail, Outcome::NotRun][random.usize(..4)];
        entries.extend((random.u8(..3) < share).then_some((target, test, weakened, outcome)));
    }
    entries
}

#[tokio::test(flavor = "multi_thread")]
async fn passing_over_superseded_runs_changes_no_answer() {
    for seed in 0..4 {
        let (history, mut random) = (History::new().await, fastrand::Rng::with_seed(seed));
        // The ended ones are in the order of their ends, each with the runs that it resumes.
        let (mut open, mut ended) = (Vec::new(), Vec::<(Run, Vec<Entry>, Vec<RunId>)>::new());
        for id in 1..=40 {
            let resumed = ended.last().filter(|_| random.u8(..6) == 0);
            let resumed: Vec<_> = resumed
                .iter()
                .flat_map(|(run, _, older)| [&[run.id], &older[..]].concat())
                .collect();
            let entries = random_entries(&mut random);
            open.push((
                history.open(id, &entries, resumed.first().copied()).await,
                entries,
                resumed,
            ));
            while !open.is_empty() && random.u8(..4) > 0 {
                let (run, entries, resumed) = open.remove(random.usize(..open.len()));
                let state =
                    if random.u8(..6) == 0 { RunState::Cancelled } else { RunState::Finished };
                ended.push((history.end(run, state).await, entries, resumed));
            }
        }
        let reader = Matrices::new(history.store.clone(), None);
        for (place, (run, entries, resumed)) in ended.iter().enumerate() {
            let expected = entries.iter().map(|&(target, test, weakened, outcome)| {
                let is_it = |was: &Entry| {
                    (was.0, was.1) == (target, test)
                        && (weakened || !was.2)
                        && was.3 != Outcome::NotRun
                };
                let earlier = ended[..place].iter().filter(|(earlier, entries, _)| {
                    let counts =
                        earlier.state == RunState::Finished && !resumed.contains(&earlier.id);
                    counts && earlier.id < run.id && entries.iter().any(is_it)
                });
                earlier
                    .map(|(earlier, ..)| earlier.id.0)
                    .max()
                    .filter(|_| outcome != Outcome::NotRun)
            });
            let expected: Vec<_> = expected.collect();
            for matrices in [&history.matrices, &reader] {
                assert_eq!(
                    references(matrices, run, entries).await,
                    expected,
                    "{seed}: run {}",
                    run.id
                );
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_test_is_not_looked_for_in_every_earlier_run() {
    let history = History::new().await;
    for id in 1..=30 {
        // Test 0 is removed early, and test 1 misses every third run.
        let unlucky = if id % 3 == 0 { Outcome::NotRun } else { Outcome::Pass };
        let entries = [
            ("a", 0, false, Outcome::Pass),
            ("a", 1, false, unlucky),
            ("a", 2, false, Outcome::Fail),
        ];
        let run = history.open(id, &entries[usize::from(id > 5)..], None).await;
        history.end(run, RunState::Finished).await;
    }
    let left = history.store.earlier_columns(&Scope::Lab, "a", RunId(31), RunId(31)).await.unwrap();
    let mut left: Vec<_> = left.iter().map(|column| column.run.0).collect();
    left.sort();
    assert_eq!(left, [5, 29, 30]);
}
