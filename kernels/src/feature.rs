//! The names of the API's optional features, and the queries that advertise them.

use crate::cl::Device;
use farm_model::DeviceInfo;
use opencl_sys::*;
use std::collections::BTreeSet;

pub const COMPILER: &str = "compiler";
pub const LINKER: &str = "linker";
pub const IMAGES: &str = "images";
pub const OUT_OF_ORDER: &str = "out_of_order_queue";
pub const NATIVE_KERNELS: &str = "native_kernels";
pub const PARTITION_EQUALLY: &str = "partition_equally";
pub const DENORMALS: &str = "fp32_denormals";
pub const EXACT_DIVIDE_SQRT: &str = "fp32_correctly_rounded_divide_sqrt";
pub const SVM_COARSE: &str = "svm_coarse_grain_buffer";
pub const SVM_FINE: &str = "svm_fine_grain_buffer";
pub const SVM_SYSTEM: &str = "svm_fine_grain_system";
pub const SVM_ATOMICS: &str = "svm_atomics";
pub const NON_UNIFORM: &str = "non_uniform_work_groups";
pub const SPIRV: &str = "spirv";
pub const HOST_TIMER: &str = "host_timer";

/// What OpenCL C 2.0 always has, and 3.0 made optional under these names.
pub const IMPLIED_BY_2_0: [&str; 9] = [
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_device_enqueue",
    "__opencl_c_generic_address_space",
    "__opencl_c_pipes",
    "__opencl_c_program_scope_global_variables",
    "__opencl_c_work_group_collective_functions",
];

pub fn advertised(info: &DeviceInfo, name: &str) -> bool {
    info.extensions.contains(name) || info.features.contains(name)
}

/// A query that fails advertises nothing; the `device` tests report it.
pub fn features(device: Device, extensions: &BTreeSet<String>) -> BTreeSet<String> {
    let version = device.version().unwrap_or((1, 0));
    let flag = |name| device.info(name).value::<u32>().is_ok_and(|value| value != 0);
    let bit = |name, bit| device.info(name).value::<u64>().is_ok_and(|bits| bits & bit != 0);
    let svm = |kind| version >= (2, 0) && bit(CL_DEVICE_SVM_CAPABILITIES, kind);
    let text = |name| device.info(name).text().unwrap_or_default();
    let partitions = device.info(CL_DEVICE_PARTITION_PROPERTIES).list::<isize>();
    let timer = || device.platform_info(CL_PLATFORM_HOST_TIMER_RESOLUTION).value::<u64>();
    let takes_il = version >= (2, 1) || extensions.contains("cl_khr_il_program");
    let api = [
        (COMPILER, flag(CL_DEVICE_COMPILER_AVAILABLE)),
        (LINKER, flag(CL_DEVICE_LINKER_AVAILABLE)),
        (IMAGES, flag(CL_DEVICE_IMAGE_SUPPORT)),
        (
            OUT_OF_ORDER,
            bit(CL_DEVICE_QUEUE_ON_HOST_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE),
        ),
        (NATIVE_KERNELS, bit(CL_DEVICE_EXECUTION_CAPABILITIES, CL_EXEC_NATIVE_KERNEL)),
        (
            PARTITION_EQUALLY,
            partitions.is_ok_and(|list| list.contains(&CL_DEVICE_PARTITION_EQUALLY)),
        ),
        (DENORMALS, bit(CL_DEVICE_SINGLE_FP_CONFIG, CL_FP_DENORM)),
        (EXACT_DIVIDE_SQRT, bit(CL_DEVICE_SINGLE_FP_CONFIG, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT)),
        (SVM_COARSE, svm(CL_DEVICE_SVM_COARSE_GRAIN_BUFFER)),
        (SVM_FINE, svm(CL_DEVICE_SVM_FINE_GRAIN_BUFFER)),
        (SVM_SYSTEM, svm(CL_DEVICE_SVM_FINE_GRAIN_SYSTEM)),
        (SVM_ATOMICS, svm(CL_DEVICE_SVM_ATOMICS)),
        (
            NON_UNIFORM,
            version.0 == 2 || version.0 > 2 && flag(CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT),
        ),
        (SPIRV, takes_il && text(CL_DEVICE_IL_VERSION).contains("SPIR-V")),
        (HOST_TIMER, version >= (2, 1) && timer().is_ok_and(|resolution| resolution > 0)),
    ];
    let mut features: BTreeSet<String> =
        api.iter().filter(|(_, present)| *present).map(|(name, _)| (*name).into()).collect();
    if version >= (3, 0) {
        let listed = device.info(CL_DEVICE_OPENCL_C_FEATURES).versioned_names();
        features.extend(listed.unwrap_or_default().into_iter().map(|(name, _)| name));
    } else if text(CL_DEVICE_OPENCL_C_VERSION).starts_with("OpenCL C 2.") {
        features.extend(IMPLIED_BY_2_0.map(String::from));
    }
    features
}
