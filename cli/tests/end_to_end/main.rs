//! The real binary, as separate processes, on real drivers. A stand-in plays the CTS's binaries.

mod causes;
mod chaos;
mod expectations;
mod harness_faults;
mod health;
mod lab;
mod one_machine;
mod other_suites;
mod proxy;
mod security;
mod several_machines;
mod survival;
