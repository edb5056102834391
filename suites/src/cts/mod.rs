//! The adapter for the Khronos OpenCL CTS.

mod batch_reader;
mod folder;
mod harness;
mod invocation;
mod list;
mod listing;
mod offline;
mod options;
mod pieces;
mod pinning;
mod requirements;
mod row_facts;
mod row_reader;
mod runner_log;
mod split;
mod test_output;
mod untested;
mod weakening;

use crate::cache::DiskCache;
use crate::digest::Digests;
use crate::reason::quote;
use crate::{Adapter, Batch, Context, Launch, Reader, SuiteConfig, program};
use batch_reader::BatchReader;
use farm_model::{DeviceInfo, Isolation, ListRequest, Needs, SuiteError, TestSpec};
use folder::CtsFolder;
use invocation::Invocation;
use list::ListRow;
pub use list::rows;
use row_reader::RowReader;
pub use runner_log::{LoggedRow, RunnerLog};
use std::collections::HashSet;
use std::path::Path;

/// The case of a row that cannot be split. No test can have this name.
const WHOLE: &str = "(whole)";
/// The case of a row that runs for a submission, with no argument added.
const VERBATIM: &str = "(verbatim)";

struct Cts {
    folder: CtsFolder,
    digests: Digests,
    listings: DiskCache,
    allow_path_options: bool,
}

pub fn open(config: SuiteConfig) -> Result<Box<dyn Adapter>, SuiteError> {
    Ok(Box::new(Cts {
        folder: CtsFolder::open(&config.path)?,
        digests: Digests::new(&config.cache),
        listings: DiskCache::new(&config.cache),
        allow_path_options: config.allow_path_options,
    }))
}

impl Adapter for Cts {
    fn build(&self) -> Result<String, SuiteError> {
        self.digests.build(&self.folder.root, || Ok(self.folder.inventory()))
    }

    fn list(&self, request: &ListRequest, context: &Context) -> Result<Vec<TestSpec>, SuiteError> {
        let rows = match &request.list {
            Some(list) => rows(list)?,
            None => self.row_for_each_binary(),
        };
        let applies =
            |row: &&ListRow| row.only_for.is_none_or(|only| only == context.device.device_type);
        let tests = |row| self.tests_of(row, request.conformance, context);
        Ok(rows.iter().filter(applies).flat_map(tests).collect())
    }

    fn pieces(&self, batch: &Batch, device: &DeviceInfo) -> Vec<String> {
        let (Ok(row), [case]) = (batch.command.parse(), batch.cases) else { return Vec::new() };
        pieces::words(&row, case, device).iter().map(|words| format!("{row} {words}")).collect()
    }

    fn launch(&self, batch: &Batch, context: &Context) -> Result<Launch, SuiteError> {
        let mut row: Invocation = batch.command.parse().map_err(SuiteError::BadInput)?;
        self.check_consent(&row)?;
        let is_whole = matches!(batch.cases, [WHOLE | VERBATIM]);
        if !is_whole {
            check_cases(&row, batch.cases)?;
        }
        let (path, device) = (self.folder.program(&row)?, context.device);
        pinning::check(&row, is_whole || batch.cases.contains(&"computeinfo"), context)?;
        offline::prepare(&mut row, path.parent().unwrap_or(&path), context)?;
        let may_add = batch.cases != [VERBATIM];
        if may_add {
            add_seed(&mut row, batch.seed);
        }

        let (reader, index): (Box<dyn Reader>, _) = if is_whole {
            let index = pinning::index_for_whole_row(&row, &path, context)?;
            let names = self.listings.get(&self.listing_key(&path)?).unwrap_or_default();
            (Box::new(RowReader::new(&row, names, device)), index)
        } else {
            add_cases(&mut row, batch.cases, device);
            (Box::new(BatchReader::new(&row, batch.cases, device)), device.index_in_type)
        };
        if may_add && self.loses_first_argument(&row, &path, context)? {
            row.arguments.insert(0, row.file_name().to_owned());
        }

        // It unpacks its archives where it runs, and the suite's folder may be read-only or shared.
        let needs_own_folder = row.binary() == "spir" && !row.has("no-unzip");
        let mut command = program::command(&path, row.arguments);
        if needs_own_folder {
            command.directory.clear();
        }
        command.environment.extend(pinning::variables(device, index));
        Ok(Launch { command, reader })
    }
}

impl Cts {
    fn row_for_each_binary(&self) -> Vec<ListRow> {
        let mut taken = HashSet::new();
        let row = |invocation: Invocation| {
            let is_first = taken.insert(invocation.binary().to_owned());
            let name = if is_first { invocation.binary() } else { &invocation.path };
            ListRow { name: name.to_owned(), only_for: None, invocation }
        };
        self.folder.binaries().into_iter().map(row).collect()
    }

    fn tests_of(&self, row: &ListRow, conformance: bool, context: &Context) -> Vec<TestSpec> {
        let whole = TestSpec {
            name: row.name.clone(),
            group: row.name.clone(),
            case: if conformance { VERBATIM } else { WHOLE }.into(),
            ..requirements::spec(&row.invocation, None)
        };
        let names = match self.names(&row.invocation, context) {
            Ok(names) => names,
            Err(error) => return vec![TestSpec { obstacle: Some(error.to_string()), ..whole }],
        };
        if conformance {
            return vec![TestSpec {
                isolation: Isolation::Hardware,
                needs: Needs::default(),
                ..whole
            }];
        }
        let Some(split) = split::split(&row.invocation, &names) else { return vec![whole] };
        let test = |case: &str| TestSpec {
            name: format!("{}@{case}", row.name),
            group: row.name.clone(),
            case: case.to_owned(),
            ..requirements::spec(&split.invocation, Some(case))
        };
        split.cases.iter().copied().map(test).collect()
    }

    fn names(&self, row: &Invocation, context: &Context) -> Result<Vec<String>, SuiteError> {
        self.check_consent(row)?;
        let path = self.folder.program(row)?;
        let key = self.listing_key(&path)?;
        if let Some(names) = self.listings.get(&key) {
            return Ok(names);
        }
        let names = listing::ask(&path, row.binary(), context)?;
        Ok(names.inspect(|names| self.listings.put(&key, names)).unwrap_or_default())
    }

    /// Some builds of one binary do. Given one name they run every test, and given none, no test.
    fn loses_first_argument(
        &self,
        row: &Invocation,
        path: &Path,
        context: &Context,
    ) -> Result<bool, SuiteError> {
        if row.binary() != "non_uniform_work_group" {
            return Ok(false);
        }
        let key = format!("first argument of {}", self.listing_key(path)?);
        if let Some(loses) = self.listings.get(&key) {
            return Ok(loses);
        }
        let loses = listing::loses_first_argument(path, context)?;
        self.listings.put(&key, &loses);
        Ok(loses)
    }

    /// The path is part of it because one program may answer to several names.
    fn listing_key(&self, path: &Path) -> Result<String, SuiteError> {
        let script = self.digests.file(&path.with_added_extension(folder::SCRIPT));
        let (program, script) = (self.digests.file(path)?, script.unwrap_or_default());
        Ok(format!("listing {} {program} {script}", path.display()))
    }

    fn check_consent(&self, row: &Invocation) -> Result<(), SuiteError> {
        match row.path_option() {
            Some(option) if !self.allow_path_options => Err(SuiteError::Lab(format!(
                "the argument {} names a program or a path; remove it, or set allow_path_options \
                 for this suite in the agent's configuration",
                quote(option)
            ))),
            _ => Ok(()),
        }
    }
}

fn check_cases(row: &Invocation, cases: &[&str]) -> Result<(), SuiteError> {
    let is_test = |case: &&str| listing::is_name(case) && *case != "all" && !case.contains("..");
    // `conversions` prints one result, however many cases it is given.
    let most = if row.binary() == "conversions" { 1 } else { usize::MAX };
    if (1..=most).contains(&cases.len()) && cases.iter().all(is_test) {
        return Ok(());
    }
    Err(SuiteError::BadInput(format!(
        "{:?} is no batch of tests of {}; submit the run again",
        quote(&cases.join(" ")),
        row.path
    )))
}

/// `contractions` would seed itself from the clock, and no failure could be reproduced.
fn add_seed(row: &mut Invocation, seed: u32) {
    if row.binary() == "contractions" && !row.arguments.iter().any(|word| word.starts_with("-s")) {
        row.arguments.insert(0, format!("-s{seed}"));
    }
}

fn add_cases(row: &mut Invocation, cases: &[&str], device: &DeviceInfo) {
    row.arguments.splice(..0, cases.iter().map(|case| case.to_string()));
    if cases.last().is_some_and(|last| split::is_swallowed_last(last)) {
        // The platform is the last thing that the harness strips off the end.
        row.arguments.push(format!("pid{}", device.platform_index));
    }
}
