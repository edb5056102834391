//! Results rendered for people and for other tools.
//!
//! What they mean is for `farm_results` to say. Only exports touch the disk.

pub mod bisection;
pub mod builds;
pub mod html;
pub mod sweeps;
pub mod triage;
pub mod wording;

mod claims;
mod diff;
mod export;
mod findings;
mod history;
mod lab;
mod matrix;
mod next_steps;
mod plan;
mod repro;
mod runs;
mod terminal;

pub use claims::{claims, claims_json};
pub use diff::{DiffReport, list_title};
pub use export::{
    Logs, Submission, clear_export, reference_json, result_json, target_json, write_all,
};
pub use findings::{bug, reason, what_is_known};
pub use history::{flaky, history};
pub use lab::{all_devices, devices, devices_json, hold, power_cycle};
pub use matrix::{View, matrix};
pub use plan::plan;
pub use repro::repro;
pub use runs::{run_json, runs, runs_json};
pub use terminal::Style;
