//! What has set the length of a column's run, so that a lab's owner knows what would shorten it.

use super::OpenColumn;
use crate::scheduler::workload::Demand;
use farm_model::text::duration;
use std::time::Duration;

/// A shorter run is mostly its start and its end.
const SHORTEST_RUN: Duration = Duration::from_secs(10);

impl OpenColumn {
    /// Whatever was busy for longest in a run of this length.
    pub fn bottleneck(&self, length: Duration) -> Option<String> {
        let (costs, width) = (&self.costs, self.width);
        let (longest, cell) = costs.longest_turn.filter(|_| length >= SHORTEST_RUN)?;
        let busy = |demand| width.busy(costs.turn_work, demand);
        let causes = [
            (longest, format!("one long test, {}, which took", self.test(cell).spec.name)),
            (
                busy(Demand::Hardware) + costs.retry_time,
                "retries and tests that need a device to themselves, which took".into(),
            ),
            (busy(Demand::Device), "its devices, which tests waited for during".into()),
            (
                busy(Demand::Cores),
                format!("the {} cores that it may use, which were busy for", width.cores),
            ),
        ];
        let (time, cause) = causes.into_iter().max_by_key(|(time, _)| *time)?;
        let (name, time, length) =
            (&self.summary.name, duration(time.min(length)), duration(length));
        Some(format!("{name} ended last. It was bound by {cause} {time} of the run's {length}."))
    }
}
