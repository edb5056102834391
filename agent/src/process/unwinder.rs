//! Reads a stopped process's stacks with elfutils' `eu-stack`, and makes a backtrace of its text.

use crate::host;
use farm_model::{Backtrace, Frame, Thread, text};
use serde::{Deserialize, Serialize};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

pub const UNWINDER: &str = "eu-stack";
/// The debug information of a compiler takes seconds to read.
pub const UNWINDER_PATIENCE: Duration = Duration::from_secs(20);
const MOST_FRAMES: usize = 96;
const MOST_THREADS: usize = 64;
const NAME_CHARACTERS: usize = 300;

/// What the unwinder has printed. The warden leaves the reading to the agent, to stay small.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stacks {
    program: String,
    text: String,
    /// The threads that wait for a lock, a condition or a semaphore.
    waiting: Vec<String>,
}

/// Of the thread that has crashed, or else of all.
pub fn read_stacks(unwinder: &Path, process: i32, crashed: Option<i32>) -> Result<Stacks, String> {
    let program = std::fs::read_link(format!("/proc/{process}/exe")).unwrap_or_default();
    let mut command = Command::new(unwinder);
    command.args(["--activation", "--build-id", "--inlines", "--module", "--raw", "--source"]);
    command.args(["-n", &MOST_FRAMES.to_string(), "-p", &crashed.unwrap_or(process).to_string()]);
    command.args(crashed.map(|_| "-1")).stdin(Stdio::null());
    // SAFETY: `alarm` may be called between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::alarm(UNWINDER_PATIENCE.as_secs() as u32);
            Ok(())
        });
    }
    let done = command.output().map_err(|error| format!("cannot start {UNWINDER}: {error}"))?;
    let text = String::from_utf8_lossy(&done.stdout).into_owned();
    if text.lines().any(|line| line.starts_with('#')) {
        let program = file_name(&program.to_string_lossy());
        return Ok(Stacks { program, text, waiting: futex_waiters(process) });
    }
    let said = String::from_utf8_lossy(&done.stderr);
    Err(match said.lines().next() {
        _ if done.status.code().is_none() => {
            format!("{UNWINDER} has crashed, or took over {}", text::duration(UNWINDER_PATIENCE))
        }
        line => format!(
            "the unwinder failed: {}",
            text::shorten(line.unwrap_or_default(), NAME_CHARACTERS)
        ),
    })
}

/// A stripped C library has no name for the code in which they wait, so the kernel is asked.
fn futex_waiters(process: i32) -> Vec<String> {
    let threads = host::entries(Path::new(&format!("/proc/{process}/task"))).unwrap_or_default();
    let waits = |thread: &&PathBuf| {
        let call = std::fs::read_to_string(thread.join("syscall"));
        call.is_ok_and(|call| call.starts_with(&format!("{} ", libc::SYS_futex)))
    };
    threads.iter().filter(waits).map(|thread| file_name(&thread.to_string_lossy())).collect()
}

fn file_name(path: &str) -> String {
    path.rsplit('/').next().unwrap_or(path).trim_end_matches(" (deleted)").into()
}

/// Without parameters, and without the hash that changes with each build of Rust code.
fn demangled(symbol: &str) -> String {
    let symbol = symbol.split('@').next().unwrap_or(symbol);
    let rust = rustc_demangle::try_demangle(symbol).map(|name| format!("{name:#}"));
    let cpp = || {
        let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
        let name = cpp_demangle::Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"))?;
        name.demangle_with_options(&options).ok()
    };
    text::shorten(&rust.ok().or_else(cpp).unwrap_or(symbol.into()), NAME_CHARACTERS).into()
}

impl Stacks {
    pub fn backtrace(&self, is_crash: bool) -> Backtrace {
        let mut threads: Vec<Thread> = Vec::new();
        for text in self.text.split("\nTID ") {
            let mut frames = frames(text, is_crash);
            let waits = self.waiting.iter().any(|id| text.starts_with(&format!("{id}:")));
            if let Some(innermost) = frames.first_mut().filter(|_| waits) {
                innermost.function.get_or_insert("a futex wait".into());
            }
            match threads.iter_mut().skip(1).find(|thread| thread.frames == frames) {
                Some(same) => same.count += 1,
                None => threads.extend((!frames.is_empty()).then_some(Thread { frames, count: 1 })),
            }
        }
        threads.truncate(MOST_THREADS);
        Backtrace { program: self.program.clone(), threads, missing: None }
    }
}

/// A frame is `#N ADDRESS MARK FUNCTION - MODULE`, and then indented lines for its offset and source.
fn frames(text: &str, is_crash: bool) -> Vec<Frame> {
    let (mut frames, mut last_address) = (Vec::<Frame>::new(), "");
    for line in text.lines() {
        if let Some((_, rest)) = line.split_once(" 0x").filter(|_| line.starts_with('#')) {
            let (address, rest) = rest.split_at(rest.find(' ').unwrap_or(rest.len()));
            let (mark, rest) = rest.split_at_checked(4).unwrap_or_default();
            // A frame that made no call was interrupted by a signal. A handler that raises its
            // signal again, as LLVM's does, is no part of the crash.
            if is_crash && mark.trim().is_empty() && address != last_address {
                frames.clear();
            }
            last_address = address;
            let (function, module) = rest.split_once(" - ").unwrap_or((rest, ""));
            let named = |name: &str| Some(name.trim().to_owned()).filter(|name| !name.is_empty());
            let is_null = address.bytes().all(|digit| digit == b'0');
            let null = is_null.then(|| "a call through a null pointer".into());
            frames.push(Frame {
                function: named(function).map(|symbol| demangled(&symbol)).or(null),
                module: named(module).map(|path| file_name(&path)),
                ..Frame::default()
            });
        } else if let Some((frame, detail)) = frames.last_mut().zip(line.strip_prefix("    ")) {
            match detail.rsplit_once("+0x").filter(|_| detail.starts_with('[')) {
                Some((_, offset)) => frame.offset = u64::from_str_radix(offset, 16).unwrap_or(0),
                None => {
                    let mut parts = detail.split(':');
                    frame.file =
                        parts.next().map(|file| text::shorten(file, NAME_CHARACTERS).into());
                    frame.line = parts.next().and_then(|line| line.parse().ok());
                }
            }
        }
    }
    frames
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::id;
    use std::sync::mpsc::channel;

    fn lines(text: &str, is_crash: bool) -> Vec<String> {
        let (program, waiting) = ("test_api".into(), vec!["9".into()]);
        Stacks { program, text: text.into(), waiting }.backtrace(is_crash).lines()
    }

    #[test]
    fn a_crash_begins_where_its_signal_struck() {
        let text = "TID 7:
#0  0x00007f0000000010     raise - /lib/libc.so.6
#1  0x00007f0000000020 - 1 _ZN4llvm3sys13SignalHandlerEi - /lib/libLLVM.so.1
#2  0x00007f0000000030     _ZN4pocl4copyEPvm - /lib/libpocl.so.2 (deleted)
    [ab12]@0x7f0000000000+0x30
    copy.cc:41:7
#3  0x00007f0000000040 - 1 - /lib/libpocl.so.2
    [ab12]@0x7f0000000000+0x3f
";
        let expected = [
            "backtrace:",
            "  #0  pocl::copy (libpocl.so.2) at copy.cc:41",
            "  #1  libpocl.so.2+0x3f",
        ];
        assert_eq!(lines(text, true), expected);
    }

    #[test]
    fn a_null_pointer_is_not_taken_for_a_kernel() {
        let at = |address| lines(&format!("TID 7:\n#0  0x{address}    \n"), true).remove(1);
        assert_eq!(at("0000000000000000"), "  #0  a call through a null pointer");
        assert_eq!(at("00007f0000000010"), "  #0  code made at run time");
    }

    #[test]
    fn a_waiting_thread_is_told_from_a_busy_one_without_symbols() {
        let thread = |id| format!("\nTID {id}:\n#0  0x00007f0000000010     - /lib/libc.so.6");
        let shown = lines(&format!("PID 9 - process{}{}", thread(9), thread(90)), false);
        assert_eq!(
            [&shown[1], &shown[3]],
            ["  #0  a futex wait (libc.so.6)", "  #0  libc.so.6+0x0"]
        );
    }

    #[test]
    fn the_kernel_names_the_threads_that_wait() {
        let (own_id, (sender, receiver)) = (|| rustix::thread::gettid().to_string(), channel());
        std::thread::spawn(move || (sender.send(own_id()), std::thread::park()));
        let (parked, waiters) = (receiver.recv().unwrap(), || futex_waiters(id() as i32));
        let found = std::iter::repeat_with(waiters).take(100_000).find(|ids| ids.contains(&parked));
        assert!(!found.expect("it parks").contains(&own_id()));
    }

    #[test]
    fn equal_threads_of_a_hang_are_shown_once() {
        let thread = |id| format!("TID {id}:\n#0  0x00007f0000000010     wait - /lib/libc.so.6\n");
        let expected = [
            "backtrace of the main thread:",
            "  #0  wait (libc.so.6)",
            "backtrace of 2 other threads:",
            "  #0  wait (libc.so.6)",
        ];
        assert_eq!(lines(&[1, 2, 3].map(thread).concat(), false), expected);
    }
}
