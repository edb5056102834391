//! The scheduler with simulated agents, in virtual time, under random faults.
//!
//! `FARM_SEEDS=100000` tries more seeds; `FARM_SEED=N` replays one.

mod agent;
mod database;
mod policy;
mod world;

use agent::Behaviour;
use farm_model::{TrackRecord, Verdict};
use std::time::Duration;
use world::{LabFault, Simulation};

fn number(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().expect("a number"))
}

#[test]
fn every_test_gets_one_right_verdict_whatever_happens() {
    let seeds = number("FARM_SEED").map_or(0..number("FARM_SEEDS").unwrap_or(1000), |s| s..s + 1);
    let (mut judged, mut unjudged) = (0, 0);
    for seed in seeds {
        let verdicts = std::panic::catch_unwind(|| simulate(seed));
        let verdicts = verdicts.unwrap_or_else(|_| panic!("replay with FARM_SEED={seed}"));
        let not_run = verdicts.iter().filter(|verdict| **verdict == Verdict::NotRun).count();
        (judged, unjudged) = (judged + verdicts.len() - not_run, unjudged + not_run);
    }
    assert!(unjudged * 10 <= judged, "giving up is too easy: {unjudged} against {judged}");
}

fn simulate(seed: u64) -> Vec<Verdict> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut world = Simulation::new(seed);
    if seed % 7 == 3 {
        world.track_record = TrackRecord::FailedConsistently;
    }
    let targets = random.usize(1..=2);
    for number in 0..random.usize(targets..=5) {
        world.add_agent(&format!("t{}", number % targets), random.u32(1..=3));
    }
    let mut runs = Vec::new();
    for _ in 0..random.usize(1..=2) {
        let behaviour = |random: &mut fastrand::Rng| match random.u32(..100) {
            0 => Behaviour::KillsMachine,
            1..6 => Behaviour::Fails,
            6..9 => Behaviour::Crashes,
            9..12 => Behaviour::Flaky,
            _ => Behaviour::Passes,
        };
        let tests =
            (0..random.usize(1..40)).map(|_| (behaviour(&mut random), random.u64(10..1500)));
        let tests: Vec<_> = tests.collect();
        runs.push((world.submit(&tests, Default::default()), tests));
        world.pass(Duration::from_millis(random.u64(..3000)));
    }
    // One power cut at most: two under one test cannot be told from the test's doing.
    let mut power_cut = Some(LabFault::PowerCut);
    let mut lasting_loss = false;
    for _ in 0..random.usize(..12) {
        let fault = match random.u32(..40) {
            0 => LabFault::Scrap,
            1..4 => power_cut.take().unwrap_or(LabFault::KillAgent),
            4..13 => LabFault::KillAgent,
            13..22 => LabFault::CutLink,
            22..26 => LabFault::SickDevice,
            26..28 => LabFault::WipeAgent,
            _ => LabFault::KillCoordinator,
        };
        lasting_loss |= fault == LabFault::Scrap;
        world.strike(fault, Duration::from_millis(random.u64(..25_000)));
        world.pass(Duration::from_millis(random.u64(..4000)));
    }
    world.finish();

    let mut verdicts = Vec::new();
    for (run, tests) in runs {
        for (test, verdict) in world.database.check_run(run, tests.len()) {
            let (behaviour, case) = (tests[test].0, format!("{run} {test}"));
            let deaths = world.count(&case, |agent| &agent.under_dying_machine);
            let spoiled = world.count(&case, |agent| &agent.spoiled);
            // Word of the sickness can come after the run's end, or be lost with its agent.
            let unsuspected = world.count(&case, |agent| &agent.failed_unsuspected);
            let right = match verdict {
                Verdict::NotRun => {
                    lasting_loss || spoiled >= 3 || behaviour == Behaviour::KillsMachine
                }
                Verdict::Pass => matches!(behaviour, Behaviour::Passes | Behaviour::Flaky),
                Verdict::Fail => matches!(behaviour, Behaviour::Fails | Behaviour::Flaky),
                Verdict::Flake => {
                    behaviour == Behaviour::Flaky
                        || (behaviour == Behaviour::Passes && unsuspected > 0)
                }
                // Or it was beside a killer once, and under the power cut as well.
                Verdict::Crash => {
                    let unlucky = deaths >= 2 && power_cut.is_none();
                    matches!(behaviour, Behaviour::Crashes | Behaviour::KillsMachine) || unlucky
                }
                _ => false,
            };
            assert!(right, "test {case}, which {behaviour:?}, ended as {verdict}");
            verdicts.push(verdict);
        }
    }
    verdicts
}
