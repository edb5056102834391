//! What earlier runs and the rest of its own run say of a failure's signature, and a run's clusters.

use crate::error::Result;
use crate::scheduler::ColumnId;
use crate::store::{ResultQuery, Store};
use farm_model::{Cluster, Reading, Run, RunId, Verdict};
use farm_results::{Matrix, Reference, Signature, TestResult};
use std::collections::HashSet;
use std::collections::hash_map::{Entry, HashMap};

/// By suite and name.
type ByTest = HashMap<(String, String), String>;

/// Reads each thing once, however many results of a run ask.
#[derive(Default)]
pub struct SignatureLookup {
    first_runs: HashMap<String, RunId>,
    /// By run and column name.
    earlier: HashMap<(RunId, String), ByTest>,
    /// By signature, an expected failure's name and note.
    expected: Option<HashMap<String, (String, Option<String>)>>,
}

impl SignatureLookup {
    /// The results have their references.
    pub async fn complete(
        &mut self,
        store: &Store,
        run: &Run,
        results: &mut [TestResult],
    ) -> Result<()> {
        results.iter_mut().for_each(sign_if_unsigned);
        let texts = results.iter().filter_map(|result| Some(&result.signature.as_ref()?.text));
        let unknown =
            HashSet::<_>::from_iter(texts.filter(|text| !self.first_runs.contains_key(*text)));
        if !unknown.is_empty() {
            self.first_runs.extend(store.first_runs(unknown.into_iter().cloned().collect()).await?);
        }
        for result in results {
            let Some(signature) = &mut result.signature else { continue };
            let first = self.first_runs.entry(signature.text.clone()).or_insert(run.id);
            signature.first_run = run.id.min(*first);
            if let Some(was) =
                result.reference.as_ref().filter(|was| was.status.outcome.is_failure())
            {
                let key = (result.suite.clone(), result.name.clone());
                match self.signatures_of(store, was).await?.get(&key) {
                    Some(text) if signature.differs_from(text) => {
                        signature.former = Some(text.clone())
                    }
                    // It may be of a run from before there were signatures.
                    _ if was.status.outcome == result.outcome => {
                        signature.first_run = signature.first_run.min(was.run)
                    }
                    _ => {}
                }
            }
            if result.verdict.is_failure() {
                let known = self.expected(store, run).await?.get(&signature.text);
                signature.known_test = known.map(|(test, _)| test.clone());
                signature.known_note = known.and_then(|(_, note)| note.clone());
            }
        }
        Ok(())
    }

    async fn signatures_of(&mut self, store: &Store, was: &Reference) -> Result<&ByTest> {
        let place = match self.earlier.entry((was.run, was.target.clone())) {
            Entry::Occupied(known) => return Ok(known.into_mut()),
            Entry::Vacant(place) => place,
        };
        let columns = store.run(was.run).await?.unwrap_or_default().columns;
        let mut signatures = ByTest::new();
        if let Some(number) = columns.iter().position(|column| column.name == was.target) {
            let id = ColumnId { run: was.run, number: number as u32 };
            let failures = store.failures(id, ResultQuery::default()).await?.into_iter();
            signatures
                .extend(failures.filter_map(|r| Some(((r.suite, r.name), r.signature?.text))));
        }
        Ok(place.insert(signatures))
    }

    async fn expected(
        &mut self,
        store: &Store,
        run: &Run,
    ) -> Result<&HashMap<String, (String, Option<String>)>> {
        const KNOWN: [Verdict; 2] = [Verdict::ExpectedFail, Verdict::KnownFlake];
        if self.expected.is_none() {
            let mut known = failures(store, run, |verdict| KNOWN.contains(&verdict)).await?;
            // Of several, the one that a note explains is kept.
            known.sort_by_key(|result| result.note.is_some());
            let known =
                known.into_iter().filter_map(|r| Some((r.signature?.text, (r.name, r.note))));
            self.expected = Some(known.collect());
        }
        Ok(self.expected.get_or_insert_default())
    }
}

/// The first release stored no signatures, so its failures get theirs from their reasons.
fn sign_if_unsigned(result: &mut TestResult) {
    if result.signature.is_none() && result.outcome.is_failure() {
        let reading = Reading::new(result.outcome, result.reason.clone().unwrap_or_default());
        let text = farm_results::signature(&reading, result.picked_by(), &result.group);
        result.signature = Some(Signature::new(text));
    }
}

/// Those with a verdict that `picks`, from the columns that have any.
async fn failures(
    store: &Store,
    run: &Run,
    picks: impl Fn(Verdict) -> bool,
) -> Result<Vec<TestResult>> {
    let mut results = Vec::new();
    for (number, column) in (0..).zip(&run.columns) {
        if column.tally.0.keys().copied().any(&picks) {
            let id = ColumnId { run: run.id, number };
            let found = store.failures(id, ResultQuery::so_far(run)).await?;
            results.extend(found.into_iter().filter(|result| picks(result.verdict)));
        }
    }
    Ok(results)
}

pub async fn clusters(store: &Store, matrix: &Matrix) -> Result<Vec<Cluster>> {
    let has_failed = |verdict: Verdict| !verdict.is_fine() && verdict != Verdict::NotRun;
    let mut results = failures(store, &matrix.run, has_failed).await?;
    results.retain_mut(|result| matrix.annotate(result));
    SignatureLookup::default().complete(store, &matrix.run, &mut results).await?;
    Ok(tokio::task::block_in_place(|| farm_results::clusters(&matrix.run, &results)))
}
