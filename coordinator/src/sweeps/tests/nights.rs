//! What becomes of each night.

use super::{Bench, DAY, HOUR, MINUTE, at, nightly};
use crate::sweeps::{fire_by_hand, firing, set_paused};
use farm_model::{Notify, RunId, SweepSpec, Trigger};
use std::task::Poll;
use std::time::Duration;

const SECOND: Duration = Duration::from_secs(1);

#[tokio::test(flavor = "multi_thread")]
async fn each_night_is_compared_with_the_last_and_only_trouble_is_told() {
    let mut bench = Bench::new(nightly()).await;
    bench.wait(HOUR - SECOND).await;
    assert_eq!(bench.history().await, [""; 0]);
    for results in
        ["a=pass b=pass", "a=pass b=pass", "a=fail b=not_run", "a=pass b=crash", "a=pass b=pass"]
    {
        bench.night(results).await;
    }
    bench.define(SweepSpec { notify: Notify::Always, ..nightly() }).await;
    bench.night("a=pass b=pass").await;
    let expected = [
        "run 1: nothing to compare",
        "run 2: no regressions",
        "run 3: 2 regressions, 2 not run *",
        "run 4: 2 regressions, 2 fixes *",
        "run 5: no regressions, 2 fixes",
        "run 6: no regressions *",
    ];
    assert_eq!(bench.history().await, expected);
}

#[tokio::test(flavor = "multi_thread")]
async fn downtime_is_caught_up_on_once_and_with_the_whole_lab() {
    let mut bench = Bench::new(SweepSpec { deadline: Some(HOUR), ..nightly() }).await;
    bench.restart_after(5 * DAY + 3 * HOUR).await;
    bench.agents[1].online = false;
    bench.wait(SECOND).await;
    assert_eq!(bench.history().await, ["waiting for arm to reconnect"]);
    // Down again before the run began: it is still one night, with its whole deadline.
    bench.restart_after(2 * DAY).await;
    bench.wait(SECOND).await;
    bench.agents[1].online = true;
    bench.wait(SECOND).await;
    bench.wait(HOUR - MINUTE).await;
    assert_eq!(bench.history().await, ["run 1 is under way"]);
    let last = bench.store.last_run().await.unwrap();
    assert_eq!(bench.store.run(last).await.unwrap().unwrap().columns.len(), 2);
    assert_eq!(bench.store.firing_of(RunId(1)).await.unwrap().unwrap().trigger, Trigger::CatchUp);
    assert_eq!(bench.store.sweeps().await.unwrap()[0].next_at, Some(at("2027-01-09T02:00Z")));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_absent_target_is_waited_for_then_reported_and_compared_when_it_returns() {
    let mut bench = Bench::new(nightly()).await;
    bench.night("a=pass").await;
    bench.agents[1].online = false;
    bench.wait(at("2027-01-02T02:00Z").since(bench.clock.now)).await;
    bench.wait(9 * MINUTE).await;
    assert_eq!(bench.history().await[1], "waiting for an agent with arm");
    bench.wait(MINUTE).await;
    bench.finish("a=fail").await;
    bench.night("a=fail").await;
    bench.agents[1].online = true;
    bench.night("a=fail").await;
    let expected = [
        "run 2: 1 regression, 1 missing target *",
        "run 3: no regressions",
        "run 4: 1 regression *",
    ];
    assert_eq!(bench.history().await[1..], expected);
    let last = bench.store.last_compared("nightly").await.unwrap().unwrap().comparison.unwrap();
    assert_eq!(last.targets[1].broken[0].before_run, Some(RunId(1)));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_night_without_agents_is_reported() {
    let mut bench = Bench::new(nightly()).await;
    bench.agents.clear();
    bench.wait(HOUR).await;
    assert_eq!(bench.history().await, ["waiting for an agent"]);
    bench.wait(10 * MINUTE).await;
    assert_eq!(bench.history().await, ["no run started: no agent is connected *"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sweep_never_piles_up_on_itself() {
    let mut bench = Bench::new(SweepSpec { schedule: "*/10 * * * *".into(), ..nightly() }).await;
    for _ in 0..8 {
        bench.wait(10 * MINUTE).await;
    }
    let refusal = fire_by_hand(&bench.store, "nightly", bench.clock.now).await.unwrap_err();
    assert!(refusal.message.contains("already under way as run 1"), "{refusal}");
    bench.finish("a=pass").await;
    bench.wait(MINUTE).await;
    assert_eq!(bench.runs().await, [1], "what was skipped stays skipped");
    bench.wait(9 * MINUTE).await;
    let skipped = "skipped: run 1 had not ended *";
    assert_eq!(
        bench.history().await,
        ["run 1: nothing to compare", skipped, skipped, "run 2 is under way"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deadline_of_one_period_ends_a_run_in_time_for_the_next() {
    let mut bench = Bench::new(SweepSpec { deadline: Some(DAY), ..nightly() }).await;
    bench.wait(HOUR + SECOND).await;
    bench.wait(DAY - 2 * SECOND).await;
    assert_eq!(bench.history().await, ["run 1 is under way"]);
    bench.wait(SECOND).await;
    assert_eq!(
        bench.history().await,
        ["run 1 hit its deadline: nothing to compare *", "run 2 is under way"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pause_is_not_caught_up_on_and_an_edit_costs_no_night() {
    let mut bench = Bench::new(nightly()).await;
    set_paused(&bench.store, "nightly", true, bench.clock.now).await.unwrap();
    bench.define(SweepSpec { schedule: "0 3 * * *".into(), ..nightly() }).await;
    bench.wait(3 * DAY).await;
    set_paused(&bench.store, "nightly", false, bench.clock.now).await.unwrap();
    bench.wait(HOUR).await;
    assert_eq!(bench.history().await, [""; 0]);
    bench.clock.now = bench.clock.now + HOUR;
    bench
        .define(SweepSpec { schedule: "0 3 * * *".into(), deadline: Some(HOUR), ..nightly() })
        .await;
    bench.wait(SECOND).await;
    assert_eq!(bench.history().await, ["run 1 is under way"]);
}

/// Tends the sweep, unless that has to wait more often than this, and then starts a new coordinator.
async fn is_killed_within(bench: &mut Bench, mut waits: u32) -> bool {
    let mut tending = Box::pin(firing::tend(&bench.store, bench, "nightly", bench.clock));
    let killed = std::future::poll_fn(|context| match tending.as_mut().poll(context) {
        Poll::Ready(tended) => Poll::Ready(tended.map(|()| false).unwrap()),
        Poll::Pending if waits == 0 => Poll::Ready(true),
        Poll::Pending => {
            waits -= 1;
            Poll::Pending
        }
    });
    let killed = killed.await;
    drop(tending);
    bench.restart_after(SECOND).await;
    bench.wait(SECOND).await;
    killed
}

#[tokio::test(flavor = "multi_thread")]
async fn a_coordinator_that_dies_at_any_step_neither_loses_nor_doubles_a_night() {
    let mut bench = Bench::new(nightly()).await;
    bench.agents.pop();
    bench.night("a=pass").await;
    let mut expected = vec!["run 1: nothing to compare".to_owned()];
    for waits in 0.. {
        bench.clock.now = bench.clock.now + DAY;
        let killed_starting = is_killed_within(&mut bench, waits).await;
        let (results, told) =
            [("a=fail", "1 regression *"), ("a=pass", "no regressions, 1 fix")][waits as usize % 2];
        bench.finish(results).await;
        let killed_comparing = is_killed_within(&mut bench, waits).await;
        expected.push(format!("run {}: {told}", waits + 2));
        if !killed_starting && !killed_comparing {
            break;
        }
    }
    assert_eq!(bench.history().await, expected);
    assert_eq!(bench.runs().await.len(), expected.len());
    assert!(expected.len() > 5, "too few deaths to mean anything");
}
