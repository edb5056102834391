//! Constructs of OpenCL C, and its optional features.

use super::prelude::*;

const ITEMS: usize = 64;

/// A section of `language.cl`, and what it makes of an element.
type Mapping = (&'static str, fn(u32) -> u32);

const MAPPINGS: &[Mapping] = &[
    ("control_flow", |x| {
        let digits = (0..x % 13).map(|n| x >> n & 3).take_while(|&digit| digit != 3);
        digits.map(|digit| [0, 11, 10][digit as usize]).sum()
    }),
    ("private_array", |x| (x >> 28).wrapping_sub(x) % 16),
    ("constant_table", |x| [2, 3, 5, 7, 11, 13, 17, 19][x as usize % 8]),
    ("struct_layout", |x| x.wrapping_add(160_516)),
    ("swizzles", |x| {
        let v = [7, 1, 2, 3, 4, 5, 6, 0].map(|n| x.wrapping_add(n));
        (0..4).fold(0, |all, n| all ^ (v[2 * n].wrapping_mul(3).wrapping_add(v[7 - n]) << n))
    }),
    ("vector_comparison", |x| {
        if x < 1 << 31 { 0x1f00 + 3 } else { 12 + 0x1000 * u32::from(x > 1 << 31) }
    }),
    ("shuffle", |x| (10 + x % 4) * 100 + 10 + (x >> 8) % 8),
    ("geometry", |x| (x % 8 + 1) * (7_000_000 + 60_000 + 140) + 3),
    ("kernel_calls_kernel", |x| !x),
];

pub fn tests() -> Vec<Test> {
    let mapped = MAPPINGS
        .iter()
        .map(|&(name, reference)| Test::new(name, move |t| maps(t, &section(name), reference)));
    let others = tests![
        unaligned_vectors,
        byte_stores.claims(&["cl_khr_byte_addressable_store"]) =>
            |t| maps(t, &section("byte_stores"), |x| !x),
        generic_address_space.claims(&["__opencl_c_generic_address_space"]) =>
            |t| maps(t, &section("generic_address_space").modern(), |x| x << 1 | 1),
        program_scope_variable.claims(&["__opencl_c_program_scope_global_variables"]),
        pipes.claims(&["__opencl_c_pipes"]),
        device_enqueue.claims(&["__opencl_c_device_enqueue"]),
    ];
    mapped.chain(others).collect()
}

fn section(name: &str) -> Source {
    Source::section(include_str!("language.cl"), name)
}

fn maps(t: &Bench, source: &Source, reference: fn(u32) -> u32) -> Result {
    let input = t.random::<u32>(ITEMS);
    let expected: Vec<_> = input.iter().copied().map(reference).collect();
    t.verify(&t.kernel(source)?, &Range::items(ITEMS), &[&t.buffer(&input)?], &expected)
}

fn unaligned_vectors(t: &Bench) -> Result {
    let mut values = t.random::<u32>(ITEMS);
    let input = t.buffer(&values)?;
    values.chunks_mut(4).for_each(|four| four[1..].reverse());
    t.verify(&t.kernel(&section("unaligned_vectors"))?, &Range::items(ITEMS), &[&input], &values)
}

fn program_scope_variable(t: &Bench) -> Result {
    let kernel = t.kernel(&section("program_scope_variable").modern())?;
    let mut totals = [0u32; ITEMS];
    totals[0] = 5;
    for launch in ["first launch", "second launch"] {
        let input = t.random::<u32>(ITEMS);
        totals.iter_mut().zip(&input).for_each(|(total, x)| *total = total.wrapping_add(*x));
        within(launch, t.verify(&kernel, &Range::items(ITEMS), &[&t.buffer(&input)?], &totals))?;
    }
    Ok(())
}

fn pipes(t: &Bench) -> Result {
    let program = t.program(&section("pipes").modern())?;
    let pipe = Memory::own(create!(clCreatePipe(t.context.raw(), 0, 4, ITEMS as u32, null()))?);
    let mut sent = t.random::<u32>(ITEMS);
    let (producer, input) = (program.kernel("produce")?, t.buffer(&sent)?);
    producer.set_all(&[&input, &pipe])?;
    t.launch(&producer, &Range::items(ITEMS))?;
    let mut received: Vec<u32> =
        t.compute(&program.kernel("test")?, &Range::items(ITEMS), &[&pipe], ITEMS)?;
    sent.sort_unstable();
    received.sort_unstable();
    within("packets, sorted", elements(&sent, &received))
}

fn device_enqueue(t: &Bench) -> Result {
    let kind =
        CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    let properties = [CL_QUEUE_PROPERTIES.into(), kind, 0];
    let _default = Queue::own(create!(clCreateCommandQueueWithProperties(
        t.context.raw(),
        t.device.id,
        properties.as_ptr()
    ))?);
    maps(t, &section("device_enqueue").modern(), |x| !x)
}
