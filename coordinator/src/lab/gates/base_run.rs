//! Tries a gated run's failures on its base driver, each on the hardware where it failed.

use super::known::as_expected;
use crate::error::{Error, Result};
use crate::lab::Lab;
use crate::planning;
use farm_model::{Column, DeviceId, ExpectationSet, Labels, Run, RunId, RunSpec};
use farm_results::{TestResult, is_base_of};
use std::collections::{BTreeMap, BTreeSet};

/// The gated run's specification with the base in place of its drivers, on the same agents.
pub(super) fn base_spec(gated: RunId, spec: &RunSpec, columns: &[Column]) -> RunSpec {
    let agents = columns.iter().flat_map(|column| &column.devices).map(DeviceId::agent);
    let suites = spec.builds.iter().filter(|id| spec.suites.contains(&id.name));
    let title = Some(format!("The base of run {gated}"));
    RunSpec {
        suites: spec.suites.clone(),
        listing: spec.listing.clone(),
        entries: spec.entries.clone(),
        devices: BTreeSet::from_iter(agents).iter().map(|agent| format!("agent={agent}")).collect(),
        each_device: true,
        with_drivers: spec.base_builds.first().map(|id| id.name.clone()).into_iter().collect(),
        builds: suites.chain(&spec.base_builds).cloned().collect(),
        variants: spec.variants.clone(),
        expectations: spec.expectations.clone(),
        labels: Labels { title, submitter: spec.labels.submitter.clone(), ..Labels::default() },
        base_for: Some(gated),
        timeout: spec.timeout,
        retries: spec.retries,
        priority: spec.priority,
        seed: spec.seed,
        device_wait: spec.device_wait,
        ..RunSpec::default()
    }
}

impl Lab {
    /// One for each device that the base has on the agents of these columns.
    pub(super) async fn base_columns(
        &self,
        mut spec: RunSpec,
        gated: &[Column],
    ) -> Result<Vec<Column>> {
        let hold = self.pin_builds(&mut spec).await?;
        let found = planning::find_columns(&self.engine, &spec, hold.as_ref()).await;
        let (mut columns, notes) = found.map_err(|error| Error {
            message: format!("the base cannot be run: {}", error.message),
            ..error
        })?;
        columns.retain(|base| gated.iter().any(|column| is_base_of(base, column)));
        if columns.is_empty() {
            let what = "the base cannot be run: it has no device on the hardware of this run";
            let causes: Vec<_> = [what.into()].into_iter().chain(notes).collect();
            return Err(Error::failed_precondition(causes.join("; ")));
        }
        Ok(columns)
    }

    /// The base run expects the same failures. So one that it has too costs one try, and a pass is
    /// retried, which finds out a test that is flaky there.
    pub(super) async fn start_base_run(
        &self,
        run: &Run,
        spec: &RunSpec,
        failures: &[TestResult],
    ) -> Result<()> {
        let failing = BTreeSet::from_iter(failures.iter().map(|failure| failure.column));
        let columns: Vec<_> =
            failing.into_iter().map(|number| run.columns[number].clone()).collect();
        let mut spec = base_spec(run.id, spec, &columns);
        // Keeps the base loaded on the agents until its run is there.
        let _hold = self.pin_builds(&mut spec).await?;
        let bases = self.base_columns(spec.clone(), &columns).await?;
        let lab = self.agents().await?;
        let devices = lab.iter().flat_map(|agent| &agent.inventory.devices);
        let hardware: BTreeMap<_, _> =
            devices.map(|d| (&d.id, (d.id.agent(), &d.hardware))).collect();
        let homes_of = |column| {
            let own = bases.iter().filter(|base| is_base_of(base, column));
            Vec::from_iter(own.filter_map(|base| Some((base.devices.first()?, &base.target))))
        };
        let homes: Vec<_> = run.columns.iter().map(homes_of).collect();
        let mut baselines: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
        for failure in failures {
            let failed_on = failure.telling_attempt().map(|attempt| &attempt.device);
            let likeness = |(device, _): &&(&DeviceId, _)| {
                let same_agent = failed_on.is_some_and(|own| own.agent() == device.agent());
                (same_agent, failed_on.and_then(|own| hardware.get(own)) == hardware.get(*device))
            };
            let Some((device, target)) = homes[failure.column].iter().max_by_key(likeness) else {
                continue;
            };
            spec.only.entry(device.0.clone()).or_default().insert(failure.picked_by().into());
            let baseline = baselines.entry(*target).or_default();
            baseline.insert(failure.name.clone(), as_expected(failure.status()));
        }
        spec.expectations.extend(baselines.into_iter().map(|(target, baseline)| ExpectationSet {
            target: Some(target.clone()),
            baseline,
            ..ExpectationSet::default()
        }));
        self.submit(spec).await.map(drop)
    }
}
