//! Building, compiling and linking programs, and their binaries.

mod binary;
mod building;
mod linking;

use super::prelude::*;

pub fn tests() -> Vec<Test> {
    [building::tests(), linking::tests(), binary::tests()].concat()
}

fn section(name: &str) -> Source {
    Source::section(include_str!("program.cl"), name)
}

fn has_type(t: &Bench, program: &Program, expected: u32) -> Result {
    reports!(program.build_info(t.device), CL_PROGRAM_BINARY_TYPE, expected)
}
