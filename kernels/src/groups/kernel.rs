//! Kernel objects and their arguments.

use super::counter::{self, Counter, LENGTH};
use super::prelude::*;

pub fn tests() -> Vec<Test> {
    tests![
        info,
        work_group_info,
        argument_info,
        arguments_by_value,
        constant_and_null_pointers,
        local_arguments,
        arguments_captured_at_launch,
        outlives_program,
        clone.since(2, 1),
    ]
}

fn section(name: &str) -> Source {
    Source::section(include_str!("kernel.cl"), name)
}

fn info(t: &Bench) -> Result {
    let program = t.program(&counter::source())?;
    let kernel = program.kernel("test")?;
    equal("CL_KERNEL_FUNCTION_NAME", "test", &kernel.info(CL_KERNEL_FUNCTION_NAME).text()?)?;
    reports!(kernel, CL_KERNEL_NUM_ARGS, 2u32)?;
    reports!(kernel, CL_KERNEL_PROGRAM, program.raw() as usize)?;
    reports!(kernel, CL_KERNEL_CONTEXT, t.context.raw() as usize)
}

fn work_group_info(t: &Bench) -> Result {
    let kernel = t.kernel(&section("local_memory"))?;
    let ask = |name| kernel.group_info(t.device, name);
    let (size, most) = (
        ask(CL_KERNEL_WORK_GROUP_SIZE).number()?,
        t.device.info(CL_DEVICE_MAX_WORK_GROUP_SIZE).number()?,
    );
    ensure!(
        (1..=most).contains(&size),
        "CL_KERNEL_WORK_GROUP_SIZE is {size}, and the device's limit {most}"
    );
    reports!(kernel.group_info(t.device), CL_KERNEL_COMPILE_WORK_GROUP_SIZE, [0usize; 3])?;
    kernel.set(1, &Local(512))?;
    kernel.set(2, &Local(256))?;
    let used: u64 = ask(CL_KERNEL_LOCAL_MEM_SIZE).value()?;
    ensure!(used >= 768, "CL_KERNEL_LOCAL_MEM_SIZE is {used} with 768 bytes of local arguments");
    Ok(())
}

fn argument_info(t: &Bench) -> Result {
    let kernel = t.kernel(&section("pointers").option("-cl-kernel-arg-info"))?;
    let text = |index, name| kernel.argument_info(index, name).text();
    equal("CL_KERNEL_ARG_NAME", "table", &text(1, CL_KERNEL_ARG_NAME)?)?;
    equal("CL_KERNEL_ARG_TYPE_NAME", "uint*", &text(0, CL_KERNEL_ARG_TYPE_NAME)?)?;
    let space = CL_KERNEL_ARG_ADDRESS_CONSTANT;
    reports!(kernel.argument_info(1), CL_KERNEL_ARG_ADDRESS_QUALIFIER, space)?;
    let qualifiers = u64::from(CL_KERNEL_ARG_TYPE_CONST | CL_KERNEL_ARG_TYPE_RESTRICT);
    reports!(kernel.argument_info(2), CL_KERNEL_ARG_TYPE_QUALIFIER, qualifiers)
}

fn arguments_by_value(t: &Bench) -> Result {
    let record = [u32::from_ne_bytes([9, 0, 0, 0]), 10, 11, 12];
    let arguments: [&dyn Argument; 5] = [&-3i8, &60_000u16, &77f32, &[1u32, 2, 3, 4], &record];
    t.verify(
        &t.kernel(&section("by_value"))?,
        &Range::items(1),
        &arguments,
        &[-3, 60_000, 77, 4, 9, 12],
    )
}

fn constant_and_null_pointers(t: &Bench) -> Result {
    let table = t.random::<u32>(LENGTH);
    let buffer = t.context.buffer(CL_MEM_READ_ONLY, &table)?;
    t.verify(&t.kernel(&section("pointers"))?, &Range::items(LENGTH), &[&buffer, &0usize], &table)
}

fn local_arguments(t: &Bench) -> Result {
    let kernel = t.kernel(&section("local_memory"))?;
    let size = t.group_size(&kernel)?.min(64);
    let expected: Vec<u32> = (0..size as u32).rev().map(|other| 1001 * other).collect();
    t.verify(&kernel, &Range::grouped(size, size), &[&Local(4 * size), &Local(4 * size)], &expected)
}

fn arguments_captured_at_launch(t: &Bench) -> Result {
    let (counter, gate) = (Counter::new(t)?, Gate::new(&t.context)?);
    counter.step(&t.queue, 1, &[&gate.0])?;
    counter.step(&t.queue, 2, &[])?;
    counter.kernel.set(1, &3u32)?;
    gate.open()?;
    counter.expect(t, &[1, 2])
}

fn outlives_program(t: &Bench) -> Result {
    let program = t.program(&counter::source())?;
    let counter = Counter::with_kernel(t, program.kernel("test")?)?;
    program.release()?;
    counter.works(t)
}

fn clone(t: &Bench) -> Result {
    let counter = Counter::new(t)?;
    counter.kernel.set(1, &1u32)?;
    let copy = Kernel::own(create!(clCloneKernel(counter.kernel.raw()))?);
    counter.step(&t.queue, 2, &[])?;
    t.launch(&copy, &Range::items(LENGTH))?;
    counter.expect(t, &[2, 1])
}
