//! How the scheduler shares out cores and a GPU, and what it says of a run's length.

use super::behaviour::Behaviour::{self, *};
use super::policy::{lab, run, seconds_taken};
use super::world::Simulation;
use farm_model::{Cause, Purpose, RunId, RunSpec, Verdict};
use std::time::Duration;

const SECOND: Duration = Duration::from_secs(1);

/// Machines with a GPU and 16 cores each.
fn gpus(count: u32) -> Simulation {
    let mut world = lab(0, 0, true);
    (0..count).for_each(|_| world.add_gpu("gpu", 16));
    world.pass(SECOND);
    world
}

fn seconds(machines: u32, tests: &[(Behaviour, u64)]) -> f64 {
    run(&mut gpus(machines), tests, RunSpec::default()).0
}

fn bottleneck(world: &Simulation) -> &str {
    world.database.runs[&RunId(1)].run.columns[0].bottleneck.as_deref().unwrap()
}

#[test]
fn tests_that_wait_for_the_gpu_run_few_at_a_time_beside_those_that_fill_the_cores() {
    let quick = vec![(Passes, 1000); 160];
    assert!((40.0..43.0).contains(&seconds(1, &quick)));
    let both = seconds(1, &[quick, vec![(Computes, 10_000); 56]].concat());
    assert!(both < 46.0, "{both} s, where 40 s is the bound");
}

#[test]
fn many_short_tests_go_on_beside_the_long_ones_and_leave_them_their_start() {
    let mut world = gpus(1);
    let tests =
        [vec![(Computes, 60_000); 6], vec![(Computes, 12_000); 40], vec![(Threaded, 2000); 150]];
    let (seconds, _) = run(&mut world, &tests.concat(), RunSpec::default());
    let attempts = || world.database.attempts.values().map(|(.., tried)| &tried.attempt);
    let start = attempts().map(|attempt| attempt.started_at).min().unwrap();
    let early = attempts().filter(|attempt| attempt.started_at.since(start) < SECOND * 35);
    assert!(early.filter(|attempt| attempt.duration == SECOND * 2).count() > 40);
    assert!(seconds < 80.0, "{seconds} s, where 71 s is the bound");
}

#[test]
fn threaded_tests_run_side_by_side_and_the_last_gets_every_core() {
    for (count, bound) in [(1, 10.0), (4, 40.0), (16, 160.0), (21, 210.0)] {
        let mut world = gpus(1);
        let (seconds, _) = run(&mut world, &vec![(Threaded, 160_000); count], RunSpec::default());
        assert!(seconds < bound * 1.15, "{count} tests: {seconds} s, where {bound} s is the bound");
        let crowded = world.database.attempts.values().any(|(.., tried)| tried.attempt.crowded);
        assert_eq!(crowded, count > 1);
    }
}

#[test]
fn only_a_test_that_would_be_the_tail_is_cut() {
    for (others, is_cut, most_seconds) in [(100, true, 95.0), (400, false, 270.0)] {
        let mut world = gpus(1);
        let tests = [vec![(Cuttable, 150_000)], vec![(Computes, 10_000); others]].concat();
        let (seconds, _) = run(&mut world, &tests, RunSpec::default());
        let (.., long) = world.database.attempts.values().find(|(_, test, _)| test.0 == 0).unwrap();
        assert_eq!(long.attempt.duration < SECOND * 150, is_cut);
        assert!(seconds < most_seconds, "{seconds} s");
    }
}

#[test]
fn twins_share_the_pieces_that_one_host_has_no_cores_for() {
    for (behaviour, verdict, standings, most_seconds) in [
        (Cuttable, Verdict::Pass, "partial partial valid", 57.0),
        (FailsInPiece, Verdict::Fail, "partial partial valid", 57.0),
        (FailsWhole, Verdict::Fail, "superseded superseded superseded valid", 160.0),
    ] {
        let mut world = lab(0, 0, true);
        (0..3).for_each(|_| world.add_gpu("gpu", 1));
        world.pass(SECOND);
        let spec = RunSpec { retries: 0, ..RunSpec::default() };
        let (seconds, verdicts) = run(&mut world, &[(behaviour, 100_000)], spec);
        let tries = world.database.attempts.values().map(|(.., tried)| &tried.attempt);
        let mut found: Vec<_> = tries.map(|attempt| attempt.standing.to_string()).collect();
        found.sort();
        assert_eq!((verdicts[0], &*found.join(" ")), (verdict, standings));
        assert!(seconds < most_seconds, "{behaviour:?}: {seconds} s");
    }
}

#[test]
fn other_work_fills_the_time_until_a_retry_has_the_hardware() {
    let mut world = lab(1, 4, true);
    let tests = [vec![(Passes, 55_000)], vec![(Passes, 1000); 300]].concat();
    let nightly = world.submit(&tests, RunSpec::default());
    world.pass(SECOND);
    let small = world.submit(&[(Fails, 200)], RunSpec { priority: 1, ..RunSpec::default() });
    world.finish();
    let (small, nightly) = (seconds_taken(&world, small), seconds_taken(&world, nightly));
    assert!(small < 60.0, "{small} s, where the long test leaves after 54 s");
    assert!(nightly < 100.0, "{nightly} s, where 89 s is the bound, and 130 s with idle slots");
}

#[test]
fn a_failure_is_retried_while_the_run_goes_on_and_then_once_alone() {
    let mut world = gpus(1);
    let tests = [vec![(Fails, 4300)], vec![(Computes, 10_000); 64]].concat();
    let (seconds, verdicts) = run(&mut world, &tests, RunSpec::default());
    let tries = world.database.attempts.values().filter(|(_, test, _)| test.0 == 0);
    let purposes: Vec<_> = tries.map(|(.., tried)| tried.attempt.purpose).collect();
    assert_eq!(
        purposes,
        [&[Purpose::Scheduled][..], &[Purpose::Again; 4], &[Purpose::Alone]].concat()
    );
    let diagnosis = world.database.results.values().next().unwrap().diagnosis.unwrap();
    assert_eq!((verdicts[0], diagnosis.cause()), (Verdict::Fail, Cause::Consistent));
    assert!(seconds < 47.0, "{seconds} s, where the other tests take 40 s");
}

#[test]
fn an_urgent_run_waits_for_the_running_tests_and_not_for_their_batches() {
    let mut world = lab(1, 4, true);
    world.submit(&[(Passes, 500); 2000], RunSpec::default());
    world.pass(SECOND * 2);
    let urgent = world.submit(&[(Passes, 500); 4], RunSpec { priority: 1, ..RunSpec::default() });
    world.finish();
    assert!(seconds_taken(&world, urgent) < 2.0, "{} s", seconds_taken(&world, urgent));
}

#[test]
fn the_estimate_holds_and_the_end_says_what_bound_the_run() {
    for (tests, cause) in [
        (vec![(Passes, 1000); 200], "its devices"),
        (vec![(Computes, 5000); 200], "the 16 cores"),
        (vec![(Threaded, 100_000); 8], "the 16 cores"),
        ([vec![(Computes, 60_000)], vec![(Passes, 1000); 50]].concat(), "one long test, 1 0,"),
        (vec![(NeedsHardware, 5000); 10], "a device to themselves"),
    ] {
        let mut world = gpus(1);
        let id = world.submit(&tests, RunSpec::default());
        let estimate = world.time_left(id).as_secs_f64();
        world.finish();
        let ratio = estimate / seconds_taken(&world, id);
        assert!((0.8..1.2).contains(&ratio), "{cause}: {ratio}");
        assert!(bottleneck(&world).contains(cause), "{}", bottleneck(&world));
    }
}

#[test]
fn the_estimate_allows_for_a_run_that_shares_the_lab() {
    let mut world = gpus(1);
    world.submit(&[(Computes, 2000); 2000], RunSpec::default());
    let id = world.submit(&[(Computes, 2000); 400], RunSpec::default());
    let estimate = world.time_left(id).as_secs_f64();
    world.finish();
    assert!((0.8..1.2).contains(&(estimate / seconds_taken(&world, id))), "{estimate} s");
}

/// `FARM_REPLAY` names a file with a test on each line: its row, name, outcome, wall seconds and
/// CPU seconds, with tabs between them. No test here is slowed by the others.
#[test]
#[ignore = "prints figures for a file of your own"]
fn replay() {
    let text = std::fs::read_to_string(std::env::var("FARM_REPLAY").unwrap()).unwrap();
    let (mut tests, mut cpu_time, mut longest_piece) = (Vec::new(), 0.0, 0.0_f64);
    for fields in text.lines().map(|line| Vec::from_iter(line.split('\t'))) {
        let [wall, cpu]: [f64; 2] = [3, 4].map(|field| fields[field].parse().unwrap());
        let behaviour = match () {
            _ if cpu < 1.0 || cpu < wall * 0.4 => Passes,
            _ if cpu > wall * 1.2 => Threaded,
            _ if fields[0].starts_with("Images") => Cuttable,
            _ => Computes,
        };
        let (cpu_before, work) = (cpu_time, wall.max(cpu));
        cpu_time = cpu_before + cpu;
        longest_piece = longest_piece.max(work * behaviour.share_on(16));
        tests.push((behaviour, (work * 1000.0) as u64));
    }
    for machines in [1, 4, 16] {
        let floor = longest_piece.max(cpu_time / f64::from(16 * machines));
        let seconds = seconds(machines, &tests);
        println!(
            "{machines} machines: {seconds:.0} s, {:.2} × the floor of {floor:.0} s",
            seconds / floor
        );
        assert!(machines == 1 || seconds < floor * 1.15);
    }
}
