//! The adapter for GoogleTest binaries.

mod binaries;
mod instances;
mod listing;
mod reader;

use crate::digest::Digests;
use crate::listings::{self, Listings};
use crate::program::{self, LISTING_LIMIT};
use crate::reason::quote;
use crate::{Adapter, Batch, Captured, Context, Exit, Launch, SuiteConfig, hiding};
use binaries::Binaries;
use farm_model::{CommandLine, ListRequest, Outcome, Reading, SuiteError, TestSpec};
use instances::{Cases, Instance};
use listing::Case;
use std::path::Path;
use std::time::Duration;

/// Linux allows 128 KiB for one argument. Cases beyond this get no reading, and so run later.
const FILTER_LIMIT: usize = 100_000;

struct GoogleTest {
    binaries: Binaries,
    digests: Digests,
    listings: Listings<Cases>,
}

pub fn open(config: SuiteConfig) -> Result<Box<dyn Adapter>, SuiteError> {
    let digests = Digests::new(&config.cache);
    let binaries = Binaries::open(&config, &digests)?;
    Ok(Box::new(GoogleTest { binaries, digests, listings: Listings::new() }))
}

impl Adapter for GoogleTest {
    fn build(&self) -> Result<String, SuiteError> {
        self.digests.build(&self.binaries.root, || Ok(self.binaries.inventory()))
    }

    fn list(&self, request: &ListRequest, context: &Context) -> Result<Vec<TestSpec>, SuiteError> {
        crate::refuse_list("GoogleTest", request)?;
        let mut tests = Vec::new();
        for binary in self.binaries.all(&self.digests) {
            let whole = TestSpec {
                name: binary.clone(),
                group: binary.clone(),
                command: binary.clone(),
                time_limit: Duration::from_secs(15 * 60),
                typical_duration: Duration::from_millis(100),
                ..TestSpec::default()
            };
            let start =
                if self.binaries.is_folder() { format!("{binary}@") } else { String::new() };
            let path = self.binaries.root.join(&binary);
            let renew =
                |subject: String| self.listings.renew(&subject, context, || ask(&path, context));
            match self.subject(&path, context).and_then(renew) {
                Err(error) => tests.push(TestSpec { obstacle: Some(error.to_string()), ..whole }),
                Ok(cases) => tests.extend(cases.iter().map(|(case, instance)| TestSpec {
                    name: format!("{start}{case}"),
                    case: case.clone(),
                    // Equal cards are this agent's trouble alone, so they are refused at launch.
                    obstacle: match instance {
                        Instance::Elsewhere(_) => instance.full_name(context.device).err(),
                        _ => None,
                    },
                    ..whole.clone()
                })),
            }
        }
        Ok(tests)
    }

    fn launch(&self, batch: &Batch, context: &Context) -> Result<Launch, SuiteError> {
        let Some(path) = self.binaries.find(batch.command, &self.digests) else {
            return Err(SuiteError::BadInput(format!(
                "{:?} is no GoogleTest binary of this suite; submit the run again",
                quote(batch.command)
            )));
        };
        let cases =
            self.listings.get(&self.subject(&path, context)?, context, || ask(&path, context))?;

        // Only names that the binary has listed reach the filter.
        let mut filter = String::new();
        let mut reader = reader::GtestReader::new(batch.cases.len());
        for (position, case) in batch.cases.iter().enumerate() {
            let name = cases.get(*case).map(|instance| instance.full_name(context.device));
            match name.unwrap_or_else(|| Err(unlisted(case))) {
                Err(reason) => reader.settle(position, Reading::new(Outcome::NotRun, reason)),
                Ok(name) if listing::is_disabled(name) => {
                    reader.settle(position, Reading::new(Outcome::Skip, "disabled in its source"));
                }
                Ok(name) if filter.len() < FILTER_LIMIT => {
                    filter.extend([
                        if filter.is_empty() { "" } else { ":" },
                        &listing::pattern(name),
                    ]);
                    reader.expect(position, name);
                }
                Ok(_) => {}
            }
        }
        let filter = if filter.is_empty() { "-*" } else { &filter };
        let arguments = vec![format!("--gtest_filter={filter}"), "--gtest_color=no".into()];
        Ok(Launch { command: command(&path, arguments, context), reader: Box::new(reader) })
    }
}

/// An instance's name cannot tell equal cards apart, so the others are hidden where that can be done.
fn hiding_variable(context: &Context) -> Option<(String, String)> {
    hiding::variable(context).filter(|_| context.shares_its_name())
}

fn command(path: &Path, arguments: Vec<String>, context: &Context) -> CommandLine {
    let mut command = program::command(path, arguments);
    command.environment.extend(hiding_variable(context));
    command
}

fn list_cases(path: &Path, context: &Context) -> Result<Vec<Case>, SuiteError> {
    let list = |file| vec!["--gtest_list_tests".into(), format!("--gtest_output=json:{file}")];
    let (Captured { exit, output }, json) =
        listings::written(context, LISTING_LIMIT, |file| command(path, list(file), context))?;
    let cases =
        if json.is_empty() { listing::from_text(&output) } else { listing::from_json(&json) };
    let cause = match cases {
        Ok(cases) if exit == Exit::Code(0) && !cases.is_empty() => return Ok(cases),
        Err(cause) if exit == Exit::Code(0) => cause,
        _ => Captured { exit, output }.describe(),
    };
    Err(SuiteError::Lab(format!(
        "{} gave no list of tests ({cause}); try it with --gtest_list_tests",
        path.display()
    )))
}

fn unlisted(case: &str) -> String {
    format!("the binary lists no {} for this device; check that it finds the device", quote(case))
}

impl GoogleTest {
    /// What a listing is of. Its names depend on the devices in sight.
    fn subject(&self, path: &Path, context: &Context) -> Result<String, SuiteError> {
        Ok(format!("{:?}", (path, self.digests.file(path)?, context.device, context.siblings)))
    }
}

fn ask(path: &Path, context: &Context) -> Result<Cases, SuiteError> {
    let sees_a_twin = context.shares_its_name() && hiding_variable(context).is_none();
    Ok(instances::of_device(&list_cases(path, context)?, context, sees_a_twin))
}
