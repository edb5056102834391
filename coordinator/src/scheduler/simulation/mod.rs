//! The scheduler with simulated agents, in virtual time, under random faults.
//!
//! `FARM_SEEDS=100000` tries more seeds; `FARM_SEED=N` replays one.

mod agent;
mod behaviour;
mod database;
mod deadlines;
mod invariants;
mod policy;
mod resources;
mod world;

use behaviour::Behaviour;
use farm_model::{ExpectationSet, Expected, RunSpec, TrackRecord, Verdict};
use invariants::Excuses;
use std::time::Duration;
use world::{LabFault, Simulation};

fn number(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().expect("a number"))
}

#[test]
fn every_test_gets_one_right_verdict_whatever_happens() {
    let seeds = number("FARM_SEED").map_or(0..number("FARM_SEEDS").unwrap_or(400), |s| s..s + 1);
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
    world.groups = random.usize(1..=3);
    let targets = random.usize(1..=2);
    for number in 0..random.usize(targets..=5) {
        let (target, size) = (format!("t{}", number % targets), random.u32(1..=3));
        match seed % 3 {
            0 => world.add_gpu(&target, size),
            _ => world.add_agent(&target, size),
        }
    }
    let mut runs = Vec::new();
    for _ in 0..random.usize(1..=2) {
        let count = random.usize(1..40);
        let mut tests: Vec<_> =
            (0..count).map(|_| (behaviour(&mut random), random.u64(10..1500))).collect();
        // Long enough to be cut, here or across twins.
        let with_pieces = [Behaviour::Cuttable, Behaviour::FailsInPiece, Behaviour::FailsWhole];
        tests.extend(
            random
                .choice(with_pieces)
                .filter(|_| seed.is_multiple_of(6))
                .map(|kind| (kind, 20_000)),
        );
        runs.push(world.submit(&tests, spec(&mut random)));
        world.pass(Duration::from_millis(random.u64(..3000)));
    }
    // One power cut at most: two under one test cannot be told from the test's doing.
    let mut power_cut = Some(LabFault::PowerCut);
    let mut lasting_loss = false;
    // Seldom, since a deadline is many steps away.
    if seed % 25 == 4 {
        lasting_loss = true;
        world.strike(LabFault::StickLease, Duration::from_secs(random.u64(..2) * 100_000 + 400));
    }
    for _ in 0..random.usize(..12) {
        let fault = match random.u32(..40) {
            0 => LabFault::Scrap,
            1..4 => power_cut.take().unwrap_or(LabFault::KillAgent),
            4..13 => LabFault::KillAgent,
            13..22 => LabFault::CutLink,
            22..26 => LabFault::SickDevice,
            26..28 => LabFault::WipeAgent,
            28..30 => LabFault::Suspend,
            _ => LabFault::KillCoordinator,
        };
        lasting_loss |= fault == LabFault::Scrap;
        world.strike(fault, Duration::from_millis(random.u64(..25_000)));
        world.pass(Duration::from_millis(random.u64(..4000)));
    }
    if random.u32(..20) == 0 {
        world.cancel(runs[0]);
    }
    world.finish();
    let excuses = Excuses { lasting_loss, power_cut: power_cut.is_none() };
    runs.into_iter().flat_map(|run| world.check(run, excuses)).collect()
}

fn behaviour(random: &mut fastrand::Rng) -> Behaviour {
    match random.u32(..200) {
        0..2 => Behaviour::KillsMachine,
        2..8 => Behaviour::Fails,
        8..13 => Behaviour::Crashes,
        13..18 => Behaviour::Flaky,
        18..20 => Behaviour::Hangs,
        20..24 => Behaviour::Slowed,
        24..27 => Behaviour::FailsInSubtest,
        27..32 => Behaviour::FlakyInSubtest,
        32..36 => Behaviour::CrashesAtExit,
        36..38 => Behaviour::HangsAtExit,
        38..41 => Behaviour::FlakyAtExit,
        41..43 => Behaviour::SlowAtExit,
        43..70 => Behaviour::Computes,
        70..80 => Behaviour::Threaded,
        80..84 => Behaviour::NeedsHardware,
        _ => Behaviour::Passes,
    }
}

fn spec(random: &mut fastrand::Rng) -> RunSpec {
    match random.u32(..10) {
        0 | 1 => RunSpec { retries: 0, ..RunSpec::default() },
        2 => RunSpec { retries: 0, repeat: 2, ..RunSpec::default() },
        3 | 4 => {
            let baseline = [("g0".to_owned(), Expected::Crash)].into();
            let expectations = vec![ExpectationSet { baseline, ..ExpectationSet::default() }];
            RunSpec { expectations, ..RunSpec::default() }
        }
        _ => RunSpec::default(),
    }
}
