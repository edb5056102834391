//! Keeps references that were compiled for a newer processor from crashing, which would be
//! taken for the driver's fault.

use std::collections::BTreeSet;

/// The building machine's `/proc/cpuinfo`; empty if the references suit any processor.
const BUILT_FOR: &str = include_str!(concat!(env!("OUT_DIR"), "/cpuinfo"));

/// How the extensions' names begin that a C compiler uses for arithmetic: x86's, then Arm's,
/// RISC-V's and s390's.
const ARITHMETIC: &[&str] = &[
    "abm", "apx", "avx", "bmi", "f16c", "fma", "gfni", "movbe", "pni", "popcnt", "sse", "ssse",
    "tbm", "xop", "asimd", "cssc", "fcma", "fphp", "frint", "mops", "neon", "sha3", "sve", "vfp",
    "zb", "zfa", "zicond", "zve", "vx",
];

pub fn fits_the_references() -> Result<(), String> {
    if BUILT_FOR.is_empty() {
        return Ok(());
    }
    // `sysinfo` does not list a processor's extensions.
    compare(BUILT_FOR, &std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default())
}

fn compare(built_for: &str, here: &str) -> Result<(), String> {
    let lacking = Vec::from_iter(&extensions(built_for) - &extensions(here));
    if lacking.is_empty() {
        return Ok(());
    }
    Err(format!(
        "this farm was compiled for a processor with {}, which this one lacks; \
         install it again with TARGET_CPU=baseline set",
        lacking.join(", ")
    ))
}

fn extensions(cpuinfo: &str) -> BTreeSet<&str> {
    let mut fields = cpuinfo.lines().filter_map(|line| line.split_once(':'));
    let list =
        fields.find(|(key, _)| ["flags", "Features", "features", "isa"].contains(&key.trim()));
    let Some((key, list)) = list else { return BTreeSet::new() };
    let names = list.split(if key.trim() == "isa" { &[' ', '_'][..] } else { &[' '] });
    names.filter(|name| ARITHMETIC.iter().any(|start| name.starts_with(start))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lack_of_arithmetic_instructions_counts() {
        let lacking = |built_for, here| {
            let error = compare(built_for, here).err()?;
            Some(error.split_once("with ")?.1.split_once(", which")?.0.to_owned())
        };
        let (new, old) = ("flags\t: sse2 avx2 avx512_vnni hypervisor", "flags\t: sse2 avx2 vmx");
        assert_eq!(lacking(new, old).as_deref(), Some("avx512_vnni"));
        assert_eq!(lacking(old, new), None);
        let (new, old) = ("Features\t: fp asimd sve sve2 bti", "Features\t: fp asimd");
        assert_eq!(lacking(new, old).as_deref(), Some("sve, sve2"));
        assert_eq!(lacking("isa\t: rv64gc_zba_sstc", "isa\t: rv64gc").as_deref(), Some("zba"));
    }
}
