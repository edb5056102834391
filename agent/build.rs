//! Digests the built-in suite's sources, so that one revision is one build wherever it is compiled.

use std::{fs, io, path::Path};

fn main() -> io::Result<()> {
    let sources = Path::new("../kernels/src");
    println!("cargo:rerun-if-changed={}", sources.display());
    let mut hasher = blake3::Hasher::new();
    for entry in walkdir::WalkDir::new(sources).sort_by_file_name() {
        let path = entry?.into_path();
        hasher.update(path.as_os_str().as_encoded_bytes());
        if path.is_file() {
            hasher.update(&fs::read(path)?);
        }
    }
    println!("cargo:rustc-env=BUILTIN_BUILD={}", hasher.finalize());
    Ok(())
}
