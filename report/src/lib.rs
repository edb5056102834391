//! Results rendered for people and for other tools.
//!
//! Everything is a function of the model's types. Only [`write_all`] touches the disk.

pub mod builds;
pub mod html;
pub mod sweeps;
pub mod wording;

mod claims;
mod compare;
mod diff;
mod export;
mod findings;
mod gist;
mod history;
mod lab;
mod matrix;
mod plan;
mod repro;
mod rows;
mod runs;
mod terminal;

pub use claims::{Status as ClaimStatus, claims, claims_json};
pub use compare::counterpart;
pub use diff::{Diff, Difference, diff, diff_columns};
pub use export::{Logs, result_json, target_json, write_all};
pub use findings::reason;
pub use gist::{Change, Gist};
pub use history::{flaky, history};
pub use lab::{devices, devices_json};
pub use matrix::{View, matrix};
pub use plan::plan;
pub use repro::repro;
pub use runs::{run_json, runs, runs_json};
pub use terminal::Style;
