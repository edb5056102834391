//! Reads and updates baseline, skips and flakes files, which are in deqp-runner's formats. Also
//! reads other runners' results.

mod baseline;
mod cts_json;
mod edit;
mod error;
mod field;
mod file;
mod layout;
mod load;
mod patterns;
mod results_file;
mod text_file;
mod update;

pub use edit::{Edit, FlakeCause, TargetUpdate, Update};
pub use error::Error;
pub use file::read_up_to;
pub use load::{Sources, load};
pub use patterns::expression;
pub use results_file::{ResultLine, read_results};
pub use update::update;
