//! What retention removes, and what it spares.

use super::{Bench, DAY, HOUR, Runner, at, nightly};
use crate::log_files::LogFiles;
use crate::scheduler::ColumnId;
use crate::store::Store;
use crate::sweeps::{Apply, Settings, apply, remove, retention};
use farm_model::{AttemptId, LeaseId, Pin, RunId, RunSpec, SweepDefinition};
use sqlx::ConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;
use std::time::Duration;

impl Bench {
    async fn without_webhook() -> Self {
        let bench = Self::new(nightly()).await;
        let sweeps = vec![SweepDefinition { spec: nightly(), webhook: None }];
        apply(&bench.store, Apply { sweeps, by_admin: true, ..Apply::default() }, bench.clock.now)
            .await
            .unwrap();
        bench
    }

    fn logs(&self) -> LogFiles {
        LogFiles::new(self.folder.path())
    }

    async fn submit(&self, spec: RunSpec, results: &str) {
        self.start(spec).await.unwrap();
        self.finish(results).await;
    }

    async fn expire(&self, keep_runs: Option<Duration>, keep_passing_logs: Option<Duration>) {
        let settings = Settings { fires: true, keep_runs, keep_passing_logs };
        let uptime = self.clock.now.since(at("2027-01-01T00:00Z"));
        retention::expire(&self.store, &self.logs(), &settings, uptime).await.unwrap();
    }

    /// Lets the coordinator be up for this long, from a pass that removes nothing.
    async fn age(&mut self, time: Duration) {
        self.expire(None, None).await;
        self.clock.now = self.clock.now + time;
    }

    /// Of the first column, by the test's position.
    async fn has_log(&self, run: i64, position: u32) -> bool {
        self.store.log(RunId(run), attempt(position)).await.unwrap().is_some()
    }

    async fn pin(&self, run: i64) -> bool {
        self.store.pin(&Pin { run: RunId(run), ..Pin::default() }).await.unwrap()
    }
}

fn attempt(position: u32) -> AttemptId {
    AttemptId { lease: LeaseId(0), position }
}

#[tokio::test(flavor = "multi_thread")]
async fn old_runs_go_unless_something_holds_on_to_them() {
    let mut bench = Bench::without_webhook().await;
    // Run 2 has the last outcome of b.
    for results in [
        "a=pass b=pass",
        "a=pass b=pass",
        "a=pass b=not_run",
        "a=pass b=not_run",
        "a=pass b=not_run",
    ] {
        bench.night(results).await;
    }
    bench.submit(RunSpec::default(), "a=pass").await;
    assert!(bench.pin(6).await);
    bench.submit(RunSpec::default(), "a=pass").await;
    bench.start(RunSpec::default()).await.unwrap();
    bench.submit(RunSpec::default(), "a=pass").await;

    bench.expire(Some(30 * DAY), None).await;
    bench.clock.now = bench.clock.now + 31 * DAY;
    bench.expire(None, None).await;
    assert_eq!(bench.runs().await.len(), 9);
    bench.expire(Some(30 * DAY), None).await;
    assert_eq!(bench.runs().await, [2, 4, 5, 6, 8, 9]);
    assert_eq!(bench.history().await.len(), 3);
    assert!(!bench.pin(7).await, "it is too late for that");

    remove(&bench.store, "nightly", true).await.unwrap();
    bench.store.unpin(RunId(6)).await.unwrap();
    bench.expire(Some(30 * DAY), None).await;
    assert_eq!(bench.runs().await, [8, 9]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_vanishes_whole_and_the_next_coordinator_deletes_its_bulk() {
    let mut bench = Bench::without_webhook().await;
    bench.submit(RunSpec::default(), &passes(1500)).await;
    bench.submit(RunSpec::default(), "t0=pass").await;
    let logs = bench.logs();
    logs.keep(logs.begin(RunId(1)).unwrap(), RunId(1), attempt(0)).unwrap();
    bench.age(2 * DAY).await;
    bench.expire(Some(DAY), None).await;
    let first = ColumnId { run: RunId(1), number: 0 };
    assert_eq!(bench.runs().await, [2]);
    assert!(bench.store.history("t0", 10).await.unwrap().iter().all(|entry| entry.run == RunId(2)));
    assert_eq!(bench.store.verdicts(first).await.unwrap().len(), 1500, "a reader may be midway");

    bench.restart_after(HOUR).await;
    bench.expire(None, None).await;
    assert_eq!(bench.store.verdicts(first).await.unwrap(), []);
    assert!(!bench.has_log(1, 1499).await && !bench.folder.path().join("logs/1").exists());
    assert!(bench.has_log(2, 0).await);
}

fn passes(count: usize) -> String {
    (0..count).map(|number| format!("t{number}=pass ")).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn passing_logs_go_first_but_not_those_of_pinned_and_conformance_runs() {
    let mut bench = Bench::without_webhook().await;
    let mut conformance = RunSpec::default();
    conformance.listing.conformance = true;
    bench.submit(RunSpec::default(), &format!("a=pass b=fail c=skip {}", passes(1200))).await;
    for spec in [RunSpec::default(), conformance, RunSpec::default()] {
        bench.submit(spec, "a=pass").await;
    }
    assert!(bench.pin(2).await);
    let logs = bench.logs();
    for position in [0, 1] {
        logs.keep(logs.begin(RunId(1)).unwrap(), RunId(1), attempt(position)).unwrap();
    }
    bench.age(2 * DAY).await;
    bench.expire(Some(9 * DAY), Some(DAY)).await;
    for (run, position, kept) in
        [(1, 0, false), (1, 1, true), (1, 2, false), (1, 1202, false), (2, 0, true), (3, 0, true)]
    {
        assert_eq!(bench.has_log(run, position).await, kept, "{run} {position}");
    }
    assert_eq!(
        [0, 1].map(|position| logs.path(RunId(1), attempt(position)).exists()),
        [false, true]
    );
    assert_eq!(bench.runs().await, [1, 2, 3, 4]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_database_stops_growing() {
    let mut bench = Bench::without_webhook().await;
    let mut sizes = Vec::new();
    for _ in 0..3 {
        for _ in 0..8 {
            bench.night(&passes(150)).await;
            bench.expire(Some(4 * DAY), Some(2 * DAY)).await;
        }
        // The file's own size would leave out the pages that are still in the journal.
        let file = SqliteConnectOptions::new().filename(bench.folder.path().join("farm.db"));
        let mut connection = file.connect().await.unwrap();
        let pages = sqlx::query_scalar::<_, i64>("PRAGMA page_count").fetch_one(&mut connection);
        sizes.push(pages.await.unwrap());
        bench.store.close().await;
        bench.restart_after(Duration::ZERO).await;
    }
    assert_eq!(bench.runs().await, [20, 21, 22, 23, 24]);
    assert!(sizes[2] < sizes[0] * 11 / 10, "{sizes:?}");
}

#[tokio::test]
async fn the_uptime_goes_on_from_one_coordinator_to_the_next() {
    let mut bench = Bench::without_webhook().await;
    let before = bench.store.uptime().await.unwrap();
    bench.expire(None, None).await;
    let reader = Store::open(&bench.folder.path().join("farm.db")).await.unwrap();
    let stored = reader.uptime().await.unwrap();
    bench.restart_after(400 * DAY).await;
    let after = bench.store.uptime().await.unwrap();
    assert!(before < stored && stored <= after && after < DAY, "{before:?} {stored:?} {after:?}");
}
