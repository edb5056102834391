//! Points out expectations and patterns that match no test or every test: they are stale, or
//! mistyped.

use crate::scheduler::PlannedTest;
use farm_model::{AgentStatus, Column, Device, RunSpec, is_trial, pattern_set};
use std::collections::{BTreeSet, HashMap, HashSet};

const MOST_NAMED: usize = 5;

pub fn notes(spec: &RunSpec, columns: &[Column], listings: &[Vec<PlannedTest>]) -> Vec<String> {
    let names_on = |target: Option<&String>| {
        let listings = columns.iter().zip(listings);
        let listings = listings.filter(|(column, _)| {
            target.is_none_or(|t| column.target_names().any(|name| name == t))
        });
        ListedNames::new(listings.flat_map(|(_, tests)| tests))
    };
    let mut notes = Vec::new();
    if spec.tests.len() > 1 {
        notes.extend(note("--test patterns", names_on(None).unmatched(&spec.tests)));
    }
    for set in &spec.expectations {
        let names = names_on(set.target.as_ref());
        if names.tests.is_empty() {
            continue;
        }
        let of = set.target.as_ref().map(|target| format!(" for {target}")).unwrap_or_default();
        let unknown = set.baseline.keys().filter(|name| !names.knows(name)).collect();
        notes.extend(note(&format!("baseline entries{of}"), unknown));
        notes.extend(note(&format!("skips{of}"), names.unmatched(&set.skips)));
        notes.extend(note(&format!("flakes{of}"), names.unmatched(&set.flakes)));
        notes.extend(note(
            &format!("single-thread patterns{of}"),
            names.unmatched(&set.single_thread),
        ));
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
    let named: Vec<_> = entries.iter().take(MOST_NAMED).map(|entry| entry.as_str()).collect();
    match entries.len() - named.len() {
        0 => named.join(", "),
        more => format!("{}, and {more} more", named.join(", ")),
    }
}

fn note(what: &str, entries: Vec<&String>) -> Option<String> {
    (!entries.is_empty()).then(|| format!("{what} that match no test: {}", some_of(&entries)))
}

struct ListedNames<'a> {
    /// Each with its group.
    tests: HashMap<&'a str, &'a str>,
    groups: HashSet<&'a str>,
}

impl<'a> ListedNames<'a> {
    fn new(tests: impl Iterator<Item = &'a PlannedTest>) -> Self {
        let tests: HashMap<_, _> =
            tests.map(|test| (&*test.spec.name, &*test.spec.group)).collect();
        Self { groups: tests.values().copied().collect(), tests }
    }

    /// Subtests are not listed, so any name below a test's may be one.
    fn knows(&self, name: &str) -> bool {
        let mut parents = name.match_indices('@').map(|(at, _)| &name[..at]);
        self.tests.contains_key(name)
            || self.groups.contains(name)
            || parents.any(|parent| self.tests.contains_key(parent))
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
        let names = self.tests.keys().chain(&self.groups).filter(|_| !set.is_empty());
        let matched: HashSet<_> = names.flat_map(|name| set.matches(name)).collect();
        let unmatched = patterns.iter().enumerate().filter(|(index, _)| !matched.contains(index));
        let as_name = |pattern: &str| pattern.replace(['\\', '^', '$'], "");
        unmatched.map(|(_, pattern)| pattern).filter(|p| !self.knows(&as_name(p))).collect()
    }
}
