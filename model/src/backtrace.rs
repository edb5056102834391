//! Where a process was when it crashed or ran out of time.

use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Backtrace {
    /// The module that is the test's own program.
    pub program: String,
    /// Of a crash, the thread that crashed. Of a hang, every thread, the main one first.
    pub threads: Vec<Thread>,
    /// Why there is no thread.
    pub missing: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Thread {
    /// Innermost first.
    pub frames: Vec<Frame>,
    /// How many threads have just these frames.
    pub count: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Frame {
    pub function: Option<String>,
    /// The file name of its program or library. Code that was made at run time has none.
    pub module: Option<String>,
    /// From the start of the module, as `addr2line` takes it.
    pub offset: u64,
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl Backtrace {
    pub fn missing(why: impl Into<String>) -> Self {
        Self { missing: Some(why.into()), ..Self::default() }
    }

    /// Of its first thread.
    pub fn frames(&self) -> &[Frame] {
        self.threads.first().map_or(&[], |thread| &thread.frames)
    }

    /// As text, one frame a line.
    pub fn lines(&self) -> Vec<String> {
        let mut lines =
            Vec::from_iter(self.missing.iter().map(|why| format!("no backtrace: {why}")));
        for (place, Thread { frames, count }) in self.threads.iter().enumerate() {
            lines.push(match (place, count) {
                (0, _) if self.threads.len() == 1 => "backtrace:".into(),
                (0, _) => "backtrace of the main thread:".into(),
                (_, 1) => "backtrace of another thread:".into(),
                _ => format!("backtrace of {count} other threads:"),
            });
            lines.extend((0..).zip(frames).map(|(depth, frame)| format!("  #{depth:<2} {frame}")));
        }
        lines
    }
}

impl Frame {
    /// Its function, or else its place in its module.
    pub fn name(&self) -> String {
        match (&self.function, &self.module) {
            (Some(function), _) => function.clone(),
            (None, Some(module)) => format!("{module}+{:#x}", self.offset),
            (None, None) => "code made at run time".into(),
        }
    }
}

/// `pocl_exec_command (libpocl.so.2) at common.c:412`.
impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())?;
        if let Some(module) = self.function.as_ref().and(self.module.as_ref()) {
            write!(f, " ({module})")?;
        }
        self.file.iter().try_for_each(|file| write!(f, " at {file}"))?;
        self.line.iter().try_for_each(|line| write!(f, ":{line}"))
    }
}
