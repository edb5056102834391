//! Barriers, local memory, asynchronous copies and the work-group functions.

use super::prelude::*;

const COLLECTIVE: &[&str] = &["__opencl_c_work_group_collective_functions"];

pub fn tests() -> Vec<Test> {
    tests![
        local_barrier =>
            |t| check(t, section("local_barrier").define("BARRIER", "barrier"), mirrored),
        global_barrier => |t| check(t, section("global_barrier"), mirrored),
        barrier_in_loop =>
            |t| check(t, section("barrier_in_loop"), |group, me, _| sum(&group[..=me])),
        barrier_in_branch,
        barrier_with_scope.since(2, 0),
        load_stays_before_barrier => |t| check(t, section("load_stays_before_barrier"), mirrored),
        local_variables,
        async_copy => |t| check(t, section("async_copy"), |group, me, _| !group[me]),
        async_strided_copy =>
            |t| check(t, section("async_strided_copy"), |group, me, _| group[me / 2 * 2]),
        reduce.claims(COLLECTIVE),
        scan.claims(COLLECTIVE),
        broadcast.claims(COLLECTIVE),
        vote.claims(COLLECTIVE),
    ]
}

fn section(name: &str) -> Source {
    Source::section(include_str!("work_group.cl"), name)
}

/// `reference` gets a work-group's inputs, a local id and the group's id.
fn check(t: &Bench, source: Source, reference: impl Fn(&[u32], usize, usize) -> u32) -> Result {
    let kernel = t.kernel(&source)?;
    // A quarter of the smallest local memory leaves room for a kernel's own variables.
    let size = t.group_size(&kernel)?.min(if t.is_embedded() { 64 } else { 256 });
    let input = t.random::<u32>(4 * size);
    let expected: Vec<u32> = (0..input.len())
        .map(|i| reference(&input[i - i % size..][..size], i % size, i / size))
        .collect();
    t.verify(
        &kernel,
        &Range::grouped(input.len(), size),
        &[&t.buffer(&input)?, &Local(4 * size)],
        &expected,
    )
}

fn mirrored(group: &[u32], me: usize, _: usize) -> u32 {
    group[group.len() - 1 - me]
}

pub fn sum(values: &[u32]) -> u32 {
    values.iter().fold(0, |sum, value| sum.wrapping_add(*value))
}

pub fn least(values: &[u32]) -> u32 {
    values.iter().copied().min().unwrap_or(u32::MAX)
}

pub fn greatest(values: &[u32]) -> u32 {
    values.iter().copied().max().unwrap_or(0)
}

fn barrier_in_branch(t: &Bench) -> Result {
    check(t, section("barrier_in_branch"), |group, me, n| {
        if n % 2 == 1 { mirrored(group, me, n) } else { group[me] }
    })
}

fn barrier_with_scope(t: &Bench) -> Result {
    let barrier = "work_group_barrier(fence, memory_scope_work_group)";
    check(t, section("local_barrier").define("BARRIER(fence)", barrier).modern(), mirrored)
}

fn local_variables(t: &Bench) -> Result {
    require!(t.device.info(CL_DEVICE_LOCAL_MEM_SIZE).number()? > 2048, "local memory is too small");
    check(t, section("local_variables"), |group, me, n| {
        mirrored(group, me, n).wrapping_add(group[0])
    })
}

fn collective(t: &Bench, expression: &str, reference: fn(&[u32], usize) -> u32) -> Result {
    let source = section("collective").define("VALUE", expression).modern();
    within(expression, check(t, source, |group, me, _| reference(group, me)))
}

fn reduce(t: &Bench) -> Result {
    let expression =
        "work_group_reduce_add(x) ^ work_group_reduce_min(x) ^ work_group_reduce_max(x) / 2";
    collective(t, expression, |group, _| sum(group) ^ least(group) ^ (greatest(group) / 2))
}

fn scan(t: &Bench) -> Result {
    let expression = "work_group_scan_inclusive_add(x) ^ work_group_scan_exclusive_min(x)";
    collective(t, expression, |group, me| sum(&group[..=me]) ^ least(&group[..me]))
}

fn broadcast(t: &Bench) -> Result {
    collective(t, "work_group_broadcast(x, SIZE / 3)", |group, _| group[group.len() / 3])
}

fn vote(t: &Bench) -> Result {
    let expression = "!!work_group_any(ME == SIZE - 1) + 2 * !!work_group_any(ME == SIZE) \
                      + 4 * !!work_group_all(ME < SIZE) + 8 * !!work_group_all(ME < SIZE - 1)";
    collective(t, expression, |_, _| 0b0101)
}
