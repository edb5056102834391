//! Arranges the lines of a `results.csv` as the tests that a run here would have.

use super::suites::Suites;
use crate::args::SuiteKind;
use farm_expectations::ResultLine;
use farm_model::{ImportedResult, ImportedTest, Verdict};
use std::collections::{BTreeMap, HashMap};

pub fn tests(mut lines: Vec<ResultLine>, suites: &Suites) -> Vec<ImportedTest> {
    // A test then comes before its subtests.
    lines.sort_by(|a, b| a.result.name.cmp(&b.result.name));
    let weakened: HashMap<_, _> =
        suites.rows.iter().map(|row| (&*row.name, row.weakened)).collect();
    let mut tests: BTreeMap<String, ImportedTest> = BTreeMap::new();
    let mut rows: HashMap<String, Vec<Verdict>> = HashMap::new();
    for ResultLine { result, duration } in lines {
        let (name, (suite, kind)) = (&result.name, suites.of(&result.name));
        let parent = name.match_indices('@').find(|(at, _)| tests.contains_key(&name[..*at]));
        if let Some((at, _)) = parent.filter(|_| kind != SuiteKind::Cts)
            && let Some(test) = tests.get_mut(&name[..at])
        {
            test.subtests.push(ImportedResult { name: name[at + 1..].into(), ..result });
            continue;
        }
        let group = match kind {
            SuiteKind::Cts => name.split_once('@'),
            SuiteKind::Piglit => name.rsplit_once('@'),
            SuiteKind::Gtest => name.split_once(['@', '.']),
        };
        if let Some((row, _)) = group.filter(|_| kind == SuiteKind::Cts) {
            rows.entry(row.into()).or_default().push(result.verdict);
        }
        let group = group.map_or(&**name, |(group, _)| group);
        let test = ImportedTest {
            suite: suite.into(),
            group: group.into(),
            weakened: weakened.get(group) == Some(&true),
            // Whatever deqp-runner starts takes some time.
            skipped_by_file: result.verdict == Verdict::Skip && duration.is_zero(),
            duration,
            result,
            ..ImportedTest::default()
        };
        tests.insert(test.result.name.clone(), test);
    }
    // A row of the CTS is a group, and stays as a result only for a fault of its own.
    for (row, verdicts) in rows {
        let Some(own) = tests.get(&row).map(|test| test.result.verdict) else { continue };
        if farm_results::counted(&[&[own][..], &verdicts[..]].concat()).len() == verdicts.len() {
            tests.remove(&row);
        }
    }
    tests.into_values().collect()
}
