//! What a new gated run's base is known to do.

use super::base_run::base_spec;
use crate::error::{Error, Result};
use crate::lab::Lab;
use crate::planning::expectations_of;
use crate::scheduler::{ColumnId, Plan, PlannedColumn};
use farm_model::{BuildId, Column, Expected, Gate, Outcome, Run, RunId, RunSpec};
use farm_results::{Matrix, Status, counterparts, is_base_of};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Of the base's earlier runs on a target, so many are looked at.
const MOST_SOURCES: u32 = 20;

impl Lab {
    /// Gives the plan its gate, and each column the columns that hold its references.
    pub(in crate::lab) async fn find_base(&self, plan: &mut Plan) -> Result<()> {
        let columns: Vec<_> = plan.columns.iter().map(|(column, _)| column.clone()).collect();
        let (base, sources) = match (plan.spec.against, &plan.spec.against_driver) {
            (Some(run), _) => (format!("run {run}"), self.in_run(run, columns).await?),
            (_, Some(_)) => {
                let builds = plan.spec.base_builds.iter().map(BuildId::to_string);
                let base = builds.reduce(|a, b| format!("{a}, {b}"));
                let sources = self.on_driver(&plan.spec, &columns).await?;
                (base.unwrap_or("the installed drivers".into()), sources)
            }
            (None, None) => return Ok(()),
        };
        for ((column, planned), sources) in plan.columns.iter_mut().zip(sources) {
            let Some(sources) = sources else {
                plan.notes.push(format!("{} has nothing like it in {base}", column.name));
                continue;
            };
            let expectations = expectations_of(&plan.spec, column);
            let mut seen = BTreeSet::new();
            for source in &sources {
                let Some(run) = self.store.run(source.run).await? else { continue };
                let matrix = self.matrices.bare(&run).await?;
                let known = known_results(&matrix, source.number as usize, planned);
                for (name, expected) in
                    known.into_iter().filter(|(name, _)| seen.insert(name.to_string()))
                {
                    if expected != Expected::Pass || expectations.expected(name).is_some() {
                        planned.base.insert(name.into(), expected);
                    }
                }
            }
            column.against = sources;
        }
        let is_driver = plan.spec.against_driver.is_some();
        plan.gate = Some(Gate { base, is_driver, ..Gate::default() });
        Ok(())
    }

    async fn in_run(&self, id: RunId, columns: Vec<Column>) -> Result<Vec<Option<Vec<ColumnId>>>> {
        let base = self.run(Some(id)).await?;
        if base.is_open() {
            return Err(Error::failed_precondition(format!(
                "run {id} has not ended, so nothing can be held against it yet; see farm watch {id}"
            )));
        }
        let pairs = counterparts(&base, &Run { columns, ..Run::default() }).into_iter();
        Ok(pairs.map(|pair| Some(vec![ColumnId { run: id, number: pair? as u32 }])).collect())
    }

    async fn on_driver(
        &self,
        spec: &RunSpec,
        columns: &[Column],
    ) -> Result<Vec<Option<Vec<ColumnId>>>> {
        let bases = self.base_columns(base_spec(RunId::default(), spec, columns), columns).await?;
        let mut all = Vec::new();
        for column in columns {
            let mut own: Vec<_> = bases.iter().filter(|base| is_base_of(base, column)).collect();
            own.dedup_by_key(|base| (&base.target, &base.driver_fingerprint));
            let mut sources = BTreeSet::new();
            for base in &own {
                for id in self.store.columns_like(base, MOST_SOURCES).await? {
                    sources.extend(self.is_reusable(id, base, spec).await?.then_some(id));
                }
            }
            all.push((!own.is_empty()).then(|| sources.into_iter().rev().collect()));
        }
        Ok(all)
    }

    /// Whether a stored column has run its tests just as the base would now.
    async fn is_reusable(&self, id: ColumnId, base: &Column, spec: &RunSpec) -> Result<bool> {
        let run = self.store.run(id.run).await?.unwrap_or_default();
        let Some(column) = run.columns.get(id.number as usize) else { return Ok(false) };
        let shared = || base.builds.iter().filter(|(suite, _)| column.builds.contains_key(*suite));
        let same_suites =
            shared().next().is_some() && shared().all(|(s, build)| column.builds[s] == *build);
        if !column.has_driver_of(base) || !column.info.is_like(&base.info) || !same_suites {
            return Ok(false);
        }
        let old = self.store.spec(id.run).await?.unwrap_or_default();
        let list = |spec: &RunSpec| spec.listing.list.clone().map(|list| list.text);
        Ok((old.seed, old.timeout, list(&old)) == (spec.seed, spec.timeout, list(spec))
            && old.entries == spec.entries)
    }
}

/// A result in a baseline's terms.
pub(super) fn as_expected(status: Status) -> Expected {
    match (status.outcome, status.at_exit) {
        _ if status.verdict.is_flake() => Expected::Pass,
        (Outcome::Fail, _) => Expected::Fail,
        (Outcome::Crash, false) => Expected::Crash,
        (Outcome::Crash, true) => Expected::CrashAtExit,
        (Outcome::Timeout, false) => Expected::Timeout,
        (Outcome::Timeout, true) => Expected::TimeoutAtExit,
        _ => Expected::Pass,
    }
}

/// Those of a column's results that are sure to be references of the planned tests. A baseline goes
/// by name alone, and its line for a row would excuse any test of that row.
fn known_results<'a>(
    matrix: &'a Matrix,
    column: usize,
    planned: &PlannedColumn,
) -> BTreeMap<&'a str, Expected> {
    let mut groups: HashMap<&str, BTreeSet<_>> = HashMap::new();
    for test in &planned.tests {
        let is_whole = test.spec.name == test.spec.group;
        let kinds = groups.entry(&test.spec.group).or_default();
        kinds.insert((&*test.suite, test.spec.weakened, is_whole));
    }
    let known = matrix.rows().filter_map(|row| {
        let (status, name, group) =
            (matrix.cell(row, column)?.status, matrix.name(row), matrix.group(row));
        let fits = |(suite, weakened, is_whole): &(&str, bool, bool)| {
            *suite == group.suite
                && (*weakened || !status.weakened)
                && (name != group.name || status.at_exit || *is_whole)
        };
        (status.ran && groups.get(&*group.name)?.iter().all(fits))
            .then(|| (name, as_expected(status)))
    });
    known.collect()
}
