//! Digests the built-in suite's sources, so that one revision is one build wherever it is compiled.

use std::{fs, io, path::Path};

fn main() -> io::Result<()> {
    let sources = Path::new("../kernels/src");
    println!("cargo:rerun-if-changed={}", sources.display());
    let mut hasher = blake3::Hasher::new();
    digest(sources, &mut hasher)?;
    println!("cargo:rustc-env=BUILTIN_BUILD={}", hasher.finalize());
    Ok(())
}

fn digest(path: &Path, hasher: &mut blake3::Hasher) -> io::Result<()> {
    hasher.update(path.as_os_str().as_encoded_bytes());
    if path.is_file() {
        hasher.update(&fs::read(path)?);
        return Ok(());
    }
    let entries = fs::read_dir(path)?.map(|entry| entry.map(|entry| entry.path()));
    let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    entries.iter().try_for_each(|entry| digest(entry, hasher))
}
