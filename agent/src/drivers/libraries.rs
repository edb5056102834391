//! The libraries that a driver loads, and their digests.
//!
//! The dynamic linker's own trace names them. Unlike a process's memory map, it also has a compiler
//! that was unloaded again, and what the driver's own child processes load.

use crate::host;
use crate::process::{Environment, Supervisor};
use farm_model::short_digest;
use farm_state::{Stamp, write_private};
use regex::Regex;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// The runtimes of C and C++, and the ICD loader. Every program has them, and no driver is them.
static RUNTIME: LazyLock<Regex> = LazyLock::new(|| {
    let libraries = r"c|m|mvec|dl|rt|pthread|util|resolv|nss_\w+|gcc_s|stdc\+\+|OpenCL";
    Regex::new(&format!(r"/gconv/|/(ld|ld64|ld-[^/]*|lib({libraries}))(-[0-9.]+)?\.so[.0-9]*$"))
        .expect("it is constant")
});

/// Also returns the libraries of the processes that `run` starts with the environment that it is given.
pub fn traced<T>(
    supervisor: &Supervisor,
    environment: &Environment,
    run: impl FnOnce(&Environment) -> T,
) -> io::Result<(T, BTreeSet<PathBuf>)> {
    let (folder, mut environment) = (supervisor.temporary_folder()?, environment.clone());
    environment.insert("LD_DEBUG".into(), "files".into());
    environment
        .insert("LD_DEBUG_OUTPUT".into(), folder.path().join("trace").to_string_lossy().into());
    let (value, mut libraries) = (run(&environment), BTreeSet::new());
    for trace in host::entries(folder.path())? {
        libraries.extend(named_in(&String::from_utf8_lossy(&std::fs::read(trace)?)));
    }
    // A kernel that was compiled into a library has gone with its process's folder.
    libraries.retain(|library| library.is_file());
    Ok((value, libraries))
}

fn named_in(trace: &str) -> impl Iterator<Item = PathBuf> {
    let paths = trace.lines().filter_map(|line| Some(line.split_once("calling init: ")?.1));
    paths.filter(|path| path.starts_with('/') && !RUNTIME.is_match(path)).map(PathBuf::from)
}

/// By the path that each was loaded under, so that a link that leads elsewhere is a change too.
#[derive(Default, Serialize, Deserialize)]
pub struct Libraries(BTreeMap<PathBuf, (Stamp, String)>);

impl Libraries {
    /// What the file has, whose digests may serve in any case, and whether all of it holds for `key`.
    pub fn recall(file: &Path, key: &str) -> (Self, bool) {
        let stored = std::fs::read(file).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let (old_key, libraries): (String, Self) = stored.unwrap_or_default();
        let holds = old_key == key && !libraries.have_changed();
        (libraries, holds)
    }

    /// Losing the file costs only time.
    pub fn remember(&self, file: &Path, key: &str) {
        let _ = file.parent().map(std::fs::create_dir_all);
        let _ = serde_json::to_vec(&(key, self)).map(|json| write_private(file, &json));
    }

    /// Reads those of these files that are new here or have changed. A compiler is large, so each
    /// gets a thread.
    pub fn add(&mut self, paths: &BTreeSet<PathBuf>) -> Result<(), String> {
        let is_known = |path: &&PathBuf| {
            self.0.get(*path).is_some_and(|known| Some(known.0) == Stamp::of(path))
        };
        let read = |path: &PathBuf| {
            let file = std::fs::File::open(path)?;
            let (stamp, mut hasher) = (file.metadata()?.into(), blake3::Hasher::new());
            io::Result::Ok((stamp, hasher.update_reader(file)?.finalize().to_string()))
        };
        let new: Vec<_> = std::thread::scope(|scope| {
            let unknown = paths.iter().filter(|path| !is_known(path));
            let threads: Vec<_> =
                unknown.map(|path| scope.spawn(move || (path, read(path)))).collect();
            threads.into_iter().flat_map(|thread| thread.join()).collect()
        });
        for (path, read) in new {
            let read = read.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
            self.0.insert(path.clone(), read);
        }
        Ok(())
    }

    pub fn keep_only(&mut self, paths: &BTreeSet<PathBuf>) {
        self.0.retain(|path, _| paths.contains(path));
    }

    pub fn have_changed(&self) -> bool {
        self.0.iter().any(|(path, (stamp, _))| Stamp::of(path) != Some(*stamp))
    }

    pub fn digest(&self, path: &Path) -> Option<&String> {
        self.0.get(path).map(|(_, digest)| digest)
    }

    /// As a device's description has them. A file that has several names counts once.
    pub fn by_name(&self) -> BTreeMap<String, String> {
        let (mut seen, mut named) = (BTreeSet::new(), BTreeMap::<_, String>::new());
        for (path, (_, digest)) in self.0.iter().filter(|(_, (_, digest))| seen.insert(digest)) {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into();
            named.entry(name).or_default().push_str(&short_digest(digest));
        }
        named
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_c_runtime_and_the_loader_are_no_part_of_a_driver() {
        let runtime = "/lib64/ld-linux-x86-64.so.2 /lib/libc.so.6 /lib/libm-2.28.so /lib/libstdc++.so.6 \
            /lib/libnss_files.so.2 /lib/gconv/UTF-16.so /lib/libOpenCL.so.1";
        let driver =
            "/lib/libcuda.so.1 /lib/libRusticlOpenCL.so.1 /lib/libmd.so.0 /lib/libLLVM-15.so.1";
        let lines = runtime.split(' ').chain(driver.split(' '));
        let trace: String =
            lines.map(|path| format!("  7:\tcalling init: {path}\n  7:\t\n")).collect();
        assert_eq!(
            Vec::from_iter(named_in(&trace)),
            Vec::from_iter(driver.split(' ').map(PathBuf::from))
        );
    }
}
