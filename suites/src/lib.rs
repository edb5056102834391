//! One adapter for each kind of suite: it lists tests, builds their commands and reads their output.

mod adapter;

pub use adapter::*;
