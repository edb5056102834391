//! The adapter for pytest. A plugin of its own, `farm_plugin.py`, lists, selects and reports the tests.

mod reader;

use crate::digest::{Digests, FileSet};
use crate::listings::{Listings, PROJECT_LISTING_LIMIT, written};
use crate::program::{self, has_ending};
use crate::reason::quote;
use crate::{Adapter, Batch, Context, Exit, Launch, SuiteConfig, cache, hiding, settled};
use farm_model::{CommandLine, ListRequest, SuiteError, TestSpec};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

const PLUGIN: &str = include_str!("farm_plugin.py");
/// They come after a project's `addopts`, and so win. Captured output would be lost in a crash, and
/// a summary would land in the last test's log.
const OPTIONS: &str = "-p farm_plugin --capture=no --no-header --no-summary --color=no --maxfail=0 \
                       --continue-on-collection-errors -o cache_dir=$TMPDIR/pytest-cache";

struct Pytest {
    folder: PathBuf,
    digests: Digests,
    listings: Listings<BTreeMap<String, Listed>>,
}

/// A test, or a file or class in which pytest has found none.
#[derive(Deserialize)]
struct Listed {
    name: String,
    file: String,
    state: State,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum State {
    Collected,
    Skipped(String),
    Broken(String),
}

impl Listed {
    /// Tests of one file share a process.
    fn command(&self) -> &str {
        if self.state == State::Collected { &self.file } else { &self.name }
    }

    fn obstacle(&self) -> Option<String> {
        let State::Broken(cause) = &self.state else { return None };
        Some(format!("pytest cannot collect it: {}", quote(cause)))
    }
}

pub fn open(config: SuiteConfig) -> Result<Box<dyn Adapter>, SuiteError> {
    let (folder, digests) = (config.path, Digests::new(&config.cache));
    if !folder.is_dir() || !inventory(&folder).files.iter().any(|file| has_ending(file, &["py"])) {
        return Err(SuiteError::Lab(format!(
            "{} is no folder with Python files; give the one in which you run pytest",
            folder.display()
        )));
    }
    Ok(Box::new(Pytest { folder, digests, listings: Listings::new() }))
}

fn inventory(folder: &Path) -> FileSet {
    let is_foreign = |path: &Path| {
        path.ends_with("__pycache__")
            || ["pyvenv.cfg", "conda-meta"].iter().any(|mark| path.join(mark).exists())
    };
    FileSet::under_except(folder, is_foreign, |path| {
        has_ending(path, &["py", "cfg", "ini", "toml", "cl", "h", "spv"])
            || program::is_library(path)
    })
}

impl Adapter for Pytest {
    fn build(&self) -> Result<String, SuiteError> {
        self.digests.build(&self.folder, || Ok(inventory(&self.folder)))
    }

    fn list(&self, request: &ListRequest, context: &Context) -> Result<Vec<TestSpec>, SuiteError> {
        crate::refuse_list("pytest", request)?;
        let listing = self.listings.renew("", context, || self.ask(context))?;
        let specs = listing.values().map(|test| TestSpec {
            name: test.name.clone(),
            group: test.file.clone(),
            command: test.command().into(),
            case: test.name.clone(),
            time_limit: Duration::from_secs(15 * 60),
            typical_duration: Duration::from_millis(300),
            obstacle: test.obstacle(),
            ..TestSpec::default()
        });
        Ok(specs.collect())
    }

    fn launch(&self, batch: &Batch, context: &Context) -> Result<Launch, SuiteError> {
        let listing = self.listings.get("", context, || self.ask(context))?;
        let mut command = self.command(context)?;
        // Only a file in which pytest has found tests is ever imported.
        for case in batch.cases {
            let Some(test) = listing.get(*case).filter(|test| test.command() == batch.command)
            else {
                return Err(SuiteError::Lab(format!(
                    "pytest finds no {} on this agent; compare its Python packages with the others'",
                    quote(case)
                )));
            };
            test.obstacle().map_or(Ok(()), |obstacle| Err(SuiteError::Lab(obstacle)))?;
            if let State::Skipped(reason) = &test.state {
                return Ok(settled::skip(&quote(reason)));
            }
            command.arguments.push(format!("--farm-test={case}"));
        }
        command.arguments.push(format!("--farm-file={}", batch.command));
        Ok(Launch { command, reader: Box::new(reader::PytestReader::new(batch.cases)) })
    }
}

impl Pytest {
    fn command(&self, context: &Context) -> Result<CommandLine, SuiteError> {
        let plugins = context.cache.join("plugin");
        let plugin = plugins.join("farm_plugin.py");
        if !fs::read(&plugin).is_ok_and(|content| content == PLUGIN.as_bytes()) {
            cache::replace(&plugin, PLUGIN.as_bytes()).map_err(|error| context.unusable(error))?;
        }
        let inherited = context.environment.get("PYTHONPATH").filter(|path| !path.is_empty());
        let search_path: Vec<_> =
            inherited.cloned().into_iter().chain([plugins.display().to_string()]).collect();
        // A parameter that comes from a set must have the same id in every process.
        let variables =
            [("PYTHONPATH".into(), search_path.join(":")), ("PYTHONHASHSEED".into(), "0".into())];
        let device = format!("--farm-device={}", context.device.name);
        Ok(CommandLine {
            program: program::installed(
                "pytest",
                "it, or activate its virtual environment",
                context,
            )?,
            arguments: OPTIONS.split(' ').map(String::from).chain([device]).collect(),
            directory: self.folder.display().to_string(),
            environment: variables.into_iter().chain(hiding::show_alone(context)?).collect(),
        })
    }

    fn ask(&self, context: &Context) -> Result<BTreeMap<String, Listed>, SuiteError> {
        let mut command = self.command(context)?;
        let (captured, json) = written(context, PROJECT_LISTING_LIMIT, |path| {
            command.arguments.extend([
                "--collect-only".into(),
                "-qq".into(),
                format!("--farm-list={path}"),
            ]);
            command
        })?;
        // These say that all went well, that a file is broken, and that all were skipped.
        let is_whole = matches!(captured.exit, Exit::Code(0 | 1 | 5));
        match serde_json::from_str::<Vec<Listed>>(&json) {
            Ok(tests) if is_whole && !tests.is_empty() => {
                Ok(tests.into_iter().map(|test| (test.name.clone(), test)).collect())
            }
            _ => Err(SuiteError::Lab(format!(
                "pytest gave no list of tests in {} ({}); try pytest --collect-only there",
                self.folder.display(),
                captured.describe()
            ))),
        }
    }
}
