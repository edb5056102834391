//! Holds a process still at the signal that would kill it, so that its stack can be read.
//!
//! The warden traces the threads of its child, and passes on every other signal at once. A process
//! that stops is let go, and stays stopped: that is how the unwinder, or a person's debugger, gets
//! to attach to it.

use farm_model::CommandLine;
use farm_state::Stamp;
use object::{Object, ObjectSection, ReadCache};
use rustix::process::Pid;
use std::collections::{BTreeSet, HashMap};
use std::ffi::c_int;
use std::fs::{self, File};

/// What a fault in a program raises.
const FAULTS: [c_int; 7] = [
    libc::SIGSEGV,
    libc::SIGABRT,
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGILL,
    libc::SIGTRAP,
    libc::SIGSYS,
];
/// Each costs two switches to the warden, and some drivers handle one for each division by zero.
const MOST_SIGNALS: u32 = 1000;

#[derive(Clone, Copy)]
pub struct Crash {
    pub thread: c_int,
    pub signal: c_int,
}

pub struct Tracer<'a> {
    main: c_int,
    /// Those that have been seen, and are still traced.
    threads: BTreeSet<c_int>,
    has_started: bool,
    /// Its next program is known to have no sanitizer, so it need not stand still while that is asked.
    is_plain: bool,
    signals: u32,
    programs: &'a mut Programs,
    pub crash: Option<Crash>,
    /// Why its threads are let go.
    pub excuse: Option<&'static str>,
}

/// Whether each program has a sanitizer, by its file's stamp.
#[derive(Default)]
pub struct Programs(HashMap<Stamp, Option<bool>>);

fn ptrace(request: c_int, thread: c_int, data: usize) -> bool {
    // SAFETY: of the requests made here, only one writes, and its `data` points to room for that.
    unsafe { libc::ptrace(request as _, thread, 0_usize, data) != -1 }
}

fn is_group_stop(thread: c_int) -> bool {
    let mut info = std::mem::MaybeUninit::<libc::siginfo_t>::uninit();
    !ptrace(libc::PTRACE_GETSIGINFO as c_int, thread, info.as_mut_ptr() as usize)
}

impl<'a> Tracer<'a> {
    pub fn new(main: Pid, command: &CommandLine, programs: &'a mut Programs) -> Self {
        let (threads, has_started, signals, crash, excuse) = Default::default();
        let is_plain = command.program.starts_with('/')
            && !command.environment.contains_key("LD_PRELOAD")
            && programs.has_sanitizer(&command.program) == Some(false);
        let main = main.as_raw_pid();
        Self { main, threads, has_started, is_plain, signals, programs, crash, excuse }
    }

    /// Why a crash has gone unseen.
    pub fn why_unseen(&self) -> &'static str {
        match self.has_started {
            false => "this system does not allow ptrace",
            true => self.excuse.unwrap_or("the signal gave no chance to read its stack"),
        }
    }

    pub fn has_let_go(&self) -> bool {
        self.threads.is_empty()
    }

    pub fn forget(&mut self, thread: c_int) {
        self.threads.remove(&thread);
    }

    /// Sets a traced thread going again. `status` is what `wait` has said of its stop.
    pub fn resume(&mut self, thread: c_int, status: c_int) {
        let (signal, event) = (libc::WSTOPSIG(status), status >> 16);
        let is_new = self.threads.insert(thread);
        let is_start = !self.has_started && signal == libc::SIGTRAP;
        let passed_on = match signal {
            _ if is_start || event == libc::PTRACE_EVENT_EXEC => {
                self.take_program(thread);
                0
            }
            _ if event != 0 => 0,
            libc::SIGSTOP | libc::SIGTSTP | libc::SIGTTIN | libc::SIGTTOU
                if is_group_stop(thread) =>
            {
                self.excuse.get_or_insert("it had been stopped, and was not watched after that");
                0
            }
            // A new thread begins with one.
            libc::SIGSTOP if is_new => 0,
            _ if FAULTS.contains(&signal) && self.would_die_of(thread, signal) => {
                self.crash.get_or_insert(Crash { thread, signal });
                libc::SIGSTOP
            }
            _ => {
                self.signals += 1;
                if self.signals > MOST_SIGNALS {
                    self.excuse.get_or_insert(
                        "it handles so many signals that watching it would slow it down",
                    );
                }
                signal
            }
        };
        let request = if self.excuse.is_some() { libc::PTRACE_DETACH } else { libc::PTRACE_CONT };
        ptrace(request as c_int, thread, passed_on as usize);
        self.threads.retain(|other| self.excuse.is_none() || *other != thread);
    }

    fn take_program(&mut self, thread: c_int) {
        if thread != self.main {
            return;
        }
        (self.has_started, self.threads) = (true, [thread].into());
        let options = libc::PTRACE_O_TRACECLONE | libc::PTRACE_O_TRACEEXEC;
        ptrace(libc::PTRACE_SETOPTIONS as c_int, thread, options as usize);
        // LeakSanitizer traces its own process at exit, and fails the test if it cannot.
        let mut has_one = || self.programs.has_sanitizer(&format!("/proc/{thread}/exe"));
        if !std::mem::take(&mut self.is_plain)
            && (has_one() == Some(true) || preloads_sanitizer(thread))
        {
            self.excuse = Some("it runs with a sanitizer, which prints its own");
        }
    }

    /// False for a process that the test has cloned.
    fn would_die_of(&self, thread: c_int, signal: c_int) -> bool {
        let Ok(status) = fs::read_to_string(format!("/proc/{}/task/{thread}/status", self.main))
        else {
            return false;
        };
        let masks = status
            .lines()
            .filter_map(|line| line.strip_prefix("SigCgt:").or(line.strip_prefix("SigIgn:")));
        masks
            .filter_map(|mask| u64::from_str_radix(mask.trim(), 16).ok())
            .all(|mask| mask >> (signal - 1) & 1 == 0)
    }
}

impl Programs {
    /// None if it cannot be read as a program, as a script cannot.
    fn has_sanitizer(&mut self, path: &str) -> Option<bool> {
        *self.0.entry(Stamp::of(path.as_ref())?).or_insert_with(|| {
            // This table names both the libraries that it needs and the functions that it exports.
            let data = ReadCache::new(File::open(path).ok()?);
            let program = object::File::parse(&data).ok()?;
            let names = program.section_by_name(".dynstr").and_then(|names| names.data().ok());
            let names = String::from_utf8_lossy(names.unwrap_or_default());
            let marks = ["__asan_init", "__lsan_init", "__hwasan_init", "liblsan"];
            Some(marks.iter().any(|mark| names.contains(mark)))
        })
    }
}

fn preloads_sanitizer(process: c_int) -> bool {
    let environment = fs::read(format!("/proc/{process}/environ")).unwrap_or_default();
    let variables = String::from_utf8_lossy(&environment);
    let mut preloads = variables.split('\0').filter_map(|pair| pair.strip_prefix("LD_PRELOAD="));
    preloads.any(|libraries| libraries.contains("asan") || libraries.contains("lsan"))
}
