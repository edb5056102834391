//! Every report, through the crate's public functions.

mod diff;
mod export;
mod repro;
mod sample;
mod terminal;
