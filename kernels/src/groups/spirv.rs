//! Programs that are given as SPIR-V.

use super::counter;
use super::prelude::*;
use crate::feature::SPIRV;
use crate::spirv::{Module, Parameter};
use rspirv::dr::Operand;
use rspirv::spirv::{BuiltIn, Decoration, OpenclStd100Op};
use std::ffi::c_void;

const EXTENSION: &str = "cl_khr_il_program";
const SPECIALIZATION_ID: u32 = 11;

pub fn tests() -> Vec<Test> {
    tests![
        kernel_runs.claims(&[SPIRV]) => |t| computes(t, Computation::Plain),
        control_flow.claims(&[SPIRV]) => |t| computes(t, Computation::Loop),
        extended_instruction.claims(&[SPIRV]) => |t| computes(t, Computation::MadHi),
        specialization_constant.claims(&[SPIRV]).since(2, 2),
        module_read_back.claims(&[SPIRV]),
        malformed_module.claims(&[SPIRV]),
        extension_entry_point.claims(&[EXTENSION]),
    ]
}

/// Ways to write the counter's step, `value * 3 + addend`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Computation {
    Plain,
    Loop,
    MadHi,
    /// Multiplies by a specialization constant, which is 5 unless it is set.
    Specialized,
}

fn assemble(step: Computation, address_bits: u32) -> Vec<u32> {
    let minor = u8::from(step == Computation::Specialized);
    Module::kernel(minor, address_bits, &[Parameter::Global, Parameter::Uint], |m, arguments| {
        let (values, addend) = (arguments[0], arguments[1]);
        let (sum, turn) = (m.variable(), m.variable());
        let index = m.first_dimension(BuiltIn::GlobalInvocationId)?;
        let value = m.load_element(values, index)?;
        let three = m.constant(3);
        let result = match step {
            Computation::Plain => m.multiply_add(value, three, addend)?,
            Computation::Loop => {
                m.store(sum, addend)?;
                m.repeat(turn, 5, |m| {
                    let turn = m.load(turn)?;
                    let early = m.less(turn, three)?;
                    m.when(early, |m| {
                        let before = m.load(sum)?;
                        let after = m.add(before, value)?;
                        m.store(sum, after)
                    })
                })?;
                m.load(sum)?
            }
            Computation::MadHi => {
                // The upper half of 3 × 2³¹ is 1, which stands in for one of the addend.
                let library = m.code.ext_inst_import("OpenCL.std");
                let (top, one) = (m.constant(1 << 31), m.constant(1));
                let less = m.subtract(addend, one)?;
                let operands = [three, top, less].map(Operand::IdRef);
                let addend = m.code.ext_inst(
                    m.uint,
                    None,
                    library,
                    OpenclStd100Op::u_mad_hi as u32,
                    operands,
                )?;
                m.multiply_add(value, three, addend)?
            }
            Computation::Specialized => {
                let factor = m.code.spec_constant_bit32(m.uint, 5);
                m.code.decorate(
                    factor,
                    Decoration::SpecId,
                    [Operand::LiteralBit32(SPECIALIZATION_ID)],
                );
                m.multiply_add(value, factor, addend)?
            }
        };
        m.store_element(values, index, result)
    })
}

/// Creates a program, or skips if the device does not take the module's version of SPIR-V.
pub fn program(t: &Bench, module: &[u32]) -> Result<Program> {
    let version = format!("SPIR-V_1.{}", module[1] >> 8 & 0xff);
    let accepted = t.device.info(CL_DEVICE_IL_VERSION).text()?;
    require!(
        accepted.split_whitespace().any(|one| one == version),
        "the device does not take {version}"
    );
    from_words(t, module)
}

fn from_words(t: &Bench, module: &[u32]) -> Result<Program> {
    if t.version < (2, 1) {
        return through_extension(t, module);
    }
    create!(clCreateProgramWithIL(t.context.raw(), module.as_ptr().cast(), size_of_val(module)))
        .map(Program::own)
}

fn through_extension(t: &Bench, module: &[u32]) -> Result<Program> {
    type Create = unsafe extern "C" fn(cl_context, *const u32, usize, *mut i32) -> cl_program;
    let address = t.device.extension_function(c"clCreateProgramWithILKHR")?;
    let mut code = UNWRITTEN;
    // SAFETY: the extension gives the function this type, and the size is the module's.
    let program = unsafe {
        let create = std::mem::transmute::<*mut c_void, Create>(address);
        create(t.context.raw(), module.as_ptr(), size_of_val(module), &mut code)
    };
    created("clCreateProgramWithILKHR", program, code).map(Program::own)
}

fn step_program(t: &Bench, step: Computation) -> Result<Program> {
    program(t, &assemble(step, t.address_bits()?))
}

fn builds_and_steps(t: &Bench, program: &Program) -> Result {
    t.build(program, "")?;
    counter::steps(t, program)
}

fn computes(t: &Bench, step: Computation) -> Result {
    builds_and_steps(t, &step_program(t, step)?)
}

fn specialization_constant(t: &Bench) -> Result {
    let program = step_program(t, Computation::Specialized)?;
    let three = std::ptr::from_ref(&3u32).cast();
    call!(clSetProgramSpecializationConstant(program.raw(), SPECIALIZATION_ID, 4, three))?;
    builds_and_steps(t, &program)
}

fn module_read_back(t: &Bench) -> Result {
    let module = assemble(Computation::Plain, t.address_bits()?);
    elements(&module, &program(t, &module)?.info(CL_PROGRAM_IL).list()?)
}

fn malformed_module(t: &Bench) -> Result {
    refused(
        "a module without SPIR-V's magic number",
        from_words(t, &[0x1234_5678; 32]),
        CL_INVALID_VALUE,
    )
}

fn extension_entry_point(t: &Bench) -> Result {
    builds_and_steps(t, &through_extension(t, &assemble(Computation::Plain, t.address_bits()?))?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spirv::validate;

    #[test]
    fn every_module_is_valid_spirv() {
        for bits in [32, 64] {
            for step in [Computation::Plain, Computation::Loop, Computation::MadHi] {
                validate(&assemble(step, bits), "opencl1.2").unwrap();
            }
            validate(&assemble(Computation::Specialized, bits), "opencl2.2").unwrap();
        }
    }
}
