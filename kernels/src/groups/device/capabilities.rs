//! What a device must be able to do, and whether its lists of what it can do agree.

use super::unpack;
use crate::groups::math::{DOUBLE, HALF};
use crate::groups::prelude::*;
use std::collections::BTreeSet;

pub fn tests() -> Vec<Test> {
    tests![
        single_precision,
        double_precision.claims(DOUBLE),
        half_precision.claims(HALF) =>
            |t| rounds_somehow(t, "CL_DEVICE_HALF_FP_CONFIG", CL_DEVICE_HALF_FP_CONFIG),
        vector_widths,
        mandatory_capabilities,
        atomic_capabilities.since(3, 0),
        extension_lists_agree.since(3, 0),
        features_match_queries.since(3, 0),
        language_versions.since(3, 0),
    ]
}

fn has_bits(t: &Bench, masks: &[(&str, u32, u64)]) -> Result {
    for &(name, query, mask) in masks {
        let bits: u64 = within(name, t.device.info(query).value())?;
        ensure!(bits & mask == mask, "{name} is {bits:#x}, which lacks {:#x}", mask & !bits);
    }
    Ok(())
}

fn rounds_somehow(t: &Bench, name: &str, query: u32) -> Result {
    let bits: u64 = t.device.info(query).value()?;
    let rounding = CL_FP_ROUND_TO_NEAREST | CL_FP_ROUND_TO_ZERO;
    ensure!(
        bits & rounding != 0,
        "{name} is {bits:#x}, which rounds neither to nearest nor to zero"
    );
    Ok(())
}

fn single_precision(t: &Bench) -> Result {
    if t.is_embedded() {
        return rounds_somehow(t, "CL_DEVICE_SINGLE_FP_CONFIG", CL_DEVICE_SINGLE_FP_CONFIG);
    }
    has_bits(t, &each![CL_DEVICE_SINGLE_FP_CONFIG: CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN])
}

fn double_precision(t: &Bench) -> Result {
    let needed = CL_FP_FMA | CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN | CL_FP_DENORM;
    has_bits(t, &each![CL_DEVICE_DOUBLE_FP_CONFIG: needed])
}

fn vector_widths(t: &Bench) -> Result {
    let widths = each![
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE: "cl_khr_fp64",
        CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE: "cl_khr_fp64",
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF: "cl_khr_fp16",
        CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF: "cl_khr_fp16",
    ];
    for (name, query, extension) in widths {
        let width: u32 = t.device.info(query).value()?;
        ensure!(width == 0 || t.has(extension), "{name} is {width} without {extension}");
    }
    Ok(())
}

fn mandatory_capabilities(t: &Bench) -> Result {
    has_bits(
        t,
        &each![
            CL_DEVICE_EXECUTION_CAPABILITIES: CL_EXEC_KERNEL,
            CL_DEVICE_QUEUE_ON_HOST_PROPERTIES: CL_QUEUE_PROFILING_ENABLE,
        ],
    )?;
    ensure!(t.has(feature::COMPILER) || t.is_embedded(), "a full-profile device has no compiler");
    ensure!(
        t.has(feature::LINKER) || !t.has(feature::COMPILER),
        "there is a compiler but no linker"
    );
    Ok(())
}

fn atomic_capabilities(t: &Bench) -> Result {
    let least = CL_DEVICE_ATOMIC_ORDER_RELAXED | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP;
    has_bits(
        t,
        &each![
            CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES: least,
            CL_DEVICE_ATOMIC_FENCE_CAPABILITIES: least | CL_DEVICE_ATOMIC_ORDER_ACQ_REL,
        ],
    )
}

fn extension_lists_agree(t: &Bench) -> Result {
    let versioned = t.device.info(CL_DEVICE_EXTENSIONS_WITH_VERSION).versioned_names()?;
    let versioned: BTreeSet<String> = versioned.into_iter().map(|(name, _)| name).collect();
    let odd: Vec<_> = versioned.symmetric_difference(&t.info.extensions).collect();
    ensure!(odd.is_empty(), "in only one of the two lists of extensions: {odd:?}");
    Ok(())
}

fn features_match_queries(t: &Bench) -> Result {
    t.require_compiler()?;
    let pairs = each![
        CL_DEVICE_IMAGE_SUPPORT: "__opencl_c_images",
        CL_DEVICE_DOUBLE_FP_CONFIG: "__opencl_c_fp64",
        CL_DEVICE_PIPE_SUPPORT: "__opencl_c_pipes",
        CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT: "__opencl_c_generic_address_space",
        CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES: "__opencl_c_device_enqueue",
        CL_DEVICE_MAX_NUM_SUB_GROUPS: "__opencl_c_subgroups",
        CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS: "__opencl_c_read_write_images",
        CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE: "__opencl_c_program_scope_global_variables",
        CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT: "__opencl_c_work_group_collective_functions",
    ];
    for (name, query, feature) in pairs {
        let (value, listed) = (within(name, t.device.info(query).number())?, t.has(feature));
        let state = if listed { "listed" } else { "not listed" };
        ensure!((value != 0) == listed, "{name} is {value}, but {feature} is {state}");
    }
    Ok(())
}

fn language_versions(t: &Bench) -> Result {
    t.require_compiler()?;
    let listed = t.device.info(CL_DEVICE_OPENCL_C_ALL_VERSIONS).versioned_names()?;
    for needed in [(1, 0), (1, 1), (1, 2), (3, 0)] {
        let found = listed.iter().any(|(_, version)| unpack(*version) == needed);
        ensure!(found, "CL_DEVICE_OPENCL_C_ALL_VERSIONS lacks {}.{}", needed.0, needed.1);
    }
    Ok(())
}
