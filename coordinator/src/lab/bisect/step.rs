//! Runs some tests several times on one build, and gathers each try's outcome.

use super::TAG;
use crate::error::{Error, ErrorKind, Result};
use crate::lab::Lab;
use crate::scheduler::{ColumnId, Event};
use crate::store::ResultQuery;
use farm_model::{
    BisectionStep, DeviceId, Outcome, Revision, RunId, RunSpec, RunState, short_digest, text,
};
use std::collections::BTreeSet;

pub struct Steps<'a> {
    lab: &'a Lab,
    spec: RunSpec,
    /// Empty if patterns pick the tests.
    names: BTreeSet<String>,
    is_driver: bool,
    tell: &'a (dyn Fn(BisectionStep) + Send + Sync),
}

/// What one column has made of one test.
pub struct Tries {
    pub target: String,
    pub test: String,
    /// A pattern that picks it.
    pub pattern: String,
    /// Selectors for the column's devices under any build.
    pub devices: Vec<String>,
    pub outcomes: Vec<Outcome>,
}

/// Narrows a step to what is still being searched for.
pub struct Focus {
    pub patterns: Vec<String>,
    pub devices: Vec<String>,
}

/// Cancels a run whose bisection has been given up.
struct OpenStep<'a>(&'a Lab, RunId);

impl Drop for OpenStep<'_> {
    fn drop(&mut self) {
        let (engine, id) = (self.0.engine.clone(), self.1);
        tokio::spawn(
            async move { engine.post(move |state| state.handle(Event::Cancelled(id))).await },
        );
    }
}

/// A subtest runs with its test, whose name is some start of its own.
fn pattern_for(name: &str) -> String {
    let starts = name.match_indices('@').map(|(end, _)| &name[..end]).chain([name]);
    format!("^({})$", Vec::from_iter(starts.map(regex::escape)).join("|"))
}

impl<'a> Steps<'a> {
    pub fn new(
        lab: &'a Lab,
        spec: RunSpec,
        tests: &[String],
        is_driver: bool,
        tell: &'a (dyn Fn(BisectionStep) + Send + Sync),
    ) -> Result<Self> {
        if tests.is_empty() && spec.tests.is_empty() {
            return Err(Error::invalid_argument("a bisection needs a test"));
        }
        let names = tests.iter().filter(|_| spec.tests.is_empty()).cloned().collect();
        let patterns = tests.iter().map(|name| pattern_for(name)).chain(spec.tests.clone());
        let spec = RunSpec {
            tests: patterns.collect(),
            // Failures are counted here, and nothing may excuse them or cut them short.
            retries: 0,
            max_fails: None,
            fraction: 1,
            budget: None,
            against: None,
            against_driver: None,
            supersede: None,
            resumes: None,
            firing: None,
            ..spec
        };
        Ok(Self { lab, spec, names, is_driver, tell })
    }

    fn spec_for(&self, build: &Revision, focus: Option<&Focus>, repeat: u32) -> RunSpec {
        let mut spec = RunSpec { repeat, each_device: focus.is_none(), ..self.spec.clone() };
        if let Some(Focus { patterns, devices }) = focus {
            (spec.tests, spec.devices, spec.is_step) = (patterns.clone(), devices.clone(), true);
            spec.only.clear();
        }
        let name = build.name.clone();
        if self.is_driver {
            spec.with_drivers = vec![name.clone()];
        } else {
            spec.suites = vec![name.clone()];
        }
        spec.picks.insert(name.clone(), build.commit.clone().unwrap_or(build.digest.clone()));
        spec.labels.title.get_or_insert(format!("Bisecting: {build}"));
        spec.labels.tags.insert(TAG.into(), name);
        spec
    }

    /// Without a focus, each device that the request picks runs every test. The inner error says why
    /// the build could not be tried.
    pub async fn take(
        &self,
        build: &Revision,
        focus: Option<&Focus>,
        repeat: u32,
    ) -> Result<std::result::Result<Vec<Tries>, String>> {
        let mut step = BisectionStep { build: build.clone(), ..BisectionStep::default() };
        let found = match self.lab.submit(self.spec_for(build, focus, repeat)).await {
            Ok(id) => {
                step.run = Some(id);
                self.gather(OpenStep(self.lab, id), build).await?
            }
            Err(error) if error.kind == ErrorKind::FailedPrecondition => Err(error.message),
            Err(error) => return Err(error),
        };
        for outcome in found.iter().flatten().flat_map(|tries| &tries.outcomes) {
            step.tries += 1;
            step.failures += u32::from(outcome.is_failure());
        }
        step.fault = found.as_ref().err().map(|fault| text::shorten(fault, 1000).into());
        (self.tell)(step);
        Ok(found)
    }

    async fn gather(
        &self,
        open: OpenStep<'_>,
        build: &Revision,
    ) -> Result<std::result::Result<Vec<Tries>, String>> {
        let (run, mut all) = (self.lab.ended(open.1).await?, Vec::new());
        if run.state == RunState::Cancelled {
            return Err(Error::aborted(format!("run {} of the bisection was cancelled", run.id)));
        }
        for (number, column) in (0..).zip(&run.columns) {
            let own = column.pushed.iter().find(|id| id.name == build.name);
            let digest = format!("@{}", own.map(|id| short_digest(&id.digest)).unwrap_or_default());
            let selector = |id: &DeviceId| match self.is_driver {
                true => format!("device={}", id.0.replace(&digest, "@*")),
                false => format!("device={id}"),
            };
            let query = ResultQuery { brief: false, unconfirmed: false };
            let mut pages = self.lab.store.result_pages(ColumnId { run: run.id, number }, query);
            while let Some(mut results) = pages.next().await? {
                results.retain(|result| {
                    let mut names = result.found_in.iter().chain([&result.name]);
                    result.ran()
                        && (self.names.is_empty() || names.any(|name| self.names.contains(name)))
                });
                all.extend(results.into_iter().map(|result| {
                    Tries {
                        target: column.target.clone(),
                        pattern: match result.name == result.group {
                            true => format!("^{}(@|$)", regex::escape(&result.group)),
                            false => format!("^{}$", regex::escape(result.picked_by())),
                        },
                        devices: column.devices.iter().map(selector).collect(),
                        outcomes: result
                            .attempts
                            .iter()
                            .filter(|a| a.counts())
                            .map(|a| a.reading.outcome)
                            .collect(),
                        test: result.name,
                    }
                }));
            }
        }
        let tally = run.tally();
        Ok(match tally.count(farm_model::Verdict::NotRun) {
            0 => Ok(all),
            _ => Err(format!("not every test ran; see farm matrix {}", run.id)),
        })
    }
}
