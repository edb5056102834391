//! Tells a run's new failures from its old ones.

use crate::web::comparison::Comparison;
use crate::web::sheets::Results;
use farm_report::Gist;
use farm_report::wording::is_flake;
use serde::Serialize;
use std::cmp::Reverse;

pub struct Target {
    pub column: usize,
    /// Its unexpected failures, by age.
    pub failures: [u64; 3],
    pub changes: Vec<String>,
}

/// What the run before says of an unexpected failure.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Age {
    New,
    /// The test did not run there, or was a flake.
    Unknown,
    Old,
}

impl Target {
    pub fn count(&self, age: Age) -> u64 {
        self.failures[age as usize]
    }
}

/// A row, its newest failure's age, and the columns that fail at that age.
pub type Failing = (usize, Age, Vec<usize>);

pub struct Judge<'a> {
    pub results: &'a Results,
    pub earlier: Option<&'a Comparison>,
    /// A sweep looks further back for a test that did not run the time before.
    pub swept: Option<&'a farm_model::Comparison>,
}

impl Judge<'_> {
    fn age(&self, row: usize, column: usize, now: Gist) -> Age {
        let (suite, _, test) = self.results.sheet.key(row);
        let broken = self.swept.and_then(|swept| swept.targets.get(column));
        let mut broken = broken.into_iter().flat_map(|target| &target.broken);
        match self.earlier.map(|e| (e.is_new_failure(row, column, now), e.was(row, column))) {
            Some((true, _)) => Age::New,
            Some((_, Some(was)))
                if was.ran && was.outcome.is_failure() && !is_flake(was.verdict) =>
            {
                Age::Old
            }
            _ if broken.any(|b| b.before.is_some() && b.test == test && b.suite == suite) => {
                Age::New
            }
            _ => Age::Unknown,
        }
    }

    pub fn go_through(&self, columns: &[usize]) -> (Vec<Target>, Vec<Failing>) {
        let target = |&column: &usize| {
            let changes =
                self.earlier.into_iter().flat_map(|earlier| earlier.setup_changes(column));
            Target { column, failures: [0; 3], changes: changes.collect() }
        };
        let (mut targets, mut failing): (Vec<_>, Vec<_>) =
            (columns.iter().map(target).collect(), Vec::new());
        for row in self.results.sheet.rows() {
            let mut ages = Vec::new();
            for target in &mut targets {
                let now = self.results.sheet.get(row, target.column);
                let Some(now) = now.filter(|now| now.verdict.is_failure()) else { continue };
                let age = self.age(row, target.column, now);
                target.failures[age as usize] += 1;
                ages.push((age, target.column));
            }
            if let Some(&(newest, _)) = ages.iter().min() {
                let columns =
                    ages.iter().filter(|(age, _)| *age == newest).map(|(_, column)| *column);
                failing.push((row, newest, columns.collect::<Vec<_>>()));
            }
        }
        failing.sort_by_key(|(_, age, columns)| (*age, Reverse(columns.len())));
        targets.sort_by_key(|target| Reverse(target.failures));
        (targets, failing)
    }
}
