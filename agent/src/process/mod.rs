//! Starts processes and makes sure that they end.
//!
//! Each runs under a warden: a small child of the agent that adopts whatever the process leaves
//! behind, and kills it all when the process ends or the agent dies. Being small, it also keeps the
//! agent's own memory out of the process's peak, which a child inherits from its parent.

mod ending;
mod handle;
mod lines;
mod spawn;
mod stopwatch;
mod tracer;
mod unwinder;
pub mod warden;

pub use ending::{ProcessEnd, Termination};
pub use lines::LineBuffer;
pub use stopwatch::{POLL_INTERVAL, stall_in};

use crate::{host, lock};
use farm_model::CommandLine;
use farm_suites::Captured;
use handle::WardenHandle;
use rustix::process::Pid;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;
use stopwatch::Stopwatch;
use sysinfo::{ProcessStatus, ProcessesToUpdate};
use tempfile::TempDir;
use unwinder::{UNWINDER, UNWINDER_PATIENCE};

/// This very program, even after an upgrade has replaced its file.
const OWN_PROGRAM: &str = "/proc/self/exe";
const MOST_CAPTURED_BYTES: usize = 64 << 20;
/// A driver can take seconds to release a large context.
const DEATH_PATIENCE: Duration = Duration::from_secs(15);
/// For all threads to stop before their stacks are read. One that waits in a driver may never.
const STOP_PATIENCE: Duration = Duration::from_secs(2);
/// A warden that has said nothing this long after it was told to kill is stuck itself.
const WARDEN_PATIENCE: Duration = DEATH_PATIENCE
    .saturating_add(STOP_PATIENCE)
    .saturating_add(UNWINDER_PATIENCE)
    .saturating_add(Duration::from_secs(3));

/// Variables that point drivers' compiler caches somewhere else.
pub const CACHE_VARIABLES: &[&str] = &[
    "XDG_CACHE_HOME",
    "POCL_CACHE_DIR",
    "CUDA_CACHE_PATH",
    "MESA_SHADER_CACHE_DIR",
    "NEO_CACHE_DIR",
    "AMD_COMGR_CACHE_DIR",
];

/// The variables that give a driver's compiler a cache of its own in this folder, which is made.
pub fn cache_in(folder: &Path) -> impl Iterator<Item = (String, String)> {
    let _ = std::fs::create_dir_all(folder);
    CACHE_VARIABLES.iter().map(|name| (name.to_string(), folder.to_string_lossy().into()))
}

pub type Environment = BTreeMap<String, String>;

/// The program that reads a process's stacks, or why they are not read.
pub type Unwinder = Result<PathBuf, String>;

pub fn find_unwinder() -> Unwinder {
    which::which(UNWINDER).map_err(|_| format!("the agent has no {UNWINDER}; install elfutils"))
}

/// A line from the agent to a warden.
#[derive(Serialize, Deserialize)]
enum Request {
    /// With the whole environment, and the cores to keep it to.
    Start(CommandLine, Vec<usize>, Unwinder),
    Kill,
    UnwindAndKill,
}

/// A warden answers in frames: one of these bytes, a length, and that many bytes.
const OUTPUT_FRAME: u8 = b'o';
const END_FRAME: u8 = b'e';

/// Starts processes, each with a temporary folder of its own.
pub struct Supervisor {
    temporary: PathBuf,
    pub own_program: String,
    idle: Mutex<Vec<WardenHandle>>,
}

pub enum ProcessEvent {
    Output(Vec<u8>),
    /// Nothing happened in the time given.
    Quiet,
    Ended(ProcessEnd),
}

/// A process under way. Dropping it kills the process.
pub struct Supervised<'a> {
    supervisor: &'a Supervisor,
    warden: Option<WardenHandle>,
    /// Runs from when the warden was told to kill the process.
    killed: Option<Stopwatch>,
    temporary: TempDir,
}

impl Supervisor {
    /// Empties `temporary` of what an earlier agent left.
    pub fn new(temporary: PathBuf) -> io::Result<Self> {
        let _ = std::fs::remove_dir_all(&temporary);
        std::fs::create_dir_all(&temporary)?;
        let own_program = std::env::current_exe()?.to_string_lossy().into();
        Ok(Self { temporary, own_program, idle: Mutex::default() })
    }

    /// A cleaner may have removed the folder that these are in.
    pub fn temporary_folder(&self) -> io::Result<TempDir> {
        std::fs::create_dir_all(&self.temporary)?;
        TempDir::new_in(&self.temporary)
    }

    /// `command.environment` goes on top of `environment`. Without `cores`, it may use all.
    pub fn start(
        &self,
        command: &CommandLine,
        environment: &Environment,
        fresh_cache: bool,
        cores: Vec<usize>,
        unwinder: Unwinder,
    ) -> io::Result<Supervised<'_>> {
        let temporary = self.temporary_folder()?;
        let folder = temporary.path().to_string_lossy();
        let mut whole = CommandLine { environment: environment.clone(), ..command.clone() };
        whole.environment.extend(command.environment.clone());
        let caches = CACHE_VARIABLES.iter().filter(|_| fresh_cache);
        whole
            .environment
            .extend(caches.chain(&["TMPDIR"]).map(|v| (v.to_string(), folder.to_string())));
        if whole.program == self.own_program {
            whole.program = OWN_PROGRAM.into();
        }
        if whole.directory.is_empty() {
            whole.directory = folder.into();
        }
        let idle = lock(&self.idle).pop();
        let mut warden =
            idle.filter(WardenHandle::is_ready).map_or_else(WardenHandle::start, Ok)?;
        warden.is_busy = true;
        warden.send(&Request::Start(whole, cores, unwinder))?;
        Ok(Supervised { supervisor: self, warden: Some(warden), killed: None, temporary })
    }

    /// Runs a short command to its end.
    pub fn capture(
        &self,
        command: &CommandLine,
        environment: &Environment,
        fresh_cache: bool,
        limit: Duration,
    ) -> Result<Captured, String> {
        let started = self.start(command, environment, fresh_cache, Vec::new(), Err(String::new()));
        let mut process = started.map_err(|e| format!("cannot start {}: {e}", command.program))?;
        let (mut stopwatch, mut output) = (Stopwatch::start(), Vec::new());
        let end = loop {
            if stopwatch.elapsed() >= limit {
                process.kill();
            }
            match process.next(POLL_INTERVAL) {
                ProcessEvent::Output(bytes) if output.len() < MOST_CAPTURED_BYTES => {
                    output.extend(bytes)
                }
                ProcessEvent::Output(_) => {
                    return Err(format!("{} prints without end", command.program));
                }
                ProcessEvent::Quiet => {}
                ProcessEvent::Ended(end) => break end,
            }
        };
        let exit = end.exit(process.killed.is_some().then_some(limit))?;
        Ok(Captured { exit, output: String::from_utf8_lossy(&output).into() })
    }

    /// Lets the idle wardens go, so that an idle agent is one process.
    pub fn release_idle(&self) {
        let idle = std::mem::take(&mut *lock(&self.idle));
        drop(idle);
    }
}

impl Supervised<'_> {
    pub fn temporary_folder(&self) -> &Path {
        self.temporary.path()
    }

    pub fn next(&mut self, patience: Duration) -> ProcessEvent {
        self.receive(patience).unwrap_or_else(|error| {
            self.warden = None;
            ProcessEvent::Ended(ProcessEnd::of(Termination::Lost(error.to_string())))
        })
    }

    fn receive(&mut self, patience: Duration) -> io::Result<ProcessEvent> {
        let is_overdue =
            self.killed.as_mut().is_some_and(|since| since.elapsed() > WARDEN_PATIENCE);
        match self.warden.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.receive(patience)? {
            None if is_overdue => Err(io::Error::other("it does not answer")),
            None => Ok(ProcessEvent::Quiet),
            Some((OUTPUT_FRAME, bytes)) => Ok(ProcessEvent::Output(bytes)),
            Some((_, bytes)) => {
                let end: ProcessEnd = serde_json::from_slice(&bytes)?;
                if let Some(mut warden) =
                    self.warden.take().filter(|_| end.how != Termination::Unkillable)
                {
                    warden.is_busy = false;
                    lock(&self.supervisor.idle).push(warden);
                }
                Ok(ProcessEvent::Ended(end))
            }
        }
    }

    pub fn kill(&mut self) {
        self.end_by(&Request::Kill);
    }

    /// For one that has run out of time. Its stacks are read first.
    pub fn kill_as_hung(&mut self) {
        self.end_by(&Request::UnwindAndKill);
    }

    fn end_by(&mut self, request: &Request) {
        if self.killed.is_none() {
            self.killed = Some(Stopwatch::start());
            // A warden that cannot be told is dead or stuck, which a later event will show.
            let _ = self.warden.as_mut().map(|warden| warden.send(request));
        }
    }
}

/// Returns whether any was still alive.
fn kill_descendants(ancestor: Pid) -> bool {
    let system = host::processes(ProcessesToUpdate::All);
    let all: Vec<_> = system.iter().flat_map(|system| system.processes().values()).collect();
    let (mut parents, mut any) =
        (vec![sysinfo::Pid::from_u32(ancestor.as_raw_pid() as u32)], false);
    while let Some(parent) = parents.pop() {
        for child in all.iter().filter(|process| process.parent() == Some(parent)) {
            any |= child.kill() && child.status() != ProcessStatus::Zombie;
            parents.push(child.pid());
        }
    }
    any
}
