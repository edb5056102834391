//! What a platform and a device say of themselves, against the specification's forms and minimums.

use super::counter::Counter;
use super::prelude::*;
use std::collections::BTreeSet;

/// Pairs a query with its name, for messages.
macro_rules! each {
    ($($query:ident: $value:expr),* $(,)?) => { [$((stringify!($query), $query, $value)),*] };
}

pub fn tests() -> Vec<Test> {
    tests![
        version_strings,
        numeric_versions.since(3, 0),
        profile,
        single_type,
        found_by_type,
        platform_link,
        answer_sizes,
        work_limits,
        memory_limits,
        allocation_limit,
        argument_limits,
        alignment,
        image_limits.claims(&[feature::IMAGES]),
        single_precision,
        double_precision.claims(super::math::DOUBLE),
        half_precision.claims(super::math::HALF),
        vector_widths,
        mandatory_capabilities,
        atomic_capabilities.since(3, 0),
        extension_lists_agree.since(3, 0),
        features_match_queries.since(3, 0),
        language_versions.since(3, 0),
        uuid.claims(&["cl_khr_device_uuid"]),
        pci_address.claims(&["cl_khr_pci_bus_info"]),
        partition_equally.claims(&[feature::PARTITION_EQUALLY]),
    ]
}

fn by_profile(t: &Bench, full: u64, embedded: u64) -> u64 {
    if t.is_embedded() { embedded } else { full }
}

fn at_least(t: &Bench, minimums: &[(&str, u32, u64)]) -> Result {
    for &(name, query, minimum) in minimums {
        let value = within(name, t.device.info(query).number())?;
        ensure!(value >= minimum, "{name} is {value}, below the minimum of {minimum}");
    }
    Ok(())
}

fn has_bits(t: &Bench, masks: &[(&str, u32, u64)]) -> Result {
    for &(name, query, mask) in masks {
        let bits: u64 = within(name, t.device.info(query).value())?;
        ensure!(bits & mask == mask, "{name} is {bits:#x}, which lacks {:#x}", mask & !bits);
    }
    Ok(())
}

fn version_strings(t: &Bench) -> Result {
    let platform = Device::version_in(&t.info.platform_version, "OpenCL ")?;
    ensure!(platform >= t.version, "a device of {:?} is on a platform of {platform:?}", t.version);
    if t.has(feature::COMPILER) {
        let language = Device::version_in(&t.info.c_version, "OpenCL C ")?;
        let least = if t.version.0 == 2 { (2, 0) } else { (1, 2) };
        ensure!(language >= least, "OpenCL C {language:?} is too old for OpenCL {:?}", t.version);
    }
    Ok(())
}

fn unpack(version: u32) -> Version {
    (version >> 22, version >> 12 & 0x3ff)
}

fn numeric_versions(t: &Bench) -> Result {
    let device = unpack(t.device.info(CL_DEVICE_NUMERIC_VERSION).value()?);
    equal("CL_DEVICE_NUMERIC_VERSION", t.version, device)?;
    let platform = unpack(t.device.platform_info(CL_PLATFORM_NUMERIC_VERSION).value()?);
    equal(
        "CL_PLATFORM_NUMERIC_VERSION",
        Device::version_in(&t.info.platform_version, "OpenCL ")?,
        platform,
    )
}

fn profile(t: &Bench) -> Result {
    for profile in [&t.info.profile, &t.info.platform_profile] {
        ensure!(
            ["FULL_PROFILE", "EMBEDDED_PROFILE"].contains(&&**profile),
            "{profile:?} is no profile"
        );
    }
    Ok(())
}

/// Before 3.0 a device could be a combination of types.
fn single_type(t: &Bench) -> Result {
    let kinds = t.device.info(CL_DEVICE_TYPE).value::<u64>()? & !CL_DEVICE_TYPE_DEFAULT;
    let allowed = kinds.count_ones() == 1 || kinds != 0 && t.version < (3, 0);
    ensure!(allowed, "CL_DEVICE_TYPE names {} types: {kinds:#x}", kinds.count_ones());
    Ok(())
}

fn found_by_type(t: &Bench) -> Result {
    let claimed: u64 = t.device.info(CL_DEVICE_TYPE).value()?;
    for kind in [CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ACCELERATOR] {
        let listed = Device::list(t.device.platform, kind)?.contains(&t.device);
        equal(format!("listed among devices of type {kind:#x}"), claimed & kind != 0, listed)?;
    }
    Ok(())
}

fn platform_link(t: &Bench) -> Result {
    equal(
        "CL_DEVICE_PLATFORM",
        t.device.platform as usize,
        t.device.info(CL_DEVICE_PLATFORM).value()?,
    )?;
    equal("CL_DEVICE_PARENT_DEVICE", 0usize, t.device.info(CL_DEVICE_PARENT_DEVICE).value()?)
}

fn answer_sizes(t: &Bench) -> Result {
    let sizes = each![
        CL_DEVICE_TYPE: 8,
        CL_DEVICE_VENDOR_ID: 4,
        CL_DEVICE_MAX_COMPUTE_UNITS: 4,
        CL_DEVICE_MAX_WORK_GROUP_SIZE: size_of::<usize>(),
        CL_DEVICE_MAX_PARAMETER_SIZE: size_of::<usize>(),
        CL_DEVICE_GLOBAL_MEM_SIZE: 8,
        CL_DEVICE_LOCAL_MEM_SIZE: 8,
        CL_DEVICE_IMAGE_SUPPORT: 4,
        CL_DEVICE_SINGLE_FP_CONFIG: 8,
    ];
    for (name, query, size) in sizes {
        equal(format!("size of {name}"), size, t.device.info(query).size()?)?;
    }
    let name = t.device.info(CL_DEVICE_NAME).list::<u8>()?;
    ensure!(name.contains(&0), "CL_DEVICE_NAME has no terminator within its size");
    Ok(())
}

fn work_limits(t: &Bench) -> Result {
    at_least(
        t,
        &each![CL_DEVICE_MAX_COMPUTE_UNITS: 1, CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS: 3, CL_DEVICE_MAX_WORK_GROUP_SIZE: 1],
    )?;
    let sides: Vec<usize> = t.device.info(CL_DEVICE_MAX_WORK_ITEM_SIZES).list()?;
    let dimensions = t.device.info(CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS).number()?;
    equal("entries in CL_DEVICE_MAX_WORK_ITEM_SIZES", dimensions, sides.len() as u64)?;
    ensure!(!sides.contains(&0), "CL_DEVICE_MAX_WORK_ITEM_SIZES is {sides:?}");
    Ok(())
}

fn memory_limits(t: &Bench) -> Result {
    at_least(
        t,
        &each![
            CL_DEVICE_LOCAL_MEM_SIZE: by_profile(t, 32 << 10, 1 << 10),
            CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE: by_profile(t, 64 << 10, 1 << 10),
            CL_DEVICE_PRINTF_BUFFER_SIZE: by_profile(t, 1 << 20, 1 << 10),
        ],
    )
}

fn allocation_limit(t: &Bench) -> Result {
    let total = t.device.info(CL_DEVICE_GLOBAL_MEM_SIZE).number()?;
    let minimum = (total / 4).min(1 << 30).max(by_profile(t, 32 << 20, 1 << 20));
    at_least(t, &each![CL_DEVICE_MAX_MEM_ALLOC_SIZE: minimum])
}

fn argument_limits(t: &Bench) -> Result {
    at_least(
        t,
        &each![
            CL_DEVICE_MAX_PARAMETER_SIZE: by_profile(t, 1024, 256),
            CL_DEVICE_MAX_CONSTANT_ARGS: by_profile(t, 8, 4),
        ],
    )
}

/// The alignment, in bits, is that of the largest type: long16, or int16 without 64-bit integers.
fn alignment(t: &Bench) -> Result {
    at_least(t, &each![CL_DEVICE_MEM_BASE_ADDR_ALIGN: by_profile(t, 1024, 512)])?;
    let bits = t.address_bits()?;
    ensure!([32, 64].contains(&bits), "CL_DEVICE_ADDRESS_BITS is {bits}");
    Ok(())
}

fn image_limits(t: &Bench) -> Result {
    // 2.x asks for more than the versions before and after it.
    let (side, writable) = if t.version.0 == 2 { (16384, 64) } else { (8192, 8) };
    at_least(
        t,
        &each![
            CL_DEVICE_MAX_READ_IMAGE_ARGS: by_profile(t, 128, 8),
            CL_DEVICE_MAX_WRITE_IMAGE_ARGS: by_profile(t, writable, 1),
            CL_DEVICE_IMAGE2D_MAX_WIDTH: by_profile(t, side, 2048),
            CL_DEVICE_IMAGE2D_MAX_HEIGHT: by_profile(t, side, 2048),
            CL_DEVICE_IMAGE3D_MAX_WIDTH: by_profile(t, 2048, 0),
            CL_DEVICE_IMAGE3D_MAX_HEIGHT: by_profile(t, 2048, 0),
            CL_DEVICE_IMAGE3D_MAX_DEPTH: by_profile(t, 2048, 0),
            CL_DEVICE_IMAGE_MAX_BUFFER_SIZE: by_profile(t, 65536, 2048),
            CL_DEVICE_IMAGE_MAX_ARRAY_SIZE: by_profile(t, 2048, 256),
            CL_DEVICE_MAX_SAMPLERS: by_profile(t, 16, 8),
        ],
    )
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

fn half_precision(t: &Bench) -> Result {
    rounds_somehow(t, "CL_DEVICE_HALF_FP_CONFIG", CL_DEVICE_HALF_FP_CONFIG)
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
    require!(t.has(feature::COMPILER), "the device has no compiler");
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
    require!(t.has(feature::COMPILER), "the device has no compiler");
    let listed = t.device.info(CL_DEVICE_OPENCL_C_ALL_VERSIONS).versioned_names()?;
    for needed in [(1, 0), (1, 1), (1, 2), (3, 0)] {
        let found = listed.iter().any(|(_, version)| unpack(*version) == needed);
        ensure!(found, "CL_DEVICE_OPENCL_C_ALL_VERSIONS lacks {}.{}", needed.0, needed.1);
    }
    Ok(())
}

/// Checks that an identifier has 16 bytes and is the same when asked again.
fn identifier(t: &Bench, name: &str, query: u32) -> Result {
    let first = within(name, t.device.info(query).list::<u8>())?;
    equal(format!("size of {name}"), 16, first.len())?;
    equal(format!("{name} when asked again"), first, t.device.info(query).list()?)
}

fn uuid(t: &Bench) -> Result {
    identifier(t, "CL_DEVICE_UUID_KHR", CL_DEVICE_UUID_KHR)?;
    identifier(t, "CL_DRIVER_UUID_KHR", CL_DRIVER_UUID_KHR)
}

fn pci_address(t: &Bench) -> Result {
    identifier(t, "CL_DEVICE_PCI_BUS_INFO_KHR", CL_DEVICE_PCI_BUS_INFO_KHR)
}

fn partition_equally(t: &Bench) -> Result {
    let units: u32 = t.device.info(CL_DEVICE_MAX_COMPUTE_UNITS).value()?;
    let most: u32 = t.device.info(CL_DEVICE_PARTITION_MAX_SUB_DEVICES).value()?;
    require!(units >= 2, "the device is too small to be partitioned");
    let count = units / (units / 2);
    require!(most >= count, "the device cannot be split into {count} sub-devices");
    let parts = t.device.partition(units / 2)?;
    equal("number of sub-devices", count as usize, parts.0.len())?;
    for part in &parts.0 {
        equal(
            "compute units of a sub-device",
            units / 2,
            part.info(CL_DEVICE_MAX_COMPUTE_UNITS).value()?,
        )?;
        equal(
            "parent of a sub-device",
            t.device.id as usize,
            part.info(CL_DEVICE_PARENT_DEVICE).value()?,
        )?;
    }
    let part = t.on(parts.0[1])?;
    Counter::new(&part)?.works(&part)
}
