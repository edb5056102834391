//! Runs the canary kernel on one device.

use crate::internal;
use crate::process::{Environment, Supervisor};
use farm_kernels::CanaryReport;
use farm_model::DeviceInfo;
use farm_suites::Exit;
use std::time::Duration;

const LIMIT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, thiserror::Error)]
pub enum CanaryFault {
    /// The device is not where the probe found it.
    #[error("{0}")]
    Misplaced(String),
    #[error("{0}")]
    Hung(String),
    #[error("{0}")]
    Failed(String),
}

pub fn run(
    supervisor: &Supervisor,
    environment: &Environment,
    device: &DeviceInfo,
    fresh_cache: bool,
) -> Result<(), CanaryFault> {
    let command = internal::device_command(&supervisor.own_program, "canary", device, 0);
    let captured = supervisor
        .capture(&command, environment, fresh_cache, LIMIT)
        .map_err(CanaryFault::Failed)?;
    let hung = matches!(captured.exit, Exit::TimedOut(_));
    let CanaryReport { device: found, result } = internal::read_answer(&captured)
        .map_err(if hung { CanaryFault::Hung } else { CanaryFault::Failed })?;
    match found {
        Some(found) if found.is_same_hardware(device) => result.map_err(CanaryFault::Failed),
        Some(_) => Err(CanaryFault::Misplaced("another device of its name is in its place".into())),
        None => result.map_err(CanaryFault::Misplaced),
    }
}
