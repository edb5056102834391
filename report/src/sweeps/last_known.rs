//! Compares a column with each test's last known outcome, so that a night on which a test did not
//! run hides neither its regression nor its fix. What counts as either is [`diff_columns`]'s rule.

use crate::diff::{Difference, diff_columns};
use crate::wording::is_flake;
use farm_model::{ChangedTest, Column, Matrix, Outcome, Run, RunId, TargetChanges, TestResult};
use farm_model::{Verdict, text};
use std::collections::{BTreeSet, HashMap, HashSet};

/// Of one target's broken tests, and of its fixed ones. The run has the rest.
const MOST_LISTED: usize = 20;
const LONGEST_REASON: usize = 300;

/// A suite, and a name in it.
type Key = (String, String);

fn key(suite: &str, name: &str) -> Key {
    (suite.into(), name.into())
}

/// What did not run in one column.
struct Gaps(HashSet<Key>);

impl Gaps {
    fn of(results: &[TestResult]) -> Self {
        let not_run = results.iter().filter(|result| result.verdict == Verdict::NotRun);
        Self(not_run.map(|result| key(&result.suite, &result.name)).collect())
    }

    /// A test, row or suite that did not run stands for all that would have been found in it.
    fn cover(&self, result: &TestResult) -> bool {
        let mut names =
            [&result.name, &result.group, &result.suite].into_iter().chain(&result.found_in);
        !self.0.is_empty() && names.any(|name| self.0.contains(&key(&result.suite, name)))
    }
}

/// The last known results of one target's tests.
#[derive(Default)]
pub struct LastKnown {
    newest: Option<(RunId, Column)>,
    results: HashMap<Key, (RunId, TestResult)>,
    gaps: Vec<Gaps>,
}

impl LastKnown {
    /// Takes from a column only what the newer ones, which were added before it, left open.
    pub fn add_older(&mut self, run: RunId, column: &Column, results: Vec<TestResult>) {
        self.newest.get_or_insert_with(|| (run, column.clone()));
        let gaps = Gaps::of(&results);
        for result in results {
            if result.ran() && self.gaps.iter().all(|newer| newer.cover(&result)) {
                self.results.entry(key(&result.suite, &result.name)).or_insert((run, result));
            }
        }
        self.gaps.push(gaps);
    }

    /// The changes, and the earlier runs that still hold outcomes which this column lacks.
    pub fn compare(
        self,
        column: Column,
        results: Vec<TestResult>,
    ) -> (TargetChanges, BTreeSet<RunId>) {
        let gaps = Gaps::of(&results);
        let after = alone(&column, results);
        let ran = after.results.iter().filter(|result| result.ran());
        let verdicts: HashMap<_, _> = ran.map(|r| ((&*r.suite, &*r.name), r.verdict)).collect();
        let (mut needed, mut sources, mut known) = (BTreeSet::new(), HashMap::new(), Vec::new());
        for (key, (run, mut result)) in self.results {
            match verdicts.get(&(&*key.0, &*key.1)) {
                None if gaps.cover(&result) => drop(needed.insert(run)),
                // A flake did pass. Otherwise a test could go from passing to failing unreported,
                // by way of one flaky night.
                Some(now) if now.is_failure() && is_flake(result.verdict) => {
                    (result.outcome, result.verdict) = (Outcome::Pass, Verdict::Pass);
                }
                _ => {}
            }
            sources.insert(key, run);
            known.push(result);
        }
        let not_run = gaps.0.len() as u64;
        let diff = diff_columns(&alone(&column, known), 0, &after, 0);

        let newest = self.newest.as_ref().map(|(run, _)| *run);
        let changed = |difference: &Difference| {
            let source = sources.get(&key(&difference.suite, &difference.test)).copied();
            // Only a row's crash at exit has no earlier result, and then the row had ended well.
            let before = difference.before.or(Some(Outcome::Pass));
            ChangedTest { before, before_run: source.or(newest), ..new_test(difference) }
        };
        let is_unexpected = |new: &&Difference| {
            verdicts.get(&(&*new.suite, &*new.test)).is_some_and(|verdict| verdict.is_failure())
        };
        let new_failures = diff.new_tests.iter().filter(is_unexpected);
        let broken = diff.regressions.iter().map(changed).chain(new_failures.clone().map(new_test));
        let changes = self.newest.iter().flat_map(|(_, before)| {
            column.builds.keys().flat_map(|suite| column.changes_since(before, suite))
        });
        let changes = TargetChanges {
            target: column.name.clone(),
            compared: diff.compared,
            regressions: diff.regressions.len() as u64,
            new_failures: new_failures.count() as u64,
            fixes: diff.fixes.len() as u64,
            not_run,
            broken: broken.take(MOST_LISTED).collect(),
            fixed: diff.fixes.iter().map(changed).take(MOST_LISTED).collect(),
            changes: BTreeSet::from_iter(changes).into_iter().collect(),
        };
        (changes, needed)
    }
}

fn alone(column: &Column, mut results: Vec<TestResult>) -> Matrix {
    results.iter_mut().for_each(|result| result.column = 0);
    Matrix { run: Run { columns: vec![column.clone()], ..Run::default() }, results }
}

fn new_test(difference: &Difference) -> ChangedTest {
    ChangedTest {
        suite: difference.suite.clone(),
        test: difference.test.clone(),
        before: None,
        before_run: None,
        after: difference.after.unwrap_or_default(),
        reason: difference.detail.as_deref().map(|text| text::shorten(text, LONGEST_REASON).into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A night is `name=verdict` for each test of the row `api`, or `api=…` for the row itself.
    fn night(text: &str) -> Vec<TestResult> {
        let result = |entry: &str| {
            let (name, verdict) = entry.split_once('=').unwrap();
            let verdict: Verdict = verdict.parse().unwrap();
            let outcome = verdict.as_str().parse().unwrap_or(Outcome::Fail);
            let at_exit = (name == "api" && verdict == Verdict::Crash).then_some("a");
            let found_in = name.split_once('@').map(|(test, _)| test).or(at_exit).map(Into::into);
            let (suite, group, name) = ("cts".into(), "api".into(), name.into());
            TestResult { suite, group, name, found_in, outcome, verdict, ..TestResult::default() }
        };
        text.split_whitespace().map(result).collect()
    }

    /// `expected` is what the last night reports, and the earlier nights that it still needs.
    #[track_caller]
    fn check(nights: &[&str], expected: &str, still_needed: &[i64]) {
        let (last, earlier) = nights.split_last().unwrap();
        let mut known = LastKnown::default();
        for (index, text) in earlier.iter().enumerate().rev() {
            known.add_older(RunId(index as i64 + 1), &Column::default(), night(text));
        }
        let (changes, needed) = known.compare(Column::default(), night(last));
        let told = changes.broken.iter().chain(&changes.fixed).map(|test| {
            let before = test.before.zip(test.before_run).map(|(was, run)| format!("{was}({run})"));
            format!("{}:{}>{}", test.test, before.unwrap_or("new".into()), test.after)
        });
        assert_eq!(told.collect::<Vec<_>>().join(" "), expected);
        assert_eq!(needed.iter().map(|run| run.0).collect::<Vec<_>>(), still_needed);
    }

    #[test]
    fn not_running_is_neither_a_regression_nor_a_fix() {
        check(&["a=pass b=fail", "a=not_run b=not_run"], "", &[1]);
        check(&["a=pass b=fail", "a=not_run b=not_run", "a=pass b=fail"], "", &[]);
    }

    #[test]
    fn an_incomplete_night_hides_nothing() {
        let told = "a:pass(1)>fail c:pass(2)>crash b:fail(1)>pass";
        check(
            &["a=pass b=fail c=fail", "a=not_run b=not_run c=pass", "a=fail b=pass c=crash"],
            told,
            &[],
        );
        check(&["a=pass a@x=pass", "a=not_run", "a=pass a@x=fail"], "a@x:pass(1)>fail", &[]);
        check(&["a=pass", "api=not_run", "cts=not_run", "a=fail"], "a:pass(1)>fail", &[]);
        check(&["a=pass b=pass", "a=not_run b=pass", "cts=not_run"], "", &[1, 2]);
    }

    #[test]
    fn an_older_night_does_not_excuse_what_a_newer_one_was_free_of() {
        let nights = ["a=pass b=pass api=crash", "a=pass b=not_run", "a=pass b=pass api=crash"];
        check(&nights, "api:pass(2)>crash", &[]);
    }

    #[test]
    fn a_flake_is_no_regression_and_hides_none() {
        check(&["a=pass b=pass", "a=flake b=known_flake"], "", &[]);
        check(&["a=flake", "a=fail"], "a:pass(1)>fail", &[]);
    }

    #[test]
    fn a_new_test_is_told_only_if_it_fails_unexpectedly() {
        check(&["a=pass", "b=fail c=expected_fail d=pass e=not_run"], "b:new>fail", &[]);
    }
}
