//! Barriers over sets of sub-groups: as SPIR-V's named barriers, as NVIDIA's inline PTX, and as a
//! twin on work-group barriers that runs everywhere.

mod case;
mod module;

use super::prelude::*;
use super::sub_group;
use case::{CASES, Case, MULTIPLIER};

const EXTENSION: &str = "cl_khr_subgroup_named_barrier";
const WARP: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Form {
    Spirv,
    /// The SPIR-V form on work-group barriers, which proves the rest of that form on real drivers.
    SpirvTwin,
    Twin,
    Ptx,
}

pub fn tests() -> Vec<Test> {
    let mut tests = tests![count.claims(&[EXTENSION])];
    let forms = [
        ("spirv", Form::Spirv),
        ("spirv_twin", Form::SpirvTwin),
        ("twin", Form::Twin),
        ("ptx", Form::Ptx),
    ];
    for (prefix, form) in forms {
        for case in CASES {
            for (suffix, uniform) in [("", true), ("_non_uniform", false)] {
                let name = format!("{prefix}_{}{suffix}", case.name);
                let test = Test::new(name, move |t| run(t, &case, form, uniform));
                let test = match form {
                    Form::Spirv => test.claims(&[EXTENSION]).needs(&[feature::SPIRV]),
                    Form::SpirvTwin => test.needs(&[feature::SPIRV]).needs(sub_group::NAMES),
                    Form::Twin => test,
                    Form::Ptx => test.needs(&["cl_nv_compiler_options"]),
                };
                tests.push(if uniform { test } else { test.needs(&[feature::NON_UNIFORM]) });
            }
        }
    }
    tests
}

fn count(t: &Bench) -> Result {
    let count: u32 = t.device.info(CL_DEVICE_MAX_NAMED_BARRIER_COUNT_KHR).value()?;
    ensure!(count >= 8, "CL_DEVICE_MAX_NAMED_BARRIER_COUNT_KHR is {count}, less than 8");
    Ok(())
}

fn source(case: &Case, form: Form, uniform: bool) -> Source {
    let exchanges =
        (1..).zip(case.sets).map(|(id, (from, to))| format!("EXCHANGE({id}, {from}, {to})"));
    let source = Source::section(include_str!("exchange.cl"), "exchanges")
        .define("EXCHANGES", exchanges.collect::<Vec<_>>().join(" "))
        .define("LOCAL", u8::from(case.fence.local))
        .define("GLOBAL", u8::from(case.fence.global))
        .define("ROUNDS", case.rounds)
        .define("MULTIPLIER", MULTIPLIER);
    let source = if form == Form::Ptx { source.define("PTX", 1) } else { source };
    if uniform { source } else { source.modern() }
}

fn run(t: &Bench, case: &Case, form: Form, uniform: bool) -> Result {
    let from_spirv = matches!(form, Form::Spirv | Form::SpirvTwin);
    let kernel = match from_spirv {
        true => {
            let module = module::assemble(case, form == Form::Spirv, t.address_bits()?);
            let options = if uniform { "" } else { t.modern_language()? };
            let program = super::spirv::program(t, &module)?;
            t.build(&program, options)?;
            program.kernel("test")?
        }
        false => t.kernel(&source(case, form, uniform))?,
    };
    let size = t.group_size(&kernel)?;
    let width = match form {
        Form::Spirv | Form::SpirvTwin => sub_group::width(t, &kernel, size)?,
        Form::Twin => (size / 8).max(1),
        Form::Ptx => WARP,
    };
    // A non-uniform range ends in a work-group with fewer sub-groups, the last of them partial.
    let last = if uniform { size } else { (size * 3 / 4).saturating_sub(width / 2) };
    let (found, needed) = (last.div_ceil(width), case.sub_groups_needed);
    require!(found >= needed, "needs {needed} sub-groups in a work-group, and there are {found}");

    let items = 3 * size + last;
    let start = t.random::<u32>(items);
    let expected: Vec<u32> =
        start.chunks(size).flat_map(|group| case.outcome(group, width)).collect();
    let (input, far) = (t.buffer(&start)?, t.output::<u32>(items)?);
    if !from_spirv {
        kernel.set(5, &(width as u32))?;
    }
    let arguments: [&dyn Argument; 4] = [&input, &far, &Local(4 * size), &(size as u32)];
    t.verify(&kernel, &Range::grouped(items, size), &arguments, &expected)
}
