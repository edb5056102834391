//! The warden's own process: runs one command at a time for the agent, and leaves nothing of it.

use super::spawn::spawn;
use super::stopwatch::{POLL_INTERVAL, Stopwatch};
use super::tracer::{Programs, Tracer};
use super::unwinder::read_stacks;
use super::{DEATH_PATIENCE, END_FRAME, OUTPUT_FRAME, STOP_PATIENCE, kill_descendants};
use super::{ProcessEnd, Request, Termination, Unwinder};
use farm_model::CommandLine;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Resource, Rlimit, Signal};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use std::fs::File;
use std::io::{self, BufRead, BufReader, PipeReader, Read, Write};
use std::os::fd::{AsFd, FromRawFd};
use std::time::{Duration, Instant};

struct Warden {
    requests: BufReader<File>,
    frames: File,
    /// Readable when a child has ended.
    signals: File,
    buffer: Vec<u8>,
    agent_is_gone: bool,
}

pub fn run() -> io::Result<()> {
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    // A crash is a result here, and its core file would only be slow litter in the suite's folder.
    let maximum = rustix::process::getrlimit(Resource::Core).maximum;
    rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum })?;
    let mut warden = Warden {
        requests: BufReader::new(io::stdin().as_fd().try_clone_to_owned()?.into()),
        frames: io::stdout().as_fd().try_clone_to_owned()?.into(),
        signals: take_signals()?,
        buffer: vec![0; 5 + (64 << 10)],
        agent_is_gone: false,
    };
    let mut programs = Programs::default();
    while !warden.agent_is_gone {
        if let Some(Request::Start(command, cores, unwinder)) = warden.read_request() {
            let end = match start(&command, &cores, unwinder.is_ok()) {
                Ok((pid, output)) => {
                    warden.watch(pid, output, Tracer::new(pid, &command, &mut programs), &unwinder)
                }
                Err(e) => ProcessEnd::of(Termination::Failed(format!(
                    "cannot start {}: {e}",
                    command.program
                ))),
            };
            let payload = serde_json::to_vec(&end)?;
            let length = (payload.len() as u32).to_le_bytes();
            warden.agent_is_gone |=
                warden.frames.write_all(&[&[END_FRAME], &length[..], &payload].concat()).is_err();
        }
    }
    Ok(())
}

fn start(line: &CommandLine, cores: &[usize], is_traced: bool) -> io::Result<(Pid, PipeReader)> {
    let (output, input) = io::pipe()?;
    let all = if cores.is_empty() { None } else { sched_getaffinity(None).ok() };
    if all.is_some() {
        let mut set = CpuSet::new();
        cores.iter().for_each(|core| set.set(*core));
        // The child inherits it. If the cores have been taken from the agent, it may use any.
        let _ = sched_setaffinity(None, &set);
    }
    // SAFETY: a warden has one thread.
    let pid = unsafe { spawn(line, input.as_fd(), is_traced) };
    all.map(|all| sched_setaffinity(None, &all));
    let pid = pid?;
    rustix::fs::fcntl_setfl(&output, rustix::fs::OFlags::NONBLOCK)?;
    Ok((pid, output))
}

impl Warden {
    fn read_request(&mut self) -> Option<Request> {
        let mut line = String::new();
        let request = self.requests.read_line(&mut line).ok().and(serde_json::from_str(&line).ok());
        self.agent_is_gone |= request.is_none();
        request
    }

    fn watch(
        &mut self,
        pid: Pid,
        output: PipeReader,
        mut tracer: Tracer,
        unwinder: &Unwinder,
    ) -> ProcessEnd {
        let mut output = Some(output);
        let (mut end, mut stacks, mut unwinding, mut crash) = (None, None, Duration::ZERO, None);
        let (mut stopping_since, mut dying_since) = (None::<Stopwatch>, None::<Stopwatch>);
        loop {
            let has_children = reap(pid, &mut end, &mut tracer);
            let overdue =
                dying_since.as_mut().is_some_and(|since| since.elapsed() > DEATH_PATIENCE);
            if !has_children || overdue {
                end.take_if(|_| has_children);
                break;
            }
            if tracer.crash.is_some() && stopping_since.is_none() && dying_since.is_none() {
                (stopping_since, crash) = (Some(Stopwatch::start()), tracer.crash);
            }
            if let Some(since) =
                stopping_since.as_mut().filter(|_| dying_since.is_none() && end.is_none())
                && (tracer.has_let_go() || since.elapsed() > STOP_PATIENCE)
            {
                let (start, thread) = (Instant::now(), crash.map(|crash| crash.thread));
                let read = |path: std::path::PathBuf| read_stacks(&path, pid.as_raw_pid(), thread);
                stacks = Some(unwinder.clone().and_then(read));
                (unwinding, dying_since) = (start.elapsed(), Some(Stopwatch::start()));
            }
            if end.is_some() || dying_since.is_some() || self.agent_is_gone {
                dying_since.get_or_insert_with(Stopwatch::start);
                let _ = rustix::process::kill_process_group(pid, Signal::KILL);
                kill_descendants(rustix::process::getpid());
            }
            let is_ending = stopping_since.is_some() || dying_since.is_some();
            let [signalled, asked, printed] = self.wait(output.as_ref(), is_ending);
            if signalled {
                let _ = self.signals.read(&mut self.buffer);
            }
            match asked.then(|| self.read_request()) {
                Some(Some(Request::UnwindAndKill)) => {
                    let _ = rustix::process::kill_process(pid, Signal::STOP);
                    stopping_since = Some(Stopwatch::start());
                }
                Some(_) => dying_since = Some(Stopwatch::start()),
                None => {}
            }
            if printed {
                self.relay(&mut output);
            }
        }
        // Every writer is dead, so the pipe holds all that is left.
        while self.relay(&mut output) {}
        let mut end = end.unwrap_or(ProcessEnd::of(Termination::Unkillable));
        if let Some(crash) = crash.filter(|_| end.how != Termination::Unkillable) {
            (end.how, end.has_crashed) = (Termination::Signal(crash.signal), true);
        }
        let unseen = || Err(unwinder.clone().err().unwrap_or(tracer.why_unseen().into()));
        let is_signal = matches!(end.how, Termination::Signal(_));
        ProcessEnd { stacks: stacks.or(is_signal.then(unseen)), unwinding, ..end }
    }

    /// Waits for a signal, a request or output.
    fn wait(&self, output: Option<&PipeReader>, dying: bool) -> [bool; 3] {
        if !dying && !self.requests.buffer().is_empty() {
            return [false, true, false];
        }
        let signals = self.signals.as_fd();
        let requests = Some(self.requests.get_ref().as_fd()).filter(|_| !dying);
        let sources = [Some(signals), requests, output.map(AsFd::as_fd)];
        let mut ready =
            sources.map(|fd| PollFd::from_borrowed_fd(fd.unwrap_or(signals), PollFlags::IN));
        let _ = poll(&mut ready, Timespec::try_from(POLL_INTERVAL).ok().filter(|_| dying).as_ref());
        std::array::from_fn(|i| sources[i].is_some() && !ready[i].revents().is_empty())
    }

    /// Passes on what the pipe holds. Returns whether it held anything.
    fn relay(&mut self, output: &mut Option<PipeReader>) -> bool {
        match output.as_mut().map(|pipe| pipe.read(&mut self.buffer[5..])) {
            Some(Ok(length @ 1..)) => {
                self.buffer[0] = OUTPUT_FRAME;
                self.buffer[1..5].copy_from_slice(&(length as u32).to_le_bytes());
                self.agent_is_gone |= self.frames.write_all(&self.buffer[..5 + length]).is_err();
                true
            }
            Some(Ok(0)) => output.take().is_none(),
            Some(Err(_)) | None => false,
        }
    }
}

/// Collects ended children, noting the end of `main`, and sets traced threads going. Returns whether
/// any child is left.
fn reap(main: Pid, end: &mut Option<ProcessEnd>, tracer: &mut Tracer) -> bool {
    loop {
        let mut status = 0;
        // SAFETY: all zeroes is a valid rusage, and both pointers are to live locals.
        let (pid, usage) = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            (libc::wait4(-1, &mut status, libc::WNOHANG | libc::__WALL, &mut usage), usage)
        };
        if pid <= 0 {
            return pid == 0;
        }
        if libc::WIFSTOPPED(status) {
            tracer.resume(pid, status);
            continue;
        }
        tracer.forget(pid);
        if pid == main.as_raw_pid() {
            let time = |t: libc::timeval| Duration::new(t.tv_sec as u64, t.tv_usec as u32 * 1000);
            let how = match libc::WIFEXITED(status) {
                true => Termination::Code(libc::WEXITSTATUS(status)),
                false => Termination::Signal(libc::WTERMSIG(status)),
            };
            *end = Some(ProcessEnd {
                cpu_time: time(usage.ru_utime) + time(usage.ru_stime),
                peak_memory_bytes: usage.ru_maxrss as u64 * 1024,
                ..ProcessEnd::of(how)
            });
        }
    }
}

/// Turns the end of a child into input. Polite signals are swallowed: only the agent ends a warden.
fn take_signals() -> io::Result<File> {
    // SAFETY: sigemptyset initialises the set before the other calls read it, and a new descriptor
    // has no other owner.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        for signal in [libc::SIGCHLD, libc::SIGTERM, libc::SIGINT, libc::SIGHUP] {
            libc::sigaddset(&mut set, signal);
        }
        libc::sigprocmask(libc::SIG_SETMASK, &set, std::ptr::null_mut());
        match libc::signalfd(-1, &set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
            -1 => Err(io::Error::last_os_error()),
            fd => Ok(File::from_raw_fd(fd)),
        }
    }
}
