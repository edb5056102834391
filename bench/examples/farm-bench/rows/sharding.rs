//! Sleeping tests with long-tailed times on real agents, against total time ÷ slots.

use crate::lab::Lab;
use crate::options::Options;
use crate::stand_in::StandIn;
use crate::table::{Figure, Finding, Samples, Target::AtMost};
use anyhow::Result;
use farm_report::wording::count;
use fastrand::Rng;

/// Of the Pareto distribution. The lower, the more of the time is in the few long tests.
const TAIL: f64 = 1.2;
const LONGEST_TO_SHORTEST: f64 = 40.0;

pub fn measure(options: &Options) -> Result<Finding> {
    let (stand_in, jobs) = (StandIn::new(options)?, options.jobs);
    let mut figures = Vec::new();
    for &agents in &options.agents {
        let [mut fresh, mut learned, mut bound] = ["s"; 3].map(Samples::new);
        // Each run has its own seed, since without history the order is a matter of luck.
        for seed in 0..options.runs {
            let slots = agents * jobs;
            let times = milliseconds(u64::from(options.bound) * 1000, slots.into(), seed.into());
            let actions: Vec<_> = times.iter().map(|time| format!("sleep {time}")).collect();
            let lab = Lab::new(options)?;
            let mut suite = stand_in.install(&lab, "basic", &actions)?;
            suite.agent_options.push(format!("--jobs={jobs}"));
            let _coordinator = lab.coordinator()?;
            let _agents = lab.agents(agents, &suite.agent_options)?;

            let total = times.iter().sum::<u64>() as f64 / 1000.0;
            let what = format!("{} tests on {agents} × {jobs} slots, bound", times.len());
            bound.record(&what, total / f64::from(slots));
            for (what, samples) in [("no history", &mut fresh), ("with history", &mut learned)] {
                let (seconds, _) = lab.time(lab.farm("submit").arg("--suite=cts"))?;
                lab.latest_outcomes()?.must_pass(&suite.tests)?;
                samples.record(what, seconds);
            }
        }
        for (what, samples, limit) in [("with history", learned, 1.05), ("no history", fresh, 1.25)]
        {
            let work =
                format!("sleeping tests, {} of {jobs} slots, {what}", count(agents, "agent"));
            figures.push(Figure::new(work, &samples, AtMost(limit)).beside("the bound", &bound));
        }
    }
    Ok(Finding::Measured { figures, notes: Default::default() })
}

/// Shuffled times that add up to `bound` for each slot, the longest a quarter of it.
fn milliseconds(bound: u64, slots: u64, seed: u64) -> Vec<u64> {
    let (mut random, longest) = (Rng::with_seed(seed), bound / 4);
    let shortest = longest as f64 / LONGEST_TO_SHORTEST;
    // The distribution is cut off at the longest, not piled up there.
    let below_longest = 1.0 - LONGEST_TO_SHORTEST.powf(-TAIL);
    let (mut times, mut left) = (vec![longest], bound * slots - longest);
    while left > 0 {
        let time = shortest / (1.0 - random.f64() * below_longest).powf(1.0 / TAIL);
        let time = (time as u64).clamp(1, left);
        times.push(time);
        left -= time;
    }
    random.shuffle(&mut times);
    times
}
