//! The tests that run around one test, so that it can run on any agent, and again: the setup and
//! cleanup of its fixtures, and what it depends on.

use super::listing::{Listing, Test};
use crate::program::LONGEST_LIMIT;
use std::collections::BTreeSet;
use std::time::Duration;

/// That of a project that includes CMake's CTest module.
const USUAL_LIMIT: Duration = Duration::from_secs(1500);
/// A longer chain of `DEPENDS` is taken for a mere order. Following it would take quadratic time.
const MOST_STEPS: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// The test cannot run if this fails.
    Setup,
    Test,
    /// Its outcome does not matter here. It has a turn of its own, as every step has.
    Other,
}

pub struct Steps<'a> {
    pub listing: &'a Listing,
    /// In the order in which they run.
    pub all: Vec<(&'a Test, Role)>,
}

impl<'a> Steps<'a> {
    pub fn of(listing: &'a Listing, index: usize) -> Self {
        let keepers = |test: &'a Test| test.properties.fixtures().flat_map(|f| listing.keepers(f));
        let with_dependencies = |test: &'a Test| {
            let dependencies = test.dependencies.iter().copied();
            keepers(test)
                .chain(dependencies.filter(|at| !listing.tests[*at].is_common_dependency()))
        };
        let mut chosen = reached(listing, index, MOST_STEPS, with_dependencies);
        if chosen.len() > MOST_STEPS {
            chosen = reached(listing, index, usize::MAX, keepers);
        }
        let setups = reached(listing, index, usize::MAX, |test| {
            test.properties.fixtures_required.iter().flat_map(|fixture| {
                let sets_up = move |at: &usize| {
                    listing.tests[*at].properties.fixtures_setup.contains(fixture)
                };
                listing.keepers(fixture).filter(sets_up)
            })
        });
        let role = |at| match at {
            _ if at == index => Role::Test,
            _ if setups.contains(&at) => Role::Setup,
            _ => Role::Other,
        };
        let mut order = Vec::new();
        // The test goes first, so that only what it must follow comes before it.
        let mut next = Some(index);
        while let Some(at) = next {
            place(listing, at, &mut chosen, &mut order);
            next = chosen.first().copied();
        }
        Self { listing, all: order.into_iter().map(|at| (&listing.tests[at], role(at))).collect() }
    }

    /// The common dependencies that these steps lead to, in the order in which they run.
    pub fn common_dependencies(&self) -> Vec<usize> {
        let (listing, mut order) = (self.listing, Vec::new());
        let is_common = |at: &usize| {
            let test = &listing.tests[*at];
            test.is_common_dependency() && !test.properties.disabled
        };
        let direct = self.all.iter().flat_map(|(test, _)| &test.dependencies).copied();
        let behind =
            |at| reached(listing, at, usize::MAX, |test| test.dependencies.iter().copied());
        let mut unplaced: BTreeSet<_> =
            direct.filter(is_common).flat_map(behind).filter(is_common).collect();
        while let Some(at) = unplaced.first().copied() {
            place(listing, at, &mut unplaced, &mut order);
        }
        order
    }

    /// Whether nothing is left to do after the test, so that it can take its script's place. Then the
    /// agent sees its own exit and its own stack.
    pub fn test_takes_over(&self) -> bool {
        matches!(self.all.last(), Some((test, Role::Test)) if test.properties.fixtures_cleanup.is_empty())
    }

    /// What no other test on the agent may hold meanwhile.
    pub fn locks(&self) -> BTreeSet<String> {
        let mut locks = BTreeSet::new();
        for (test, _) in &self.all {
            let properties = &test.properties;
            locks
                .extend(properties.resource_lock.iter().map(|name| format!("the resource {name}")));
            locks.extend(properties.kept_fixtures().map(|name| format!("the fixture {name}")));
            if test.dependents > 0 {
                locks.insert(format!("the test {}", test.name));
            }
        }
        locks
    }

    /// With its hardware to itself, a test waits for a lock only where the agent has other hardware.
    pub fn is_exclusive(&self) -> bool {
        self.all.iter().any(|(test, _)| test.properties.run_serial) || !self.locks().is_empty()
    }

    /// The agent allows this once for the steps before the test, and once for the test.
    pub fn time_limit(&self) -> Duration {
        let limit = |test: &Test| match test.properties.timeout? {
            ..0.0 => None,
            0.0 => Some(LONGEST_LIMIT),
            seconds => Duration::try_from_secs_f64(seconds.min(LONGEST_LIMIT.as_secs_f64())).ok(),
        };
        let own = self.all.iter().find(|(_, role)| *role == Role::Test).and_then(|s| limit(s.0));
        let before = self.all.iter().take_while(|(_, role)| *role != Role::Test);
        let before: Duration = before.filter_map(|(test, _)| limit(test)).sum();
        own.unwrap_or(USUAL_LIMIT).max(before).min(LONGEST_LIMIT)
    }
}

/// The test, and all enabled ones that it leads to. The search ends once there are more than `most`.
fn reached<'a, Next: Iterator<Item = usize>>(
    listing: &'a Listing,
    start: usize,
    most: usize,
    next: impl Fn(&'a Test) -> Next,
) -> BTreeSet<usize> {
    let (mut found, mut unread) = (BTreeSet::from([start]), vec![start]);
    while let Some(at) = unread.pop().filter(|_| found.len() <= most) {
        let enabled = next(&listing.tests[at]).filter(|at| !listing.tests[*at].properties.disabled);
        unread.extend(enabled.filter(|at| found.insert(*at)));
    }
    found
}

/// Puts a test into the order, after those of `unplaced` that it must follow.
fn place(listing: &Listing, at: usize, unplaced: &mut BTreeSet<usize>, order: &mut Vec<usize>) {
    unplaced.remove(&at);
    let after = &listing.tests[at].after;
    while let Some(earlier) = unplaced.iter().copied().find(|other| after.contains(other)) {
        place(listing, earlier, unplaced, order);
    }
    order.push(at);
}
