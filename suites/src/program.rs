//! The programs inside a suite's folder, and the commands that start them.

use crate::digest::is_private;
use crate::{Context, Exit, hiding};
use farm_model::{CommandLine, SuiteError};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How long a program may take to print its tests or its usage.
pub const LISTING_LIMIT: Duration = Duration::from_secs(60);

/// No test is given longer.
pub const LONGEST_LIMIT: Duration = Duration::from_secs(28 * 24 * 3600);

pub const SHELL: &str = "/bin/sh";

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

/// Nothing, if the folder cannot be read.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|own| endings.iter().any(|ending| own == *ending))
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

/// The file that a process in `folder` would start under this name.
pub fn find(program: &str, folder: &Path, search_path: Option<&String>) -> Option<PathBuf> {
    let search_path = search_path.filter(|_| !program.contains('/')).map_or("", String::as_str);
    let mut places = search_path.split(':').map(|entry| folder.join(entry).join(program));
    places.find(|path| is_executable(path)).map(|path| path.components().collect())
}

/// A program on the agent's `PATH` that a whole kind of suite needs.
pub fn installed(name: &str, package: &str, context: &Context) -> Result<String, SuiteError> {
    let path = find(name, Path::new("/"), context.environment.get("PATH"));
    path.map(|path| path.display().to_string()).ok_or_else(|| {
        SuiteError::Lab(format!("there is no {name} on the agent's PATH; install {package}"))
    })
}

pub const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

/// Gives a command a variable that its test asks for. The driver keeps its device, and its libraries
/// come first.
pub fn set_variable(
    command: &mut CommandLine,
    name: &str,
    value: &str,
    context: &Context,
) -> Result<(), SuiteError> {
    hiding::check_variable(name, Some(value), context)?;
    let drivers = context.environment.get(name).filter(|_| name == LIBRARY_PATH);
    let parts = drivers.map(String::as_str).into_iter().chain([value]);
    let parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
    command.environment.insert(name.into(), parts.join(":"));
    Ok(())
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

/// For a program whose exit status may mean anything: whether it ended, with this last line,
/// because the loader or a shell missed something.
pub fn lacks_something(exit: Exit, last_line: &str) -> bool {
    const SIGNS: &[&str] = &[
        "error while loading shared libraries",
        ": not found",
        ": command not found",
        "not found (required by",
        "No such file or directory",
        "Permission denied",
    ];
    failure_to_start(exit, last_line).is_some() && SIGNS.iter().any(|sign| last_line.contains(sign))
}
