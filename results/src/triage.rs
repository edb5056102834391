//! Groups a run's failures by their signatures.

use crate::{Change, TestResult};
use farm_model::{Cluster, Run, Verdict};
use std::cmp::Reverse;
use std::collections::HashMap;

/// Those with regressions come first, and then the largest.
pub fn clusters<'a>(run: &Run, results: impl IntoIterator<Item = &'a TestResult>) -> Vec<Cluster> {
    let mut members: HashMap<_, Vec<_>> = HashMap::new();
    for result in results.into_iter().filter(|result| !result.sums_up) {
        if let Some(signature) = &result.signature {
            members.entry(&signature.text).or_default().push(result);
        }
    }
    let mut clusters: Vec<_> = members.values().filter_map(|all| cluster(run, all)).collect();
    let rank = |cluster: &Cluster| (cluster.regressions == 0, Reverse(cluster.failures));
    clusters.sort_by(|a, b| (rank(a), &a.signature).cmp(&(rank(b), &b.signature)));
    clusters
}

fn cluster(run: &Run, members: &[&TestResult]) -> Option<Cluster> {
    let count = |holds: fn(&TestResult) -> bool| members.iter().filter(|r| holds(r)).count() as u64;
    let target = |result: &TestResult| run.columns[result.column].name.clone();
    // A flake may not show it again, and the time of a subtest or of a crash at exit is not known.
    let shortest = members.iter().min_by_key(|result| {
        let is_doubtful = (result.verdict.is_flake(), result.found_in.is_some());
        (is_doubtful, result.duration, &result.name, result.column)
    })?;
    let signatures = members.iter().filter_map(|result| result.signature.as_ref());
    let notes = members.iter().filter(|result| is_old(result)).filter_map(|r| r.note.as_ref());
    Some(Cluster {
        signature: shortest.signature.as_ref()?.text.clone(),
        tests: members.iter().map(|result| result.name.clone()).collect(),
        targets: members.iter().map(|result| target(result)).collect(),
        failures: members.len() as u64,
        unexpected: count(|result| result.verdict.is_failure()),
        regressions: count(|result| result.cell().change() == Change::Regression),
        new: count(is_old) == 0,
        first_run: signatures.map(|signature| signature.first_run).min()?,
        note: notes
            .min_by_key(|note| (farm_model::text::first_link(note).is_none(), *note))
            .cloned(),
        shortest_test: shortest.name.clone(),
        shortest_target: target(shortest),
    })
}

/// Whether it was known to fail in this way.
fn is_old(result: &TestResult) -> bool {
    let has_failed = result
        .reference
        .as_ref()
        .is_some_and(|was| was.status.outcome == result.outcome || was.status.verdict.is_flake());
    let is_known = matches!(result.verdict, Verdict::ExpectedFail | Verdict::KnownFlake);
    let is_same = result.signature.as_ref().is_some_and(|signature| signature.former.is_none());
    is_same && (is_known || (has_failed && result.outcome.is_failure()))
}
