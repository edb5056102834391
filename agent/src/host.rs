//! What the kernel says about this machine.

use farm_model::Host;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// With less than this free, tests begin to fail for reasons that are not the driver's.
const LEAST_FREE_DISK: u64 = 8 << 20;

/// The value of the first line of `file` that starts with `key`.
fn field(file: &str, key: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(key))?;
    Some(value.trim_matches([' ', '\t', ':', '=', '"']).into())
}

pub fn describe() -> Host {
    let uname = rustix::system::uname();
    Host {
        os: field("/etc/os-release", "PRETTY_NAME").unwrap_or("Linux".into()),
        kernel: uname.release().to_string_lossy().into(),
        arch: uname.machine().to_string_lossy().into(),
        cpu: field("/proc/cpuinfo", "model name").unwrap_or_default(),
    }
}

pub fn name() -> String {
    let name = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let short = name.split('.').next().unwrap_or_default();
    Some(short).filter(|name| farm_model::check_name("", name).is_ok()).unwrap_or("local").into()
}

pub fn boot_id() -> String {
    field("/proc/sys/kernel/random/boot_id", "").unwrap_or_default()
}

pub fn cores() -> u32 {
    std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32)
}

/// Of the machine, or of this process's control group where that has less.
pub fn available_memory() -> u64 {
    let number = |file: &str, key| field(file, key)?.trim_end_matches(" kB").parse::<u64>().ok();
    let machine = number("/proc/meminfo", "MemAvailable").map(|kib| kib << 10);
    let group = field("/proc/self/cgroup", "0::").unwrap_or_default();
    let limit = number(&format!("/sys/fs/cgroup{group}/memory.max"), "");
    machine.into_iter().chain(limit).min().unwrap_or(u64::MAX)
}

pub fn disk_is_full(folder: &Path) -> bool {
    let free = |disk: rustix::fs::StatVfs| disk.f_bavail.saturating_mul(disk.f_frsize);
    // Some network file systems report no size at all.
    rustix::fs::statvfs(folder).is_ok_and(|disk| disk.f_blocks > 0 && free(disk) < LEAST_FREE_DISK)
}

/// The kernel's messages from now on.
pub struct KernelLog(Option<File>);

impl KernelLog {
    const TOPICS: &[&str] = &[
        "nvrm",
        "xid",
        "gpu",
        "drm",
        "i915",
        "xe 0",
        "panfrost",
        "panthor",
        "mali",
        "adreno",
        "kfd",
        "iommu",
        "out of memory",
        "oom-kill",
    ];
    const MOST_LINES: usize = 200;

    /// Gives nothing where the log cannot be read, which is usual without privileges.
    pub fn follow(path: &Path) -> Self {
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok();
        Self(file.and_then(|mut file| file.seek(SeekFrom::End(0)).ok().map(|_| file)))
    }

    /// The new lines that are about GPUs or memory.
    pub fn take(&mut self) -> Vec<String> {
        let mut bytes = Vec::new();
        // The kernel gives one whole record to each read, and refuses a buffer that is too small.
        let mut record = [0; 8192];
        while let Some(Ok(length @ 1..)) = self.0.as_mut().map(|file| file.read(&mut record)) {
            bytes.extend(&record[..length]);
            if bytes.len() > 1 << 20 {
                break;
            }
        }
        let text = String::from_utf8_lossy(&bytes);
        let messages = text.lines().filter(|line| !line.starts_with(' '));
        let messages =
            messages.map(|line| line.split_once(';').map_or(line, |(_, message)| message));
        let relevant = |line: &&str| Self::TOPICS.iter().any(|t| line.to_lowercase().contains(t));
        messages.filter(relevant).take(Self::MOST_LINES).map(Into::into).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    proptest::proptest! {
        #[test]
        fn a_gpus_line_is_found_among_any_bytes(noise: Vec<u8>) {
            let mut file = tempfile::NamedTempFile::new().unwrap();
            let mut log = KernelLog::follow(file.path());
            file.write_all(&[&noise[..], b"\n4,1,1,-;NVRM: Xid 79; again\n"].concat()).unwrap();
            proptest::prop_assert_eq!(log.take().pop(), Some("NVRM: Xid 79; again".into()));
        }
    }
}
