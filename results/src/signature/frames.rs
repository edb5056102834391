//! The frames of a backtrace that tell of its cause.

use farm_model::{Backtrace, Frame};
use regex::regex;

/// One frame alone is often a helper that many bugs end in.
const FRAMES: usize = 3;

/// Whether it is of a language's runtime or the OpenCL loader, which only pass a fault on.
fn is_bystander(frame: &Frame) -> bool {
    let modules =
        regex!(r"^(lib(c|pthread|stdc\+\+|c\+\+|c\+\+abi|gcc_s|unwind|OpenCL)[.-]|ld-|\[vdso)");
    let functions =
        regex!(r"^(<*(std|core|alloc|panic_abort|__gnu_cxx)::|_*rust_|__rustc|__cxa_|_start$)");
    frame.module.as_ref().is_some_and(|module| modules.is_match(module))
        || frame.function.as_ref().is_some_and(|function| functions.is_match(function))
}

/// The frames inside the test's last call, and the frame that made it.
fn split<'a>(frames: &'a [Frame], program: &str) -> (Vec<&'a Frame>, Option<&'a Frame>) {
    let mut telling = frames.iter().filter(|frame| !is_bystander(frame)).peekable();
    let is_called = |frame: &&Frame| frame.module.as_deref() != Some(program);
    (std::iter::from_fn(|| telling.next_if(is_called)).collect(), telling.next())
}

/// None if no frame has a name, since such stacks all look alike.
fn joined(frames: &[&Frame]) -> Option<String> {
    let has_name = frames.iter().any(|frame| frame.module.is_some());
    has_name.then(|| Vec::from_iter(frames.iter().map(|frame| frame.name())).join(" < "))
}

/// Its innermost calls. A crash in the test's own code has only that frame, which tests may share.
pub fn of_crash(backtrace: &Backtrace) -> Option<String> {
    match split(backtrace.frames(), &backtrace.program) {
        (called, own) if called.is_empty() => joined(&[own?]),
        // Only a call through a null pointer has a name and no module. Its caller tells which.
        (called, own) if called[0].module.is_none() && called[0].function.is_some() => {
            joined(&Vec::from_iter(called.into_iter().chain(own).take(FRAMES)))
        }
        // A kernel's code could be any test's, and the driver's frames around it are every kernel's.
        (called, _) if called[0].module.is_none() => None,
        (called, _) => joined(&called[..called.len().min(FRAMES)]),
    }
}

fn is_waiting(frames: &[Frame]) -> bool {
    let waits = regex!("wait|sleep|pause|poll|select|syscall|read$|recv");
    let mut innermost = frames.iter().take_while(|frame| is_bystander(frame));
    innermost.any(|frame| waits.is_match(&frame.name()))
}

/// The outermost calls, since a busy thread's innermost differ from one look to the next. A test
/// that is in its own code may just be slow.
pub fn of_hang(backtrace: &Backtrace) -> Option<String> {
    let outermost = |frames: &[Frame]| {
        let (called, _) = split(frames, &backtrace.program);
        let is_in_kernel = called.first().is_some_and(|frame| frame.module.is_none());
        joined(&called[called.len().saturating_sub(FRAMES)..]).filter(|_| !is_in_kernel)
    };
    let main = outermost(backtrace.frames())?;
    // The main thread waits in one way for a stuck compiler and for an endless kernel.
    let busy = backtrace.threads[1..].iter().filter(|thread| !is_waiting(&thread.frames));
    match busy.map(|thread| outermost(&thread.frames)).min() {
        None => Some(main),
        Some(busy) => Some(format!("{main}, with a thread in {}", busy?)),
    }
}
