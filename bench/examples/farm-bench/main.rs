//! Measures `farm` against its performance targets, side by side with its peers.

mod bare_loop;
mod driver;
mod fleet;
mod lab;
mod options;
mod outcomes;
mod planted;
mod process;
mod rows;
mod stand_in;
mod table;
mod usage;

use clap::{Parser, ValueEnum};
use options::Options;
use rows::Row;
use std::process::ExitCode;
use table::Table;

fn main() -> ExitCode {
    let options = Options::parse();
    let rows = if options.rows.is_empty() { Row::value_variants() } else { &options.rows };
    let mut table = Table::new(options.runs);
    for row in rows {
        eprintln!("{row}:");
        table.add(*row, row.measure(&options));
    }
    print!("{table}");
    if table.has_shortfall() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
