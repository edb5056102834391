//! The memory and CPU time that a running process has used.

use anyhow::{Context, Result, ensure};
use std::fs;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// These processes with their memory, and without their threads.
pub fn processes(which: ProcessesToUpdate) -> Result<System> {
    let (mut system, kind) = (System::new()?, ProcessRefreshKind::nothing().without_tasks());
    system.refresh_processes_specifics(which, false, kind.with_memory());
    Ok(system)
}

/// In megabytes of a million bytes, as is `peak_memory`.
pub fn memory(pid: u32) -> Result<f64> {
    let system = processes(ProcessesToUpdate::Some(&[Pid::from_u32(pid)]))?;
    let bytes = system.processes().values().map(|process| process.memory()).find(|m| *m > 0);
    Ok(bytes.with_context(|| format!("process {pid} has ended"))? as f64 / 1e6)
}

/// `sysinfo` has neither this nor the CPU time of children.
pub fn peak_memory(pid: u32) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let value = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(value.context("the process has ended")?.trim().parse::<f64>()? * 1024.0 / 1e6)
}

/// With that of the children that it has waited for.
pub fn cpu_seconds(pid: u32) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let fields = stat.rsplit_once(") ").context("a process has no name")?.1.split(' ');
    let children: f64 = fields.skip(13).take(2).map(str::parse::<f64>).sum::<Result<_, _>>()?;

    // /proc counts in ticks of 10 ms, too coarse for an idle process's own time.
    let (mut clock, mut own) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: each call writes only to the variable that it is given.
    let is_read = unsafe {
        libc::clock_getcpuclockid(pid as i32, &mut clock) == 0
            && libc::clock_gettime(clock, &mut own) == 0
    };
    ensure!(is_read, "cannot read the CPU clock of process {pid}");
    // SAFETY: it only reads a constant of the system.
    let ticks = unsafe { libc::sysconf(libc::_SC_CLK_TCK) };
    Ok(own.tv_sec as f64 + own.tv_nsec as f64 / 1e9 + children / ticks as f64)
}
