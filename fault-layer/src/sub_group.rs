//! Adds the queries and a few functions of sub-groups to a driver, with the smallest sub-groups
//! there can be: one work-item each.

use crate::answers::answer;
use crate::fault::chosen;
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;
use std::ffi::c_void;

pub fn install(table: &mut cl_icd_dispatch) {
    if chosen("sub_groups") {
        table.clGetKernelSubGroupInfo = Some(info);
    }
}

/// Each built-in function's name and its definition as a macro, for `uint`s in one dimension.
pub fn functions() -> [(&'static str, &'static str); 9] {
    let exclusive = if chosen("sub_group_inclusive_scan") { "(x) (x)" } else { "(x) 0u" };
    // In a partial sub-group, a rotation reads a lane that is not there.
    let (largest, rotate) = if chosen("sub_groups_partial") {
        ("() 2u", "(x, by) ~(x)")
    } else {
        ("() 1u", "(x, by) (x)")
    };
    [
        ("get_sub_group_id", "() (uint)get_local_id(0)"),
        ("get_num_sub_groups", "() (uint)get_local_size(0)"),
        ("get_sub_group_local_id", "() 0u"),
        ("get_sub_group_size", "() 1u"),
        ("get_max_sub_group_size", largest),
        ("sub_group_broadcast", "(x, lane) (x)"),
        ("sub_group_rotate", rotate),
        ("sub_group_scan_inclusive_add", "(x) (x)"),
        ("sub_group_scan_exclusive_max", exclusive),
    ]
}

unsafe extern "C" fn info(
    _: cl_kernel,
    _: cl_device_id,
    name: u32,
    input_size: usize,
    input: *const c_void,
    size: usize,
    out: *mut c_void,
    size_out: *mut usize,
) -> i32 {
    if input.is_null() || input_size != size_of::<usize>() {
        return CL_INVALID_VALUE;
    }
    // SAFETY: the input is one size, and the other pointers are the caller's.
    unsafe {
        let items = input.cast::<usize>().read_unaligned();
        let value = match name {
            CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => {
                1 + usize::from(chosen("sub_groups_partial"))
            }
            CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => {
                items + usize::from(chosen("sub_group_wrong_count"))
            }
            _ => return CL_INVALID_VALUE,
        };
        answer(&[value], size, out, size_out)
    }
}
