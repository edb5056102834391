//! Listings that a program gives. They are kept so that a launch can check its batch against them.

use crate::program::SHELL;
use crate::{Captured, Context, Exit};
use farm_model::{CommandLine, SuiteError};
use moka::sync::Cache;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::sync::Arc;
use std::time::Duration;
use tempfile::NamedTempFile;

/// Such a program may load a whole project, on a slow board.
pub const PROJECT_LISTING_LIMIT: Duration = Duration::from_secs(5 * 60);
const MOST_BYTES: u64 = 64 << 20;
const KEPT: u64 = 1024;

/// By target and build. Never on disk, since they depend on what else is installed.
pub struct Listings<T>(Cache<String, Arc<T>>);

impl<T: Send + Sync + 'static> Listings<T> {
    pub fn new() -> Self {
        Self(Cache::new(KEPT))
    }

    /// Asks anew. `subject` tells a suite's listings apart.
    pub fn renew(
        &self,
        subject: &str,
        context: &Context,
        ask: impl FnOnce() -> Result<T, SuiteError>,
    ) -> Result<Arc<T>, SuiteError> {
        let listing = Arc::new(ask()?);
        self.0.insert(key(subject, context), listing.clone());
        Ok(listing)
    }

    /// Asks only if there is none yet, and once for all the slots that wait.
    pub fn get(
        &self,
        subject: &str,
        context: &Context,
        ask: impl FnOnce() -> Result<T, SuiteError>,
    ) -> Result<Arc<T>, SuiteError> {
        self.0.try_get_with(key(subject, context), || ask().map(Arc::new)).map_err(|e| (*e).clone())
    }
}

fn key(subject: &str, context: &Context) -> String {
    format!("{:?}", (subject, context.cache))
}

/// How a command ended, and what it wrote to the file whose path it was given.
pub fn written(
    context: &Context,
    limit: Duration,
    command: impl FnOnce(String) -> CommandLine,
) -> Result<(Captured, String), SuiteError> {
    let file = NamedTempFile::new_in(context.folder()?).map_err(|error| context.unusable(error))?;
    let command = command(file.path().display().to_string());
    let captured = (context.capture)(&command, limit)?;
    if file.as_file().metadata().is_ok_and(|file| file.len() > MOST_BYTES) {
        let limit = MOST_BYTES >> 20;
        return Err(SuiteError::Lab(format!(
            "the list of tests is over {limit} MiB; split the suite"
        )));
    }
    let bytes = fs::read(file.path()).map_err(|error| context.unusable(error))?;
    Ok((captured, farm_model::text::decode(&bytes).into_owned()))
}

/// What a command prints on its standard output alone, since drivers talk on the other. The inner
/// error says how it failed.
pub fn standard_output(
    command: CommandLine,
    context: &Context,
) -> Result<Result<String, String>, SuiteError> {
    let (captured, output) = written(context, PROJECT_LISTING_LIMIT, |path| {
        let shell = ["-c".into(), r#"exec "$@" >"$0""#.into(), path, command.program];
        let arguments = shell.into_iter().chain(command.arguments).collect();
        CommandLine { program: SHELL.into(), arguments, ..command }
    })?;
    Ok(if captured.exit == Exit::Code(0) { Ok(output) } else { Err(captured.describe()) })
}

/// Makes names distinct: the second `a` becomes `a#2`, unless another has that name already.
pub fn number_repeats<T>(items: &mut [T], name_of: impl Fn(&mut T) -> &mut String) {
    let given: HashSet<String> = items.iter_mut().map(|item| name_of(item).clone()).collect();
    let mut numbers = HashMap::new();
    for name in items.iter_mut().map(&name_of) {
        let number = numbers.entry(name.clone()).or_insert(0);
        *number += 1;
        if *number > 1 {
            while given.contains(&format!("{name}#{number}")) {
                *number += 1;
            }
            *name = format!("{name}#{number}");
        }
    }
}
