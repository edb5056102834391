//! What the kernel says about this machine.

use crate::lock;
use farm_model::Host;
use rustix::fs::{StatVfs, StatVfsMountFlags};
use rustix::thread::{CpuSet, sched_getaffinity};
use rustix::time::ClockId;
use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;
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

/// The numbers of the cores that this process may use. Agents in containers on one machine would
/// all choose the same first ones, so the list starts anywhere.
pub fn core_numbers() -> Vec<usize> {
    let allowed = sched_getaffinity(None).unwrap_or_default();
    let mut cores: Vec<_> = (0..CpuSet::MAX_CPU).filter(|core| allowed.is_set(*core)).collect();
    let start = fastrand::usize(..=cores.len());
    cores.rotate_left(start);
    cores
}

/// Of the machine, or of this process's control group where that has less.
pub fn available_memory() -> u64 {
    static LIMIT: LazyLock<Option<u64>> = LazyLock::new(|| {
        let own = sysinfo::get_current_pid().ok()?;
        Some(
            processes(ProcessesToUpdate::Some(&[own]))?.process(own)?.cgroup_limits()?.total_memory,
        )
    });
    // This is asked before each test, and making one of these costs as much as the answer.
    static SYSTEM: LazyLock<Mutex<Option<System>>> = LazyLock::new(|| System::new().ok().into());
    let machine = lock(&SYSTEM).as_mut().map(|system| {
        system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
        system.available_memory()
    });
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

/// How long the machine has been suspended since it booted. The monotonic clock leaves that out.
pub fn time_suspended() -> Duration {
    let read = |clock| Duration::try_from(rustix::time::clock_gettime(clock)).unwrap_or_default();
    let awake = read(ClockId::Monotonic);
    read(ClockId::Boottime).saturating_sub(awake)
}

/// In bytes, of which a disk that can take no more files has none.
pub fn free_disk(folder: &Path) -> u64 {
    // Some file systems report no size, or no number of files. A read-only one is never what fills up.
    let is_limited =
        |disk: &StatVfs| disk.f_blocks > 0 && !disk.f_flag.contains(StatVfsMountFlags::RDONLY);
    let Some(disk) = rustix::fs::statvfs(folder).ok().filter(is_limited) else { return u64::MAX };
    if disk.f_files > 0 && disk.f_favail == 0 {
        0
    } else {
        disk.f_bavail.saturating_mul(disk.f_frsize)
    }
}

pub fn disk_is_full(folder: &Path) -> bool {
    free_disk(folder) < LEAST_FREE_DISK
}
