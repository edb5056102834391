//! The adapter for the tests of a CMake build. `ctest` lists them, and they are run without it, so
//! that a signal, a wrapper and a reproduction concern the test itself.

mod command;
mod environment;
mod expression;
mod folder;
mod judge;
mod listing;
mod locks;
mod moved;
mod reader;
mod script;
mod steps;

use crate::digest::Digests;
use crate::listings::{Listings, standard_output};
use crate::reason::quote;
use crate::{Adapter, Batch, Context, Launch, SuiteConfig, program, settled};
use farm_model::{CommandLine, Isolation, ListRequest, SuiteError, TestSpec};
use folder::BuildFolder;
use listing::Listing;
use locks::{LONGEST_WAIT, Locks};
use reader::CtestReader;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use steps::Steps;

struct Ctest {
    path: PathBuf,
    digests: Digests,
    listings: Listings<Listing>,
    locks: Arc<Locks>,
    /// Says which cleanups have yet to run. All targets share it, as they do the build folder.
    debts: PathBuf,
}

pub fn open(config: SuiteConfig) -> Result<Box<dyn Adapter>, SuiteError> {
    BuildFolder::find(&config.path)?;
    let digests = Digests::new(&config.cache);
    let (listings, locks, debts) = (Listings::new(), Arc::default(), config.cache.join("cleanups"));
    Ok(Box::new(Ctest { path: config.path, digests, listings, locks, debts }))
}

impl Adapter for Ctest {
    fn build(&self) -> Result<String, SuiteError> {
        self.digests.build(&self.path, || Ok(BuildFolder::find(&self.path)?.inventory()))
    }

    fn list(&self, request: &ListRequest, context: &Context) -> Result<Vec<TestSpec>, SuiteError> {
        crate::refuse_list("CTest", request)?;
        let listing = self.listings.renew("", context, || self.ask(context))?;
        let specs = listing.tests.iter().enumerate().map(|(index, test)| {
            let steps = Steps::of(&listing, index);
            TestSpec {
                name: test.name.clone(),
                group: test
                    .name
                    .split(['/', '.'])
                    .find(|part| !part.is_empty())
                    .unwrap_or(&test.name)
                    .into(),
                command: test.name.clone(),
                isolation: if steps.is_exclusive() {
                    Isolation::Hardware
                } else {
                    Isolation::Process
                },
                time_limit: steps.time_limit(),
                typical_duration: Duration::from_secs(1),
                ..TestSpec::default()
            }
        });
        Ok(specs.collect())
    }

    fn launch(&self, batch: &Batch, context: &Context) -> Result<Launch, SuiteError> {
        let listing = self.listings.get("", context, || self.ask(context))?;
        let (Some(index), [_]) = (listing.position(batch.command), batch.cases) else {
            return Err(SuiteError::Lab(format!(
                "ctest lists no test {:?} on this agent; compare what ctest -N prints there",
                quote(batch.command)
            )));
        };
        if listing.tests[index].properties.disabled {
            return Ok(settled::skip("DISABLED in its CMake file"));
        }
        let steps = Steps::of(&listing, index);
        for at in steps.common_dependencies() {
            // As under `ctest`, the test runs whatever becomes of what it depends on.
            let prepare = || _ = self.run_unjudged(&Steps::of(&listing, at), context);
            listing.tests[at].preparation.get_or_init(prepare);
        }
        let (command, is_script) = command::of(&steps, &self.debts, context)?;
        let reader = CtestReader::new(&steps, is_script, self.locks.take(steps.locks())?)?;
        Ok(Launch { command, reader: Box::new(reader) })
    }
}

impl Ctest {
    fn run_unjudged(&self, steps: &Steps, context: &Context) -> Result<(), SuiteError> {
        let (command, _) = command::of(steps, &self.debts, context)?;
        let _held = self.locks.take(steps.locks())?;
        (context.capture)(&command, steps.time_limit().min(LONGEST_WAIT)).map(drop)
    }

    fn ask(&self, context: &Context) -> Result<Listing, SuiteError> {
        let folder = BuildFolder::find(&self.path)?;
        let directory = match folder.has_moved() {
            true => moved::lay_out(&folder, &context.cache.join("moved"))
                .map_err(|error| context.unusable(error))?,
            false => folder.build.clone(),
        };
        let command = CommandLine {
            program: program::installed("ctest", "CMake", context)?,
            arguments: vec!["--show-only=json-v1".into()],
            directory: directory.display().to_string(),
            ..CommandLine::default()
        };
        let listing = standard_output(command, context)?.and_then(|json| Listing::parse(&json));
        let mut listing = listing.map_err(|cause| {
            SuiteError::Lab(format!(
                "ctest gave no list of tests in {} ({cause}); try ctest --show-only=json-v1 there",
                folder.build.display()
            ))
        })?;
        listing.lost_sources = folder.lost_sources();
        Ok(listing)
    }
}
