//! Starts processes and makes sure that they end.
//!
//! Each runs under a warden: a small child of the agent that adopts whatever the process leaves
//! behind, and kills it all when the process ends or the agent dies. Being small, it also keeps the
//! agent's own memory out of the process's peak, which a child inherits from its parent.

mod ending;
mod lines;
mod spawn;
pub mod warden;

pub use ending::{ProcessEnd, Termination};
pub use lines::LineBuffer;

use crate::lock;
use farm_model::CommandLine;
use farm_suites::Captured;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io::{self, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// This very program, even after an upgrade has replaced its file.
const OWN_PROGRAM: &str = "/proc/self/exe";
/// Well beyond the time for which a warden waits for a killed process to die.
const WARDEN_PATIENCE: Duration = Duration::from_secs(30);
const MOST_CAPTURED_BYTES: usize = 64 << 20;

/// Variables that point drivers' compiler caches somewhere else.
pub const CACHE_VARIABLES: &[&str] = &[
    "XDG_CACHE_HOME",
    "POCL_CACHE_DIR",
    "CUDA_CACHE_PATH",
    "MESA_SHADER_CACHE_DIR",
    "NEO_CACHE_DIR",
    "AMD_COMGR_CACHE_DIR",
];

pub type Environment = BTreeMap<String, String>;

/// A line from the agent to a warden.
#[derive(Serialize, Deserialize)]
enum Request {
    /// With the whole environment.
    Start(CommandLine),
    Kill,
}

/// A warden answers in frames: one of these bytes, a length, and that many bytes.
const OUTPUT_FRAME: u8 = b'o';
const END_FRAME: u8 = b'e';

struct WardenHandle {
    child: Child,
    requests: Option<ChildStdin>,
    frames: BufReader<ChildStdout>,
}

impl WardenHandle {
    fn start() -> io::Result<Self> {
        let mut command = Command::new(OWN_PROGRAM);
        command.arg0("farm").args(["internal", "warden"]).env_clear();
        // Its own group keeps the terminal's Ctrl-C from it and from the tests.
        let mut child =
            command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let frames = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        Ok(Self { requests: child.stdin.take(), frames, child })
    }

    fn send(&mut self, request: &Request) -> io::Result<()> {
        let mut line = serde_json::to_vec(request)?;
        line.push(b'\n');
        self.requests.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(&line)
    }

    fn receive(&mut self, patience: Duration) -> io::Result<Option<(u8, Vec<u8>)>> {
        if self.frames.buffer().is_empty() {
            let mut readable = [PollFd::new(self.frames.get_ref(), PollFlags::IN)];
            let timeout = Timespec::try_from(patience).ok();
            if matches!(poll(&mut readable, timeout.as_ref()), Ok(0) | Err(rustix::io::Errno::INTR))
            {
                return Ok(None);
            }
        }
        let mut header = [0; 5];
        self.frames.read_exact(&mut header)?;
        let [kind, length @ ..] = header;
        let mut payload = vec![0; u32::from_le_bytes(length) as usize];
        self.frames.read_exact(&mut payload)?;
        Ok(Some((kind, payload)))
    }
}

impl Drop for WardenHandle {
    fn drop(&mut self) {
        // The end of its input tells it to clean up and leave. It may be writing, so read on.
        self.requests = None;
        let _ = io::copy(&mut self.frames, &mut io::sink());
        let _ = self.child.wait();
    }
}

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
    killed_at: Option<Instant>,
    _temporary: TempDir,
}

impl Supervisor {
    /// Empties `temporary` of what an earlier agent left.
    pub fn new(temporary: PathBuf) -> io::Result<Self> {
        let _ = std::fs::remove_dir_all(&temporary);
        std::fs::create_dir_all(&temporary)?;
        let own_program = std::env::current_exe()?.to_string_lossy().into();
        Ok(Self { temporary, own_program, idle: Mutex::default() })
    }

    /// `command.environment` goes on top of `environment`.
    pub fn start(
        &self,
        command: &CommandLine,
        environment: &Environment,
        fresh_cache: bool,
    ) -> io::Result<Supervised<'_>> {
        let temporary = TempDir::new_in(&self.temporary)?;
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
        let idle =
            idle.and_then(|mut warden| warden.child.try_wait().ok()?.is_none().then_some(warden));
        let mut warden = idle.map_or_else(WardenHandle::start, Ok)?;
        warden.send(&Request::Start(whole))?;
        Ok(Supervised {
            supervisor: self,
            warden: Some(warden),
            killed_at: None,
            _temporary: temporary,
        })
    }

    /// Runs a short command to its end.
    pub fn capture(
        &self,
        command: &CommandLine,
        environment: &Environment,
        fresh_cache: bool,
        limit: Duration,
    ) -> Result<Captured, String> {
        let started = self.start(command, environment, fresh_cache);
        let mut process = started.map_err(|e| format!("cannot start {}: {e}", command.program))?;
        let (deadline, mut output, mut killed) = (Instant::now() + limit, Vec::new(), false);
        let how = loop {
            if !killed && Instant::now() >= deadline {
                process.kill();
                killed = true;
            }
            match process.next(if killed { limit } else { deadline - Instant::now() }) {
                ProcessEvent::Output(bytes) if output.len() < MOST_CAPTURED_BYTES => {
                    output.extend(bytes)
                }
                ProcessEvent::Output(_) => {
                    return Err(format!("{} prints without end", command.program));
                }
                ProcessEvent::Quiet => {}
                ProcessEvent::Ended(end) => break end.how,
            }
        };
        let exit = how.exit(killed.then_some(limit))?;
        Ok(Captured { exit, output: String::from_utf8_lossy(&output).into() })
    }

    /// Lets the idle wardens go, so that an idle agent is one process.
    pub fn release_idle(&self) {
        let idle = std::mem::take(&mut *lock(&self.idle));
        drop(idle);
    }
}

impl Supervised<'_> {
    pub fn next(&mut self, patience: Duration) -> ProcessEvent {
        let lost = |error| {
            ProcessEvent::Ended(ProcessEnd::of(Termination::Failed(format!(
                "its warden was lost: {error}"
            ))))
        };
        let Some(warden) = &mut self.warden else { return lost(io::ErrorKind::BrokenPipe.into()) };
        match warden.receive(patience) {
            Ok(None) if self.killed_at.is_some_and(|at| at.elapsed() > WARDEN_PATIENCE) => {
                // One that was only stopped cleans up now. For one that is stuck, a thread waits.
                let _ = kill_process(Pid::from_child(&warden.child), Signal::CONT);
                let warden = self.warden.take();
                std::thread::spawn(move || drop(warden));
                lost(io::Error::other("it does not answer"))
            }
            Ok(None) => ProcessEvent::Quiet,
            Ok(Some((OUTPUT_FRAME, bytes))) => ProcessEvent::Output(bytes),
            Ok(Some((_, bytes))) => match serde_json::from_slice::<ProcessEnd>(&bytes) {
                Ok(end) => {
                    let warden = self.warden.take().filter(|_| end.how != Termination::Unkillable);
                    lock(&self.supervisor.idle).extend(warden);
                    ProcessEvent::Ended(end)
                }
                Err(error) => lost(error.into()),
            },
            Err(error) => lost(error),
        }
    }

    pub fn kill(&mut self) {
        self.killed_at.get_or_insert_with(Instant::now);
        // A warden that cannot be told is dead, which the next event will show.
        let _ = self.warden.as_mut().map(|warden| warden.send(&Request::Kill));
    }
}
