//! Starts a warden's child without copying the warden.
//!
//! The child needs calls that `posix_spawn` lacks, so the standard library would fork. That copies
//! the page tables, and makes the warden fault on each page that it then writes: for a test that
//! does little, half as much again as the test itself costs.

use farm_model::CommandLine;
use rustix::process::Pid;
use std::ffi::{CString, c_char, c_int, c_void};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::ptr;

/// For `execvp`, which also copies the pointers to the arguments there.
const STACK_BYTES: usize = 64 << 10;

unsafe extern "C" {
    static mut environ: *const *const c_char;
}

struct ChildSetup {
    arguments: *const *const c_char,
    directory: *const c_char,
    input: RawFd,
    output: RawFd,
    is_traced: bool,
    /// Set by a child that could not become the program.
    error: c_int,
}

fn c_strings(
    texts: impl Iterator<Item = String>,
) -> io::Result<(Vec<CString>, Vec<*const c_char>)> {
    let strings = texts.map(CString::new).collect::<Result<Vec<_>, _>>()?;
    let pointers = strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect();
    Ok((strings, pointers))
}

/// The child has a session of its own, and dies with the caller. If it is traced, it stops as soon as
/// it has become the program.
///
/// # Safety
/// The process must have one thread, since its environment is swapped meanwhile.
pub unsafe fn spawn(line: &CommandLine, output: BorrowedFd, is_traced: bool) -> io::Result<Pid> {
    let words = [&line.program].into_iter().chain(&line.arguments).cloned();
    let (_words, arguments) = c_strings(words)?;
    let variables = line.environment.iter().map(|(name, value)| format!("{name}={value}"));
    let (_variables, environment) = c_strings(variables)?;
    let (directory, nothing) = (CString::new(line.directory.as_str())?, File::open("/dev/null")?);
    let mut setup = ChildSetup {
        arguments: arguments.as_ptr(),
        directory: directory.as_ptr(),
        input: nothing.as_raw_fd(),
        output: output.as_raw_fd(),
        is_traced,
        error: 0,
    };
    let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / size_of::<u128>() + arguments.len());
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: this thread is the only one, and stands still until the child has executed or ended.
    // So the child has the stack, `setup` and all that it points to for itself.
    let pid = unsafe {
        let own = environ;
        environ = environment.as_ptr();
        let pid = libc::clone(become_program, top.cast(), flags, (&raw mut setup).cast());
        environ = own;
        pid
    };
    let pid = Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)?;
    if setup.error != 0 {
        rustix::process::waitpid(Some(pid), rustix::process::WaitOptions::empty())?;
        return Err(io::Error::from_raw_os_error(setup.error));
    }
    Ok(pid)
}

extern "C" fn become_program(setup: *mut c_void) -> c_int {
    // SAFETY: `spawn` passes a live `ChildSetup`. These calls neither allocate nor take a lock, and the
    // child's signal handling and descriptors are its own.
    unsafe {
        let setup = &mut *setup.cast::<ChildSetup>();
        let mut no_signals = std::mem::zeroed();
        libc::sigemptyset(&mut no_signals);
        let is_ready = libc::setsid() != -1
            && libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) != -1
            && libc::chdir(setup.directory) != -1
            && libc::dup2(setup.input, libc::STDIN_FILENO) != -1
            && libc::dup2(setup.output, libc::STDOUT_FILENO) != -1
            && libc::dup2(setup.output, libc::STDERR_FILENO) != -1
            // Rust ignores this one, which programs do not expect to inherit.
            && libc::signal(libc::SIGPIPE, libc::SIG_DFL) != libc::SIG_ERR
            && libc::sigprocmask(libc::SIG_SETMASK, &no_signals, ptr::null_mut()) != -1;
        if is_ready && setup.is_traced {
            // Where Yama allows only ancestors to attach, this lets the warden's unwinder do so too.
            libc::prctl(libc::PR_SET_PTRACER, libc::getppid() as libc::c_ulong);
            libc::ptrace(libc::PTRACE_TRACEME, 0, 0_usize, 0_usize);
        }
        if is_ready {
            libc::execvp(*setup.arguments, setup.arguments);
        }
        setup.error = *libc::__errno_location();
        libc::_exit(127)
    }
}
