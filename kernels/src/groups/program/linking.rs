//! Compiling and linking as separate steps.

use super::{has_type, section};
use crate::feature::LINKER;
use crate::groups::counter::steps;
use crate::groups::prelude::*;
use std::ffi::CStr;

pub fn tests() -> Vec<Test> {
    tests![
        compile_and_link.claims(&[LINKER]),
        link_library.claims(&[LINKER]),
        embedded_header.needs(&[LINKER]),
        unresolved_symbol.needs(&[LINKER]),
    ]
}

/// Compiles a section, which may include `headers` by their names.
pub fn compile(t: &Bench, name: &str, headers: &[(&CStr, &Program)]) -> Result<Program> {
    let program = t.unbuilt(&section(name))?;
    let (names, sources): (Vec<_>, Vec<_>) =
        headers.iter().map(|(name, source)| (name.as_ptr(), source.raw())).unzip();
    let (names, sources) =
        if headers.is_empty() { (null(), null()) } else { (names.as_ptr(), sources.as_ptr()) };
    let count = headers.len() as u32;
    t.compiling(|| {
        call!(clCompileProgram(
            program.raw(),
            0,
            null(),
            null(),
            count,
            sources,
            names,
            None,
            null_mut()
        ))
    })?;
    Ok(program)
}

pub fn link(t: &Bench, options: &CStr, parts: &[&Program]) -> Result<Program> {
    let parts: Vec<_> = parts.iter().map(|part| part.raw()).collect();
    let count = parts.len() as u32;
    t.compiling(|| {
        create!(clLinkProgram(
            t.context.raw(),
            0,
            null(),
            options.as_ptr(),
            count,
            parts.as_ptr(),
            None,
            null_mut()
        ))
    })
    .map(Program::own)
}

fn compile_and_link(t: &Bench) -> Result {
    let (caller, callee) = (compile(t, "caller", &[])?, compile(t, "callee", &[])?);
    has_type(t, &caller, CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT)?;
    steps(t, &link(t, c"", &[&caller, &callee])?)
}

fn link_library(t: &Bench) -> Result {
    let library = link(t, c"-create-library", &[&compile(t, "callee", &[])?])?;
    has_type(t, &library, CL_PROGRAM_BINARY_TYPE_LIBRARY)?;
    steps(t, &link(t, c"", &[&compile(t, "caller", &[])?, &library])?)
}

fn embedded_header(t: &Bench) -> Result {
    let header = Program::from_source(&t.context, "#define FACTOR 3\n")?;
    let program = compile(t, "includer", &[(c"steps/factor.h", &header)])?;
    steps(t, &link(t, c"", &[&program])?)
}

fn unresolved_symbol(t: &Bench) -> Result {
    refused(
        "linking without a called function",
        link(t, c"", &[&compile(t, "caller", &[])?]),
        CL_LINK_PROGRAM_FAILURE,
    )
}
