//! What suite entries add to planning: each has its own names, share of the tests and expectations.

use super::filter::stands_for_suite;
use super::listing::Listing;
use crate::scheduler::PlannedTest;
use farm_model::{ExpectationSet, RunSpec, SuiteEntry, TestSpec, bad_pattern, pattern_set};
use std::collections::HashMap;

pub fn check(spec: &RunSpec) -> Result<(), String> {
    for SuiteEntry { origin, suite, include, timeout, expectations, .. } in &spec.entries {
        if !spec.suites.contains(suite) || spec.listing.list.is_some() {
            return Err(format!(
                "{origin}: an entry needs a suite of the run, and takes no --list"
            ));
        }
        if timeout.is_some_and(|timeout| timeout.is_zero()) {
            return Err(format!("{origin}: a timeout must be more than 0"));
        }
        let ExpectationSet { skips, flakes, single_thread, .. } = expectations;
        for patterns in [include, skips, flakes, single_thread] {
            pattern_set(patterns).map_err(|error| bad_pattern(origin, &error))?;
        }
    }
    Ok(())
}

/// Gives a listed test its entry's prefix and time limit.
pub fn adapt(test: &mut TestSpec, entry: &SuiteEntry) {
    if !stands_for_suite(test, &entry.suite) {
        test.name.insert_str(0, &entry.prefix);
        test.group.insert_str(0, &entry.prefix);
        test.time_limit = entry.timeout.unwrap_or(test.time_limit);
    }
}

/// Each column's tests, less those that their entries leave out. Each entry's expectations join the
/// run's, for its own tests.
pub fn pick(
    spec: &mut RunSpec,
    mut listings: Vec<Listing>,
) -> Result<Vec<Vec<PlannedTest>>, String> {
    for listing in &mut listings {
        listing
            .iter_mut()
            .zip(&spec.entries)
            .try_for_each(|(tests, entry)| narrow(tests, entry))?;
        check_distinct(listing, &spec.entries)?;
    }
    for (number, entry) in spec.entries.iter().enumerate() {
        if !entry.expectations.is_empty() {
            let tests = listings.iter().flat_map(|listing| &listing[number]);
            let scope = Some(tests.map(|test| (&*test.spec.name, &*test.spec.group)).collect());
            spec.expectations.push(ExpectationSet {
                target: None,
                scope,
                ..entry.expectations.clone()
            });
        }
    }
    // These stay for the whole run, and `concat` leaves them no spare capacity.
    Ok(listings.into_iter().map(|listing| listing.concat()).collect())
}

fn narrow(tests: &mut Vec<PlannedTest>, entry: &SuiteEntry) -> Result<(), String> {
    let include = pattern_set(&entry.include).map_err(|e| bad_pattern(&entry.origin, &e))?;
    let (mut position, start) = (0, entry.fraction_start.max(1));
    tests.retain(|PlannedTest { spec: test, .. }| {
        position += 1;
        let is_due = position >= start && (position - start).is_multiple_of(entry.fraction.max(1));
        let is_included =
            include.is_empty() || include.is_match(&test.name) || include.is_match(&test.group);
        (is_due && is_included) || stands_for_suite(test, &entry.suite)
    });
    Ok(())
}

/// A test has one verdict, so two entries cannot both have it.
fn check_distinct(listing: &mut Listing, entries: &[SuiteEntry]) -> Result<(), String> {
    let mut owners = HashMap::new();
    for (tests, entry) in listing.iter_mut().zip(entries) {
        let mut clash = None;
        tests.retain(|PlannedTest { spec: test, .. }| {
            let other = owners.insert((&entry.suite, test.name.clone()), &entry.origin);
            if let Some(other) = other.filter(|_| !stands_for_suite(test, &entry.suite)) {
                clash.get_or_insert((test.name.clone(), other));
            }
            other.is_none()
        });
        if let Some((name, other)) = clash {
            let origin = &entry.origin;
            return Err(format!(
                "{origin}: the entry at {other} runs {name:?} too; give one of them a prefix"
            ));
        }
    }
    Ok(())
}
