//! Leases that stand still while their agent answers, and sound ones that only look like it.

use super::behaviour::Behaviour::{NeedsHardware, Passes};
use super::policy::lab;
use super::world::{LabFault, Simulation};
use farm_model::{RunId, RunSpec, Verdict};
use std::time::Duration;

const SECOND: Duration = Duration::from_secs(1);
const FOR_EVER: Duration = Duration::from_secs(1 << 20);

fn stuck_run(world: &mut Simulation, stuck_for: Duration) -> RunId {
    let run = world.submit(&[(Passes, 2000); 8], RunSpec::default());
    world.pass(SECOND);
    world.strike_machine(0, LabFault::StickLease, stuck_for);
    run
}

fn verdicts(world: &mut Simulation, run: RunId) -> Vec<Verdict> {
    world.finish();
    let tests = world.database.runs[&run].plans[0].tests.len();
    world.database.check_run(run, tests).into_iter().map(|(_, verdict)| verdict).collect()
}

#[test]
fn a_twin_takes_over_from_a_stuck_lease_even_if_the_coordinator_has_forgotten_its_start() {
    for restarts in [false, true] {
        let mut world = lab(2, 2, true);
        let run = stuck_run(&mut world, FOR_EVER);
        if restarts {
            world.strike(LabFault::KillCoordinator, SECOND);
        }
        assert_eq!(verdicts(&mut world, run), [Verdict::Pass; 8]);
        assert_eq!(world.stalled(), 1);
    }
}

#[test]
fn without_a_twin_the_run_ends_and_no_test_is_blamed() {
    let mut world = lab(1, 1, true);
    let run = stuck_run(&mut world, FOR_EVER);
    assert_eq!(verdicts(&mut world, run), [Verdict::NotRun; 8]);
}

#[test]
fn the_hardware_is_back_once_the_lease_lets_go() {
    let mut world = lab(1, 1, true);
    let run = stuck_run(&mut world, SECOND * 380);
    world.pass(SECOND * 370);
    assert_eq!(world.stalled(), 1);
    assert_eq!((verdicts(&mut world, run), world.stalled()), (vec![Verdict::Pass; 8], 0));
}

#[test]
fn a_lease_that_waits_behind_a_stuck_one_of_a_cancelled_run_has_a_deadline_too() {
    let mut world = lab(1, 2, true);
    let cancelled = stuck_run(&mut world, FOR_EVER);
    world.cancel(cancelled);
    let run = world.submit(&[(NeedsHardware, 100)], RunSpec::default());
    assert_eq!(verdicts(&mut world, run), [Verdict::NotRun]);
}

#[test]
fn time_in_which_an_agent_cannot_speak_does_not_count() {
    for fault in [LabFault::Suspend, LabFault::CutLink, LabFault::KillCoordinator] {
        let mut world = lab(1, 1, true);
        world.device_wait = FOR_EVER;
        let run = world.submit(&[(Passes, 20_000), (Passes, 100)], RunSpec::default());
        world.pass(SECOND);
        world.strike(fault, SECOND * 1000);
        assert_eq!(verdicts(&mut world, run), [Verdict::Pass; 2], "{fault:?}");
    }
}

#[test]
fn a_short_test_may_wait_behind_a_long_one() {
    let mut world = lab(1, 2, true);
    let run = world.submit(&[(NeedsHardware, 900_000), (Passes, 100)], RunSpec::default());
    world.pass(SECOND);
    world.strike(LabFault::KillCoordinator, SECOND);
    assert_eq!(verdicts(&mut world, run), [Verdict::Pass; 2]);
}

#[test]
fn the_silence_of_a_cancelled_test_is_not_held_against_the_next() {
    let mut world = lab(1, 1, true);
    let long = world.submit(&[(Passes, 900_000)], RunSpec::default());
    world.pass(SECOND * 400);
    let run = world.submit(&[(Passes, 100)], RunSpec::default());
    world.link_speed = 0.0;
    world.cancel(long);
    world.pass(SECOND);
    world.link_speed = 1.0;
    assert_eq!(verdicts(&mut world, run), [Verdict::Pass]);
}
