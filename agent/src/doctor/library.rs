//! Why a driver's library does not load. The dynamic linker's own words often mislead: it says
//! "no such file" of a library for another processor, and of one that lacks a dependency.

use super::user;
use farm_builds::architecture;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The cause and the next step. `search_path` is the driver's `LD_LIBRARY_PATH`.
pub fn explain(library: &str, search_path: &str, linker_says: &str) -> (String, String) {
    let Some(file) = locate(library, search_path) else {
        return (
            format!("{library} is in none of the dynamic linker's folders"),
            "install it and run ldconfig, or add its folder to LD_LIBRARY_PATH".into(),
        );
    };
    let (shown, reinstall) = (file.display(), "reinstall the driver".to_owned());
    let own = architecture(Path::new("/proc/self/exe")).ok().flatten();
    match (architecture(&file), own) {
        (Err(error), _) if error.kind() == io::ErrorKind::NotFound => {
            (format!("{shown} does not exist"), reinstall)
        }
        (Err(error), _) => {
            (format!("{shown} cannot be read: {error}"), format!("let {} read it", user()))
        }
        (Ok(None), _) => (format!("{shown} is not a shared library"), reinstall),
        (Ok(Some(its)), Some(own)) if its != own => {
            let [its, own] =
                [its, own].map(|a| a.map_or_else(|n| format!("ELF machine {n}"), Into::into));
            let cause = format!("{shown} is built for {its}, and farm for {own}");
            (cause, format!("install the driver's build for {own}"))
        }
        _ => match linker_says.split_once(": cannot open shared object file") {
            Some((needed, _)) => (
                format!("{shown} needs {needed}, which cannot be found"),
                "install that, or add its folder to LD_LIBRARY_PATH".into(),
            ),
            None => (
                format!("{shown} does not load: {linker_says}"),
                "install a build of the driver that fits this system's libraries".into(),
            ),
        },
    }
}

/// A path as it is; for a soname, the file that the dynamic linker would try first.
fn locate(library: &str, search_path: &str) -> Option<PathBuf> {
    if library.contains('/') {
        return Some(library.into());
    }
    let folders = search_path.split(':').filter(|folder| !folder.is_empty());
    let mut searched = folders.map(|folder| Path::new(folder).join(library));
    searched.find(|file| file.exists()).or_else(|| in_linker_cache(library))
}

/// The cache lists a machine's own architecture before others.
fn in_linker_cache(soname: &str) -> Option<PathBuf> {
    let listing = Command::new("/sbin/ldconfig").arg("-p").output().ok()?.stdout;
    let listing = String::from_utf8_lossy(&listing);
    let line = listing.lines().find(|line| line.split_whitespace().next() == Some(soname))?;
    Some(line.split_once(" => ")?.1.into())
}
