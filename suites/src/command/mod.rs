//! The adapter for any other tests: commands that a TOML file describes.

mod file;
mod measurements;
mod placeholders;
mod reader;
mod tap;
mod values;

use crate::digest::{Digests, FileSet};
use crate::listings::{Listings, standard_output};
use crate::program::{self, entries, file_name};
use crate::reason::quote;
use crate::{Adapter, Batch, Context, Launch, SuiteConfig, hiding};
use farm_model::{BUILD_FOLDER, CommandLine, Isolation, ListRequest, SuiteError, TestSpec};
use file::{Entry, SuiteFile};
use moka::sync::Cache;
use placeholders::{DEVICE_INDEX, DEVICE_NAME, TEST, fill};
use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

struct Commands {
    path: PathBuf,
    /// The file's, to which all paths in it are relative.
    folder: PathBuf,
    digests: Digests,
    /// By the digest of the file.
    files: Cache<String, Arc<SuiteFile>>,
    /// By the name of the entry.
    listings: Listings<BTreeSet<String>>,
}

pub fn open(config: SuiteConfig) -> Result<Box<dyn Adapter>, SuiteError> {
    let path = if config.path.is_dir() { file_in(&config.path)? } else { config.path };
    // Before anything reads all of a file that is far too large.
    file::read(&path).map_err(SuiteError::Lab)?;
    Ok(Box::new(Commands {
        folder: path.parent().unwrap_or(&path).into(),
        path,
        digests: Digests::new(&config.cache),
        files: Cache::new(2),
        listings: Listings::new(),
    }))
}

/// A pushed suite is a folder.
fn file_in(folder: &Path) -> Result<PathBuf, SuiteError> {
    const PREFERRED: &str = "farm.toml";
    const OF_OTHER_TOOLS: &[&str] = &["Cargo.toml", "pyproject.toml"];
    if folder.join(PREFERRED).is_file() {
        return Ok(folder.join(PREFERRED));
    }
    let is_candidate = |name: &str| {
        name.ends_with(".toml") && program::stays_inside(name) && !OF_OTHER_TOOLS.contains(&name)
    };
    let mut candidates: Vec<_> =
        entries(folder).filter(|path| is_candidate(file_name(path))).collect();
    match candidates.len() {
        1 => Ok(candidates.remove(0)),
        count => Err(SuiteError::Lab(format!(
            "{} has {count} TOML files that could describe its tests; name one {PREFERRED}",
            folder.display()
        ))),
    }
}

impl Adapter for Commands {
    fn build(&self) -> Result<String, SuiteError> {
        // Outside the closure, during which the digests are locked.
        let file = self.file()?;
        self.digests.build(&self.folder, || Ok(self.inventory(&file)))
    }

    fn list(&self, request: &ListRequest, context: &Context) -> Result<Vec<TestSpec>, SuiteError> {
        crate::refuse_list("commands", request)?;
        let mut tests = Vec::new();
        for entry in &self.file()?.entries {
            let whole = TestSpec {
                name: entry.name.clone(),
                group: entry.name.clone(),
                command: entry.name.clone(),
                isolation: if entry.alone { Isolation::Hardware } else { Isolation::Process },
                time_limit: entry.time_limit,
                typical_duration: Duration::from_secs(1),
                ..TestSpec::default()
            };
            let Some(list) = &entry.list else {
                tests.push(whole);
                continue;
            };
            match self.listings.renew(&entry.name, context, || self.ask(entry, list, context)) {
                Err(error) => tests.push(TestSpec { obstacle: Some(error.to_string()), ..whole }),
                Ok(cases) => tests.extend(cases.iter().map(|case| TestSpec {
                    name: format!("{}@{case}", entry.name),
                    case: case.clone(),
                    ..whole.clone()
                })),
            }
        }
        Ok(tests)
    }

    fn launch(&self, batch: &Batch, context: &Context) -> Result<Launch, SuiteError> {
        let file = self.file()?;
        let entry = file.entries.iter().find(|entry| entry.name == batch.command);
        let (Some(entry), [case]) = (entry, batch.cases) else {
            return Err(SuiteError::BadInput(format!(
                "{:?} is not one test of {}; submit the run again",
                quote(batch.command),
                self.path.display()
            )));
        };
        // Only names that the file or its own command has given reach a command.
        let mut test = entry.name.as_str();
        if let Some(list) = &entry.list {
            let cases = self.listings.get(test, context, || self.ask(entry, list, context))?;
            if !cases.contains(*case) {
                return Err(SuiteError::Lab(format!(
                    "the list of {test} has no {} on this agent; check what it prints there",
                    quote(case)
                )));
            }
            test = case;
        }
        let command = self.command(entry, &entry.command, test, batch.seed, context)?;
        Ok(Launch { command, reader: Box::new(reader::CommandReader::new(entry.clone())) })
    }
}

impl Commands {
    fn file(&self) -> Result<Arc<SuiteFile>, SuiteError> {
        let read = || file::read(&self.path).map(Arc::new);
        let file = self.files.try_get_with(self.digests.file(&self.path)?, read);
        file.map_err(|cause| SuiteError::Lab(cause.to_string()))
    }

    /// Other arguments may name what a test writes, so they count only as `inputs`.
    fn inventory(&self, file: &SuiteFile) -> FileSet {
        let mut paths = BTreeSet::from([self.path.clone()]);
        paths.extend(file.inputs.iter().map(|input| self.folder.join(input)));
        let resolved = |text: &str| text.replace(BUILD_FOLDER, &self.folder.to_string_lossy());
        for entry in &file.entries {
            let directory = self.folder.join(resolved(&entry.directory));
            for words in [&entry.command].into_iter().chain(&entry.list) {
                let scripts = words.iter().filter(|w| w.ends_with(".sh") || w.ends_with(".py"));
                let programs = words.first().filter(|word| word.contains('/'));
                let named = scripts.chain(programs).map(|word| directory.join(resolved(word)));
                paths.extend(named.filter(|path| path.starts_with(&self.folder)));
            }
        }
        let mut all = FileSet::default();
        paths.into_iter().for_each(|path| all.add(path, |_| true));
        all
    }

    fn command(
        &self,
        entry: &Entry,
        words: &[String],
        test: &str,
        seed: u32,
        context: &Context,
    ) -> Result<CommandLine, SuiteError> {
        let hidden = match hiding::show_alone(context) {
            Err(_) if entry.mentions(DEVICE_INDEX) => None,
            hidden => hidden?,
        };
        let values: [(&str, &dyn Display); 6] = [
            (TEST, &test),
            (BUILD_FOLDER, &self.folder.to_string_lossy()),
            (DEVICE_NAME, &context.device.name),
            ("{platform_index}", &context.device.platform_index),
            (DEVICE_INDEX, if hidden.is_some() { &0_u32 } else { &context.device.index }),
            ("{seed}", &seed),
        ];
        let directory: PathBuf =
            self.folder.join(fill(&entry.directory, &values)).components().collect();
        if !directory.is_dir() {
            let cause = format!("its directory {} does not exist", directory.display());
            return Err(SuiteError::Lab(cause));
        }
        let mut words = words.iter().map(|word| fill(word, &values));
        let name = words.next().unwrap_or_default();
        let mut command = CommandLine {
            arguments: words.collect(),
            directory: directory.display().to_string(),
            environment: hidden.into_iter().collect(),
            ..CommandLine::default()
        };
        for (name, value) in &entry.env {
            program::set_variable(&mut command, name, &fill(value, &values), context)?;
        }
        let search_path = command.environment.get("PATH").or(context.environment.get("PATH"));
        let Some(path) = program::find(&name, &directory, search_path) else {
            let place = if name.contains('/') { &command.directory } else { "the agent's PATH" };
            let cause = format!("there is no executable {name} in {place}; install or build it");
            return Err(SuiteError::Lab(cause));
        };
        Ok(CommandLine { program: path.display().to_string(), ..command })
    }

    fn ask(
        &self,
        entry: &Entry,
        list: &[String],
        context: &Context,
    ) -> Result<BTreeSet<String>, SuiteError> {
        let failed = |cause: String| {
            SuiteError::Lab(format!("{} gave no list of tests ({cause}); try it by hand", list[0]))
        };
        let command = self.command(entry, list, &entry.name, 0, context)?;
        let output = standard_output(command, context)?.map_err(failed)?;
        let name_in = |line| match &entry.list_pattern {
            None => Some(line),
            Some(pattern) => {
                let found = pattern.0.captures(line)?;
                Some(found.get(1).unwrap_or(found.get_match()).as_str())
            }
        };
        let names = output.lines().filter_map(name_in).map(str::trim);
        let names: BTreeSet<_> = names.filter(|name| !name.is_empty()).map(String::from).collect();
        match names.iter().find(|name| name.contains('\0')) {
            Some(_) => Err(failed("its names must be lines, and hold no NUL".into())),
            None if names.is_empty() => Err(failed("it printed no name".into())),
            None => Ok(names),
        }
    }
}
