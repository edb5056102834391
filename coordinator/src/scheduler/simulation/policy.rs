//! What the scheduler does when nothing breaks: order, fairness, and the cost of retries.

use super::behaviour::Behaviour::{self, *};
use super::world::{LabFault, Simulation};
use crate::scheduler::{Part, ResultRow};
use farm_model::{Cause, RunId, RunSpec, Standing, TrackRecord, Verdict};
use std::collections::BTreeSet;
use std::time::Duration;

pub fn lab(agents: u32, slots: u32, has_history: bool) -> Simulation {
    let mut world = Simulation::new(1);
    (world.link_speed, world.has_history) = (1.0, has_history);
    (0..agents).for_each(|_| world.add_agent("gpu", slots));
    world.pass(Duration::from_secs(1));
    world
}

pub fn seconds_taken(world: &Simulation, run: RunId) -> f64 {
    let run = &world.database.runs[&run].run;
    run.finished_at.unwrap().since(run.submitted_at).as_secs_f64()
}

pub fn run(
    world: &mut Simulation,
    tests: &[(Behaviour, u64)],
    spec: RunSpec,
) -> (f64, Vec<Verdict>) {
    let run = world.submit(tests, spec);
    world.finish();
    let verdicts =
        world.database.check_run(run, tests.len()).into_iter().map(|(_, verdict)| verdict);
    (seconds_taken(world, run), verdicts.collect())
}

#[test]
fn the_long_test_that_is_listed_last_starts_first() {
    let tests = [vec![(Passes, 1000); 140], vec![(Passes, 20_000)]].concat();
    let (seconds, _) = run(&mut lab(4, 2, true), &tests, RunSpec::default());
    assert!(seconds < 21.0, "{seconds} s, where 20 s is the bound");
}

#[test]
fn tests_behind_an_unexpectedly_long_one_are_taken_back() {
    let tests = [vec![(Passes, 30_000)], vec![(Passes, 300); 300]].concat();
    let (seconds, _) = run(&mut lab(4, 1, false), &tests, RunSpec::default());
    assert!(seconds < 32.0, "{seconds} s, where 30 s is the bound");
}

#[test]
fn the_last_batches_are_few_and_end_together() {
    for (milliseconds, per_slot, most_processes) in [(500, 40, 320), (100, 25, 224)] {
        let mut world = lab(16, 4, true);
        let tests = vec![(Passes, milliseconds); 64 * per_slot];
        let (seconds, _) = run(&mut world, &tests, RunSpec::default());
        let bound = milliseconds as f64 * per_slot as f64 / 1000.0;
        assert!(seconds < bound + 1.0, "{seconds} s, where {bound} s is the bound");
        let leases = world.database.last_lease.0;
        assert!(leases <= most_processes, "{leases} processes on 64 slots");
    }
}

#[test]
fn a_batch_that_is_slower_than_expected_is_shared_with_idle_slots() {
    let tests = [vec![(Passes, 550); 20], vec![(Passes, 50); 60]].concat();
    let (seconds, _) = run(&mut lab(4, 1, false), &tests, RunSpec::default());
    assert!(seconds < 4.6, "{seconds} s, where 3.5 s is the bound");
}

#[test]
fn a_failure_that_was_consistent_last_time_gets_just_enough_retries_to_say_so_again() {
    use TrackRecord::{Failed, FailedConsistently, Sound};
    for (agents, track_record, attempts) in
        [(1, Sound, 9), (1, Failed, 9), (1, FailedConsistently, 3), (2, FailedConsistently, 5)]
    {
        let mut world = lab(agents, 2, true);
        world.track_record = track_record;
        assert_eq!(run(&mut world, &[(Fails, 100)], RunSpec::default()).1, [Verdict::Fail]);
        assert_eq!(world.database.attempts.len(), attempts, "{agents} agents, {track_record}");
        let result = world.database.results.values().next().unwrap();
        assert_eq!(result.diagnosis.unwrap().cause(), Cause::Consistent);
        assert_eq!(world.database.track_records[&result.test], FailedConsistently);
    }
}

#[test]
fn one_pass_ends_a_record_of_consistent_failure() {
    let mut world = lab(1, 1, true);
    world.track_record = TrackRecord::FailedConsistently;
    let (_, verdicts) = run(&mut world, &[(Flaky, 100); 24], RunSpec::default());
    assert!(verdicts.contains(&Verdict::Flake));
    for (verdict, record) in verdicts.into_iter().zip(world.database.track_records.values()) {
        assert_eq!(*record == TrackRecord::FailedConsistently, verdict == Verdict::Fail);
    }
}

#[test]
fn no_slot_idles_for_a_brief_test_that_needs_them_all() {
    let mut world = lab(1, 4, true);
    world.track_record = TrackRecord::Failed;
    let tests = [vec![(NeedsHardware, 300), (Passes, 9000)], vec![(Passes, 12_000); 3]].concat();
    let (seconds, _) = run(&mut world, &tests, RunSpec::default());
    assert!(seconds < 13.0, "{seconds} s, where 12.3 s is the bound");
}

#[test]
fn tests_that_failed_last_time_go_first_unless_one_test_sets_the_runs_length() {
    for (long_tests, starts_first) in [(1, true), (4, false)] {
        let mut world = lab(1, 4, true);
        world.track_record = TrackRecord::Failed;
        let tests = [vec![(Passes, 500); 80], vec![(Passes, 20_000); long_tests]].concat();
        run(&mut world, &tests, RunSpec::default());
        let (_, first_leased, _) = world.database.attempts.values().next().unwrap();
        assert_eq!(first_leased.0 == 80, starts_first, "{long_tests} long tests");
    }
}

#[test]
fn a_small_run_does_not_wait_for_a_large_one() {
    for (priority, most_seconds) in [(0, 12.0), (1, 7.0)] {
        let mut world = lab(2, 2, true);
        world.submit(&[(Passes, 2000); 400], RunSpec::default());
        world.pass(Duration::from_secs(10));
        let small = world.submit(&[(Passes, 500); 10], RunSpec { priority, ..RunSpec::default() });
        world.finish();
        assert!(seconds_taken(&world, small) < most_seconds, "{}", seconds_taken(&world, small));
    }
}

#[test]
fn a_broken_driver_does_not_double_the_run() {
    let (sound, _) = run(&mut lab(1, 4, true), &[(Passes, 500); 400], RunSpec::default());
    let (broken, verdicts) = run(&mut lab(1, 4, true), &[(Fails, 500); 400], RunSpec::default());
    assert_eq!(verdicts, [Verdict::Fail; 400]);
    assert!(broken < sound * 1.9, "{broken} s against {sound} s");
}

#[test]
fn a_test_that_kills_machines_is_named_after_two() {
    let mut world = lab(5, 2, true);
    let tests = [vec![(KillsMachine, 500)], vec![(Passes, 500); 100]].concat();
    let (_, verdicts) = run(&mut world, &tests, RunSpec::default());
    assert_eq!(verdicts, [vec![Verdict::Crash], vec![Verdict::Pass; 100]].concat());
    assert_eq!(world.count("1 0", |agent| &agent.under_dying_machine), 2);
}

#[test]
fn max_fails_stops_at_confirmed_failures() {
    let tests = [vec![(Fails, 600); 3], vec![(Passes, 500); 300]].concat();
    let (_, verdicts) =
        run(&mut lab(1, 2, true), &tests, RunSpec { max_fails: Some(2), ..RunSpec::default() });
    let count = |verdict| verdicts.iter().filter(|other| **other == verdict).count();
    assert!(count(Verdict::Fail) >= 2 && count(Verdict::NotRun) > 200, "{verdicts:?}");
}

#[test]
fn a_learned_limit_ends_only_the_first_try_of_a_hang() {
    let mut world = lab(1, 1, true);
    assert_eq!(run(&mut world, &[(Hangs, 15_000)], RunSpec::default()).1, [Verdict::Timeout]);
    let attempts = world.database.attempts.values().map(|(.., tried)| &tried.attempt);
    let tries: Vec<_> = attempts.map(|tried| (tried.duration.as_secs(), tried.counts())).collect();
    assert_eq!(tries, [(16, false), (48, true)]);
}

#[test]
fn a_subtest_that_fails_is_retried_although_its_test_passes() {
    let mut world = lab(1, 1, true);
    assert_eq!(
        run(&mut world, &[(FlakyInSubtest, 100); 12], RunSpec::default()).1,
        [Verdict::Pass; 12]
    );
    let bad = world.database.results.values().filter(|row| row.part == Part::Subtest("bad".into()));
    let verdicts: Vec<_> = bad.map(|row| row.verdict).collect();
    assert!(
        verdicts.contains(&Verdict::Flake) && !verdicts.contains(&Verdict::Fail),
        "{verdicts:?}"
    );
}

#[test]
fn a_crash_at_exit_is_kept_when_it_comes_after_its_last_test_has_run_elsewhere() {
    let mut world = lab(2, 1, true);
    let run =
        world.submit(&[(Fails, 20_000), (CrashesAtExit, 1000), (Passes, 900)], RunSpec::default());
    world.pass(Duration::from_millis(1500));
    world.strike_machine(1, LabFault::CutLink, Duration::from_secs(35));
    world.finish();
    let (.., late) =
        world.database.attempts.values().find(|(.., t)| t.late_fault.is_some()).unwrap();
    assert_eq!(late.attempt.standing, Standing::Superseded);
    assert_eq!(world.check(run, Default::default()), [Verdict::Fail, Verdict::Pass, Verdict::Pass]);
    assert_eq!(world.database.exits(run), [Verdict::Crash]);
}

#[test]
fn a_driver_on_which_every_test_has_slowed_does_not_get_them_one_at_a_time() {
    let (seconds, verdicts) = run(&mut lab(1, 8, true), &[(Slowed, 1000); 200], RunSpec::default());
    assert_eq!(verdicts, [Verdict::Pass; 200]);
    assert!(seconds < 400.0, "{seconds} s, where one at a time takes 1230 s");
}

fn exit_of(world: &Simulation) -> &ResultRow {
    world.database.results.values().find(|row| row.part == Part::LateFault).unwrap()
}

#[test]
fn a_crash_at_exit_is_confirmed_with_all_the_tests_of_its_process() {
    let mut world = lab(1, 1, true);
    // The cause is the first of its batch, so its last test alone would exit well.
    let tests = [vec![(CrashesAtExit, 200)], vec![(Passes, 100); 40]].concat();
    assert_eq!(run(&mut world, &tests, RunSpec::default()).1, [Verdict::Pass; 41]);
    let exit = exit_of(&world);
    assert_ne!(exit.test.0, 0);
    assert_eq!(
        (exit.verdict, exit.diagnosis.unwrap().cause()),
        (Verdict::Crash, Cause::Consistent)
    );
}

#[test]
fn a_flake_at_exit_does_not_hide_another_process_that_always_crashes() {
    for (last, verdict) in [(Passes, Verdict::Flake), (CrashesAtExit, Verdict::Crash)] {
        let mut world = lab(1, 1, true);
        let tests =
            [vec![(FlakyAtExit, 300); 8], vec![(Passes, 200); 40], vec![(last, 100)]].concat();
        // With a record of failure, no test shares a process.
        world.track_record = TrackRecord::Failed;
        run(&mut world, &tests, RunSpec::default());
        assert_eq!(exit_of(&world).verdict, verdict);
    }
}

#[test]
fn one_process_is_retried_when_all_of_a_group_crash_at_exit() {
    let mut world = lab(2, 2, true);
    run(&mut world, &[(CrashesAtExit, 100); 400], RunSpec::default());
    let attempts = world.database.attempts.values();
    let replayed: BTreeSet<_> =
        attempts.filter(|(.., t)| t.replay_time.is_some()).map(|(_, test, _)| *test).collect();
    assert_eq!(replayed, [exit_of(&world).test].into());
}

#[test]
fn a_learned_limit_does_not_make_a_hang_of_a_slow_exit() {
    let mut world = lab(1, 1, true);
    let id = world.submit(&[(SlowAtExit, 100)], RunSpec { retries: 0, ..RunSpec::default() });
    world.finish();
    assert_eq!((world.database.attempts.len(), world.database.exits(id)), (2, Vec::new()));
}

#[test]
fn max_fails_waits_for_a_crash_at_exit_to_be_confirmed() {
    let mut world = lab(1, 1, true);
    let tests = [vec![(CrashesAtExit, 1500)], vec![(Passes, 1000); 100]].concat();
    let (_, verdicts) =
        run(&mut world, &tests, RunSpec { max_fails: Some(1), ..RunSpec::default() });
    assert!(verdicts.contains(&Verdict::NotRun), "{verdicts:?}");
    assert!(exit_of(&world).diagnosis.unwrap().alone.tries > 1);
}

#[test]
fn a_budget_holds_the_retries_too_and_only_an_old_failure_loses_them() {
    let tests = [vec![(Fails, 1000)], vec![(Passes, 1000); 24]].concat().repeat(20);
    let spec = RunSpec { budget: Some(Duration::from_secs(60)), retries: 8, ..RunSpec::default() };
    for (track_record, least_tries, least_tests) in
        [(TrackRecord::Sound, 3, 80), (TrackRecord::FailedConsistently, 1, 200)]
    {
        let mut world = lab(2, 2, true);
        world.track_record = track_record;
        let run = world.submit(&tests, spec.clone());
        world.finish();
        let (seconds, database) = (seconds_taken(&world, run), &world.database);
        assert!(
            seconds <= 72.0 && database.results.len() >= least_tests,
            "{seconds} s, {}",
            database.results.len()
        );
        let failures =
            Vec::from_iter(database.results.values().filter(|r| r.verdict == Verdict::Fail));
        assert!(!failures.is_empty());
        for failure in failures {
            let tries = database.attempts.values().filter(|(_, test, _)| *test == failure.test);
            assert!(tries.count() >= least_tries);
            assert_eq!(database.track_records[&failure.test], TrackRecord::FailedConsistently);
        }
    }
}

#[test]
fn a_budget_gives_its_tests_the_time_that_retries_have_not_needed() {
    for (agents, slots, passes) in [(1, 2, 3), (1, 8, 9), (3, 4, 9)] {
        let tests = [vec![(Fails, 200)], vec![(Passes, 200); passes]].concat().repeat(1000);
        let spec =
            RunSpec { budget: Some(Duration::from_secs(60)), retries: 8, ..RunSpec::default() };
        let mut world = lab(agents, slots, true);
        let run = world.submit(&tests, spec);
        world.finish();
        let seconds = seconds_taken(&world, run);
        assert!((54.0..=72.0).contains(&seconds), "{seconds} s on {agents} × {slots}");
    }
}
