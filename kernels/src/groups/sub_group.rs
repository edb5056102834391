//! Sub-groups: how they partition a work-group, and the functions across their work-items.

use super::prelude::*;
use super::work_group::{greatest, least, sum};
use std::collections::BTreeMap;
use std::ffi::c_void;

pub const NAMES: &[&str] = &["cl_khr_subgroups", "__opencl_c_subgroups"];

/// Gets a sub-group's inputs and a lane.
type Reference = fn(&[u32], usize) -> u32;

/// A test's name, the extension that it is about if not sub-groups as such, and its expression.
#[rustfmt::skip]
const TABLE: &[(&str, Option<&str>, &str, Reference)] = &[
    ("barrier", None, "ours[lane] = x, sub_group_barrier(CLK_LOCAL_MEM_FENCE), ours[size - 1 - lane]",
        |s, lane| s[s.len() - 1 - lane]),
    ("broadcast", None, "sub_group_broadcast(x, size / 2)", |s, _| s[s.len() / 2]),
    ("reduce", None, "sub_group_reduce_add(x) ^ sub_group_reduce_min(x)", |s, _| sum(s) ^ least(s)),
    ("scan", None, "sub_group_scan_inclusive_add(x) ^ sub_group_scan_exclusive_max(x)",
        |s, lane| sum(&s[..=lane]) ^ greatest(&s[..lane])),
    ("vote", None, "!!sub_group_any(lane == size - 1) + 2 * !!sub_group_any(lane == size) \
        + 4 * !!sub_group_all(lane < size) + 8 * !!sub_group_all(lane < size - 1)", |_, _| 0b0101),
    ("shuffle", Some("cl_khr_subgroup_shuffle"), "sub_group_shuffle(x, size - 1 - lane)",
        |s, lane| s[s.len() - 1 - lane]),
    ("shuffle_relative", Some("cl_khr_subgroup_shuffle_relative"), "x = sub_group_shuffle_up(x, 1), lane ? x : 0",
        |s, lane| if lane > 0 { s[lane - 1] } else { 0 }),
    ("ballot", Some("cl_khr_subgroup_ballot"), "sub_group_ballot(x & 1).x & (size < 32 ? (1u << size) - 1 : ~0u)",
        |s, _| s.iter().take(32).rev().fold(0, |bits, x| bits << 1 | x & 1)),
    ("elect", Some("cl_khr_subgroup_non_uniform_vote"), "lane ? !!sub_group_elect() : 7",
        |_, lane| [7, 1, 0][lane.min(2)]),
    ("non_uniform_reduce", Some("cl_khr_subgroup_non_uniform_arithmetic"),
        "x & 1 ? sub_group_non_uniform_reduce_add(x) : 0",
        |s, lane| s.iter().filter(|&x| x & s[lane] & 1 == 1).fold(0, |sum, x| x.wrapping_add(sum))),
    ("clustered_reduce", Some("cl_khr_subgroup_clustered_reduce"),
        "get_max_sub_group_size() > 1 ? sub_group_clustered_reduce_add(x, 2) : x",
        |s, lane| sum(s.chunks(2).nth(lane / 2).expect("the lane exists"))),
    // Rotation wraps at the largest size, so the last lane of a smaller sub-group gets no value.
    ("rotate", Some("cl_khr_subgroup_rotate"),
        "select(sub_group_rotate(x, 1), sub_group_broadcast(x, 0), \
            (uint)(lane == size - 1 && size < get_max_sub_group_size()))",
        |s, lane| s[(lane + 1) % s.len()]),
    ("narrow_types", Some("cl_khr_subgroup_extended_types"), "sub_group_reduce_add((uchar)x)",
        |s, _| sum(s) & 0xff),
];

pub fn tests() -> Vec<Test> {
    let tabled = TABLE.iter().map(|&(name, extension, expression, reference)| {
        let test = Test::new(name, move |t| within(expression, check(t, expression, reference)));
        match extension {
            Some(extension) => test.needs(NAMES).claims(&[extension]),
            None => test.claims(NAMES),
        }
    });
    tests![partition.claims(NAMES)].into_iter().chain(tabled).collect()
}

/// Asks about the sub-groups of a work-group of `size`.
fn ask(t: &Bench, kernel: &Kernel, name: u32, size: usize) -> Result<usize> {
    let (input, length) = (std::ptr::from_ref(&size).cast::<c_void>(), size_of::<usize>());
    if t.version >= (2, 1) {
        return query!(clGetKernelSubGroupInfo(kernel.raw(), t.device.id, name, length, input))
            .value();
    }
    query!(clGetKernelSubGroupInfoKHR(kernel.raw(), t.device.id, name, length, input)).value()
}

/// The size of the sub-groups in a work-group of `size`.
pub fn width(t: &Bench, kernel: &Kernel, size: usize) -> Result<usize> {
    let width = ask(t, kernel, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, size)?;
    ensure!(width > 0, "sub-groups are said to be empty");
    Ok(width)
}

fn kernel(t: &Bench, expression: &str) -> Result<(Kernel, usize)> {
    let source =
        Source::section(include_str!("sub_group.cl"), "expression").define("VALUE", expression);
    let source = if t.has(NAMES[0]) { source.enable(NAMES[0]) } else { source };
    let kernel = t.kernel(&source.modern())?;
    // A power of two has whole sub-groups, or else only one; no more lanes than a ballot has bits.
    let size = 1 << t.group_size(&kernel)?.min(64).ilog2();
    Ok((kernel, size))
}

/// Runs the kernel, checks that its sub-groups are well formed, and compares its results.
fn verify(
    t: &Bench,
    kernel: &Kernel,
    size: usize,
    reference: impl Fn(&[u32], usize) -> u32,
) -> Result {
    let input = t.random::<u32>(3 * size);
    let range = Range::grouped(input.len(), size);
    let reports: Vec<[u32; 4]> =
        t.compute(kernel, &range, &[&t.buffer(&input)?, &Local(4 * size)], input.len())?;
    let mut sub_groups = BTreeMap::<_, Vec<usize>>::new();
    for (i, [id, ..]) in reports.iter().enumerate() {
        sub_groups.entry((i / size, id)).or_default().push(i);
    }
    let mut expected = reports.clone();
    for ((_, &id), mut members) in sub_groups {
        members.sort_by_key(|&i| reports[i][1]);
        let values: Vec<u32> = members.iter().map(|&i| input[i]).collect();
        for (lane, &i) in members.iter().enumerate() {
            expected[i] = [id, lane as u32, members.len() as u32, reference(&values, lane)];
        }
    }
    within("[sub-group, lane, size, value]", elements(&expected, &reports))
}

fn check(t: &Bench, expression: &str, reference: Reference) -> Result {
    let (kernel, size) = kernel(t, expression)?;
    verify(t, &kernel, size, reference)
}

fn partition(t: &Bench) -> Result {
    let (kernel, size) = kernel(t, "get_num_sub_groups() * 1000 + get_max_sub_group_size()")?;
    let width = width(t, &kernel, size)?;
    let count = ask(t, &kernel, CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, size)?;
    equal("number of sub-groups", size.div_ceil(width), count)?;
    verify(t, &kernel, size, |_, _| (count * 1000 + width) as u32)
}
