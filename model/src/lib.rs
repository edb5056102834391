//! The vocabulary of `farm` as plain types, and the rules that judge results. No I/O.
//!
//! The serde forms of these types are stored in databases: add fields with defaults, and never
//! rename one.

#[macro_use]
mod word;

mod attempt;
mod backtrace;
mod bisection;
mod build;
mod cluster;
mod device;
mod diagnosis;
mod entry;
mod expectations;
mod hold;
mod id;
mod import;
mod lab;
mod lease;
mod outcome;
mod patterns;
mod power_cycle;
mod resources;
mod run;
mod selector;
mod size;
mod spec;
mod sweep;
mod target;
mod test;
pub mod text;
mod variant;

pub use attempt::*;
pub use backtrace::*;
pub use bisection::*;
pub use build::*;
pub use cluster::*;
pub use device::*;
pub use diagnosis::*;
pub use entry::*;
pub use expectations::*;
pub use hold::*;
pub use id::*;
pub use import::*;
pub use lab::*;
pub use lease::*;
pub use outcome::*;
pub use patterns::*;
pub use power_cycle::PowerCycle;
pub use resources::*;
pub use run::*;
pub use selector::*;
pub use size::*;
pub use spec::*;
pub use sweep::*;
pub use target::*;
pub use test::*;
pub use variant::*;

/// For `skip_serializing_if`, where what is stored by the million is mostly empty.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
