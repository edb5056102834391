//! Results rendered for people and for other tools.
//!
//! Everything is a function of the model's types. Only [`write_all`] touches the disk.

pub mod builds;
pub mod html;
pub mod sweeps;

mod claims;
mod compare;
mod diff;
mod export;
mod findings;
mod history;
mod lab;
mod matrix;
mod plan;
mod repro;
mod rows;
mod runs;
mod terminal;
mod wording;

pub use claims::{claims, claims_json};
pub use diff::{Diff, Difference, diff, diff_columns};
pub use export::{Logs, write_all};
pub use history::{flaky, history};
pub use lab::{devices, devices_json};
pub use matrix::{View, matrix};
pub use plan::plan;
pub use repro::repro;
pub use runs::{runs, runs_json};
pub use terminal::Style;
