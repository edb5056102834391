//! Narrows a listing to the tests that the run asks for.

use crate::scheduler::PlannedTest;
use farm_model::{Column, PatternSet, RunSpec, TestSpec, bad_pattern, pattern_set, text};
use std::collections::BTreeSet;
use std::sync::Arc;

/// Whether it takes the place of a suite that could not be listed.
pub fn stands_for_suite(test: &TestSpec, suite: &str) -> bool {
    test.obstacle.is_some() && test.name == suite
}

pub struct TestFilter<'a> {
    spec: &'a RunSpec,
    patterns: Arc<PatternSet>,
    /// What the patterns ask of a group: `^API@` for `^API@binary`.
    groups: Vec<regex::Regex>,
}

impl<'a> TestFilter<'a> {
    pub fn new(spec: &'a RunSpec) -> Result<Self, String> {
        let patterns = pattern_set(&spec.tests).map_err(|error| bad_pattern("--test", &error))?;
        let groups = spec.tests.iter().filter_map(|pattern| pattern.split_once('@'));
        let groups: BTreeSet<_> = groups.map(|(group, _)| format!("{group}@")).collect();
        let groups = groups.iter().filter_map(|group| regex::Regex::new(group).ok());
        Ok(Self { spec, patterns, groups: groups.collect() })
    }

    pub fn apply(&self, column: &Column, tests: &mut Vec<PlannedTest>) {
        let device = column.devices.first().filter(|_| self.spec.each_device).map(|id| &*id.0);
        let mut places = device.into_iter().chain(column.target_names());
        let only = places.find_map(|place| self.spec.only.get(place));
        let mut matched = 0;
        tests.retain(|PlannedTest { spec: test, suite, .. }| {
            // A row that could not be split, or a suite that could not be listed, stands for
            // tests whose names are unknown. Dropping it would pass a run that tested nothing.
            let group = format!("{}@", test.group);
            let is_whole_suite = stands_for_suite(test, suite);
            let is_whole_group = test.name == test.group;
            let by_pattern = self.patterns.is_empty()
                || self.patterns.is_match(&test.name)
                || (is_whole_group && self.asks_for(&group));
            let by_name = only.is_none_or(|names| {
                names.contains(&test.name)
                    || names.contains(&test.group)
                    || names.contains(&**suite)
                    || (is_whole_group && names.iter().any(|name| name.starts_with(&group)))
            });
            matched += u32::from(by_pattern && by_name);
            is_whole_suite || (by_pattern && by_name && (matched - 1) % self.spec.fraction == 0)
        });
    }

    /// `group` ends in `@`.
    fn asks_for(&self, group: &str) -> bool {
        let spells_it = |pattern: &String| pattern.replace('\\', "").contains(group);
        self.groups.iter().any(|pattern| pattern.is_match(group))
            || self.spec.tests.iter().any(spells_it)
    }

    pub fn nothing_matches(&self, listed: usize) -> String {
        if self.spec.tests.is_empty() {
            return format!("no test to run: of the {listed} listed, none is asked for");
        }
        let patterns: Vec<_> =
            self.spec.tests.iter().map(|pattern| format!("{pattern:?}")).collect();
        format!(
            "no test matches {}; --dry-run without --test shows the {listed} that there are",
            text::shorten(&patterns.join(" or "), 200)
        )
    }
}
