//! The programs inside a suite's folder, and the commands that start them.

use crate::Exit;
use crate::digest::is_private;
use farm_model::CommandLine;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

/// How long a program may take to print its tests or its usage.
pub const LISTING_LIMIT: Duration = Duration::from_secs(60);

/// Whether a path, joined to a suite's folder, stays among the suite's files. Symbolic links there
/// are the owner's choice, and are followed.
pub fn stays_inside(path: &str) -> bool {
    path.split('/').all(|part| !part.is_empty() && !is_private(part))
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

pub fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub fn is_library(path: &Path) -> bool {
    let name = file_name(path);
    name.ends_with(".so") || name.contains(".so.")
}

/// Runs a program in its own folder.
pub fn command(program: &Path, arguments: Vec<String>) -> CommandLine {
    CommandLine {
        program: program.display().to_string(),
        arguments,
        directory: program.parent().unwrap_or(program).display().to_string(),
        environment: Default::default(),
    }
}

/// What the dynamic loader or a shell said, if the program never got to run.
pub fn failure_to_start(exit: Exit, output: &str) -> Option<&str> {
    let first = output.lines().find(|line| !line.trim().is_empty());
    match exit {
        Exit::Code(126 | 127) => Some(first.unwrap_or("it ended with the loader's exit status")),
        Exit::Code(1) => first.filter(|line| line.contains("not found (required by")),
        _ => None,
    }
}
