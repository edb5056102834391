//! Notes the building machine's processor when CORE-MATH is compiled for it, which is its default.

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    println!("cargo:rerun-if-env-changed=TARGET_CPU");
    let is_native = env::var("TARGET_CPU").map_or(true, |cpu| cpu == "native")
        && env::var("HOST") == env::var("TARGET");
    let processors = if is_native { fs::read_to_string("/proc/cpuinfo")? } else { String::new() };
    let first = processors.split("\n\n").next().unwrap_or_default();
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("cpuinfo"), first)
}
