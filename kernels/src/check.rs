//! The ways in which a test ends early, and the comparisons that end it.

use farm_model::Outcome;
use std::fmt::{self, Debug, Display};

/// Why a test did not pass.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stop {
    /// The device lacks what the test needs.
    Skip(String),
    /// The driver did something doubtful that the specification does not clearly forbid.
    Warn(String),
    /// The driver broke a rule of the specification.
    Fail(String),
    /// An OpenCL call returned an error: a failure, unless the test asked for it.
    Refused { call: &'static str, code: i32 },
    /// The machine or the suite is at fault.
    NotRun(String),
}

pub type Result<T = ()> = std::result::Result<T, Stop>;

impl Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Skip(why) | Self::Warn(why) | Self::Fail(why) | Self::NotRun(why) => {
                f.write_str(why)
            }
            Self::Refused { call, code } => write!(f, "{call} returned {}", error_name(*code)),
        }
    }
}

/// The outcome of a test that ended so, and the reason on one line.
pub fn conclusion(result: &Result) -> (Outcome, Option<String>) {
    let Err(stop) = result else { return (Outcome::Pass, None) };
    let outcome = match stop {
        Stop::Skip(_) => Outcome::Skip,
        Stop::Warn(_) => Outcome::Warn,
        Stop::Fail(_) | Stop::Refused { .. } => Outcome::Fail,
        Stop::NotRun(_) => Outcome::NotRun,
    };
    (outcome, Some(stop.to_string().replace(['\n', '\r'], " ")))
}

fn error_name(code: i32) -> String {
    format!("{} ({code})", opencl3::error_codes::error_text(code))
}

/// Fails the test unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($why:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::check::Stop::Fail(format!($($why)+)));
        }
    };
}

/// Skips the test unless the condition holds.
macro_rules! require {
    ($condition:expr, $($why:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::check::Stop::Skip(format!($($why)+)));
        }
    };
}

/// Compares an object's answer to a query, which a failure names, with the expected value.
/// A method other than `info` is given without its last argument: `kernel.group_info(device)`.
macro_rules! reports {
    ($object:ident.$method:ident($argument:expr), $query:ident, $expected:expr $(,)?) => {{
        let answer = $object.$method($argument, $query).value()?;
        $crate::check::equal(stringify!($query), $expected, answer)
    }};
    ($object:expr, $query:ident, $expected:expr $(,)?) => {
        $crate::check::equal(stringify!($query), $expected, $object.info($query).value()?)
    };
}

/// Says which case of a test a failure belongs to.
pub fn within<T>(case: impl Display, result: Result<T>) -> Result<T> {
    result.map_err(|stop| match stop {
        Stop::Fail(_) | Stop::Refused { .. } => Stop::Fail(format!("{case}: {stop}")),
        other => other,
    })
}

/// Turns a failure into a warning, and says why it is no more. It ends the test, so it comes last.
pub fn advisory(excuse: &str, result: Result) -> Result {
    result.map_err(|stop| match stop {
        Stop::Fail(_) | Stop::Refused { .. } => Stop::Warn(format!("{stop}; {excuse}")),
        other => other,
    })
}

pub fn equal<T: PartialEq + Debug>(what: impl Display, expected: T, actual: T) -> Result {
    ensure!(expected == actual, "{what}: expected {expected:?}, got {actual:?}");
    Ok(())
}

/// Compares element by element, and names the first that differs.
pub fn elements<T: PartialEq + Debug>(expected: &[T], actual: &[T]) -> Result {
    assert!(!expected.is_empty(), "there is nothing to compare");
    equal("number of elements", expected.len(), actual.len())?;
    let mut wrong = (0..expected.len()).filter(|&i| expected[i] != actual[i]);
    match wrong.next() {
        None => Ok(()),
        Some(i) => Err(Stop::Fail(format!(
            "element {i}: expected {:?}, got {:?} ({} of {} differ)",
            expected[i],
            actual[i],
            wrong.count() + 1,
            expected.len()
        ))),
    }
}

/// Checks that a call was refused with the specified error.
pub fn refused<T>(case: &str, result: Result<T>, expected: i32) -> Result {
    refused_with_any(case, result, &[expected])
}

/// Like `refused`, but only warns of a `broader` error whose description fits the call too.
pub fn refused_preferably<T>(case: &str, result: Result<T>, expected: i32, broader: i32) -> Result {
    let arguable = matches!(result, Err(Stop::Refused { code, .. }) if code == broader);
    let checked = refused(case, result, expected);
    if arguable {
        advisory("the specification can be read to allow either", checked)
    } else {
        checked
    }
}

/// For a call that breaks several rules at once, where the driver may name any of them.
pub fn refused_with_any<T>(case: &str, result: Result<T>, allowed: &[i32]) -> Result {
    let names = allowed.iter().map(|&code| error_name(code)).collect::<Vec<_>>().join(" or ");
    match result {
        Err(Stop::Refused { code, .. }) if allowed.contains(&code) => Ok(()),
        Err(wrong @ Stop::Refused { .. }) => {
            Err(Stop::Fail(format!("{case}: {wrong}, expected {names}")))
        }
        Err(other) => within(case, Err(other)),
        Ok(_) => Err(Stop::Fail(format!("{case}: the call succeeded, expected {names}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_broader_error_is_a_warning() {
        let outcome = |result: Result| conclusion(&refused_preferably("case", result, -43, -11)).0;
        let code = |code| Err(Stop::Refused { call: "clBuildProgram", code });
        assert_eq!(
            [code(-43), code(-11), code(-5), Ok(())].map(outcome),
            [Outcome::Pass, Outcome::Warn, Outcome::Fail, Outcome::Fail]
        );
    }
}
