//! The rows of the table, one module each.

mod cts;

use crate::options::Options;
use crate::table::Finding;
use clap::ValueEnum;
use std::fmt;

#[derive(Clone, Copy, ValueEnum)]
pub enum Row {
    /// The CTS on a GPU, beside run_conformance.py and deqp-runner
    Cts,
}

impl Row {
    pub fn measure(self, options: &Options) -> anyhow::Result<Finding> {
        match self {
            Self::Cts => cts::measure(options),
        }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}
