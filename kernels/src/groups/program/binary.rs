//! Taking a program's binary out, and making a program of it again.

use super::linking::{compile, link};
use crate::feature::LINKER;
use crate::groups::counter::{self, steps};
use crate::groups::prelude::*;

pub fn tests() -> Vec<Test> {
    tests![binary_round_trip, binary_of_object.needs(&[LINKER]), malformed_binary,]
}

fn binary_of(program: &Program) -> Result<Vec<u8>> {
    let size: usize = program.info(CL_PROGRAM_BINARY_SIZES).value()?;
    ensure!(size > 0, "the program has no binary");
    let mut binary = vec![0u8; size];
    program.info(CL_PROGRAM_BINARIES).fill(&mut [binary.as_mut_ptr() as usize])?;
    Ok(binary)
}

fn from_binary(t: &Bench, binary: &[u8]) -> Result<Program> {
    let mut loaded = UNWRITTEN;
    let program = create!(clCreateProgramWithBinary(
        t.context.raw(),
        1,
        &t.device.id,
        &binary.len(),
        &binary.as_ptr(),
        &mut loaded
    ));
    let program = Program::own(program?);
    equal("the binary's status", CL_SUCCESS, loaded)?;
    Ok(program)
}

fn binary_round_trip(t: &Bench) -> Result {
    let binary = binary_of(&t.program(&counter::source())?)?;
    let other = t.on(t.device)?;
    let program = from_binary(&other, &binary)?;
    other.build(&program, "")?;
    steps(&other, &program)
}

fn binary_of_object(t: &Bench) -> Result {
    let callee = from_binary(t, &binary_of(&compile(t, "callee", &[])?)?)?;
    steps(t, &link(t, c"", &[&compile(t, "caller", &[])?, &callee])?)
}

/// A driver may notice as it loads the binary, or only as it builds it.
fn malformed_binary(t: &Bench) -> Result {
    let built = from_binary(t, &[0x5a; 256]).and_then(|program| program.build(t.device, ""));
    refused_with_any(
        "bytes that are no binary",
        built,
        &[CL_INVALID_BINARY, CL_BUILD_PROGRAM_FAILURE],
    )
}
