//! The work-item functions, over ranges of one to three dimensions.

use super::prelude::*;

const KERNELS: &str = include_str!("work_item.cl");

pub fn tests() -> Vec<Test> {
    tests![
        global_ids,
        local_ids => |t| over_uniform(t, "get_local_id(d)", |axes, d| axes[d].id % axes[d].local),
        group_ids => |t| over_uniform(t, "get_group_id(d)", |axes, d| axes[d].id / axes[d].local),
        sizes,
        global_offset,
        dimension_in_variable,
        loop_over_dimensions,
        dimension_out_of_range,
        chosen_group_size,
        required_group_size,
        linear_ids.since(2, 0),
        empty_range.since(2, 1),
        non_uniform_groups.claims(&[feature::NON_UNIFORM]),
    ]
}

/// One dimension of a work-item's place. Beyond the range's dimensions, it is that of a range of 1.
#[derive(Clone, Copy)]
struct Axis {
    /// Without the offset.
    id: usize,
    global: usize,
    local: usize,
    offset: usize,
}

type Reference = fn(&[Axis; 3], usize) -> usize;

/// Checks an expression in the dimension `d`, for each work-item and each `d` below 3. The
/// compiler does not know the value of `zero`.
fn check(
    t: &Bench,
    expression: &str,
    modern: bool,
    ranges: &[Range],
    reference: Reference,
) -> Result {
    let source = Source { modern, ..Source::section(KERNELS, "position") };
    let kernel = t.kernel(&source.define("VALUE", expression))?;
    let most = t.group_size(&kernel)?;
    let sides: Vec<usize> = t.device.info(CL_DEVICE_MAX_WORK_ITEM_SIZES).list()?;
    let fits = |range: &&Range| {
        range.local.iter().product::<usize>() <= most
            && range.local.iter().zip(&sides).all(|(a, b)| a <= b)
    };
    require!(ranges.iter().any(|range| fits(&range)), "the device's work-groups are too small");
    for range in ranges.iter().filter(fits) {
        let mut expected = Vec::new();
        for mut index in 0..range.global.iter().product() {
            let axes = std::array::from_fn(|d| {
                let side = |sizes: &[usize], otherwise| sizes.get(d).copied().unwrap_or(otherwise);
                let global = side(&range.global, 1);
                let id = index % global;
                index /= global;
                Axis { id, global, local: side(&range.local, 1), offset: side(&range.offset, 0) }
            });
            expected.extend((0..3).map(|d| reference(&axes, d) as u32));
        }
        within(format!("over {:?}", range.global), t.verify(&kernel, range, &[&0u32], &expected))?;
    }
    Ok(())
}

fn ranges(global: [usize; 3], offset: &[usize]) -> [Range; 3] {
    [1, 2, 3].map(|n| Range {
        global: global[..n].into(),
        local: [4, 3, 2][..n].into(),
        offset: offset.iter().take(n).copied().collect(),
    })
}

fn uniform() -> [Range; 3] {
    ranges([12, 6, 10], &[])
}

fn over_uniform(t: &Bench, expression: &str, reference: Reference) -> Result {
    check(t, expression, false, &uniform(), reference)
}

fn global_ids(t: &Bench) -> Result {
    over_uniform(t, "get_global_id(d) + 100 * get_work_dim()", |axes, d| {
        axes[d].id + 100 * axes.iter().filter(|axis| axis.global > 1).count()
    })
}

fn sizes(t: &Bench) -> Result {
    let expression = "get_global_size(d) * 10000 + get_local_size(d) * 100 + get_num_groups(d)";
    over_uniform(t, expression, |axes, d| {
        let Axis { global, local, .. } = axes[d];
        global * 10000 + local * 100 + global / local
    })
}

fn global_offset(t: &Bench) -> Result {
    let expression = "get_global_offset(d) * 10000 + get_global_id(d) * 100 + get_group_id(d)";
    check(t, expression, false, &ranges([12, 6, 10], &[5, 17, 2]), |axes, d| {
        let Axis { id, local, offset, .. } = axes[d];
        offset * 10000 + (id + offset) * 100 + id / local
    })
}

fn dimension_in_variable(t: &Bench) -> Result {
    let expression = "get_global_id(d + zero) * 100 + get_local_id(d + zero)";
    over_uniform(t, expression, |axes, d| axes[d].id * 100 + axes[d].id % axes[d].local)
}

fn loop_over_dimensions(t: &Bench) -> Result {
    let kernel = t.kernel(&Source::section(KERNELS, "loop_over_dimensions"))?;
    let range = Range { global: vec![12, 6, 10], ..Range::default() };
    t.verify(&kernel, &range, &[], &(0..720).collect::<Vec<u32>>())
}

fn dimension_out_of_range(t: &Bench) -> Result {
    let expression = "get_global_size(d + 3) * 1000 + get_local_size(d + 3) * 100 + get_num_groups(d + 3) * 10 \
                      + get_global_id(d + 3) + get_local_id(d + 3) + get_group_id(d + 3)";
    within("sizes must be 1 and ids 0", check(t, expression, false, &uniform()[2..], |_, _| 1110))
}

fn chosen_group_size(t: &Bench) -> Result {
    let ranges = [vec![997], vec![35, 6]].map(|global| Range { global, ..Range::default() });
    let expression = "get_group_id(d) * get_local_size(d) + get_local_id(d) + get_num_groups(d) * get_local_size(d)";
    check(t, expression, false, &ranges, |axes, d| axes[d].id + axes[d].global)
}

fn required_group_size(t: &Bench) -> Result {
    require!(
        t.device.info(CL_DEVICE_MAX_WORK_GROUP_SIZE).number()? > 1,
        "the device's work-groups are too small"
    );
    let kernel = t.kernel(&Source::section(KERNELS, "required_size"))?;
    reports!(kernel.group_info(t.device), CL_KERNEL_COMPILE_WORK_GROUP_SIZE, [2usize, 1, 1])?;
    t.verify(&kernel, &Range::grouped(8, 2), &[], &[2u32; 8])?;
    let output = t.output::<u32>(8)?;
    kernel.set(0, &output)?;
    refused(
        "another size",
        t.queue.launch(&kernel, &Range::grouped(8, 1), &[]),
        CL_INVALID_WORK_GROUP_SIZE,
    )
}

fn linear_ids(t: &Bench) -> Result {
    let expression = "get_global_linear_id() * 100 + get_local_linear_id()";
    check(t, expression, true, &ranges([12, 6, 10], &[5, 17, 2]), |axes, _| {
        let global = axes.iter().rev().fold(0, |sum, axis| sum * axis.global + axis.id);
        global * 100
            + axes.iter().rev().fold(0, |sum, axis| sum * axis.local + axis.id % axis.local)
    })
}

fn empty_range(t: &Bench) -> Result {
    let counter = super::counter::Counter::new(t)?;
    t.queue.launch(&counter.kernel, &Range::items(0), &[])?.wait()?;
    counter.expect(t, &[])
}

fn non_uniform_groups(t: &Bench) -> Result {
    let expression =
        "get_enqueued_local_size(d) * 10000 + get_local_size(d) * 100 + get_num_groups(d)";
    check(t, expression, true, &ranges([11, 7, 5], &[]), |axes, d| {
        let Axis { id, global, local, .. } = axes[d];
        local * 10000 + local.min(global - id / local * local) * 100 + global.div_ceil(local)
    })
}
