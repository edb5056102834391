//! Whether an agent could keep its state. Nothing is made there, or root would come to own it.

use super::{Finding, user};
use crate::drivers::Identities;
use crate::host;
use farm_state::Folder;
use rustix::fs::{Access, StatVfsMountFlags, access, statvfs};
use std::io::ErrorKind;
use std::path::Path;

pub fn examine(state: &Path, agent: &str) -> Option<Finding> {
    let folder = std::path::absolute(state.join("agents").join(agent)).ok()?;
    let thing = format!("the state folder {}", folder.display());
    let elsewhere = "or choose another with --state";
    let nearest = folder.ancestors().find(|path| path.exists())?;
    Some(if !nearest.is_dir() {
        let cause = format!("cannot be made, since {} is no folder", nearest.display());
        Finding::problem(thing, cause, format!("move that away, {elsewhere}"))
    } else if let Some(cause) = unwritable(nearest).or_else(|| unwritable_content(&folder)) {
        Finding::problem(thing, cause, format!("give the folder to {}, {elsewhere}", user()))
    } else if host::disk_is_full(nearest) {
        Finding::problem(thing, "is on a full disk", format!("make room, {elsewhere}"))
    } else if let Err(error) = Identities::load(&folder.join("devices.json")) {
        Finding::problem(thing, error, "without that file, the devices are numbered anew")
    } else if statvfs(nearest).is_ok_and(|disk| disk.f_flag.contains(StatVfsMountFlags::NOEXEC)) {
        let cause = "is mounted noexec, so pushed builds and some drivers' kernels cannot run";
        Finding::problem(thing, cause, format!("mount it with exec, {elsewhere}"))
    } else if Folder::is_locked(&folder) {
        Finding::ok(thing, "an agent is running on it")
    } else {
        Finding::ok(thing, format!("the user {} may write to it", user()))
    })
}

/// An agent that once ran as root leaves such files.
fn unwritable_content(folder: &Path) -> Option<String> {
    folder.read_dir().ok()?.flatten().find_map(|entry| unwritable(&entry.path()))
}

fn unwritable(path: &Path) -> Option<String> {
    let needed = if path.is_dir() { Access::WRITE_OK | Access::EXEC_OK } else { Access::WRITE_OK };
    // A running agent's files come and go.
    let error = access(path, needed).err().filter(|error| error.kind() != ErrorKind::NotFound)?;
    Some(format!("the user {} cannot write to {}: {error}", user(), path.display()))
}
