//! The real binary, as separate processes, on real drivers. A stand-in plays the CTS's binaries.

mod backup;
mod builds;
mod causes;
mod changes;
mod chaos;
mod draining;
mod equal_cards;
mod expectation_limits;
mod expectations;
mod harness_faults;
mod health;
mod lab;
mod metrics;
mod one_machine;
mod open_runs;
mod other_suites;
mod postgres;
mod proxy;
mod released;
mod security;
mod setup;
mod several_machines;
mod stale;
mod survival;
mod sweeps;
mod web;
