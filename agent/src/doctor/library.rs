//! Why a driver's library does not load. The dynamic linker's own words often mislead: it says
//! "no such file" of a library for another processor, and of one that lacks a dependency.

use super::user;
use std::fs::File;
use std::io::{self, Read};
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
    let own = Architecture::of(Path::new("/proc/self/exe")).ok().flatten();
    match (Architecture::of(&file), own) {
        (Err(error), _) if error.kind() == io::ErrorKind::NotFound => {
            (format!("{shown} does not exist"), reinstall)
        }
        (Err(error), _) => {
            (format!("{shown} cannot be read: {error}"), format!("let {} read it", user()))
        }
        (Ok(None), _) => (format!("{shown} is not a shared library"), reinstall),
        (Ok(Some(its)), Some(own)) if its != own => (
            format!("{shown} is built for {its}, and farm for {own}"),
            format!("install the driver's build for {own}"),
        ),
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

/// What an ELF file's header says of its processor.
#[derive(PartialEq)]
struct Architecture {
    is_64_bit: bool,
    is_big_endian: bool,
    machine: u16,
}

impl Architecture {
    /// None for another kind of file.
    fn of(file: &Path) -> io::Result<Option<Self>> {
        let mut header = Vec::new();
        File::open(file)?.take(20).read_to_end(&mut header)?;
        let Ok([0x7f, b'E', b'L', b'F', class, order, .., a, b]) = <[u8; 20]>::try_from(header)
        else {
            return Ok(None);
        };
        let is_big_endian = order == 2;
        let machine = u16::from_le_bytes(if is_big_endian { [b, a] } else { [a, b] });
        Ok(Some(Self { is_64_bit: class == 2, is_big_endian, machine }))
    }
}

impl std::fmt::Display for Architecture {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let family = match self.machine {
            3 | 62 => "x86".into(),
            8 => "MIPS".into(),
            20 | 21 => "POWER".into(),
            22 => "s390".into(),
            40 | 183 => "Arm".into(),
            243 => "RISC-V".into(),
            258 => "LoongArch".into(),
            other => format!("ELF machine {other}"),
        };
        let order = if self.is_big_endian { " big-endian" } else { "" };
        write!(f, "{}-bit{order} {family}", if self.is_64_bit { 64 } else { 32 })
    }
}
