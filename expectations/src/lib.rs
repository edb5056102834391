//! Reads and updates baseline, skips and flakes files, which are in deqp-runner's formats.

mod baseline;
mod edit;
mod error;
mod field;
mod file;
mod layout;
mod load;
mod patterns;
mod text_file;
mod update;

pub use edit::{Edit, FlakeCause, TargetUpdate, Update};
pub use error::Error;
pub use load::{Sources, load};
pub use update::update;
