//! Has agents list each column's tests.

use super::entries;
use crate::engine::Engine;
use crate::error::Error;
use crate::limits;
use crate::scheduler::PlannedTest;
use farm_model::{Column, ListRequest, RunSpec, SuiteError, TestSpec};
use futures_util::stream::{self, StreamExt};
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

/// Covers a cold listing of every CTS binary on a slow board.
const LISTING_PATIENCE: Duration = Duration::from_secs(600);
/// Bounds the memory of listings that have yet to be merged.
const LISTINGS_AT_ONCE: usize = 8;
/// How many agents are asked before a suite counts as one that cannot be listed.
const AGENTS_ASKED: usize = 3;

/// A column's tests: those of each of the run's entries, and then of each suite that has none.
pub type Listing = Vec<Vec<PlannedTest>>;

/// Columns mostly list the same tests, which they then share.
pub async fn list_all(
    engine: &Engine,
    spec: &RunSpec,
    columns: &[Column],
) -> Result<Vec<Listing>, Error> {
    let asked: Vec<_> = columns.iter().map(|column| list(engine, spec, column)).collect();
    let mut answers = stream::iter(asked).buffered(LISTINGS_AT_ONCE);
    let (mut listings, mut shared) = (Vec::new(), HashSet::new());
    while let Some(mut tests) = answers.next().await.transpose()? {
        for test in tests.iter_mut().flatten().filter(|_| columns.len() > 1) {
            shared.insert(test.spec.clone());
            test.spec = shared.get(&test.spec).unwrap_or(&test.spec).clone();
        }
        listings.push(tests);
    }
    Ok(listings)
}

async fn list(engine: &Engine, spec: &RunSpec, column: &Column) -> Result<Listing, Error> {
    let mut listing = Vec::new();
    for entry in &spec.entries {
        let request = ListRequest { list: entry.list.clone(), conformance: false };
        let mut tests = list_suite(engine, &request, column, &entry.suite).await?;
        tests.iter_mut().for_each(|test| entries::adapt(test, entry));
        listing.push(planned(&entry.suite, tests));
    }
    for name in spec.suites.iter().filter(|name| spec.entries.iter().all(|e| e.suite != **name)) {
        listing.push(planned(name, list_suite(engine, &spec.listing, column, name).await?));
    }
    Ok(listing)
}

fn planned(suite: &str, tests: Vec<TestSpec>) -> Vec<PlannedTest> {
    let suite: Arc<str> = suite.into();
    let plan = |test: TestSpec| {
        let (id, execution, learned_limit, track_record) = Default::default();
        let (suite, estimate, spec) = (suite.clone(), test.typical_duration, Arc::new(test));
        PlannedTest { id, execution, suite, spec, estimate, learned_limit, track_record }
    };
    tests.into_iter().map(plan).collect()
}

/// Asks one agent after another. If none can list the suite, it stands as one test that cannot run.
async fn list_suite(
    engine: &Engine,
    request: &ListRequest,
    column: &Column,
    suite: &str,
) -> Result<Vec<TestSpec>, Error> {
    let mut devices: Vec<_> = column.devices.iter().cloned().collect();
    devices.dedup_by(|a, b| a.agent() == b.agent());
    let mut obstacle = None;
    for device in devices.into_iter().take(AGENTS_ASKED) {
        let (asked, name, request) = (device.clone(), suite.to_owned(), request.clone());
        let pushed = column.pushed.iter().find(|id| id.name == suite).map(|id| id.digest.clone());
        let answer = engine.call(|core| core.ask_for_listing(asked, name, pushed, request)).await?;
        let cause = match tokio::time::timeout(LISTING_PATIENCE, answer).await {
            Ok(Ok(Ok(tests))) => match limits::check_listing(&tests) {
                Ok(()) => return Ok(tests),
                Err(cause) => cause,
            },
            Ok(Ok(Err(SuiteError::BadInput(cause)))) => {
                return Err(Error::invalid_argument(cause));
            }
            Ok(Ok(Err(SuiteError::Lab(cause)))) => cause,
            Ok(Err(_)) => "its agent disconnected".into(),
            Err(_) => "its agent did not answer".into(),
        };
        obstacle = Some(format!("{device} cannot list the suite {suite}: {cause}"));
    }
    Ok(vec![TestSpec { name: suite.into(), group: suite.into(), obstacle, ..TestSpec::default() }])
}
