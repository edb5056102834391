//! The process of a test: its own program, or a shell script if it has several steps.

use super::environment::{self, Changes};
use super::listing::Test;
use super::moved::mentions;
use super::script;
use super::steps::{Role, Steps};
use crate::program::{self, SHELL};
use crate::{Context, hiding};
use farm_model::{CommandLine, SuiteError};
use std::path::Path;

/// Also says whether it is a script. `debts` is a folder for [`script::of`].
pub fn of(
    steps: &Steps,
    debts: &Path,
    context: &Context,
) -> Result<(CommandLine, bool), SuiteError> {
    let environment = hiding::show_alone(context)?.into_iter().collect();
    let mut changes = Vec::new();
    for (test, role) in &steps.all {
        let own = checked(test, *role, steps, context).map_err(|cause| match role {
            Role::Test => SuiteError::Lab(cause),
            _ => SuiteError::Lab(format!("{} must run with it, and cannot: {cause}", test.name)),
        });
        changes.push(own?);
    }
    // Only a shell can remove a variable.
    if let ([(test, _)], [changes]) = (&steps.all[..], &changes[..])
        && changes.values().all(Option::is_some)
    {
        if let Some(path) = needs(test).find(|path| !Path::new(path).exists()) {
            return Err(SuiteError::Lab(lacks(&path)));
        }
        let mut command = CommandLine {
            program: test.command[0].clone(),
            arguments: test.command[1..].into(),
            directory: test.properties.working_directory.clone(),
            environment,
        };
        for (name, value) in changes {
            program::set_variable(&mut command, name, value.as_deref().unwrap_or(""), context)?;
        }
        return Ok((command, false));
    }
    std::fs::create_dir_all(debts).map_err(|error| context.unusable(error))?;
    let arguments = vec!["-c".into(), script::of(steps, &changes, debts)?];
    Ok((CommandLine { program: SHELL.into(), arguments, directory: "/".into(), environment }, true))
}

pub fn lacks(path: &str) -> String {
    format!("it needs {path}, which does not exist")
}

fn checked(test: &Test, role: Role, steps: &Steps, context: &Context) -> Result<Changes, String> {
    let properties = &test.properties;
    if test.command.is_empty() && role != Role::Other {
        return Err("ctest cannot find its program; build it".into());
    }
    let mut texts = (test.command.iter().chain([&properties.working_directory]))
        .chain(&properties.environment)
        .chain(&properties.environment_modification);
    if let Some(sources) = &steps.listing.lost_sources
        && texts.any(|text| mentions(text, sources).next().is_some())
    {
        return Err(format!(
            "it names the source folder {sources}, which this machine lacks; offer or push that \
             folder, with the build folder directly in it"
        ));
    }
    let changes = environment::changes(properties, context.environment)?;
    for (name, value) in &changes {
        hiding::check_variable(name, value.as_deref(), context).map_err(|e| e.to_string())?;
    }
    Ok(changes)
}

/// The paths without which `ctest` would not start a test.
pub fn needs(test: &Test) -> impl Iterator<Item = String> {
    let folder = Path::new(&test.properties.working_directory);
    let program = test.command.first().map_or("its program", String::as_str);
    let files = test.properties.required_files.iter().map(String::as_str).chain([program]);
    let paths = [folder.to_owned()].into_iter().chain(files.map(|file| folder.join(file)));
    paths.map(|path| path.display().to_string())
}
