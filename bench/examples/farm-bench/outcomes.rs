//! Reads what each runner says of each test, so that no figure comes from a run that tested less.

use anyhow::{Context, Result, ensure};
use farm_report::wording;
use serde::Deserialize;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

#[derive(Default)]
pub struct Outcomes {
    /// In `farm`'s words, by the test's name.
    by_test: BTreeMap<String, String>,
    /// Only `farm` tells these.
    pub target: String,
    pub device_name: String,
    pub batches: usize,
    /// Of the tests' processes, without retries.
    pub cpu_seconds: f64,
    /// Of one test, which ends with its longest piece if it is cut.
    pub longest_seconds: f64,
}

#[derive(Deserialize)]
struct Export {
    targets: Value,
    results: Vec<Exported>,
}

#[derive(Deserialize)]
struct Exported {
    test: String,
    target: String,
    outcome: String,
    attempts: Vec<Attempt>,
}

#[derive(Deserialize)]
struct Attempt {
    /// `LEASE.POSITION`.
    id: String,
    purpose: String,
    seconds: f64,
    /// Of its whole process.
    cpu_seconds: Option<f64>,
}

impl Attempt {
    fn lease(&self) -> Option<&str> {
        self.id.split('.').next()
    }
}

impl Outcomes {
    pub fn of_farm(out: &Path) -> Result<Self> {
        let export: Export = serde_json::from_str(&read(&out.join("results.json"))?)?;
        let target = export.results.first().context("farm has no results")?.target.clone();
        let device_name = export.targets[0]["device"]["name"].as_str().unwrap_or_default().into();
        let attempts = export.results.iter().flat_map(|result| &result.attempts);
        let batches = BTreeSet::from_iter(attempts.clone().map(Attempt::lease)).len();
        let turns = attempts.filter(|one| one.purpose == "scheduled");
        let longest_seconds = turns.clone().map(|one| one.seconds).fold(0.0, f64::max);
        let processes = BTreeMap::from_iter(turns.map(|one| (one.lease(), one.cpu_seconds)));
        let cpu_seconds = processes.into_values().flatten().sum();
        let mut by_test = BTreeMap::new();
        for result in export.results {
            ensure!(result.target == target, "farm ran on both {target} and {}", result.target);
            ensure!(result.outcome != "not_run", "farm did not run {}", result.test);
            by_test.insert(result.test, result.outcome);
        }
        Ok(Self { by_test, target, device_name, batches, cpu_seconds, longest_seconds })
    }

    /// Also reads piglit-runner's.
    pub fn of_deqp_runner(out: &Path) -> Result<Self> {
        let results = read(&out.join("results.csv"))?;
        let by_test = results.lines().filter_map(|line| {
            let (name, status) = line.rsplit_once(',')?.0.rsplit_once(',')?;
            Some((name.to_owned(), status.to_lowercase()))
        });
        Ok(Self { by_test: by_test.collect(), ..Self::default() })
    }

    /// From the log of `run_conformance.py`, which itself judges only whole rows.
    pub fn of_conformance_log(log: &Path, tests: &BTreeSet<String>) -> Result<Self> {
        const ENDINGS: [(&str, &str); 5] = [
            ("passed", "pass"),
            ("FAILED", "fail"),
            ("test not supported", "skip"),
            ("test currently not implemented", "skip"),
            ("skipped (", "skip"),
        ];
        let log = read(log)?;
        let (mut by_test, mut row, mut case) = (BTreeMap::new(), "", None);
        for line in log.lines().map(str::trim) {
            let is_test = |case: &&str| tests.contains(&format!("{row}@{case}"));
            if let Some((_, name)) = line.split_once("Running Sub Test: ") {
                (row, case) = (name, None);
            } else if let Some(name) = line.strip_suffix("...").filter(is_test) {
                case = Some(name);
                by_test.insert(format!("{row}@{name}"), "crash".into());
            } else if let Some(case) = case
                && let Some((_, outcome)) =
                    ENDINGS.iter().find(|(ending, _)| line.contains(&format!("{case} {ending}")))
            {
                by_test.insert(format!("{row}@{case}"), (*outcome).into());
            }
        }
        Ok(Self { by_test, ..Self::default() })
    }

    pub fn must_cover(&self, runner: &str, tests: &BTreeSet<String>) -> Result<()> {
        let absent: Vec<_> = tests.iter().filter(|t| !self.by_test.contains_key(*t)).collect();
        ensure!(absent.is_empty(), "{runner} has no result for {}", some_of(&absent));
        Ok(())
    }

    pub fn must_pass(&self, tests: &BTreeSet<String>) -> Result<()> {
        let others: Vec<_> = tests.iter().filter(|test| self.of(test) != "pass").collect();
        ensure!(others.is_empty(), "farm did not pass {}", some_of(&others));
        Ok(())
    }

    pub fn tests(&self) -> BTreeSet<String> {
        self.by_test.keys().cloned().collect()
    }

    /// deqp-runner says `ExpectedFail` where `farm` gives the outcome, which `first` knows.
    pub fn with_expected_from(mut self, first: &Self) -> Self {
        for (test, outcome) in self.by_test.iter_mut().filter(|(_, o)| *o == "expectedfail") {
            *outcome = first.of(test).into();
        }
        self
    }

    pub fn count(&self, outcome: &str) -> usize {
        self.by_test.values().filter(|own| *own == outcome).count()
    }

    /// Such as `2 fail, 204 pass`.
    pub fn tally(&self, tests: &BTreeSet<String>) -> String {
        let mut counts = BTreeMap::<_, usize>::new();
        tests.iter().for_each(|test| *counts.entry(self.of(test)).or_default() += 1);
        Vec::from_iter(counts.iter().map(|(outcome, n)| format!("{n} {outcome}"))).join(", ")
    }

    /// Notes on where `other` differs. A runner that tested nothing is an error.
    pub fn compare(
        &self,
        runner: &str,
        other: &Self,
        tests: &BTreeSet<String>,
    ) -> Result<Vec<String>> {
        let has_passes = tests.iter().any(|test| other.of(test) == "pass");
        ensure!(has_passes, "{runner} passed no test: {}", other.tally(tests));
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        for test in tests.iter().filter(|test| self.of(test) != other.of(test)) {
            kinds.entry((self.of(test), other.of(test))).or_default().push(test);
        }
        if kinds.is_empty() {
            return Ok(vec![format!("{runner} had the same outcomes")]);
        }
        let note = |((ours, theirs), tests): (_, Vec<_>)| {
            format!("{runner} had `{theirs}` in place of `{ours}` for {}", some_of(&tests))
        };
        Ok(kinds.into_iter().map(note).collect())
    }

    fn of(&self, test: &str) -> &str {
        self.by_test.get(test).map_or("no result", String::as_str)
    }
}

fn some_of(tests: &[&String]) -> String {
    wording::some_of(&Vec::from_iter(tests.iter().map(|test| format!("`{test}`"))), 5)
}

fn read(path: &Path) -> Result<String> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(String::from_utf8_lossy(&bytes).into())
}
