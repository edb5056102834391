//! Turns a run's specification into its plan: columns, their tests, and what history says of each.

mod budget;
mod columns;
mod entries;
mod expected;
mod filter;
mod history;
mod listing;
mod other_names;
mod pushed;
mod resume;
mod unmatched;
mod variants;

pub use budget::fit_budget;
pub use columns::unserved_note;
pub use expected::expectations_of;
pub use history::{foresee, learn};
pub use pushed::Hold;
pub use resume::carry_over;

use crate::engine::Engine;
use crate::error::Error;
use crate::limits;
use crate::scheduler::{Plan, PlannedColumn};
use farm_model::{Column, Expectations, INSTALLED, Isolation, RunSpec};
use filter::TestFilter;
use listing::{Listing, list_all};
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

/// Of listing, in a lab whose drivers or suites keep changing meanwhile.
const MOST_ROUNDS: u32 = 8;

/// The columns and their tests, without ids or history. Nothing is stored.
pub async fn draft(engine: &Engine, spec: RunSpec, hold: Option<&Hold>) -> Result<Plan, Error> {
    let (mut columns, mut notes) = find_columns(engine, &spec, hold).await?;
    let mut listings = Vec::new();
    // Being asked makes an agent look at its files. A driver that was rebuilt a moment ago shows
    // only then, and the run is meant for the new one.
    for round in 1..=MOST_ROUNDS {
        listings = list_all(engine, &spec, &columns).await?;
        let (now, new_notes) = find_columns(engine, &spec, hold).await?;
        let identity =
            |c: &Column| (c.name.clone(), c.driver_fingerprint.clone(), c.builds.clone());
        if round == MOST_ROUNDS || now.iter().map(identity).eq(columns.iter().map(identity)) {
            break;
        }
        (columns, notes) = (now, new_notes);
    }
    notes.extend(unmatched::targets(&spec, &settled_lab(engine).await?));
    off_thread(move || select(spec, columns, listings, notes)).await
}

/// With notes on what cannot take part.
pub async fn find_columns(
    engine: &Engine,
    spec: &RunSpec,
    hold: Option<&Hold>,
) -> Result<(Vec<Column>, Vec<String>), Error> {
    if let Some(hold) = hold {
        hold.answered().await?;
    }
    columns::choose(spec, &settled_lab(engine).await?)
}

/// For work on patterns, which would hold up other calls if there are many.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

/// Applies the run's filter and expectations to what each column has listed.
fn select(
    mut spec: RunSpec,
    columns: Vec<Column>,
    listings: Vec<Listing>,
    mut notes: Vec<String>,
) -> Result<Plan, Error> {
    notes.extend(unmatched::notes(&spec, &columns, &listings));
    let hint = other_names::hint_for_patterns(&spec.tests, listings.iter().flatten().flatten());
    let listings = entries::pick(&mut spec, listings).map_err(Error::invalid_argument)?;
    pushed::inherit_expectations(&mut spec.expectations, &columns);
    let filter = TestFilter::new(&spec).map_err(Error::invalid_argument)?;
    let total = listings.iter().map(Vec::len).max().unwrap_or(0);
    let mut planned = Vec::new();
    for (mut column, mut tests) in columns.into_iter().zip(listings) {
        filter.apply(&column, &mut tests);
        column.tests = tests.len() as u64;
        expected::apply(&spec, &mut column, &mut tests);
        // What a wrapper reports or writes must be of one test.
        for test in tests.iter_mut().filter(|_| spec.is_wrapped()) {
            let test = Arc::make_mut(&mut test.spec);
            (test.isolation, test.pieces) = (test.isolation.max(Isolation::Process), 0);
        }
        let own_device = spec.each_device || spec.listing.conformance;
        let only_device = column.devices.first().filter(|_| own_device).cloned();
        if !tests.is_empty() {
            planned
                .push((column, PlannedColumn { only_device, tests, ..PlannedColumn::default() }));
        } else {
            notes.push(format!("{} is left out: no test matches there", column.name));
        }
    }
    if planned.is_empty() {
        let hint = hint.map(|hint| format!(". {hint}")).unwrap_or_default();
        return Err(Error::failed_precondition(filter.nothing_matches(total) + &hint));
    }
    if planned.iter().all(|(column, _)| column.skipped_by_file == column.tests) {
        notes.push("a skips file leaves out every test, so the run is incomplete".into());
    }
    Ok(Plan { spec, columns: planned, notes, ..Plan::default() })
}

/// Refuses what no lab could run, and puts names in order.
pub fn check(spec: &mut RunSpec) -> Result<(), String> {
    // A run that is resumed or repeated brings the sets that its own planning has added.
    spec.expectations.retain(|set| set.scope.is_none());
    limits::check_spec(spec)?;
    TestFilter::new(spec)?;
    pushed::take_picks(spec)?;
    entries::check(spec)?;
    variants::check(&mut spec.variants)?;
    check_gate(spec)?;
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
        let picks = picks || spec.budget.is_some() || spec.is_gated() || !spec.variants.is_empty();
        if spec.listing.list.is_none() {
            return Err("--conformance needs the list to run: add --list CSV".into());
        }
        if picks || spec.repeat > 1 || spec.max_fails.is_some() || !spec.expectations.is_empty() {
            return Err(
                "--conformance runs the whole list once, with nothing left out or excused: \
                        drop the options that pick tests, add variants or name expectations or a base"
                    .into(),
            );
        }
        spec.retries = 0;
    }
    Ok(())
}

fn check_gate(spec: &RunSpec) -> Result<(), String> {
    match spec.against_driver.as_deref() {
        Some(_) if spec.against.is_some() => {
            Err("give --against or --against-driver, not both".into())
        }
        Some(INSTALLED) if spec.with_drivers.is_empty() => {
            Err("--against-driver installed would hold the installed drivers against themselves; \
             name the change with --with-driver"
                .into())
        }
        _ => Ok(()),
    }
}

/// The agents, once those that have only just dropped out have had time to reconnect.
async fn settled_lab(engine: &Engine) -> Result<Vec<farm_model::AgentStatus>, Error> {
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
