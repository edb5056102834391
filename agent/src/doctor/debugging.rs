//! Whether a crash would have a backtrace here, and whether the wrappers can start.

use super::Finding;
use crate::process::{POLL_INTERVAL, ProcessEvent, Supervisor, Unwinder};
use crate::{Config, internal};

pub fn examine(config: &Config, supervisor: &Supervisor) -> Vec<Finding> {
    let thing = "backtraces";
    let backtraces = match config.unwinder() {
        Err(cause) if config.backtraces == Some(false) => Finding::ok(thing, cause),
        Err(cause) => Finding::warning(thing, cause, "without it, a crash names only its signal"),
        unwinder => match trial(supervisor, unwinder) {
            None => Finding::ok(thing, "a process that crashed on purpose had one"),
            Some(cause) => Finding::warning(
                thing,
                cause,
                "set kernel.yama.ptrace_scope to 0 or 1, and let a container's seccomp profile allow ptrace",
            ),
        },
    };
    let wrappers = config.wrappers.iter().map(|(name, wrapper)| {
        let (thing, program) =
            (format!("the wrapper {name}"), wrapper.command.first().map_or("", |word| word));
        match which::which(program) {
            Ok(path) => Finding::ok(thing, format!("runs {}", path.display())),
            Err(_) => Finding::problem(
                thing,
                format!("{program} is no program here"),
                "install it, or correct its path",
            ),
        }
    });
    [backtraces].into_iter().chain(wrappers).collect()
}

/// Why a crash has no backtrace, if it has none.
fn trial(supervisor: &Supervisor, unwinder: Unwinder) -> Option<String> {
    let command = internal::command(&supervisor.own_program, &["crash"]);
    let mut process =
        match supervisor.start(&command, &Default::default(), false, Vec::new(), unwinder) {
            Ok(process) => process,
            Err(error) => return Some(format!("cannot start a process: {error}")),
        };
    loop {
        if let ProcessEvent::Ended(end) = process.next(POLL_INTERVAL) {
            return end.backtrace().missing;
        }
    }
}
