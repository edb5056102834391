//! The rows of the table, one module each.

mod budget;
mod cts;
mod growth;
mod idle;
mod overhead;
mod piglit;
mod pytest;
mod sharding;
mod signatures;
mod throughput;
mod triage;

use crate::options::Options;
use crate::table::Finding;
use clap::ValueEnum;

#[derive(Clone, Copy, ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Row {
    /// Any list of the CTS on a GPU, beside deqp-runner and the least time possible
    List,
    /// The CTS's quick tests on a GPU, beside run_conformance.py and deqp-runner
    Cts,
    /// piglit's cl profile on a CPU driver, beside piglit-runner
    Piglit,
    /// A project's pytest tests on a CPU driver, beside pytest -n
    Pytest,
    /// The planted faults that a time budget catches, beside --fraction
    Budget,
    /// How well planted faults are told apart
    Signatures,
    /// Grouping 100,000 crashes by cause
    Triage,
    /// Sleeping tests on real agents, beside the least time possible
    Sharding,
    /// Tests that do nothing, beside xargs
    Overhead,
    /// Results from simulated agents, beside a bare loop of inserts
    Throughput,
    /// Ten times the tests, agents or stored runs
    Growth,
    /// An agent with nothing to do
    Idle,
}

impl Row {
    pub fn measure(self, options: &Options) -> anyhow::Result<Finding> {
        match self {
            Self::List => cts::any_list(options),
            Self::Cts => cts::quick_tests(options),
            Self::Piglit => piglit::measure(options),
            Self::Pytest => pytest::measure(options),
            Self::Budget => budget::measure(options),
            Self::Signatures => signatures::measure(options),
            Self::Triage => triage::measure(options),
            Self::Sharding => sharding::measure(options),
            Self::Overhead => overhead::measure(options),
            Self::Throughput => throughput::measure(options),
            Self::Growth => growth::measure(options),
            Self::Idle => idle::measure(options),
        }
    }
}
