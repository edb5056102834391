//! What skips and single-thread files mean for a column before its run starts.

use crate::scheduler::PlannedTest;
use farm_model::{Column, Expectations, Isolation, RunSpec};
use std::sync::Arc;

pub fn expectations_of(spec: &RunSpec, column: &Column) -> Expectations {
    // Their patterns have been checked.
    Expectations::for_target(&spec.expectations, &column.target).unwrap_or_default()
}

/// Counts the tests that will be left out, and gives those that must run alone the hardware.
pub fn apply(spec: &RunSpec, column: &mut Column, tests: &mut [PlannedTest]) {
    let expectations = expectations_of(spec, column);
    for PlannedTest { spec, .. } in tests {
        if expectations.skips(&spec.name, &spec.group) {
            column.skipped_by_file += 1;
        } else if expectations.runs_alone(&spec.name, &spec.group) {
            Arc::make_mut(spec).isolation = Isolation::Hardware;
        }
    }
}
