//! Points out expectations and patterns that match no test or every test: they are stale, or
//! mistyped.

use super::listing::Listing;
use super::other_names;
use crate::scheduler::PlannedTest;
use farm_model::{AgentStatus, Column, Device, RunSpec, TestNames, is_trial, pattern_set};
use std::collections::{BTreeSet, HashMap, HashSet};

const MOST_NAMED: usize = 5;

pub fn notes(spec: &RunSpec, columns: &[Column], listings: &[Listing]) -> Vec<String> {
    let tests_on = |target: Option<&String>| {
        let listings = columns.iter().zip(listings);
        let listings = listings.filter(|(column, _)| {
            target.is_none_or(|t| column.target_names().any(|name| name == t))
        });
        Vec::from_iter(listings.flat_map(|(_, listing)| listing).flatten())
    };
    let mut notes = Vec::new();
    if spec.tests.len() > 1 {
        let tests = tests_on(None);
        notes.extend(ListedNames::new(&tests).pattern_note("--test patterns", &spec.tests));
    }
    for set in spec.given_expectations().filter(|set| !set.is_empty()) {
        let tests = tests_on(set.target.as_ref());
        let names = ListedNames::new(&tests);
        if tests.is_empty() {
            continue;
        }
        let of = set.target.as_ref().map(|target| format!(" for {target}")).unwrap_or_default();
        let unknown: Vec<_> = set.baseline.keys().filter(|n| !names.all.covers(n)).collect();
        let hint = other_names::hint_for_names(&unknown, tests.iter().copied());
        notes.extend(note(&format!("baseline entries{of}"), &unknown, hint));
        notes.extend(names.pattern_note(&format!("skips{of}"), &set.skips));
        notes.extend(names.pattern_note(&format!("flakes{of}"), &set.flakes));
        notes
            .extend(names.pattern_note(&format!("single-thread patterns{of}"), &set.single_thread));
        let catch_all = |patterns: &[String], lines: &[String], index: usize, effect| {
            let line = lines.get(index).map(|line| format!("{line}: ")).unwrap_or_default();
            format!("{line}the pattern `{}` matches every test{of}, so {effect}", patterns[index])
        };
        for index in names.matching_all(&set.skips, true) {
            notes.push(catch_all(&set.skips, &set.skip_lines, index, "none runs"));
        }
        for index in names.matching_all(&set.flakes, false) {
            notes.push(catch_all(&set.flakes, &set.flake_lines, index, "any failure is excused"));
        }
    }
    // Entries often share their files.
    let mut told = HashSet::new();
    notes.retain(|note| told.insert(note.clone()));
    notes
}

/// A folder with a mistyped target's name would otherwise be ignored without a word.
pub fn targets(spec: &RunSpec, lab: &[AgentStatus]) -> Option<String> {
    let known: HashSet<_> =
        lab.iter().flat_map(|a| &a.inventory.devices).flat_map(Device::target_names).collect();
    let named = spec.expectations.iter().filter_map(|set| set.target.as_ref());
    let unknown: Vec<_> =
        named.filter(|target| !known.contains(target) && !is_trial(target)).collect();
    (!unknown.is_empty()).then(|| {
        format!("expectations for targets that this lab has never had: {}", some_of(&unknown))
    })
}

pub fn some_of(entries: &[&String]) -> String {
    farm_report::wording::some_of(entries, MOST_NAMED)
}

fn note(what: &str, entries: &[&String], hint: Option<String>) -> Option<String> {
    let hint = hint.map(|hint| format!(". {hint}")).unwrap_or_default();
    (!entries.is_empty()).then(|| format!("{what} that match no test: {}{hint}", some_of(entries)))
}

struct ListedNames<'a> {
    listed: &'a [&'a PlannedTest],
    /// Each with its group.
    tests: HashMap<&'a str, &'a str>,
    all: TestNames,
}

impl<'a> ListedNames<'a> {
    fn new(listed: &'a [&'a PlannedTest]) -> Self {
        let tests: HashMap<_, _> =
            listed.iter().map(|test| (&*test.spec.name, &*test.spec.group)).collect();
        Self { listed, all: tests.iter().map(|(name, group)| (*name, *group)).collect(), tests }
    }

    fn pattern_note(&self, what: &str, patterns: &[String]) -> Option<String> {
        let unmatched = self.unmatched(patterns);
        let hint =
            other_names::hint_for_patterns(unmatched.iter().copied(), self.listed.iter().copied());
        note(what, &unmatched, hint)
    }

    /// The first few patterns that each match every test, by its name or also by its group.
    fn matching_all(&self, patterns: &[String], by_group: bool) -> Vec<usize> {
        let Ok(set) = pattern_set(patterns) else { return Vec::new() };
        let mut left: BTreeSet<_> = (0..patterns.len()).collect();
        for (name, group) in &self.tests {
            if left.is_empty() {
                break;
            }
            let mut matches = set.matches(name);
            if by_group {
                matches.extend(set.matches(group));
            }
            left.retain(|index| matches.contains(index));
        }
        left.into_iter().take(MOST_NAMED).collect()
    }

    fn unmatched<'p>(&self, patterns: &'p [String]) -> Vec<&'p String> {
        let Ok(set) = pattern_set(patterns) else { return Vec::new() };
        let names = self.all.tests.iter().chain(&self.all.groups).filter(|_| !set.is_empty());
        let matched: HashSet<_> = names.flat_map(|name| set.matches(name)).collect();
        let unmatched = patterns.iter().enumerate().filter(|(index, _)| !matched.contains(index));
        let as_name = |pattern: &str| pattern.replace(['\\', '^', '$'], "");
        unmatched.map(|(_, pattern)| pattern).filter(|p| !self.all.covers(&as_name(p))).collect()
    }
}
