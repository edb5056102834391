//! Sweeps, their files and webhooks, and retention, with real processes.

mod definitions;
pub mod hook;
mod nights;
mod retention;

use crate::lab::{Lab, wait_for};
use serde_json::Value;

/// A schedule that no test lives to see.
pub const NEVER: &str = "--schedule 0·0·29·2·*";

fn show(lab: &Lab, name: &str) -> Value {
    serde_json::from_str(
        &lab.farm(&format!("sweep show {name} --json --limit 100")).exits(0).stdout,
    )
    .unwrap()
}

/// Waits for a firing of which this holds.
fn firing(lab: &Lab, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
    wait_for("a firing", || {
        show(lab, name)["firings"].as_array().unwrap().iter().find(|f| holds(f)).cloned()
    })
}
