//! What a submission must have run: the rows of the CTS's full list, as of August 2026.

use farm_model::{CtsRow, DeviceInfo, DeviceType};

/// The binaries that run once, with no option.
const PLAIN: &str = "api atomics basic bruteforce buffers c11_atomics cl_get_info commonfns compiler \
    computeinfo contractions conversions device_execution device_partition device_timer events \
    generic_address_space geometrics half integer_ops kernel_image_methods mem_host_flags multiples \
    non_uniform_work_group pipes printf profiling relationals select spirv_new subgroups svm \
    thread_dimensions vectors workgroups";

/// The others, with the options of each of their rows.
const WITH_OPTIONS: &[(&str, &[&str])] = &[
    ("allocations", &["5 single", "5 multiple"]),
    ("cl_copy_images", &["", "small_images", "max_images", "test_mipmaps"]),
    ("cl_fill_images", &["", "use_pitches", "max_images"]),
    ("cl_read_write_images", &["", "use_pitches", "max_images", "test_mipmaps"]),
    ("samplerless_reads", &["", "use_pitches", "max_images"]),
    (
        "image_streams",
        &[
            "CL_FILTER_NEAREST",
            "CL_FILTER_NEAREST use_pitches",
            "CL_FILTER_NEAREST max_images",
            "CL_FILTER_NEAREST test_mipmaps",
        ],
    ),
];

/// The further rows of `image_streams` for a CPU.
const ON_A_CPU: &[&str] =
    &["CL_FILTER_LINEAR", "CL_FILTER_LINEAR use_pitches", "CL_FILTER_LINEAR max_images"];

/// Binaries that test only one extension. Builds often lack them.
const FOR_EXTENSIONS: &[(&str, &str)] = &[
    ("cl_ext_cxx_for_opencl", "cl_ext_cxx_for_opencl"),
    ("cl_khr_command_buffer", "cl_khr_command_buffer"),
    ("cl_khr_kernel_clock", "cl_khr_kernel_clock"),
    ("cl_khr_mutable_dispatch", "cl_khr_command_buffer_mutable_dispatch"),
    ("cl_khr_semaphore", "cl_khr_semaphore"),
    ("gl", "cl_khr_gl_sharing"),
    ("spir", "cl_khr_spir"),
];

/// The rows of the full list that a run lacks.
#[derive(Default)]
pub struct Gaps {
    pub missing: Vec<String>,
    /// Each with the reason why the device does not need it.
    pub needless: Vec<String>,
}

pub fn gaps(rows: &[&CtsRow], device: &DeviceInfo) -> Gaps {
    let lacks = |binary: &str, options: &str| {
        !rows.iter().any(|row| {
            let is_whole =
                row.picks.is_empty() || (binary, &*row.picks) == ("thread_dimensions", "full*");
            row.binary.strip_prefix("test_") == Some(binary) && row.has_options(options) && is_whole
        })
    };
    let mut needed = Vec::from_iter(PLAIN.split_whitespace().map(|binary| (binary, "")));
    for (binary, rows) in WITH_OPTIONS {
        needed.extend(rows.iter().map(|options| (*binary, *options)));
    }
    if device.device_type == DeviceType::Cpu {
        needed.extend(ON_A_CPU.iter().map(|options| ("image_streams", *options)));
    }
    let mut gaps = Gaps::default();
    for (binary, extension) in FOR_EXTENSIONS {
        if device.extensions.contains(*extension) {
            needed.push((*binary, ""));
        } else if lacks(binary, "") {
            gaps.needless.push(format!("test_{binary} (the device has no {extension})"));
        }
    }
    needed.retain(|(binary, options)| lacks(binary, options));
    let command = |(binary, options)| format!("test_{binary} {options}").trim_end().to_owned();
    Gaps { missing: needed.into_iter().map(command).collect(), ..gaps }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(command: &str) -> CtsRow {
        let (binary, options) = command.split_once(' ').unwrap_or((command, ""));
        CtsRow { options: options.into(), ..CtsRow::of_binary(binary) }
    }

    #[test]
    fn a_row_counts_only_whole_and_with_its_own_options() {
        let gpu = DeviceInfo { device_type: DeviceType::Gpu, ..DeviceInfo::default() };
        let full = Vec::from_iter(gaps(&[], &gpu).missing.iter().map(|command| row(command)));
        assert_eq!(full.len(), 55);
        let missing = |edit: fn(&mut CtsRow), device: &DeviceInfo| {
            let mut rows = full.clone();
            edit(&mut rows[0]);
            gaps(&Vec::from_iter(&rows), device).missing
        };
        assert!(missing(|api| api.options = "--num-worker-threads 2".into(), &gpu).is_empty());
        assert_eq!(missing(|api| api.options = "--wimpy".into(), &gpu), ["test_api"]);
        assert_eq!(missing(|api| api.picks = "get_*".into(), &gpu), ["test_api"]);
        let sharing = DeviceInfo { extensions: ["cl_khr_gl_sharing".into()].into(), ..gpu.clone() };
        assert_eq!(missing(|_| {}, &sharing), ["test_gl"]);
        assert_eq!(missing(|_| {}, &DeviceInfo { device_type: DeviceType::Cpu, ..gpu }).len(), 3);
    }
}
