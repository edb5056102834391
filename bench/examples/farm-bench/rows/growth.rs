//! What a result costs with ten times the tests, the agents, or the stored runs.

use crate::fleet::{Fleet, Shape};
use crate::lab::Lab;
use crate::options::Options;
use crate::table::{Figure, Finding, Samples, Target::AtMost};
use anyhow::Result;

const FACTOR: usize = 10;
/// Not 1: a first run has no history to read, so it is other work than the later ones.
const FEW_RUNS: usize = 2;

/// Both are for each result.
struct Costs {
    name: String,
    cpu: Samples,
    matrix: Samples,
}

impl Costs {
    fn new(name: String) -> Self {
        Self { name, cpu: Samples::new("µs"), matrix: Samples::new("µs") }
    }

    fn record_a_run(&mut self, fleet: &Fleet) -> Result<()> {
        let each = |seconds: f64| seconds * 1e6 / fleet.shape.results() as f64;
        self.cpu.record(&format!("{}, CPU", self.name), each(fleet.run()?.cpu_seconds));
        self.matrix.record(&format!("{}, matrix", self.name), each(fleet.show_matrix()?));
        Ok(())
    }

    fn against(&self, small: &Self) -> [Figure; 2] {
        let figure = |what, ours, theirs| {
            let work = format!("{}: {what} for each result", self.name);
            Figure::new(work, ours, AtMost(1.5)).beside(&small.name, theirs)
        };
        [
            figure("the coordinator's CPU time", &self.cpu, &small.cpu),
            figure("`farm matrix latest`", &self.matrix, &small.matrix),
        ]
    }
}

pub fn measure(options: &Options) -> Result<Finding> {
    let small = options.small_fleet;
    let shapes = [
        small,
        Shape { tests: small.tests * FACTOR, ..small },
        Shape { agents: small.agents * FACTOR, ..small },
    ];
    let mut by_shape = shapes
        .map(|shape| Costs::new(format!("{} tests, {} agents", shape.tests, shape.all_agents())));
    let counts = [FEW_RUNS, FEW_RUNS * FACTOR];
    let mut by_count = counts.map(|count| Costs::new(format!("{count} stored runs")));
    for _ in 0..options.runs {
        for (shape, costs) in shapes.iter().zip(&mut by_shape) {
            costs.record_a_run(&Fleet::start(&Lab::new(options)?, *shape)?)?;
        }
        let lab = Lab::new(options)?;
        let fleet = Fleet::start(&lab, small)?;
        for run in 1..=FEW_RUNS * FACTOR {
            match counts.iter().position(|count| *count == run) {
                Some(index) => by_count[index].record_a_run(&fleet)?,
                None => _ = fleet.run()?,
            }
        }
    }
    let ([base, tests, agents], [few, many]) = (by_shape, by_count);
    let figures = [tests.against(&base), agents.against(&base), many.against(&few)];
    let note = format!(
        "simulated agents of {} targets; CPU time is from submission to the run's end",
        small.targets
    );
    Ok(Finding::Measured { figures: figures.into_iter().flatten().collect(), notes: [note].into() })
}
