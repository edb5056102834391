//! Names for drivers and targets that survive upgrades.

use regex::Regex;
use std::sync::LazyLock;

/// What drivers add to a model's name, and change between releases.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    let noise = [
        // PoCL: its backend, then LLVM's name for the processor.
        r"^(pthread|cpu-minimal|cpu|basic|tbb)-([a-z0-9_.]+-)*",
        r"(?i)\((r|tm)\)",
        // Mesa: compiler, kernel and DRM versions.
        r"\([^()]*\b(LLVM|ACO|DRM)\b[^()]*\)",
        r"@ *[0-9.]+ *GHz",
    ];
    Regex::new(&noise.join("|")).expect("the pattern is constant")
});

/// The target of a device: `nvidia/h100-80gb-hbm3`.
pub fn target_name(driver: &str, device_name: &str) -> String {
    let model = slug(&NOISE.replace_all(device_name.trim(), " "));
    let model = model.strip_prefix(&format!("{}-", slug(driver))).unwrap_or(&model);
    // A slug is ASCII, and a name may have 100 characters.
    let model = &model[..model.len().min(100)];
    format!("{driver}/{}", if model.is_empty() { "device" } else { model })
}

/// The name of the driver that an ICD library implements.
pub fn driver_name(library: &str) -> String {
    let file = library.rsplit('/').next().unwrap_or(library).to_lowercase();
    let stem = file.split(".so").next().unwrap_or(&file).trim_start_matches("lib");
    let known = [
        ("mesaopencl", "clover"),
        ("igdrcl", "intel-gpu"),
        ("intelocl", "intel-cpu"),
        ("amdocl", "amd"),
        ("oclgrind", "oclgrind"),
    ];
    if let Some((_, name)) = known.iter().find(|(prefix, _)| stem.starts_with(prefix)) {
        return (*name).into();
    }
    Some(slug(&stem.replace("opencl", ""))).filter(|name| !name.is_empty()).unwrap_or("icd".into())
}

fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn targets_drop_what_an_upgrade_changes() {
        for (driver, device, target) in [
            ("pocl", "pthread-haswell-AMD EPYC", "pocl/amd-epyc"),
            ("pocl", "cpu-skylake-avx512-AMD EPYC", "pocl/amd-epyc"),
            ("pocl", "cpu-znver3-AMD EPYC 7B13 64-Core", "pocl/amd-epyc-7b13-64-core"),
            ("pocl", "cpu-Intel(R) Core(TM) i7-8700 CPU @ 3.20GHz", "pocl/intel-core-i7-8700-cpu"),
            ("pocl", "cpu-cortex-a72", "pocl/a72"),
            ("rusticl", "llvmpipe (LLVM 15.0.6, 256 bits)", "rusticl/llvmpipe"),
            ("rusticl", "AMD Radeon RX 6800 (navi21, ACO, DRM 3.57)", "rusticl/amd-radeon-rx-6800"),
            ("rusticl", "Mali-G52 (Panfrost)", "rusticl/mali-g52-panfrost"),
            ("nvidia", "NVIDIA H100 80GB HBM3", "nvidia/h100-80gb-hbm3"),
            ("oclgrind", "Oclgrind Simulator", "oclgrind/simulator"),
            ("x", "../..", "x/device"),
        ] {
            assert_eq!(target_name(driver, device), target);
        }
    }

    proptest::proptest! {
        #[test]
        fn any_device_gets_a_name_that_the_coordinator_accepts(device in ".{0,300}") {
            let target = target_name("x", &device);
            proptest::prop_assert!(target.split('/').all(|part| crate::check_name("", part).is_ok()));
        }
    }

    #[test]
    fn drivers_are_named_after_their_library() {
        for (library, name) in [
            ("libpocl.so.2.10.0", "pocl"),
            ("libnvidia-opencl.so.1", "nvidia"),
            ("libRusticlOpenCL.so.1", "rusticl"),
            ("libMesaOpenCL.so.1", "clover"),
            ("/usr/lib/oclgrind/liboclgrind-rt-icd.so", "oclgrind"),
            ("/opt/intel/libintelocl.so", "intel-cpu"),
            ("libOpenCL.so", "icd"),
        ] {
            assert_eq!(driver_name(library), name);
        }
    }
}
