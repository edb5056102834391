//! The memory and CPU time of an agent that has nothing to do.

use crate::lab::Lab;
use crate::options::Options;
use crate::process::Process;
use crate::table::{Figure, Finding, Samples, Target::Under};
use crate::usage;
use anyhow::{Result, ensure};
use std::thread::sleep;
use std::time::{Duration, Instant};

/// Lets the work of starting end.
const SETTLING: Duration = Duration::from_secs(2);

pub fn measure(options: &Options) -> Result<Finding> {
    let lab = Lab::new(options)?;
    let _coordinator = lab.coordinator()?;
    let offer =
        Vec::from_iter(options.cts.iter().map(|cts| format!("--suite=cts={}", cts.display())));
    // Idle agents do not disturb each other, so all runs are made at once.
    let agents = lab.agents(options.runs, &offer)?;
    sleep(SETTLING);

    let (start, before) = (Instant::now(), Vec::from_iter(agents.iter().map(cpu_seconds)));
    let mut peaks = vec![0.0_f64; agents.len()];
    for _ in 0..options.idle_time {
        sleep(Duration::from_secs(1));
        for (peak, agent) in peaks.iter_mut().zip(&agents) {
            *peak = peak.max(agent.family().into_iter().flat_map(usage::memory).sum());
        }
    }
    let (mut memory, mut share) = (Samples::new("MB"), Samples::new("%"));
    for ((agent, before), peak) in agents.iter().zip(before).zip(peaks) {
        share.record("CPU", 100.0 * (cpu_seconds(agent) - before) / start.elapsed().as_secs_f64());
        memory.record("memory", peak);
        let log = agent.output();
        let has_stayed =
            usage::memory(agent.id()).is_ok() && log.matches("has joined").count() == 1;
        ensure!(
            has_stayed && log.contains(" tests at once"),
            "an agent left, or has no device:\n{log}"
        );
    }
    let offering = if offer.is_empty() { "" } else { " that offers the CTS" };
    let figures = vec![
        Figure::new(
            format!("an idle agent{offering}, with its children: RSS"),
            &memory,
            Under(30.0),
        ),
        Figure::new(
            format!("the same, over {} s: share of a core", options.idle_time),
            &share,
            Under(0.1),
        ),
    ];
    Ok(Finding::Measured { figures, notes: Default::default() })
}

fn cpu_seconds(agent: &Process) -> f64 {
    agent.family().into_iter().flat_map(usage::cpu_seconds).sum()
}
