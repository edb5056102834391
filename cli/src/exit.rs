//! Exit statuses, and the errors that lead to them.

use farm_model::Conclusion;
use std::fmt::Display;
use std::process::ExitCode;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Failures = 1,
    OnlyImprovements = 2,
    /// Something was not run, or could not be done.
    Incomplete = 3,
    Usage = 64,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

impl From<Conclusion> for Exit {
    fn from(conclusion: Conclusion) -> Self {
        match conclusion {
            Conclusion::AsExpected => Self::Success,
            Conclusion::Failures => Self::Failures,
            Conclusion::OnlyImprovements => Self::OnlyImprovements,
            Conclusion::Incomplete => Self::Incomplete,
        }
    }
}

pub type Result<T = Exit, E = Failure> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Failure {
    exit: Exit,
    pub message: String,
}

impl Failure {
    /// The user's options or files are at fault.
    pub fn usage(message: impl Display) -> Self {
        Self { exit: Exit::Usage, message: message.to_string() }
    }

    /// The lab or the machine is at fault.
    pub fn incomplete(message: impl Display) -> Self {
        Self { exit: Exit::Incomplete, message: message.to_string() }
    }

    pub fn report(self) -> Exit {
        crate::terminal::tell_last_error(&self.message);
        self.exit
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::incomplete(error)
    }
}

impl From<farm_coordinator::ServerError> for Failure {
    fn from(error: farm_coordinator::ServerError) -> Self {
        match error {
            farm_coordinator::ServerError::Tls(_)
            | farm_coordinator::ServerError::OtherFiles { .. } => Self::usage(error),
            _ => Self::incomplete(error),
        }
    }
}

impl From<farm_coordinator::BackupError> for Failure {
    fn from(error: farm_coordinator::BackupError) -> Self {
        match error {
            farm_coordinator::BackupError::Refused(_) => Self::usage(error),
            _ => Self::incomplete(error),
        }
    }
}

impl From<farm_agent::StartError> for Failure {
    fn from(error: farm_agent::StartError) -> Self {
        match error {
            farm_agent::StartError::Config(_) => Self::usage(error),
            _ => Self::incomplete(error),
        }
    }
}
