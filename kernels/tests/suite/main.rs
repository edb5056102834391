//! Runs the built-in suite on real drivers, each in a process of its own, with and without faults.

mod driver;
mod faults;
mod interface;
mod verdicts;
