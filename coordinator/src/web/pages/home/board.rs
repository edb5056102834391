//! What broke in one ended run, by vendor, new failures first.

use crate::web::pages::matrix::MatrixQuery;
use crate::web::pages::prelude::*;
use farm_model::{Column, Comparison, Firing, Run, RunId, Verdict};
use farm_report::wording::{self, some_of};
use farm_results::{Age, Counts, Filter, Matrix, TestResult};
use indexmap::IndexSet;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::slice;
use tokio::task::block_in_place;

/// Of each vendor: what is new, and what fills the room that is left.
const MOST_FAILURES: usize = 4;
const MOST_WITH_OLD: usize = 3;

pub struct RunBoard {
    pub run: Run,
    pub sweep: Option<String>,
    /// What its sweep has found. Empty if it has none.
    pub swept: Comparison,
    pub previous: Option<RunId>,
    /// The one with most new failures first.
    pub vendors: Vec<VendorSummary>,
}

/// The targets that share a driver's name and a device's vendor.
pub struct VendorSummary {
    pub driver: String,
    pub name: String,
    pub targets: Vec<TargetSummary>,
    pub failures: Vec<FailingTest>,
    /// Failing tests that are not listed.
    pub more: usize,
    /// How many results are `not_run`, and why the first is.
    pub not_run: Option<(u64, String)>,
}

pub struct TargetSummary {
    pub column: usize,
    pub counts: Counts,
    pub changes: Vec<String>,
}

/// A row, its newest failure's age, and the columns that fail at that age.
type Failing = (usize, Age, Vec<usize>);

/// A test that fails on some of a vendor's targets.
pub struct FailingTest {
    pub age: Age,
    /// On the first of them.
    pub result: TestResult,
    pub targets: Vec<String>,
    pub link: String,
}

impl RunBoard {
    pub async fn new(site: &Site, run: Run, firing: Option<Firing>) -> Result<Self> {
        let matrix = site.lab.matrices.current(&run).await?;
        let mut changes = site.lab.matrices.setup_changes(&matrix).await?;
        let mut columns: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, column) in run.columns.iter().enumerate() {
            let vendor = (wording::driver_name(column).to_owned(), column.info.vendor.clone());
            columns.entry(vendor).or_default().push(index);
        }
        let mut vendors = Vec::new();
        for ((driver, name), columns) in columns {
            let target = |&column: &usize| {
                let changes = std::mem::take(&mut changes[column]);
                TargetSummary { column, counts: matrix.count(matrix.rows(), column), changes }
            };
            let mut targets: Vec<_> = block_in_place(|| columns.iter().map(target).collect());
            targets.sort_by_key(|target| Reverse(target.counts.ages));
            let failing = block_in_place(|| failing(&matrix, &columns));
            let failures = describe(site, &matrix, &failing).await?;
            vendors.push(VendorSummary {
                driver,
                name,
                targets,
                more: failing.len() - failures.len(),
                failures,
                not_run: not_run(site, &matrix, &columns).await?,
            });
        }
        vendors.sort_by_key(|vendor| {
            Reverse([Age::New, Age::Unknown, Age::Old].map(|age| vendor.count(age)))
        });
        let sweep = firing.as_ref().map(|firing| firing.sweep.clone());
        let swept = firing.and_then(|firing| firing.comparison).unwrap_or_default();
        Ok(Self { run: matrix.run.clone(), sweep, swept, previous: matrix.previous_run(), vendors })
    }

    pub fn count(&self, age: Age) -> u64 {
        self.vendors.iter().map(|vendor| vendor.count(age)).sum()
    }

    /// The one sentence to read first.
    pub fn headline(&self) -> String {
        let new = self.count(Age::New);
        let broken = self.vendors.iter().filter(|vendor| vendor.count(Age::New) > 0);
        let drivers = Vec::from_iter(IndexSet::<_>::from_iter(broken.map(|vendor| &vendor.driver)));
        let broke = format!("{} on {}", new.of("new failure"), some_of(&drivers, 3));
        match (self.count(Age::Unknown), self.count(Age::Old)) {
            (0, _) if new > 0 => broke,
            (unknown, _) if new > 0 => {
                format!("{broke}, and {} that may be new", unknown.grouped())
            }
            _ if self.previous.is_none() && self.run.tally().failures() > 0 => {
                self.run.tally().failures().of("unexpected failure")
            }
            (unknown @ 1.., _) => format!("{} that may be new", unknown.of("failure")),
            _ if self.is_incomplete() => "No new failure, but not everything ran".into(),
            (_, old @ 1..) => format!("No new failure; {} from before", old.grouped()),
            _ => "No unexpected failure".into(),
        }
    }

    fn is_incomplete(&self) -> bool {
        let Comparison { missing_targets, unmatched_selectors, .. } = &self.swept;
        let is_short = !missing_targets.is_empty() || !unmatched_selectors.is_empty();
        is_short || self.run.conclusion() == farm_model::Conclusion::Incomplete
    }

    /// The class of its headline.
    pub fn mood(&self) -> &'static str {
        match () {
            _ if self.count(Age::New) + self.count(Age::Unknown) > 0 => "bad",
            _ if self.is_incomplete() || self.count(Age::Old) > 0 => "mixed",
            _ => "good",
        }
    }

    pub fn column(&self, target: &TargetSummary) -> &Column {
        &self.run.columns[target.column]
    }

    /// Its targets, or its machine where the vendor has only one target.
    pub fn whereabouts(&self, vendor: &VendorSummary, failure: &FailingTest) -> String {
        if let ([_], Some(attempt)) = (&vendor.targets[..], failure.result.telling_attempt()) {
            return attempt.device.agent().into();
        }
        let columns = self.run.columns.iter().filter(|c| failure.targets.contains(&c.name));
        some_of(&Vec::from_iter(columns.map(|column| self.run.label(column))), 3)
    }

    /// The run's matrix, narrowed to these targets and then further.
    fn link(&self, targets: &[TargetSummary], narrow: impl FnOnce(&mut MatrixQuery)) -> String {
        let names: Vec<_> = targets.iter().map(|target| &*self.column(target).name).collect();
        MatrixQuery { target: names.join(","), ..MatrixQuery::default() }.link(self.run.id, narrow)
    }

    pub fn link_to_new(&self, target: &TargetSummary) -> String {
        self.link(slice::from_ref(target), |view| view.new = true)
    }

    pub fn link_to_failing(&self, targets: &[TargetSummary]) -> String {
        self.link(targets, |view| view.failing = true)
    }

    pub fn link_to_verdict(&self, target: &TargetSummary, verdict: &Verdict) -> String {
        self.link(slice::from_ref(target), |view| view.verdict = Some(*verdict))
    }

    pub fn link_to_target(&self, target: &TargetSummary) -> String {
        self.link(slice::from_ref(target), |_| ())
    }

    pub fn json(&self) -> Value {
        let target = |target: &TargetSummary| {
            let (Column { name, info, tally, .. }, [new, unknown, old]) =
                (self.column(target), target.counts.ages);
            json!({
                "name": name, "driver_version": info.driver_version, "verdicts": tally,
                "failures": { "new": new, "unknown": unknown, "old": old }, "changes": target.changes,
            })
        };
        let failure = |FailingTest { age, result, targets, .. }: &FailingTest| {
            let result = farm_report::result_json(result, &targets[0]);
            json!({ "age": age, "targets": targets, "result": result })
        };
        let vendor = |vendor: &VendorSummary| {
            json!({
                "driver": vendor.driver, "vendor": vendor.name,
                "targets": vendor.targets.iter().map(target).collect::<Value>(),
                "failures": vendor.failures.iter().map(failure).collect::<Value>(),
                "more_failures": vendor.more,
                "not_run_reason": vendor.not_run.as_ref().map(|(_, reason)| reason),
            })
        };
        json!({
            "sweep": self.sweep,
            "run": farm_report::run_json(&self.run), "previous_run": self.previous,
            "headline": self.headline(), "missing_targets": self.swept.missing_targets,
            "vendors": self.vendors.iter().map(vendor).collect::<Value>(),
        })
    }
}

impl VendorSummary {
    pub fn count(&self, age: Age) -> u64 {
        self.targets.iter().map(|target| target.counts.of_age(age)).sum()
    }
}

/// The newest first, and of those the most widespread.
fn failing(matrix: &Matrix, columns: &[usize]) -> Vec<Failing> {
    let (rows, _) = matrix.pick(matrix.rows(), columns, &[Filter::Failing], None);
    let describe = |row| {
        let age =
            |column: &usize| matrix.cell(row, *column).filter(|cell| cell.status.counted)?.age();
        let newest = columns.iter().filter_map(age).min()?;
        Some((row, newest, columns.iter().copied().filter(|c| age(c) == Some(newest)).collect()))
    };
    let mut failing: Vec<Failing> = rows.into_iter().filter_map(describe).collect();
    failing.sort_by_key(|(_, age, columns)| (*age, Reverse(columns.len())));
    failing
}

async fn not_run(site: &Site, matrix: &Matrix, columns: &[usize]) -> Result<Option<(u64, String)>> {
    let run = &matrix.run;
    let count = |column: &usize| run.columns[*column].tally.count(Verdict::NotRun);
    let Some(&column) = columns.iter().find(|column| count(column) > 0) else { return Ok(None) };
    let (rows, _) = matrix.pick(matrix.rows(), &[column], &[], Some(Verdict::NotRun));
    let Some(&row) = rows.first() else { return Ok(None) };
    let reason = site.lab.store.reason(run, column, matrix.suite(row), matrix.name(row)).await?;
    Ok(Some((columns.iter().map(count).sum(), reason.unwrap_or_default())))
}

async fn describe(site: &Site, matrix: &Matrix, failing: &[Failing]) -> Result<Vec<FailingTest>> {
    let (run, mut failures) = (&matrix.run, Vec::new());
    for (row, age, columns) in failing {
        if failures.len() >= if *age == Age::Old { MOST_WITH_OLD } else { MOST_FAILURES } {
            break;
        }
        let (suite, test) = (matrix.suite(*row), matrix.name(*row));
        let targets: Vec<_> =
            columns.iter().map(|column| run.columns[*column].name.clone()).collect();
        let link = links::result(run.id, suite, test, &targets[0]);
        let result = site.result(run, columns[0], suite, test).await?;
        failures.extend(result.map(|result| FailingTest { age: *age, result, targets, link }));
    }
    Ok(failures)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_headline_names_a_driver_with_two_vendors_once() {
        let vendor = |driver: &str| {
            let mut counts = Counts::default();
            counts.ages[Age::New as usize] = 1;
            let targets = vec![TargetSummary { column: 0, counts, changes: Vec::new() }];
            let (name, failures, more, not_run) = Default::default();
            VendorSummary { driver: driver.into(), name, targets, failures, more, not_run }
        };
        let vendors = ["rusticl", "pocl", "rusticl"].map(vendor).into();
        let (run, sweep, swept, previous) = Default::default();
        let board = RunBoard { run, sweep, swept, previous, vendors };
        assert_eq!(board.headline(), "3 new failures on rusticl, pocl");
    }
}
