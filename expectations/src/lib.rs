//! Reads and updates baseline, skips and flakes files, which are in deqp-runner's formats.

mod baseline;
mod change;
mod document;
mod error;
mod field;
mod file;
mod layout;
mod load;
mod patterns;
mod update;

pub use change::{Change, FlakeCause, TargetUpdate, Update};
pub use error::Error;
pub use load::{Sources, load};
pub use update::update;
