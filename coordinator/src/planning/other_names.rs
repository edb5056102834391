//! Explains a name that matches nothing because it was written for a run with a list, and this one
//! has none, or the reverse. A CTS test is `API@x` in the first and `api@x` in the second.

use crate::scheduler::PlannedTest;
use farm_model::{CtsRow, TestSpec};
use regex::{Regex, RegexBuilder};

/// A file that was written for the other naming shows it in its first lines.
const MOST_TRIED: usize = 50;
const RULE: &str = "With --list a CTS test is named after its row, and without it after its binary";

pub fn hint_for_names<'a>(
    names: &[&String],
    tests: impl Iterator<Item = &'a PlannedTest>,
) -> Option<String> {
    let exact = |name: &&String| format!("^{}$", regex::escape(name));
    hint_for_patterns(&Vec::from_iter(names.iter().take(MOST_TRIED).map(exact)), tests)
}

pub fn hint_for_patterns<'a, 'p>(
    patterns: impl IntoIterator<Item = &'p String>,
    tests: impl Iterator<Item = &'a PlannedTest>,
) -> Option<String> {
    let mut patterns = patterns.into_iter().take(MOST_TRIED).peekable();
    patterns.peek()?;
    let tests = tests.filter_map(|test| Some((&*test.spec, name_of_binary(&test.spec)?)));
    let (unlisted, listed): (Vec<_>, Vec<_>) = tests.partition(|(test, name)| test.group == *name);
    patterns.find_map(|pattern| {
        named_after_binary(pattern, &listed).or_else(|| named_after_row(pattern, &unlisted))
    })
}

/// The group that a test of the CTS has without a list.
fn name_of_binary(test: &TestSpec) -> Option<String> {
    let binary = test.command.split(' ').next()?.rsplit('/').next()?;
    let is_in_row = test.name == test.group || test.name == format!("{}@{}", test.group, test.case);
    (binary.starts_with("test_") && is_in_row).then(|| CtsRow::of_binary(binary).name)
}

/// In a run with a list, the other name of each test is known.
fn named_after_binary(pattern: &str, tests: &[(&TestSpec, String)]) -> Option<String> {
    tests.first()?;
    let whole = Regex::new(pattern).ok()?;
    let row = pattern.split_once('@').and_then(|(row, _)| Regex::new(&format!("{row}$")).ok());
    tests
        .iter()
        .find_map(|(test, binary)| {
            let other = test.name.replacen(&test.group, binary, 1);
            let is_whole_row =
                test.name == test.group && row.as_ref().is_some_and(|r| r.is_match(binary));
            match () {
                _ if whole.is_match(&other) || is_whole_row => Some((other, &test.name)),
                _ if whole.is_match(binary) => Some((binary.clone(), &test.group)),
                _ => None,
            }
        })
        .map(|(other, name)| format!("{RULE}: {other} is {name} here, so rename it or drop --list"))
}

/// Without a list the rows' names are unknown, but they have capitals, and no binary's has.
fn named_after_row(pattern: &str, tests: &[(&TestSpec, String)]) -> Option<String> {
    let (row, case) = pattern.split_once('@').unwrap_or((pattern, ""));
    if tests.is_empty() || !row.contains(char::is_uppercase) {
        return None;
    }
    let any_case = RegexBuilder::new(pattern).case_insensitive(true).build().ok()?;
    let any_row = Regex::new(&format!("@{case}")).ok().filter(|_| !case.is_empty());
    let example = [Some(any_case), any_row].into_iter().flatten().find_map(|pattern| {
        let mut names = tests.iter().flat_map(|(test, _)| [&test.name, &test.group]);
        names.find(|name| pattern.is_match(name))
    });
    match example {
        Some(name) => Some(format!("{RULE}: this run has {name}, so use such names or add --list")),
        None => pattern.ends_with('@').then(|| format!("{RULE}, and this run has no --list")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hint(groups: [&str; 2], pattern: &str) -> Option<String> {
        let commands = ["api/test_api", "commonfns/test_commonfns -w"];
        let test = |((group, command), case): ((&str, &str), &str)| {
            let (name, case) = (format!("{group}@{case}"), case.into());
            let (group, command) = (group.into(), command.into());
            let spec = TestSpec { name, group, command, case, ..TestSpec::default() }.into();
            PlannedTest { spec, ..PlannedTest::default() }
        };
        let tests = Vec::from_iter(groups.into_iter().zip(commands).zip(["x", "clamp"]).map(test));
        hint_for_patterns([&pattern.to_owned()], tests.iter())
    }

    #[test]
    fn only_a_name_of_the_other_naming_gets_a_hint() {
        let (listed, unlisted) = (["API", "Common Functions"], ["api", "commonfns"]);
        for (groups, pattern, expected) in [
            (listed, "^api@x$", Some("api@x is API@x here")),
            (listed, "^commonfns@", Some("commonfns@clamp is Common Functions@clamp here")),
            (listed, "^api$", Some("api is API here")),
            (listed, "^api@gone$", None),
            (listed, "^Events@x$", None),
            (unlisted, "^API@x$", Some("this run has api@x")),
            (unlisted, "^API$", Some("this run has api,")),
            (unlisted, "Common Functions@cl", Some("this run has commonfns@clamp")),
            (unlisted, "^Common Functions@", Some("this run has no --list")),
            (unlisted, "^API@gone$", None),
            (unlisted, "^events@x$", None),
        ] {
            match (hint(groups, pattern), expected) {
                (Some(hint), Some(expected)) => assert!(hint.contains(expected), "{hint}"),
                (hint, expected) => assert_eq!(hint.as_deref(), expected, "{pattern}"),
            }
        }
    }
}
