//! The store's behaviour, each test on SQLite and on PostgreSQL.

use super::{Commit, Database, ResultQuery, SpoolPosition, Store, StoreError};
use crate::scheduler::{AttemptRecord, Timing, Write};
use crate::scheduler::{ColumnId, LeaseRecord, Part, PlannedColumn, PlannedTest, ResultRow};
use farm_model::TrackRecord;
use farm_model::{
    Attempt, AttemptId, Column, Inventory, LeaseId, Log, Outcome, Reading, Role, Run,
};
use farm_model::{RunId, RunSpec, RunState, Standing, TestId, TestSpec, Timestamp, Token, Verdict};
use farm_results::Scope;
use farm_results::TestResult;
use std::sync::Arc;
use std::time::Duration;

const ALL: ResultQuery = ResultQuery { brief: false, unconfirmed: true };

macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        mod sqlite {$(
            #[tokio::test(flavor = "multi_thread")]
            async fn $test() {
                let folder = tempfile::tempdir().unwrap();
                super::$test(&super::Database::Sqlite(folder.path().join("a b?%#.db"))).await;
            }
        )*}
        mod postgres {$(
            #[tokio::test(flavor = "multi_thread")]
            async fn $test() {
                let server = test_postgres::Postgres::start();
                super::$test(&server.url().parse().unwrap()).await;
            }
        )*}
    };
}

on_both!(
    an_open_run_is_read_back_as_it_was_written,
    a_deposed_store_writes_nothing,
    a_commit_is_whole_or_absent,
    tests_keep_their_ids_whatever_their_names_hold,
    results_are_paged_and_found_by_name,
    later_runs_know_of_earlier_ones,
    totals_that_counted_a_failure_twice_are_mended_after_an_upgrade,
    a_newer_database_is_refused,
);

async fn lead(database: &Database) -> Store {
    let mut store = Store::connect(database).await.unwrap();
    store.take_over().await.unwrap();
    store
}

async fn commit(store: &Store, writes: Vec<Write>) -> Result<(), StoreError> {
    let spools = vec![("box".into(), SpoolPosition { id_hash: "h".into(), acknowledged: 7 })];
    store.commit(Commit { last_lease: LeaseId(9), writes, spools }).await
}

fn planned(name: &str, case: &str) -> PlannedTest {
    let (name, case) = (name.into(), case.into());
    let spec = TestSpec { name, case, group: "api".into(), ..TestSpec::default() };
    PlannedTest { suite: "cts".into(), spec: Arc::new(spec), ..PlannedTest::default() }
}

async fn catalogued(store: &Store, mut tests: Vec<PlannedTest>) -> Vec<PlannedTest> {
    store.catalogue(tests.iter_mut().collect()).await.unwrap();
    tests
}

fn column() -> Column {
    Column { name: "pocl/cpu".into(), target: "pocl/cpu".into(), ..Column::default() }
}

fn of_run(run: i64) -> ColumnId {
    ColumnId { run: RunId(run), number: 0 }
}

fn run(id: i64, state: RunState) -> Write {
    Write::Run(Run { id: RunId(id), state, columns: vec![column()], ..Run::default() })
}

/// An attempt in lease 1, with a log, and the result.
fn tested(run: i64, test: TestId, outcome: Outcome) -> [Write; 2] {
    let attempt = Attempt {
        id: AttemptId { lease: LeaseId(1), position: test.0 as u32 },
        reading: Reading { outcome, reason: Some("a\0b".into()), ..Reading::default() },
        standing: Standing::Valid,
        ..Attempt::default()
    };
    let (tried, log) =
        (AttemptRecord { attempt, ..AttemptRecord::default() }, Log::Inline(vec![0, 255]));
    let result = ResultRow::new(test, Part::Test, outcome, None);
    [Write::Attempt(of_run(run), test, tried.into(), log), Write::Result(of_run(run), result)]
}

async fn an_open_run_is_read_back_as_it_was_written(database: &Database) {
    let store = lead(database).await;
    let tests = catalogued(&store, vec![planned("api@a", "a"), planned("api@b", "b")]).await;
    let (a, b) = (tests[0].id, tests[1].id);
    let plan = Arc::new(PlannedColumn { only_device: None, tests, ..Default::default() });
    let spec = RunSpec { seed: 5, ..RunSpec::default() };
    let (name, reason) = ("box".into(), Some("a new fan".into()));
    let hold = farm_model::DeviceHold { name, reason, ..Default::default() };
    let attempt = AttemptId { lease: LeaseId(1), position: b.0 as u32 };
    let mut writes = vec![
        run(1, RunState::Running),
        Write::Plan(RunId(1), Arc::new(spec.clone()), vec![plan]),
        Write::Lease(LeaseRecord { id: LeaseId(1), column: of_run(1), ..LeaseRecord::default() }),
        Write::Agent(
            Inventory { agent: "box".into(), ..Inventory::default() }.into(),
            Timestamp(3),
        ),
        Write::Held(hold.clone()),
    ];
    writes.extend([tested(1, a, Outcome::Pass), tested(1, b, Outcome::Fail)].into_iter().flatten());
    writes.extend([
        Write::Standing(of_run(1), b, attempt, Standing::Void),
        Write::Reopen(of_run(1), b),
    ]);
    commit(&store, writes).await.unwrap();

    let store = lead(database).await;
    let saved = store.saved().await.unwrap();
    assert_eq!((saved.last_lease, saved.agents[0].1), (LeaseId(9), Timestamp(3)));
    assert_eq!(saved.holds, [hold]);
    let open = &saved.open_runs[0];
    assert_eq!((&*open.spec, open.plans[0].tests[1].id, open.leases.len()), (&spec, b, 1));
    assert_eq!(open.verdicts[0], [(a, Part::Test, Verdict::Pass)]);
    let voided = &open.attempts[1].attempt;
    assert_eq!((voided.standing, voided.reading.reason.as_deref()), (Standing::Void, Some("a\0b")));
    assert_eq!(store.log(RunId(1), attempt).await.unwrap(), Some(vec![0, 255]));
    assert_eq!(store.spools().await.unwrap()["box"].acknowledged, 7);

    commit(&store, vec![run(1, RunState::Finished)]).await.unwrap();
    assert!(store.saved().await.unwrap().open_runs.is_empty());
}

async fn a_deposed_store_writes_nothing(database: &Database) {
    let old = lead(database).await;
    let token = Token { name: "kept".into(), role: Role::Admin, created_at: Timestamp(1) };
    assert!(old.add_token(&token, "hash").await.unwrap());
    assert!(!old.add_token(&token, "other").await.unwrap(), "the name is taken");
    let new = lead(database).await;
    for store in [old, Store::connect(database).await.unwrap()] {
        let late = Token { name: "late".into(), ..token.clone() };
        let refusals = [
            commit(&store, vec![run(1, RunState::Finished)]).await,
            store.catalogue(vec![&mut planned("a", "a")]).await,
            store.add_token(&late, "late").await.map(drop),
            store.remove_token("kept").await.map(drop),
        ];
        assert!(refusals.iter().all(|r| matches!(r, Err(StoreError::Deposed))), "{refusals:?}");
    }
    assert_eq!(new.last_run().await.unwrap(), RunId(0));
    assert_eq!(new.tokens().await.unwrap().into_values().collect::<Vec<_>>(), [token]);
}

async fn a_commit_is_whole_or_absent(database: &Database) {
    let store = lead(database).await;
    let twice = [1, 1].map(|test| tested(1, TestId(test), Outcome::Pass)).into_iter().flatten();
    let error = commit(&store, twice.chain([run(1, RunState::Finished)]).collect()).await;
    assert!(!error.unwrap_err().is_transient());
    assert_eq!(store.last_run().await.unwrap(), RunId(0));
    assert!(store.spools().await.unwrap().is_empty());
    commit(&store, vec![run(1, RunState::Finished)]).await.unwrap();
}

async fn tests_keep_their_ids_whatever_their_names_hold(database: &Database) {
    let store = lead(database).await;
    let incompressible: String = (0..100).map(|_| farm_state::secret()).collect();
    let names = ["'); DROP TABLE tests; --", "nul\0", "nul␀", "é\u{1f4a5}", &incompressible];
    let listed = || names.iter().map(|name| planned(name, name)).collect();
    let ids =
        |tests: &[PlannedTest]| tests.iter().map(|t| (t.id.0, t.execution.0)).collect::<Vec<_>>();
    let first = catalogued(&store, listed()).await;
    assert_eq!(ids(&first), [1, 2, 3, 4, 5].map(|id| (id, id)));
    assert_eq!(ids(&catalogued(&store, listed()).await), ids(&first));
    let renamed = vec![planned("new name", names[0]), first[3].clone(), planned(names[0], "other")];
    assert_eq!(ids(&catalogued(&store, renamed).await), [(6, 1), (4, 4), (7, 7)]);

    let results = first.iter().flat_map(|test| tested(1, test.id, Outcome::Pass));
    commit(&store, results.chain([run(1, RunState::Finished)]).collect()).await.unwrap();
    for name in names {
        assert!(!store.results_named(of_run(1), ALL, name).await.unwrap().is_empty(), "{name}");
        assert!(!store.history(name, 5).await.unwrap().is_empty(), "{name}");
    }
}

async fn results(store: &Store, id: ColumnId, query: ResultQuery) -> Vec<TestResult> {
    let (mut pages, mut results) = (store.result_pages(id, query), Vec::new());
    while let Some(page) = pages.next().await.unwrap() {
        results.extend(page);
    }
    results
}

async fn results_are_paged_and_found_by_name(database: &Database) {
    let store = lead(database).await;
    let tests = (0..2500).map(|number| planned(&format!("api@t{number}"), &number.to_string()));
    let tests = catalogued(&store, tests.collect()).await;
    let mut writes = vec![run(1, RunState::Finished)];
    writes.extend(tests.iter().flat_map(|test| tested(1, test.id, Outcome::Pass)));
    // These straddle the end of the first page.
    for part in [Part::Subtest("x".into()), Part::Subtest("y@z".into()), Part::LateFault] {
        writes.push(Write::Result(
            of_run(1),
            ResultRow::new(tests[1998].id, part, Outcome::Crash, None),
        ));
    }
    commit(&store, writes).await.unwrap();

    let all = results(&store, of_run(1), ALL).await;
    let mut brief = all.clone();
    let plain =
        brief.iter_mut().filter(|result| result.found_in.is_none() && result.name != "api@t1998");
    plain.for_each(|result| result.attempts.clear());
    assert_eq!(results(&store, of_run(1), ResultQuery { brief: true, ..ALL }).await, brief);
    let names: std::collections::BTreeSet<_> = all.iter().map(|result| &result.name).collect();
    assert_eq!((all.len(), names.len()), (2503, 2503));
    assert!(all.iter().all(|result| result.found_in.is_some() || result.attempts.len() == 1));
    for name in ["api@t7", "api@t1998@y@z", "api"] {
        let whole: Vec<_> = all.iter().filter(|result| result.name == name).cloned().collect();
        assert_eq!(store.results_named(of_run(1), ALL, name).await.unwrap(), whole);
        assert_eq!(store.history(name, 5).await.unwrap().len(), 1, "{name}");
    }
}

async fn later_runs_know_of_earlier_ones(database: &Database) {
    let store = lead(database).await;
    let test = catalogued(&store, vec![planned("api@a", "a")]).await[0].id;
    for (id, outcome, typical) in [
        (1, Outcome::Pass, Duration::MAX),
        (2, Outcome::Pass, Duration::MAX),
        (3, Outcome::Fail, Duration::ZERO),
    ] {
        let [attempt, mut result] = tested(id, test, outcome);
        if let (2, Write::Result(_, row)) = (id, &mut result) {
            row.verdict = Verdict::Flake;
        }
        let (target, longest_pass) = (column().target, Duration::from_secs(5 - id as u64));
        let track_record =
            if id == 3 { TrackRecord::FailedConsistently } else { TrackRecord::Sound };
        let timing = Timing {
            target,
            execution: test,
            typical,
            longest_pass,
            track_record,
            last_run: RunId(1),
        };
        let writes = vec![run(id, RunState::Finished), attempt, result, Write::Timing(timing)];
        commit(&store, writes).await.unwrap();
    }
    let carry = Write::Carry(of_run(3), of_run(4), Vec::new());
    commit(&store, vec![run(4, RunState::Finished), carry]).await.unwrap();

    let carried = results(&store, of_run(4), ALL).await.remove(0);
    let (pass, _) =
        store.last_pass(&Scope::Lab, "pocl/cpu", RunId(4), &carried).await.unwrap().unwrap();
    assert_eq!(pass, RunId(2));
    assert!(store.log(RunId(4), carried.attempts[0].id).await.unwrap().is_some());
    let history = store.history("api@a", 3).await.unwrap();
    assert_eq!(history.iter().map(|entry| entry.run.0).collect::<Vec<_>>(), [4, 3, 2]);
    let flaky = store.flaky(10).await.unwrap().remove(0);
    assert_eq!((flaky.flakes, flaky.results, flaky.last_flake), (1, 4, RunId(2)));
    let timing = &store.timings("pocl/cpu").await.unwrap()[&test];
    assert_eq!(timing.longest_pass, Duration::from_secs(4));
    assert_eq!(timing.track_record, TrackRecord::FailedConsistently);
    assert_eq!(store.mean_durations().await.unwrap()[&test], timing.typical);
}

async fn totals_that_counted_a_failure_twice_are_mended_after_an_upgrade(database: &Database) {
    let store = lead(database).await;
    let test = catalogued(&store, vec![planned("api@a", "a")]).await[0].id;
    let twice = Column { tests: 1, tally: [Verdict::Fail; 2].into_iter().collect(), ..column() };
    let old =
        Run { id: RunId(1), state: RunState::Finished, columns: vec![twice], ..Run::default() };
    let subtest = ResultRow::new(test, Part::Subtest("x".into()), Outcome::Fail, None);
    let mut writes = vec![Write::Run(old), Write::Result(of_run(1), subtest)];
    writes.extend(tested(1, test, Outcome::Fail));
    commit(&store, writes).await.unwrap();
    let downgrade = "DROP VIEW results_so_far; DROP TABLE unconfirmed; DROP TABLE superseded; \
                     DROP TABLE recounts; DELETE FROM _sqlx_migrations WHERE version = 5";
    sqlx::raw_sql(downgrade).execute(&store.writer).await.unwrap();

    let store = lead(database).await;
    let (_, no_endings) = tokio::sync::watch::channel(());
    crate::lab::Matrices::new(store.clone(), Some(Timestamp(0))).prepare(no_endings).await;
    let last = store.last_run().await.unwrap();
    assert_eq!(store.run(last).await.unwrap().unwrap().tally().failures(), 1);
    assert_eq!(store.runs_to_recount().await.unwrap(), []);
}

async fn a_newer_database_is_refused(database: &Database) {
    let store = lead(database).await;
    let newer = "UPDATE _sqlx_migrations SET version = 9999 WHERE version = 1";
    sqlx::query(newer).execute(&store.writer).await.unwrap();
    assert!(matches!(Store::connect(database).await, Err(StoreError::TooNew)));
}
