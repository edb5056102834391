//! From failures to their causes: backtraces, signatures, notes, wrappers and live logs.

mod backtraces;
mod clusters;
mod debugging;

use crate::lab::Lab;
use serde_json::Value;

fn clusters(lab: &Lab, options: &str) -> Vec<Value> {
    let answer: Value =
        lab.farm(&format!("triage {options} --json")).exits(0).stdout.parse().unwrap();
    answer["clusters"].as_array().unwrap().clone()
}
