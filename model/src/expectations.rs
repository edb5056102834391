//! Baselines, skips and flakes, and the verdict that they give an outcome.

use crate::{Outcome, PatternSet, TestNames, Verdict, pattern_set};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;

/// What a baseline says of a test, in deqp-runner's spelling.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
pub enum Expected {
    Fail,
    Crash,
    Timeout,
    /// Of a row, after its last test. Unlike a plain line for a row, these excuse no test.
    #[strum(serialize = "Crash,at exit")]
    CrashAtExit,
    #[strum(serialize = "Timeout,at exit")]
    TimeoutAtExit,
    /// A failure or a crash: what a `results.csv` calls both once they are in a baseline.
    #[serde(rename = "ExpectedFail")]
    #[strum(serialize = "ExpectedFail")]
    AnyFailure,
    /// deqp-runner got no result for it.
    Missing,
    Warn,
    /// Any status that expects no failure. Lets a target's file undo the shared one.
    Pass,
}

impl Expected {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;
}

/// The parsed content of expectation files.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ExpectationSet {
    /// The target that this set is for; none for all.
    pub target: Option<String>,
    pub baseline: BTreeMap<String, Expected>,
    /// Unanchored regular expressions, with literal dots already escaped.
    pub skips: Vec<String>,
    pub flakes: Vec<String>,
    /// The tests that run with the hardware to themselves.
    pub single_thread: Vec<String>,
    /// Where each of `skips` and `flakes` was written, as `file:line`. For messages, and optional.
    pub skip_lines: Vec<String>,
    pub flake_lines: Vec<String>,
    /// The comments above lines: by a baseline's name, and by a pattern of `flakes`.
    pub baseline_notes: BTreeMap<String, String>,
    pub flake_notes: BTreeMap<String, String>,
    /// The only results that it applies to. Planning sets it, for a suite entry's files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<TestNames>,
}

impl ExpectationSet {
    pub fn patterns(&self) -> impl Iterator<Item = &String> + Clone {
        self.skips.iter().chain(&self.flakes).chain(&self.single_thread)
    }

    fn covers(&self, name: &str) -> bool {
        self.scope.as_ref().is_none_or(|scope| scope.covers(name))
    }

    pub fn is_empty(&self) -> bool {
        self.baseline.is_empty() && self.patterns().next().is_none()
    }
}

/// All that is expected of one target.
#[derive(Debug, Clone, Default)]
pub struct Expectations {
    baseline: BTreeMap<String, Expected>,
    skips: Patterns,
    flakes: Patterns,
    single_thread: Patterns,
    baseline_notes: BTreeMap<String, String>,
    flake_notes: BTreeMap<String, String>,
}

/// One for each set, so that targets share what has been compiled for all of them.
type Patterns = Vec<(Arc<PatternSet>, Option<TestNames>)>;

fn applying<'a>(patterns: &'a Patterns, name: &str) -> impl Iterator<Item = &'a PatternSet> {
    let covers = move |scope: &TestNames| scope.covers(name);
    patterns
        .iter()
        .filter(move |(_, scope)| scope.as_ref().is_none_or(covers))
        .map(|(set, _)| &**set)
}

/// The first of the names is the test's own.
fn any_matches(patterns: &Patterns, names: &[&str]) -> bool {
    applying(patterns, names[0]).any(|set| names.iter().any(|name| set.is_match(name)))
}

impl Expectations {
    /// Merges the sets that apply. A target's own baseline entry outranks one for all targets.
    pub fn for_target(sets: &[ExpectationSet], target: &str) -> Result<Self, regex::Error> {
        let shared = sets.iter().filter(|set| set.target.is_none());
        let sets: Vec<_> =
            shared.chain(sets.iter().filter(|set| set.target.as_deref() == Some(target))).collect();
        let compile = |patterns: fn(&ExpectationSet) -> &Vec<String>| {
            let sets = sets.iter().filter(|set| !patterns(set).is_empty());
            sets.map(|set| Ok((pattern_set(patterns(set))?, set.scope.clone())))
                .collect::<Result<Patterns, regex::Error>>()
        };
        let baselines = sets
            .iter()
            .flat_map(|set| set.baseline.clone().into_iter().filter(|(name, _)| set.covers(name)));
        Ok(Self {
            baseline: baselines.collect(),
            skips: compile(|set| &set.skips)?,
            flakes: compile(|set| &set.flakes)?,
            single_thread: compile(|set| &set.single_thread)?,
            baseline_notes: sets.iter().flat_map(|set| set.baseline_notes.clone()).collect(),
            flake_notes: sets.iter().flat_map(|set| set.flake_notes.clone()).collect(),
        })
    }

    /// These entries outrank all others.
    pub fn with_baseline(mut self, baseline: &BTreeMap<String, Expected>) -> Self {
        self.baseline.extend(baseline.clone());
        self
    }

    pub fn expected(&self, name: &str) -> Option<Expected> {
        self.baseline.get(name).copied()
    }

    pub fn skips(&self, name: &str, group: &str) -> bool {
        any_matches(&self.skips, &[name, group])
    }

    pub fn runs_alone(&self, name: &str, group: &str) -> bool {
        any_matches(&self.single_thread, &[name, group])
    }

    pub fn is_known_flake(&self, name: &str) -> bool {
        any_matches(&self.flakes, &[name])
    }

    /// The comment above the test's line in a baseline, or else in a flakes file.
    pub fn note(&self, name: &str) -> Option<&String> {
        let mut patterns = applying(&self.flakes, name)
            .flat_map(|set| set.matches(name).into_iter().map(|position| set.pattern(position)));
        self.baseline_notes.get(name).or_else(|| patterns.find_map(|one| self.flake_notes.get(one)))
    }

    /// The verdict on one outcome, before any retry.
    pub fn judge(&self, name: &str, outcome: Outcome) -> Verdict {
        match against(self.expected(name), outcome) {
            verdict if verdict.is_unexpected() && self.is_known_flake(name) => Verdict::KnownFlake,
            verdict => verdict,
        }
    }

    /// Whether a line for the whole row, such as `API,Crash`, could stand for this test's outcome.
    pub fn row_may_excuse(&self, name: &str, group: &str, outcome: Outcome) -> bool {
        let same = matches!(
            (self.expected(group), outcome),
            (Some(Expected::Crash), Outcome::Crash) | (Some(Expected::Timeout), Outcome::Timeout)
        );
        same && self.expected(name).is_none()
    }
}

fn against(expected: Option<Expected>, outcome: Outcome) -> Verdict {
    use {Expected as E, Outcome as O};
    match (expected, outcome) {
        (Some(E::Fail | E::AnyFailure), O::Fail)
        | (Some(E::Crash | E::CrashAtExit | E::AnyFailure), O::Crash)
        | (Some(E::Timeout | E::TimeoutAtExit), O::Timeout)
        | (Some(E::Warn), O::Warn) => Verdict::ExpectedFail,
        (Some(E::Fail | E::Crash | E::Timeout | E::Missing), O::Pass | O::Skip)
        | (Some(E::Fail | E::Crash), O::Warn)
        | (Some(E::Crash | E::Timeout | E::CrashAtExit | E::TimeoutAtExit), O::Fail) => {
            Verdict::UnexpectedImprovement
        }
        _ => outcome.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use {Expected as E, Outcome as O, Verdict as V};

    fn set(target: Option<&str>, baseline: &[(&str, Expected)]) -> ExpectationSet {
        ExpectationSet {
            target: target.map(Into::into),
            baseline: baseline.iter().map(|(name, status)| ((*name).into(), *status)).collect(),
            skips: vec!["^Math$".into()],
            flakes: vec!["marker".into()],
            ..ExpectationSet::default()
        }
    }

    #[test]
    fn verdicts_are_deqp_runners() {
        for (expected, outcome, verdict) in [
            (E::Fail, O::Fail, V::ExpectedFail),
            (E::Crash, O::Crash, V::ExpectedFail),
            (E::Timeout, O::Timeout, V::ExpectedFail),
            (E::Fail, O::Pass, V::UnexpectedImprovement),
            (E::Timeout, O::Skip, V::UnexpectedImprovement),
            (E::Crash, O::Fail, V::UnexpectedImprovement),
            (E::Fail, O::Crash, V::Crash),
            (E::Fail, O::Timeout, V::Timeout),
            (E::Crash, O::Timeout, V::Timeout),
            (E::AnyFailure, O::Crash, V::ExpectedFail),
            (E::AnyFailure, O::Pass, V::Pass),
            (E::Pass, O::Fail, V::Fail),
            (E::Fail, O::NotRun, V::NotRun),
        ] {
            assert_eq!(against(Some(expected), outcome), verdict, "{expected} {outcome}");
        }
    }

    #[test]
    fn a_targets_own_entry_outranks_the_shared_one() {
        let sets = [set(Some("a/b"), &[("t", E::Pass)]), set(None, &[("t", E::Fail)])];
        let judge = |target| Expectations::for_target(&sets, target).unwrap().judge("t", O::Fail);
        assert_eq!((judge("a/b"), judge("c/d")), (V::Fail, V::ExpectedFail));
    }

    #[test]
    fn rows_match_skips_but_never_excuse_a_failure() {
        let sets = [set(None, &[("API", E::Crash), ("SVM", E::Fail)])];
        let expectations = Expectations::for_target(&sets, "a/b").unwrap();
        assert!(expectations.skips("Math@sin", "Math"));
        assert!(expectations.row_may_excuse("API@x", "API", O::Crash));
        assert!(!expectations.row_may_excuse("API@x", "API", O::Fail));
        assert!(!expectations.row_may_excuse("SVM@x", "SVM", O::Fail));
        assert_eq!(expectations.judge("Events@marker", O::Crash), V::KnownFlake);
        assert_eq!(expectations.judge("Events@marker", O::NotRun), V::NotRun);
    }
}
