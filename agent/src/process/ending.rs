//! How a process ended, and whether that says anything of its tests.

use super::unwinder::Stacks;
use farm_model::Backtrace;
use farm_suites::Exit;
use serde::{Deserialize, Serialize};
use std::time::Duration;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProcessEnd {
    pub how: Termination,
    pub cpu_time: Duration,
    pub peak_memory_bytes: u64,
    /// Present if it crashed or was killed at its time limit, with the cause if they were not read.
    pub stacks: Option<Result<Stacks, String>>,
    /// How long it stood still for that.
    pub unwinding: Duration,
    /// It was held at a signal that would have killed it, before anyone asked for its end.
    pub has_crashed: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Termination {
    Code(i32),
    Signal(i32),
    /// Killed, and still there: stuck in the kernel.
    Unkillable,
    /// The lab's fault: it could not be started.
    Failed(String),
    /// The lab's fault: its warden died or stopped answering.
    Lost(String),
}

impl ProcessEnd {
    pub(super) fn of(how: Termination) -> Self {
        let (cpu_time, peak_memory_bytes, stacks, unwinding, has_crashed) = Default::default();
        Self { how, cpu_time, peak_memory_bytes, stacks, unwinding, has_crashed }
    }

    /// `killed_at` is the time limit, if that has run out. It may have while a crash was looked at.
    pub fn exit(&self, killed_at: Option<Duration>) -> Result<Exit, String> {
        match (&self.how, killed_at.filter(|_| !self.has_crashed)) {
            (Termination::Signal(signal), None) if self.how.is_from_outside() => {
                Err(format!("{} from outside farm", Exit::Signal(*signal).describe()))
            }
            (Termination::Signal(libc::SIGXFSZ), _) => {
                Err("it ran into the agent's limit on file size".into())
            }
            (Termination::Failed(cause), _) => Err(cause.clone()),
            (Termination::Lost(cause), _) => Err(format!("its warden was lost: {cause}")),
            (Termination::Code(code), _) => Ok(Exit::Code(*code)),
            (_, Some(limit)) => Ok(Exit::TimedOut(limit)),
            (Termination::Signal(signal), None) => Ok(Exit::Signal(*signal)),
            (Termination::Unkillable, None) => Err("the process cannot be killed".into()),
        }
    }

    /// For the crash or the hang that a test has ended in.
    pub fn backtrace(&self) -> Backtrace {
        match &self.stacks {
            Some(Ok(stacks)) => stacks.backtrace(self.has_crashed),
            Some(Err(why)) => Backtrace::missing(why),
            None => Backtrace::missing("the process exited by itself"),
        }
    }
}

impl Termination {
    /// No fault of a driver's raises these signals: a person or an init system does.
    pub fn is_from_outside(&self) -> bool {
        matches!(self, Self::Signal(libc::SIGTERM | libc::SIGHUP | libc::SIGINT))
    }
}
