//! Turns a run's specification into its plan: columns, their tests, and what history says of each.

mod columns;
mod filter;
mod pushed;
mod resume;
mod unmatched;

pub use columns::unserved_note;
pub use pushed::Hold;
pub use resume::carry_over;

use crate::engine::Engine;
use crate::limits;
use crate::scheduler::{Plan, PlannedColumn, PlannedTest, Timing};
use crate::store::{Store, StoreError};
use farm_model::{Column, Expectations, RunSpec, SuiteError, TestSpec};
use filter::Filter;
use futures_util::stream::{self, StreamExt};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;
use tonic::Status;

/// Covers a cold listing of every CTS binary on a slow board.
const LISTING_PATIENCE: Duration = Duration::from_secs(600);
/// Bounds the memory of listings that have yet to be merged.
const LISTINGS_AT_ONCE: usize = 8;
const MOST_ROUNDS: u32 = 8;
/// A learned limit is this, plus many times the longest pass: a cold compiler cache alone can
/// make a test eight times slower.
const LIMIT_FLOOR: Duration = Duration::from_secs(20);
const LIMIT_FACTOR: u32 = 20;

/// The columns and their tests, without ids or history. Nothing is stored.
pub async fn draft(
    engine: &Engine,
    mut spec: RunSpec,
    hold: Option<&Hold>,
) -> Result<Plan, Status> {
    let lab = async || {
        if let Some(hold) = hold {
            hold.answered().await?;
        }
        settled_lab(engine).await
    };
    let filter = Filter::new(&spec).map_err(Status::invalid_argument)?;
    let (mut columns, mut notes) = columns::choose(&spec, &lab().await?)?;
    let mut listings = Vec::new();
    // Being asked makes an agent look at its files. A driver that was rebuilt a moment ago shows
    // only then, and the run is meant for the new one.
    for round in 1..=MOST_ROUNDS {
        listings = list_all(engine, &spec, &columns).await?;
        let (now, new_notes) = columns::choose(&spec, &lab().await?)?;
        let identity =
            |c: &Column| (c.name.clone(), c.driver_fingerprint.clone(), c.builds.clone());
        if round == MOST_ROUNDS || now.iter().map(identity).eq(columns.iter().map(identity)) {
            break;
        }
        (columns, notes) = (now, new_notes);
    }
    notes.extend(unmatched::notes(&spec, &columns, &listings));
    notes.extend(unmatched::targets(&spec, &settled_lab(engine).await?));

    let total = listings.iter().map(Vec::len).max().unwrap_or(0);
    let mut planned = Vec::new();
    for (mut column, mut tests) in columns.iter().cloned().zip(listings) {
        filter.apply(&column, &mut tests);
        column.tests = tests.len() as u64;
        let own_device = spec.each_device || spec.listing.conformance;
        let only_device = column.devices.first().filter(|_| own_device).cloned();
        if !tests.is_empty() {
            planned.push((column, PlannedColumn { only_device, tests }));
        } else {
            notes.push(format!("{} is left out: no test matches there", column.name));
        }
    }
    if planned.is_empty() {
        return Err(Status::failed_precondition(filter.nothing_matches(total)));
    }
    pushed::inherit_expectations(&mut spec.expectations, &columns);
    Ok(Plan { spec, columns: planned, notes, carried: Vec::new() })
}

/// Refuses what no lab could run, and puts names in order.
pub fn check(spec: &mut RunSpec) -> Result<(), String> {
    limits::check_spec(spec)?;
    spec.suites.sort();
    spec.suites.dedup();
    spec.with_drivers.sort();
    spec.with_drivers.dedup();
    let targets = spec.expectations.iter().map(|set| set.target.as_deref().unwrap_or_default());
    for target in targets.collect::<HashSet<_>>() {
        Expectations::for_target(&spec.expectations, target)
            .map_err(|error| farm_model::bad_pattern("a skips or flakes file", &error))?;
    }
    if spec.listing.conformance {
        let picks = !spec.tests.is_empty() || !spec.only.is_empty() || spec.fraction > 1;
        if spec.listing.list.is_none() {
            return Err("--conformance needs the list to run: add --list CSV".into());
        }
        if picks || spec.repeat > 1 || spec.max_fails.is_some() || !spec.expectations.is_empty() {
            return Err(
                "--conformance runs the whole list once, with nothing left out or excused: \
                        drop the options that pick tests or name expectations"
                    .into(),
            );
        }
        spec.retries = 0;
    }
    Ok(())
}

/// The agents, once those that have only just dropped out have had time to reconnect.
async fn settled_lab(engine: &Engine) -> Result<Vec<farm_model::AgentStatus>, Status> {
    let deadline = farm_state::now() + Duration::from_secs(5);
    loop {
        let lab = engine.call(move |core| {
            let now = farm_state::now();
            (now > deadline || !core.scheduler.expects_reconnections(now))
                .then(|| core.scheduler.agents())
        });
        match lab.await? {
            Some(lab) => return Ok(lab),
            None => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}

/// Columns mostly list the same tests, which they then share.
async fn list_all(
    engine: &Engine,
    spec: &RunSpec,
    columns: &[Column],
) -> Result<Vec<Vec<PlannedTest>>, Status> {
    let asked: Vec<_> = columns.iter().map(|column| list(engine, spec, column)).collect();
    let mut answers = stream::iter(asked).buffered(LISTINGS_AT_ONCE);
    let (mut listings, mut shared) = (Vec::new(), HashSet::new());
    while let Some(mut tests) = answers.next().await.transpose()? {
        for test in tests.iter_mut().filter(|_| columns.len() > 1) {
            shared.insert(test.spec.clone());
            test.spec = shared.get(&test.spec).unwrap_or(&test.spec).clone();
        }
        listings.push(tests);
    }
    Ok(listings)
}

async fn list(
    engine: &Engine,
    spec: &RunSpec,
    column: &Column,
) -> Result<Vec<PlannedTest>, Status> {
    let mut tests = Vec::new();
    for name in &spec.suites {
        let suite: Arc<str> = name.as_str().into();
        tests.extend(list_suite(engine, spec, column, name).await?.into_iter().map(|test| {
            let (id, execution, learned_limit, track_record) = Default::default();
            let (suite, estimate, spec) = (suite.clone(), test.typical_duration, Arc::new(test));
            PlannedTest { id, execution, suite, spec, estimate, learned_limit, track_record }
        }));
    }
    Ok(tests)
}

/// Asks one agent after another. If none can list the suite, it stands as one test that cannot run.
async fn list_suite(
    engine: &Engine,
    spec: &RunSpec,
    column: &Column,
    suite: &str,
) -> Result<Vec<TestSpec>, Status> {
    let mut devices: Vec<_> = column.devices.iter().cloned().collect();
    devices.dedup_by(|a, b| a.agent() == b.agent());
    let mut obstacle = None;
    for device in devices.into_iter().take(3) {
        let (asked, name, request) = (device.clone(), suite.to_owned(), spec.listing.clone());
        let pushed = column.pushed.iter().find(|id| id.name == suite).map(|id| id.digest.clone());
        let answer = engine.call(|core| core.ask_for_listing(asked, name, pushed, request)).await?;
        let cause = match tokio::time::timeout(LISTING_PATIENCE, answer).await {
            Ok(Ok(Ok(tests))) => match limits::check_listing(&tests) {
                Ok(()) => return Ok(tests),
                Err(cause) => cause,
            },
            Ok(Ok(Err(SuiteError::BadInput(cause)))) => {
                return Err(Status::invalid_argument(cause));
            }
            Ok(Ok(Err(SuiteError::Lab(cause)))) => cause,
            Ok(Err(_)) => "its agent disconnected".into(),
            Err(_) => "its agent did not answer".into(),
        };
        obstacle = Some(format!("{device} cannot list the suite {suite}: {cause}"));
    }
    Ok(vec![TestSpec { name: suite.into(), group: suite.into(), obstacle, ..TestSpec::default() }])
}

/// Gives the tests their ids, and their estimates and time limits from earlier runs.
pub async fn learn(store: &Store, plan: &mut Plan) -> Result<(), StoreError> {
    store.catalogue(plan.columns.iter_mut().flat_map(|(_, c)| &mut c.tests).collect()).await?;
    let limits_apply = plan.spec.timeout.is_none() && !plan.spec.listing.conformance;
    let mut elsewhere: Option<HashMap<_, _>> = None;
    for (column, planned) in &mut plan.columns {
        let timings = store.timings(&column.target).await?;
        for test in &mut planned.tests {
            if let Some(timing) = timings.get(&test.execution) {
                (test.estimate, test.track_record) = (timing.typical, timing.track_record);
                test.learned_limit = learned_limit(timing, &test.spec).filter(|_| limits_apply);
                continue;
            }
            if elsewhere.is_none() {
                elsewhere = Some(store.mean_durations().await?);
            }
            let borrowed = elsewhere.as_ref().and_then(|means| means.get(&test.execution));
            test.estimate = borrowed.copied().unwrap_or(test.estimate);
        }
    }
    Ok(())
}

/// Shorter than the suite's limit for a quick test, and longer for one that has come near it.
fn learned_limit(timing: &Timing, test: &TestSpec) -> Option<Duration> {
    let longest = Some(timing.longest_pass).filter(|longest| !longest.is_zero())?;
    let ceiling = test.time_limit.max(longest * 3);
    Some((LIMIT_FLOOR + longest * LIMIT_FACTOR).min(ceiling)).filter(|l| *l != test.time_limit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_follow_passes_only_and_leave_wide_margins() {
        let limit = |longest_pass_ms, suite_seconds| {
            let longest_pass = Duration::from_millis(longest_pass_ms);
            let test =
                TestSpec { time_limit: Duration::from_secs(suite_seconds), ..Default::default() };
            learned_limit(&Timing { longest_pass, ..Timing::default() }, &test).map(|l| l.as_secs())
        };
        assert_eq!(limit(300, 300), Some(26));
        assert_eq!(limit(0, 300), None);
        assert_eq!(limit(60_000, 300), None);
        assert_eq!(limit(200_000, 300), Some(600));
    }
}
