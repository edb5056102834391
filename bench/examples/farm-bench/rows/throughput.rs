//! How fast the coordinator commits a large fleet's results, against a bare loop of inserts.

use crate::bare_loop;
use crate::fleet::Fleet;
use crate::lab::Lab;
use crate::options::Options;
use crate::table::{Figure, Finding, Samples, Target};
use anyhow::Result;

pub fn measure(options: &Options) -> Result<Finding> {
    let (shape, results) = (options.fleet, options.fleet.results());
    let [mut farm, mut bare] = ["results/s"; 2].map(Samples::new);
    let [mut planning, mut showing] = ["s"; 2].map(Samples::new);
    let mut memory = Samples::new("MB");
    for _ in 0..options.runs {
        let lab = Lab::new(options)?;
        let fleet = Fleet::start(&lab, shape)?;
        let cost = fleet.run()?;
        planning.record("planning", cost.planning_seconds);
        farm.record("farm", results as f64 / cost.committing_seconds);
        showing.record("farm matrix", fleet.show_matrix()?);
        memory.record("the coordinator's peak", fleet.coordinator_peak_memory()?);
        drop(fleet);

        let (stored, copy) = (lab.path("state/coordinator/farm.db"), lab.path("bare.db"));
        bare.record("bare loop", results as f64 / bare_loop::insert(&stored, &copy, results)?);
    }
    let work = format!("{} simulated agents, {results} results", shape.all_agents());
    let figures = vec![
        Figure::new(format!("{work}: commit rate"), &farm, Target::AtLeast(1.0 / 3.0))
            .beside("bare loop", &bare),
        Figure::new("the same: the coordinator's peak RSS", &memory, Target::Under(512.0)),
    ];
    let note = format!(
        "the rate is from the first lease to the last acknowledgement. The peak also covers \
         planning, which took {planning}, and `farm matrix latest`, which took {showing}"
    );
    Ok(Finding::Measured { figures, notes: [note].into() })
}
