//! What the kernel says about this machine.

use farm_model::Host;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::LazyLock;

/// With less than this free, tests begin to fail for reasons that are not the driver's.
const LEAST_FREE_DISK: u64 = 8 << 20;
/// Each architecture names its processor under another key of `/proc/cpuinfo`.
const CPU_NAMES: &[&str] = &["model name", "cpu\t", "uarch", "Model", "Hardware", "CPU part"];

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
        cpu: CPU_NAMES.iter().find_map(|key| field("/proc/cpuinfo", key)).unwrap_or_default(),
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
    // Slurm and Kubernetes put the limit on an ancestor of the group.
    static LIMIT: LazyLock<Option<u64>> = LazyLock::new(|| {
        let group = field("/proc/self/cgroup", "0::")?;
        let limit =
            |group: &Path| number(&format!("/sys/fs/cgroup{}/memory.max", group.display()), "");
        Path::new(&group).ancestors().filter_map(limit).min()
    });
    let machine = number("/proc/meminfo", "MemAvailable").map(|kib| kib << 10);
    machine.into_iter().chain(*LIMIT).min().unwrap_or(u64::MAX)
}

fn number(file: &str, key: &str) -> Option<u64> {
    field(file, key)?.trim_end_matches(" kB").parse().ok()
}

pub fn free_disk(folder: &Path) -> u64 {
    // Some network file systems report no size at all.
    let disk = rustix::fs::statvfs(folder).ok().filter(|disk| disk.f_blocks > 0);
    disk.map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}

pub fn disk_is_full(folder: &Path) -> bool {
    free_disk(folder) < LEAST_FREE_DISK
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
