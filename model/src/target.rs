//! Names for drivers and targets that survive upgrades.

use regex::{Regex, regex};
use std::sync::LazyLock;

/// What Mesa adds to a model's name: its chip, among versions of compiler, kernel and DRM.
const MESA_DETAILS: &str = r"\([^()]*\b(LLVM|ACO|DRM)\b[^()]*\)";
/// A name of a driver or a target may have this many characters.
const MOST_CHARACTERS: usize = 100;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is constant")
}

/// What drivers add to a model's name, and change between releases.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    // PoCL: its backend, then LLVM's name for the processor.
    let pocl = r"^(pthread|cpu-minimal|cpu|basic|tbb)-([a-z0-9_.]+-)*";
    pattern(&[pocl, r"(?i)\((r|tm)\)", MESA_DETAILS, r"@ *[0-9.]+ *GHz"].join("|"))
});

/// A device's target without its chip, which is how agents report it: `rusticl/amd-radeon-graphics`.
pub fn model_target(driver: &str, device_name: &str) -> String {
    let model = slug(&NOISE.replace_all(device_name.trim(), " "));
    let model = model.strip_prefix(&format!("{}-", slug(driver))).unwrap_or(&model);
    // A slug is ASCII.
    let model = &model[..model.len().min(MOST_CHARACTERS)];
    format!("{driver}/{}", if model.is_empty() { "device" } else { model })
}

/// Adds the chip to a target that [`model_target`] has named. None if that says all, or is an alias.
pub fn target_with_chip(target: &str, driver: &str, device_name: &str) -> Option<String> {
    let chip = chip(device_name.trim())?;
    let model = target.rsplit('/').next()?;
    // A pushed driver's target has the model of an installed one, whose driver has another name.
    let own = model_target("", device_name);
    let is_derived = target == model_target(driver, device_name)
        || (target.starts_with(crate::PUSHED_TARGET) && own.ends_with(model));
    let is_news = !format!("-{model}-").contains(&format!("-{chip}-"));
    (is_derived && is_news && model.len() + chip.len() < MOST_CHARACTERS)
        .then(|| format!("{target}-{chip}"))
}

/// What tells apart the devices that have one model's name: Mesa's chip, or an unusual backend of PoCL.
fn chip(device_name: &str) -> Option<String> {
    static DETAILS: LazyLock<Regex> = LazyLock::new(|| pattern(MESA_DETAILS));
    let other = regex!(r"^([0-9]|(LLVM|ACO|DRM|radeonsi|r600)\b)");
    let backends = [("basic-", "basic"), ("cpu-minimal-", "basic"), ("tbb-", "tbb")];
    if let Some((_, backend)) = backends.iter().find(|(start, _)| device_name.starts_with(start)) {
        return Some((*backend).into());
    }
    let details = DETAILS.find(device_name)?.as_str().trim_matches(['(', ')']);
    let chip = details.split([',', '/']).map(str::trim).find(|detail| !other.is_match(detail))?;
    Some(slug(chip)).filter(|chip| !chip.is_empty())
}

/// A device's name less the versions of the kernel, which Mesa puts last.
pub(crate) fn without_versions(device_name: &str) -> std::borrow::Cow<'_, str> {
    regex!(r"\bDRM [0-9.]+((,| /) [0-9][^,)]*)?").replace(device_name, "DRM")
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

    fn target_name(driver: &str, device_name: &str) -> String {
        let target = model_target(driver, device_name);
        target_with_chip(&target, driver, device_name).unwrap_or(target)
    }

    #[test]
    fn a_chip_is_added_once_and_never_to_an_alias() {
        let with_chip = |target| target_with_chip(target, "amd", "AMD Radeon (renoir, DRM 3.57)");
        assert_eq!(with_chip("amd/radeon").as_deref(), Some("amd/radeon-renoir"));
        assert_eq!(with_chip("pushed/x/radeon").as_deref(), Some("pushed/x/radeon-renoir"));
        assert_eq!(
            ["amd/radeon-renoir", "lab/radeon", "pushed/x/apu"].map(with_chip),
            [None, None, None]
        );
    }

    #[test]
    fn targets_keep_the_chip_and_drop_what_an_upgrade_changes() {
        for (driver, device, target) in [
            ("pocl", "pthread-haswell-AMD EPYC", "pocl/amd-epyc"),
            ("pocl", "cpu-skylake-avx512-AMD EPYC", "pocl/amd-epyc"),
            ("pocl", "cpu-znver3-AMD EPYC 7B13 64-Core", "pocl/amd-epyc-7b13-64-core"),
            ("pocl", "cpu-Intel(R) Core(TM) i7-8700 CPU @ 3.20GHz", "pocl/intel-core-i7-8700-cpu"),
            ("pocl", "cpu-cortex-a72", "pocl/a72"),
            ("rusticl", "llvmpipe (LLVM 15.0.6, 256 bits)", "rusticl/llvmpipe"),
            ("pocl", "basic-haswell-AMD EPYC", "pocl/amd-epyc-basic"),
            ("pocl", "cpu-minimal-znver3-AMD EPYC", "pocl/amd-epyc-basic"),
            ("x", "RX 6800 (navi21, ACO, DRM 3.57)", "x/rx-6800-navi21"),
            ("x", "RX 6800 (radeonsi, navi21, LLVM 19.1.7, DRM 3.61, 6.12.9)", "x/rx-6800-navi21"),
            ("x", "Radeon (radeonsi, renoir, LLVM 17.0.6, DRM 3.57)", "x/radeon-renoir"),
            ("x", "Radeon (radeonsi, gfx1103_r1, LLVM 17.0.6, DRM 3.57)", "x/radeon-gfx1103-r1"),
            ("x", "AMD RENOIR (renoir, LLVM 15.0.6, DRM 3.49)", "x/amd-renoir"),
            ("x", "AMD CEDAR (DRM 2.50.0 / 5.10.0, LLVM 11.0.1)", "x/amd-cedar"),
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
        fn any_device_gets_a_name_that_the_coordinator_accepts(device in "(basic-)?.{0,300}( \\(.{0,120}, DRM\\))?") {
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
