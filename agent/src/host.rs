//! What the kernel says about this machine.

use farm_model::Host;
use regex::Regex;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate};
use sysinfo::{RefreshKind, System};

/// With less than this free, tests begin to fail for reasons that are not the driver's.
const LEAST_FREE_DISK: u64 = 8 << 20;

pub fn describe() -> Host {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    let os = Vec::from_iter([System::name(), System::os_version()].into_iter().flatten());
    Host {
        os: if os.is_empty() { "Linux".into() } else { os.join(" ") },
        kernel: System::kernel_version().unwrap_or_default(),
        arch: System::cpu_arch(),
        cpu: system.iter().flat_map(System::cpus).next().map_or("", |cpu| cpu.brand()).into(),
    }
}

pub fn name() -> String {
    let name = System::host_name().unwrap_or_default();
    let short = name.split('.').next().unwrap_or_default();
    Some(short).filter(|name| farm_model::check_name("", name).is_ok()).unwrap_or("local").into()
}

/// `sysinfo` has only the time of the boot, which moves when the clock is set.
pub fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().into()
}

pub fn cores() -> u32 {
    std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32)
}

/// Of the machine, or of this process's control group where that has less.
pub fn available_memory() -> u64 {
    static LIMIT: LazyLock<Option<u64>> = LazyLock::new(|| {
        let own = sysinfo::get_current_pid().ok()?;
        Some(
            processes(ProcessesToUpdate::Some(&[own]))?.process(own)?.cgroup_limits()?.total_memory,
        )
    });
    let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let machine = System::new_with_specifics(memory).ok().map(|system| system.available_memory());
    machine.into_iter().chain(*LIMIT).min().unwrap_or(u64::MAX)
}

/// These processes with their parents and states, and without their threads.
pub fn processes(which: ProcessesToUpdate) -> Option<System> {
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(which, false, ProcessRefreshKind::nothing().without_tasks());
    Some(system)
}

/// What a folder holds, in order.
pub fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths: BTreeSet<_> = fs::read_dir(folder)?.flatten().map(|entry| entry.path()).collect();
    Ok(paths.into_iter().collect())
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

static TOPICS: LazyLock<Regex> = LazyLock::new(|| {
    let gpus = "nvrm|xid|gpu|drm|i915|xe 0|panfrost|panthor|mali|adreno|kfd";
    Regex::new(&format!("(?i-u){gpus}|iommu|out of memory|oom-kill")).expect("it is constant")
});

impl KernelLog {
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
        messages
            .filter(|line| TOPICS.is_match(line))
            .take(Self::MOST_LINES)
            .map(Into::into)
            .collect()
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
