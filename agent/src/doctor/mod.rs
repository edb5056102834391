//! Explains why a machine shows no device, or why an agent cannot start on it.
//!
//! Drivers are probed as an agent probes them, in child processes, but from a temporary folder and
//! without running a kernel, so an agent that is at work is not disturbed.

mod debugging;
mod drivers;
mod finding;
mod hardware;
mod icd_files;
mod library;
mod state_folder;

pub use finding::{Finding, Level};

use crate::process::Supervisor;
use crate::{Config, host, offer};
use std::io;
use std::path::Path;
use sysinfo::Users;

/// Examines this machine as the agent of this configuration would find it, which blocks. `system`
/// is the folder that holds `dev` and `sys`.
pub fn examine(config: &Config, state: &Path, system: &Path) -> io::Result<Vec<Finding>> {
    let scratch = tempfile::Builder::new().prefix("farm-doctor").tempdir().map_err(|error| {
        io::Error::other(format!("cannot make a temporary folder: {error}; name one in TMPDIR"))
    })?;
    let supervisor = Supervisor::new(scratch.path().join("tmp"))?;
    let name = config.name.clone().unwrap_or_else(host::name);
    let (mut findings, devices) = drivers::examine(config, scratch.path(), &supervisor);
    // After the drivers, since NVIDIA's makes its device nodes when it is first loaded.
    findings.extend(hardware::examine(system, &devices));
    findings.extend(suites(config, scratch.path(), &supervisor));
    findings.extend(debugging::examine(config, &supervisor));
    findings.extend(state_folder::examine(state, &name));
    Ok(findings)
}

/// Opens each suite alone, so that one's fault does not hide another's.
fn suites(config: &Config, scratch: &Path, supervisor: &Supervisor) -> Vec<Finding> {
    let examine = |(name, suite): (&String, &crate::SuiteOffer)| {
        let alone = Config { suites: [(name.clone(), suite.clone())].into(), ..config.clone() };
        let opened = offer::open_suites(&alone, scratch, &supervisor.own_program);
        let thing = format!("the suite {name}");
        match opened.and_then(|suites| suites[name].build().map_err(|error| error.to_string())) {
            Ok(_) => Finding::ok(thing, format!("is in {}", suite.path.display())),
            Err(cause) => Finding::problem(
                thing,
                cause,
                "correct its path or kind, or let this user read its folder and run its programs",
            ),
        }
    };
    config.suites.iter().map(examine).collect()
}

/// This process's user, for a sentence; for one that a directory service keeps, the number.
fn user() -> String {
    let (id, users) = (rustix::process::getuid().as_raw(), Users::new_with_refreshed_list());
    let user = users.iter().flatten().find(|user| **user.id() == id);
    user.map_or(id.to_string(), |user| user.name().into())
}
