//! One-line reasons for outcomes, from a process's output and from how it ended.

use crate::{Captured, Exit};
use farm_model::{Outcome, Reading, text};
use regex::regex;

/// A line of output, cut to the size of a reason.
pub fn quote(line: &str) -> String {
    text::shorten(line.trim(), 300).into_owned()
}

/// Keeps the few lines of a test's output that may explain its outcome.
#[derive(Default)]
pub struct ReasonLines {
    error: Option<String>,
    /// Drivers and negative tests speak of errors that are none, so these lines rank second.
    hint: Option<String>,
    last: String,
}

impl ReasonLines {
    pub fn note(&mut self, line: &str) {
        let hint = regex!("(?i-u)error|fail|mismatch|assert|unable to|out of range");
        let line = line.trim();
        if line.is_empty() {
            return;
        }
        if self.error.is_none() {
            // Tests that list a device's properties print this one, and mean no error by it.
            let says = |words: &dyn Fn(&str) -> bool| line.split("_ERROR_CORRECTION").any(words);
            if says(&|text| text.contains("ERROR") || text.contains("FAIL")) {
                self.error = Some(quote(line));
            } else if self.hint.is_none() && says(&|text| hint.is_match(text)) {
                self.hint = Some(quote(line));
            }
        }
        line.clone_into(&mut self.last);
    }

    /// The first line that reads like an error.
    pub fn error(&self) -> Option<String> {
        self.error.clone().or_else(|| self.hint.clone())
    }

    pub fn last(&self) -> Option<String> {
        (!self.last.is_empty()).then(|| quote(&self.last))
    }

    pub fn best(&self) -> Option<String> {
        self.error().or_else(|| self.last())
    }
}

impl Exit {
    /// A shell gives no more than 128 plus the number for a signal.
    pub(crate) fn through_shell(status: i32) -> Self {
        if (129..160).contains(&status) { Self::Signal(status - 128) } else { Self::Code(status) }
    }

    pub(crate) fn is_orderly(self) -> bool {
        matches!(self, Self::Code(_))
    }

    /// The reading of a process that should not have ended as it did. `when` continues the reason.
    pub fn fault(self, when: &str, detail: Option<String>) -> Reading {
        let outcome = match self {
            Self::TimedOut(_) => Outcome::Timeout,
            _ => Outcome::Crash,
        };
        Reading::new(outcome, with_detail(format!("{} {when}", self.describe()).trim_end(), detail))
    }

    /// The reading of a process's only test, which this `runner` never started.
    pub(crate) fn without_start(self, runner: &str, detail: Option<String>) -> Reading {
        if !self.is_orderly() {
            return self.fault("before the test started", detail);
        }
        let reason = format!("{runner} {} and did not run the test", self.describe());
        Reading::new(Outcome::NotRun, with_detail(&reason, detail))
    }

    pub fn describe(self) -> String {
        match self {
            Self::Code(code) => format!("exited with status {code}"),
            Self::Signal(signal) => format!("killed by {}", signal_name(signal)),
            Self::TimedOut(limit) => format!("timed out at {}", text::duration(limit)),
        }
    }
}

impl Captured {
    /// How a helper command ended, and the line that best says why.
    pub(crate) fn describe(&self) -> String {
        let mut reasons = ReasonLines::default();
        self.output.lines().for_each(|line| reasons.note(line));
        with_detail(&self.exit.describe(), reasons.best())
    }
}

pub fn with_detail(reason: &str, detail: Option<String>) -> String {
    detail.map_or_else(|| reason.to_owned(), |detail| format!("{reason}: {detail}"))
}

fn signal_name(signal: i32) -> String {
    let name = match signal {
        libc::SIGABRT => "SIGABRT",
        libc::SIGBUS => "SIGBUS",
        libc::SIGFPE => "SIGFPE",
        libc::SIGILL => "SIGILL",
        libc::SIGKILL => "SIGKILL",
        libc::SIGSEGV => "SIGSEGV",
        libc::SIGTERM => "SIGTERM",
        libc::SIGTRAP => "SIGTRAP",
        _ => return format!("signal {signal}"),
    };
    name.to_owned()
}

/// The reading of a test that the loader or a shell kept from starting, if its last line says so.
pub fn unstarted(exit: Exit, reasons: &ReasonLines) -> Option<Reading> {
    let line = reasons.last().filter(|line| crate::program::lacks_something(exit, line))?;
    Some(Reading::new(Outcome::NotRun, format!("it could not start: {line}")))
}

/// The reading of a test whose output shows that it ran elsewhere.
pub fn wrong_device(found: &str, wanted: &str) -> Reading {
    let reason = format!(
        "the suite ran on \"{}\", not on \"{wanted}\"; check the driver's library and environment",
        quote(found)
    );
    Reading::new(Outcome::NotRun, reason)
}
