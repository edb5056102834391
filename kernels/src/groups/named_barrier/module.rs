//! Writes a named-barrier case as SPIR-V, with the arguments of `exchange.cl` less `width`.

use super::case::{Case, MULTIPLIER};
use crate::spirv::{Module, Parameter};
use rspirv::dr::Error;
use rspirv::spirv::{BuiltIn, Capability, MemorySemantics, Scope, Word};

/// Without `named`, the waits are work-group barriers and all else is the same.
pub fn assemble(case: &Case, named: bool, address_bits: u32) -> Vec<u32> {
    let parameters = [
        Parameter::Global,
        Parameter::Global,
        Parameter::Global,
        Parameter::Local,
        Parameter::Uint,
    ];
    Module::kernel(u8::from(named), address_bits, &parameters, |m, arguments| {
        body(m, arguments, case, named)
    })
}

fn body(m: &mut Module, arguments: &[Word], case: &Case, named: bool) -> Result<(), Error> {
    let &[out, input, far, near, stride] = arguments else {
        unreachable!("there are five parameters")
    };
    let (value, round) = (m.variable(), m.variable());
    let [zero, one, four, multiplier] = [0, 1, 4, MULTIPLIER].map(|n| m.constant(n));
    let count = m.sub_group_built_in(BuiltIn::NumSubgroups)?;
    let width = m.sub_group_built_in(BuiltIn::SubgroupMaxSize)?;
    let sub_group = m.sub_group_built_in(BuiltIn::SubgroupId)?;
    let lane = m.sub_group_built_in(BuiltIn::SubgroupLocalInvocationId)?;
    let size = m.first_dimension(BuiltIn::WorkgroupSize)?;
    let group = m.first_dimension(BuiltIn::WorkgroupId)?;
    let me = m.multiply_add(sub_group, width, lane)?;
    let base = m.multiply_add(group, stride, zero)?;
    let index = m.add(base, me)?;

    let mut semantics = MemorySemantics::SEQUENTIALLY_CONSISTENT;
    let mut memories = Vec::new();
    if case.fence.local {
        semantics |= MemorySemantics::WORKGROUP_MEMORY;
        memories.push((near, zero));
    }
    if case.fence.global {
        semantics |= MemorySemantics::CROSS_WORKGROUP_MEMORY;
        memories.push((far, base));
    }
    let (scope, semantics) = (m.constant(Scope::Workgroup as u32), m.constant(semantics.bits()));
    if named {
        m.code.capability(Capability::NamedBarrier);
    }

    // The whole work-group initialises every barrier, before any sub-group waits.
    let mut exchanges = Vec::new();
    for &(from, to) in case.sets {
        let mut edge = |quarter| {
            let quarter = m.constant(quarter);
            let scaled = m.multiply_add(count, quarter, zero)?;
            m.code.u_div(m.uint, None, scaled, four)
        };
        let (first, last) = (edge(from)?, edge(to)?);
        let members = m.subtract(last, first)?;
        let barrier = match named {
            true => {
                let kind = m.code.type_named_barrier();
                Some(m.code.named_barrier_initialize(kind, None, members)?)
            }
            false => None,
        };
        let position = m.subtract(sub_group, first)?;
        let member = m.less(position, members)?;
        let end = m.multiply_add(last, width, zero)?;
        let fits = m.less(end, size)?;
        let high = m.code.select(m.uint, None, fits, end, size)?;
        let sum = m.multiply_add(first, width, high)?;
        let next = m.add(me, one)?;
        exchanges.push((barrier, member, m.subtract(sum, next)?));
    }

    let start = m.load_element(input, index)?;
    m.store(value, start)?;
    m.repeat(round, case.rounds, |m| {
        for &(barrier, member, other) in &exchanges {
            let wait = |m: &mut Module| match barrier {
                Some(barrier) => {
                    m.when(member, |m| m.code.memory_named_barrier(barrier, scope, semantics))
                }
                None => m.code.control_barrier(scope, scope, semantics),
            };
            m.when(member, |m| {
                let current = m.load(value)?;
                memories.iter().try_for_each(|&(memory, base)| {
                    let slot = m.add(base, me)?;
                    m.store_element(memory, slot, current)
                })
            })?;
            wait(m)?;
            m.when(member, |m| {
                let (current, round) = (m.load(value)?, m.load(round)?);
                let mut mixed = m.multiply_add(current, multiplier, round)?;
                for &(memory, base) in &memories {
                    let slot = m.add(base, other)?;
                    let theirs = m.load_element(memory, slot)?;
                    mixed = m.add(mixed, theirs)?;
                }
                m.store(value, mixed)
            })?;
            wait(m)?;
        }
        Ok(())
    })?;
    let result = m.load(value)?;
    m.store_element(out, index, result)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spirv::validate;

    #[test]
    fn every_case_is_valid_spirv() {
        for case in super::super::case::CASES {
            for bits in [32, 64] {
                validate(&assemble(&case, false, bits), "opencl2.1").unwrap();
                // The validator's OpenCL environments do not know the extension, and so show that
                // the module uses it.
                validate(&assemble(&case, true, bits), "spv1.1").unwrap();
                let refusal = validate(&assemble(&case, true, bits), "opencl2.2").unwrap_err();
                assert!(refusal.contains("NamedBarrier"), "{refusal}");
            }
        }
    }
}
